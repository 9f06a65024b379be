"""Transformations that move what an image shows."""

import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from ada.views.base import Shape, Transformation, blend, each_plane, edged, field, unit
from feature_model import backend, checks
from feature_model.backend import Tensor

BEND_KNOTS = 4


@keras.saving.register_keras_serializable("ada")
class RandomWarp(Transformation):
    """Turns, shears, zooms, stretches, shifts and bends. Past an edge, that edge's pixels repeat.

    Args:
        degrees, shear: the largest turn, and the largest slant as a slope.
        zoom: the least and the greatest enlargement.
        stretch: the same for the width alone, on top of that.
        shift, bend: the largest move of the whole image and of a part of it, as shares of a side.
        mirror: whether to flip half of the images from left to right.
    """

    moves_pixels = True

    def __init__(
        self,
        rate: float = 1.0,
        *,
        degrees: float = 15,
        shear: float = 0.25,
        zoom: tuple[float, float] = (0.75, 1.45),
        stretch: tuple[float, float] = (0.65, 1.2),
        shift: float = 0.08,
        bend: float = 0.05,
        mirror: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(rate, **kwargs)
        self.degrees, self.shear = checks.number("degrees", degrees), checks.number("shear", shear)
        self.zoom, self.stretch = _factors("zoom", zoom), _factors("stretch", stretch)
        self.shift, self.bend = checks.number("shift", shift), checks.number("bend", bend)
        self.mirror = bool(mirror)

    def sizes(self, shape: Shape) -> list[int]:
        return [7, 2 * BEND_KNOTS**2]

    def change(self, planes: Tensor, *settings: Tensor) -> Tensor:
        _, _, height, width = planes.shape
        turn, slant, zoom, stretch, down, across, flip = ops.unstack(settings[0], axis=1)
        tall = 1 / _between(self.zoom, zoom)
        wide = tall / _between(self.stretch, stretch)
        if self.mirror:
            wide = ops.where(flip < 0, -wide, wide)
        sine, cosine = (f(math.radians(self.degrees) * turn) for f in (ops.sin, ops.cos))
        entries = [
            (tall * cosine, tall * sine, height * self.shift * down + (height - 1) / 2),
            (
                wide * (self.shear * slant - sine),
                wide * cosine,
                width * self.shift * across + (width - 1) / 2,
            ),
        ]
        rows, columns = np.indices((height, width)).reshape(2, -1)
        grid = np.stack([rows - (height - 1) / 2, columns - (width - 1) / 2, np.ones(len(rows))])
        bends = ops.unstack(field(self.bend * settings[1], BEND_KNOTS, height, width), axis=1)
        places = [
            ops.matmul(ops.stack(entry, 1), grid.astype("float32"))
            + side * ops.reshape(bend, (-1, height * width))
            for entry, bend, side in zip(entries, bends, (height, width), strict=True)
        ]
        return _sampled(planes, *places)

    def get_config(self) -> dict[str, Any]:
        names = ("degrees", "shear", "zoom", "stretch", "shift", "bend", "mirror")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


@keras.saving.register_keras_serializable("ada")
class RandomNeighbours(Transformation):
    """Lets parts of the batch's other images reach in from the left and the right."""

    moves_pixels = True

    def sizes(self, shape: Shape) -> list[int]:
        return [2, 2]

    def change(self, planes: Tensor, *settings: Tensor) -> Tensor:
        width = planes.shape[3]
        ground = ops.mean(planes[:, :, :1], axis=(2, 3), keepdims=True)
        figures, columns = planes - ground, np.arange(width, dtype="float32")
        gaps = width * (0.33 + 0.25 * unit(settings[0]))
        for number, side in enumerate((-1, 1)):
            # Row i of a matrix says where column i of the neighbour lands.
            lands = columns[:, None] + side * gaps[:, number, None, None]
            matrix = ops.relu(1 - ops.abs(lands - columns))
            matrix *= ops.cast(settings[1][:, number, None, None] > -0.5, "float32")
            rows = ops.reshape(ops.roll(figures, side, 0), (ops.shape(planes)[0], -1, width))
            planes = planes + ops.reshape(ops.matmul(rows, matrix), (-1, *planes.shape[1:]))
        return ops.clip(planes, 0, 1)


@keras.saving.register_keras_serializable("ada")
class RandomFrame(Transformation):
    """Covers a margin on some of the four sides with one shade, as a sign's edge would."""

    moves_pixels = True

    def sizes(self, shape: Shape) -> list[int]:
        return [4, 1]

    def change(self, planes: Tensor, *settings: Tensor) -> Tensor:
        margins = ops.split(settings[0], 4, axis=1)

        def inside(size: int, widest: float, first: Tensor, last: Tensor) -> Tensor:
            places, most = np.arange(1, size + 1, dtype="float32"), widest * size
            depth = ops.minimum(places - most * first, places[::-1] - most * last)
            return ops.clip(depth, 0, 1)

        rows = inside(planes.shape[2], 0.15, *margins[:2])
        columns = inside(planes.shape[3], 0.3, *margins[2:])
        shade = each_plane(unit(settings[1]))
        return shade + (rows[:, None, :, None] * columns[:, None, None, :]) * (planes - shade)


@keras.saving.register_keras_serializable("ada")
class RandomThickness(Transformation):
    """Grows the bright parts or the dark ones, by up to a pixel."""

    def sizes(self, shape: Shape) -> list[int]:
        return [1]

    def change(self, planes: Tensor, *settings: Tensor) -> Tensor:
        # Thin strokes would vanish, so the bright parts shrink by less than they grow.
        amount = 0.25 + 0.75 * settings[0]
        sign = each_plane(ops.sign(amount))
        padded = edged(sign * planes)
        rows = ops.maximum(ops.maximum(padded[:, :, :-2], padded[:, :, 1:-1]), padded[:, :, 2:])
        grown = ops.maximum(ops.maximum(rows[..., :-2], rows[..., 1:-1]), rows[..., 2:])
        return blend(planes, sign * grown, ops.abs(amount))


def _factors(name: str, ends: Sequence[float]) -> tuple[float, float]:
    if np.shape(ends) != (2,):
        raise ValueError(f"`{name}` must be (least, greatest). Received: {name}={ends!r}")
    least, greatest = (checks.number(name, end, positive=True) for end in ends)
    return least, greatest


def _between(ends: tuple[float, float], setting: Tensor) -> Tensor:
    """A factor that is spread evenly on a logarithmic scale."""
    return ends[0] * ops.exp(math.log(ends[1] / ends[0]) * unit(setting))


def _sampled(planes: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Bilinear values at N × (H·W) places."""
    _, channels, height, width = planes.shape
    rows, columns = ops.clip(rows, 0, height - 1), ops.clip(columns, 0, width - 1)
    top = ops.stop_gradient(ops.minimum(ops.floor(rows), max(height - 2, 0)))
    left = ops.stop_gradient(ops.minimum(ops.floor(columns), max(width - 2, 0)))
    down, across = rows - top, columns - left
    starts = ops.arange(ops.shape(planes)[0], dtype="int32")[:, None] * (height * width)
    corner = starts + ops.cast(top, "int32") * width + ops.cast(left, "int32")
    # One lookup fetches all four corners in every channel: a lookup costs far more than a value.
    flat = ops.reshape(ops.transpose(planes, (1, 0, 2, 3)), (channels, -1))
    padded, size = ops.pad(flat, [(0, 0), (0, width + 1)]), ops.shape(flat)[1]
    shifted = [padded[:, step : step + size] for step in (0, 1, width, width + 1)]
    found = backend.gather(ops.transpose(ops.concatenate(shifted)), corner)
    a, b, c, d = ops.split(ops.transpose(found, (0, 2, 1)), 4, axis=1)
    upper, lower = a + across[:, None] * (b - a), c + across[:, None] * (d - c)
    return ops.reshape(upper + down[:, None] * (lower - upper), (-1, *planes.shape[1:]))

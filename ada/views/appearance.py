"""Transformations that leave everything in its place, so that a mask still fits."""

from typing import Any

import keras
import numpy as np
from keras import ops

from ada.views.base import Shape, Transformation, blend, each_plane, edged, field, separable, unit
from feature_model import checks
from feature_model.backend import Tensor

LIGHT_KNOTS = 5
TEXTURE_KNOTS = (3, 7, 16)
BLUR_PIXELS = (1.2, 2.0)


@keras.saving.register_keras_serializable("ada")
class RandomConvolution(Transformation):
    """New colours and textures on the same shapes, from one random 3×3 kernel per image.

    It follows Xu et al. (2021) and Choi et al. (2023). Colours and polarity are lost.

    Args:
        repeats: the most times that an image passes through its kernel.
    """

    def __init__(self, rate: float = 1.0, *, repeats: int = 3, **kwargs: Any) -> None:
        super().__init__(rate, **kwargs)
        self.repeats = checks.count("repeats", repeats)

    def sizes(self, shape: Shape) -> list[int]:
        channels = shape[0]
        return [9 * channels**2, 1, channels, channels, 1]

    def change(self, planes: Tensor, *settings: Tensor) -> Tensor:
        kernel, reach, gain, bias, passes = settings
        channels = planes.shape[1]
        distances = np.add.outer([1, 0, 1], [1, 0, 1]).astype("float32")[:, None, :, None]
        window = ops.exp(-distances * 3 * ops.square(unit(reach))[:, :, None, None, None])
        kernel = ops.reshape(kernel, (-1, 3, channels, 3, channels)) * window
        kernel = ops.reshape(kernel, (-1, 3 * channels, 3 * channels))
        x = 2 * planes - 1
        for done in range(self.repeats):
            y = _convolved(x, kernel)
            y -= ops.mean(y, axis=(2, 3), keepdims=True)
            spread = ops.mean(ops.square(y), axis=(2, 3)) + 1e-4
            y = ops.tanh(y * each_plane(gain * ops.rsqrt(spread)) + each_plane(bias / 2))
            again = ops.cast(unit(passes) * self.repeats > done, "float32")
            x = blend(x, y, again) if done else y
        return (x + 1) / 2

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "repeats": self.repeats}


@keras.saving.register_keras_serializable("ada")
class RandomContrast(Transformation):
    """Stretches an image from black to white or beyond, so that a faint one survives the rest."""

    def sizes(self, shape: Shape) -> list[int]:
        return [1]

    def change(self, planes: Tensor, *settings: Tensor) -> Tensor:
        centred = planes - ops.mean(planes, axis=(2, 3), keepdims=True)
        spread = ops.mean(ops.square(centred), axis=(1, 2, 3))[:, None] + 1e-5
        return ops.clip(
            0.5 + centred * each_plane(0.3 * 2.0 ** settings[0] * ops.rsqrt(spread)), 0, 1
        )


@keras.saving.register_keras_serializable("ada")
class RandomLight(Transformation):
    """Other exposure, gamma, contrast, colour cast and uneven lighting. Hues stay recognisable."""

    def sizes(self, shape: Shape) -> list[int]:
        return [4, shape[0], LIGHT_KNOTS**2]

    def change(self, planes: Tensor, *settings: Tensor) -> Tensor:
        tone, cast, knots = settings
        gamma, exposure, saturation, haze = ops.split(tone, 4, axis=1)
        x = ops.exp(ops.log(ops.maximum(planes, 1e-3)) * each_plane(2.0**gamma))
        x = blend(x, ops.mean(x, axis=1, keepdims=True), 0.5 * saturation)
        x = blend(x, ops.mean(x, axis=(2, 3), keepdims=True), 0.2 + 0.4 * haze)
        light = ops.exp(field(0.5 * knots + 0.7 * exposure - 0.2, LIGHT_KNOTS, *planes.shape[2:]))
        return ops.clip(x * light * each_plane(ops.exp(0.2 * cast)), 0, 1)


@keras.saving.register_keras_serializable("ada")
class RandomPaint(Transformation):
    """Paints the dark and the bright parts in two colours that drift over the image."""

    def sizes(self, shape: Shape) -> list[int]:
        return [3, 2 * shape[0], 2, 2 * shape[0] * LIGHT_KNOTS**2]

    def change(self, planes: Tensor, *settings: Tensor) -> Tensor:
        tone, tints, drift, knots = settings
        _, channels, height, width = planes.shape
        level, contrast, polarity = ops.split(tone, 3, axis=1)
        half = 0.15 + 0.3 * unit(contrast)
        ends = ops.where(polarity < 0, -half, half) * np.array([-1, 1], "float32")
        greys = 0.5 + (0.5 - half) * level + ends
        knots = ops.reshape(knots, (-1, 2, channels, LIGHT_KNOTS**2))
        knots = 0.5 * knots + ops.flip(knots, 3)[:, :, :1]  # mostly light and shade
        knots = 0.25 * each_plane(unit(drift)) * knots
        knots += each_plane(greys) + 0.2 * ops.reshape(tints, (-1, 2, channels, 1))
        dark, bright = (
            field(ops.reshape(own, (-1, channels * LIGHT_KNOTS**2)), LIGHT_KNOTS, height, width)
            for own in ops.unstack(knots, axis=1)
        )
        return ops.clip(dark + planes * (bright - dark), 0, 1)


@keras.saving.register_keras_serializable("ada")
class RandomTexture(Transformation):
    """Takes the image's difference from a random texture, so that its polarity varies by place."""

    def sizes(self, shape: Shape) -> list[int]:
        scales = len(TEXTURE_KNOTS)
        return [1, shape[0], shape[0] * 9, scales, *(side**2 for side in TEXTURE_KNOTS)]

    def change(self, planes: Tensor, *settings: Tensor) -> Tensor:
        level, tint, drift, depths, *scales = settings
        size = planes.shape[2:]
        depths = ops.split(0.4 * ops.square(unit(depths)), len(scales), axis=1)
        shades = [
            field(depth * knots, side, *size)
            for depth, knots, side in zip(depths, scales, TEXTURE_KNOTS, strict=True)
        ]
        colour = field(0.1 * drift, 3, *size) + each_plane(0.5 + 0.4 * level + 0.15 * tint)
        return ops.abs(ops.clip(colour + sum(shades), 0, 1) - planes)


@keras.saving.register_keras_serializable("ada")
class RandomBlur(Transformation):
    """A worse camera: blur, noise and less contrast.

    Args:
        strength: at 1, the blur reaches a deviation of 2.3 pixels.
    """

    def __init__(self, rate: float = 1.0, *, strength: float = 1.0, **kwargs: Any) -> None:
        super().__init__(rate, **kwargs)
        self.strength = checks.share("strength", strength)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "strength": self.strength}

    def sizes(self, shape: Shape) -> list[int]:
        return [3, shape[1] * shape[2]]

    def change(self, planes: Tensor, *settings: Tensor) -> Tensor:
        _, _, height, width = planes.shape
        blur, fade, grain = ops.split(self.strength * unit(settings[0]), 3, axis=1)
        x = planes
        for number, pixels in enumerate(BLUR_PIXELS):
            blurred = separable(x, _gaussian(height, pixels), _gaussian(width, pixels))
            x = blend(x, blurred, ops.clip(len(BLUR_PIXELS) * blur - number, 0, 1))
        noise = ops.reshape(0.08 * ops.square(grain) * settings[1], (-1, 1, height, width))
        x = blend(x + noise, ops.mean(x, axis=(2, 3), keepdims=True), 0.6 * fade)
        return ops.clip(x, 0, 1)


def _gaussian(size: int, pixels: float) -> np.ndarray:
    distances = np.subtract.outer(np.arange(size), np.arange(size)) / pixels
    weights = np.exp(-(distances**2) / 2) * (np.abs(distances) < 4)  # no denormal numbers
    return weights / weights.sum(axis=1, keepdims=True)


def _convolved(planes: Tensor, kernel: Tensor) -> Tensor:
    """Each image by its own kernel: N × (row, filter) × (column, channel)."""
    _, channels, height, width = planes.shape
    padded = edged(planes)
    columns = ops.concatenate([padded[..., left : left + width] for left in range(3)], 1)
    sums = ops.matmul(kernel, ops.reshape(columns, (-1, 3 * channels, (height + 2) * width)))
    parts = [
        part[..., top * width : (top + height) * width]
        for top, part in enumerate(ops.split(sums, 3, axis=1))
    ]
    return ops.reshape(parts[0] + parts[1] + parts[2], (-1, channels, height, width))

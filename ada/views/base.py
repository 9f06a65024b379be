"""What all random transformations share, and the layer that chains them."""

import math
from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from feature_model import checks
from feature_model.backend import Tensor

Shape = tuple[int, int, int]  # channels, height, width


class Transformation(keras.Layer):
    """Changes each image of a batch in its own random way, in training only.

    A transformation is a differentiable function of an image and of its `settings`, which are
    drawn evenly from −1 to 1. So an ascent can search the settings for a harder view.

    Args:
        rate: the share of the images to change.
        value_range: the values of black and of white.
        seed: by default it follows `keras.utils.set_random_seed`.
    """

    moves_pixels = False

    def __init__(
        self,
        rate: float = 1.0,
        *,
        value_range: Sequence[float] = (0, 1),
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.rate = checks.share("rate", rate)
        black, white = self.value_range = tuple(map(float, value_range))
        if not -math.inf < black < white < math.inf:
            raise ValueError(f"`value_range` must be (black, white). Received: {value_range!r}")
        self.seed = seed
        self.generator = keras.random.SeedGenerator(seed)
        self.built = True

    def sizes(self, shape: Shape) -> list[int]:
        """The length of each group of settings that `change` takes."""
        raise NotImplementedError

    def change(self, planes: Tensor, *settings: Tensor) -> Tensor:
        """Of N×C×H×W images in 0–1. That layout keeps a CPU's vector lanes full."""
        raise NotImplementedError

    def call(self, images: Tensor, training: bool = False) -> Tensor:
        return self.view(images, self.draw(images)) if training else images

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape

    def draw(self, images: Tensor) -> Any:
        """Random settings for `view`: a nest of arrays, each with a row per image."""
        shape = _planar_shape(images.shape)
        return self.draw_for(ops.shape(images)[0], shape, self.generator)

    def view(self, images: Tensor, settings: Any) -> Tensor:
        """The N×H×W×C or N×H×W images under those settings."""
        black, white = self.value_range
        x = ops.cast(images, "float32")
        if self.value_range != (0, 1):
            x = (x - black) / (white - black)
        grey = len(x.shape) == 3
        x = self.apply(x[:, None] if grey else ops.transpose(x, (0, 3, 1, 2)), settings)
        x = x[:, 0] if grey else ops.transpose(x, (0, 2, 3, 1))
        return x if self.value_range == (0, 1) else black + (white - black) * x

    def draw_for(self, count: Tensor, shape: Shape, generator: Any) -> Any:
        sizes = [1, *self.sizes(shape)]
        return [keras.random.uniform((count, size), -1, 1, seed=generator) for size in sizes]

    def apply(self, planes: Tensor, settings: Any) -> Tensor:
        chance, *own = settings
        changed = self.change(planes, *own)
        if self.rate == 1:
            return changed
        return blend(planes, changed, ops.cast(unit(chance) < self.rate, "float32"))

    def get_config(self) -> dict[str, Any]:
        own = {"rate": self.rate, "value_range": self.value_range, "seed": self.seed}
        return {**super().get_config(), **own}


@keras.saving.register_keras_serializable("ada")
class Views(Transformation):
    """Several transformations in turn, under this layer's `value_range` and `seed`."""

    def __init__(
        self, transformations: Sequence[Transformation], rate: float = 1.0, **kwargs: Any
    ) -> None:
        super().__init__(rate, **kwargs)
        if wrong := [each for each in transformations if not isinstance(each, Transformation)]:
            raise ValueError(f"Expected layers of `ada.views`. Received: {wrong[0]!r}")
        self.transformations = list(transformations)
        self.moves_pixels = any(each.moves_pixels for each in transformations)

    def sizes(self, shape: Shape) -> list[int]:
        return []

    def draw_for(self, count: Tensor, shape: Shape, generator: Any) -> Any:
        parts = [each.draw_for(count, shape, generator) for each in self.transformations]
        return [*super().draw_for(count, shape, generator), *parts]

    def change(self, planes: Tensor, *settings: Any) -> Tensor:
        for each, own in zip(self.transformations, settings, strict=True):
            planes = each.apply(planes, own)
        return planes

    def get_config(self) -> dict[str, Any]:
        parts = list(map(keras.saving.serialize_keras_object, self.transformations))
        return {**super().get_config(), "transformations": parts}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        parts = list(map(keras.saving.deserialize_keras_object, config["transformations"]))
        return cls(**{**config, "transformations": parts})


def _planar_shape(shape: Sequence[Any]) -> Shape:
    if len(shape) not in (3, 4) or None in tuple(shape[1:]):
        raise ValueError(
            f"Received a batch of shape {tuple(shape)}; expected images of a known size, as "
            "N×H×W×C or N×H×W."
        )
    return (shape[3] if len(shape) == 4 else 1, shape[1], shape[2])


def unit(setting: Tensor) -> Tensor:
    """From −1…1 to 0…1."""
    return (setting + 1) / 2


def each_plane(values: Tensor) -> Tensor:
    """N×1 or N×C values, to multiply or shift images by."""
    return values[:, :, None, None]


def blend(planes: Tensor, other: Tensor, share: Tensor) -> Tensor:
    return planes + each_plane(share) * (other - planes)


def edged(planes: Tensor) -> Tensor:
    """With the outermost pixels repeated once on every side."""
    planes = ops.concatenate([planes[:, :, :1], planes, planes[:, :, -1:]], 2)
    return ops.concatenate([planes[..., :1], planes, planes[..., -1:]], 3)


def separable(planes: Tensor, down: np.ndarray, across: np.ndarray) -> Tensor:
    """Multiplies each plane's columns by `down` and its rows by `across`."""
    _, channels, _, width = planes.shape
    down, across = (ops.convert_to_tensor(matrix, "float32") for matrix in (down, across.T))
    rows = ops.matmul(ops.reshape(ops.matmul(down, planes), (-1, width)), across)
    return ops.reshape(rows, (-1, channels, down.shape[0], across.shape[1]))


def field(knots: Tensor, side: int, height: int, width: int) -> Tensor:
    """Smooth planes through N × (planes · side²) values on an even grid."""

    def spread(size: int) -> np.ndarray:
        distance = np.abs(np.linspace(0, side - 1, size)[:, None] - np.arange(side))
        return np.cos(np.pi / 2 * np.minimum(distance, 1)) ** 2

    planes = ops.reshape(knots, (-1, knots.shape[1] // side**2, side, side))
    return separable(planes, spread(height), spread(width))

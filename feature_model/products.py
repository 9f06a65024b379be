"""Other ways to compute a layer's product, each faster on a CPU for some shapes."""

import functools
from typing import Any

import numpy as np
from keras import ops

from feature_model.backend import Tensor

_conv = functools.partial(ops.conv, data_format="channels_last")


def convolve_few_channels(x: Tensor, kernel: Tensor, padding: str) -> Tensor:
    """A gradient into three channels fills 3 of 16 vector lanes: make columns channels first."""
    rows, columns, channels, filters = kernel.shape
    unfold = np.eye(columns * channels).reshape(1, columns, channels, -1)
    x = _conv(x, ops.convert_to_tensor(unfold, x.dtype), padding=padding)
    return _conv(x, ops.reshape(kernel, (rows, 1, columns * channels, filters)), padding=padding)


@ops.custom_gradient
def convolve_small_maps(x: Tensor, kernel: Tensor) -> tuple[Tensor, Any]:
    """3×3 with "same" padding. The kernel's gradient is one product, as it outweighs the maps."""

    def backward(*args: Tensor, upstream: Tensor = None) -> tuple[Tensor, Tensor]:
        upstream = args[0] if upstream is None else upstream
        _, height, width, channels = x.shape
        padded = ops.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
        rows = ops.concatenate([padded[:, :, left : left + width] for left in range(3)], -1)
        patches = ops.concatenate([rows[:, top : top + height] for top in range(3)], -1)
        by_kernel = ops.matmul(
            ops.transpose(ops.reshape(patches, (-1, 9 * channels))),
            ops.reshape(upstream, (-1, kernel.shape[-1])),
        )
        by_x = ops.conv_transpose(upstream, kernel, padding="same", data_format="channels_last")
        return by_x, ops.reshape(by_kernel, kernel.shape)

    return _conv(x, kernel, padding="same"), backward


@ops.custom_gradient
def matmul(x: Tensor, kernel: Tensor) -> tuple[Tensor, Any]:
    """Backward, transposes the small batch in place of the large kernel: four times as fast."""

    def backward(*args: Tensor, upstream: Tensor = None) -> tuple[Tensor, Tensor]:
        upstream = args[0] if upstream is None else upstream
        by_x = ops.transpose(ops.matmul(kernel, ops.transpose(upstream)))
        return by_x, ops.matmul(ops.transpose(x), upstream)

    return ops.matmul(x, kernel), backward


def enlarge(x: Tensor, factors: tuple[int, int]) -> Tensor:
    """Bilinear upsampling of channels-last maps, as a product along each axis."""
    _, height, width, channels = x.shape
    down, across = (
        ops.convert_to_tensor(_interpolation(size, factor), x.dtype)
        for size, factor in zip((height, width), factors, strict=True)
    )
    x = ops.matmul(across, ops.reshape(x, (-1, width, channels)))
    x = ops.matmul(down, ops.reshape(x, (-1, height, width * factors[1] * channels)))
    return ops.reshape(x, (-1, height * factors[0], width * factors[1], channels))


def _interpolation(size: int, factor: int) -> np.ndarray:
    centres = np.clip((np.arange(size * factor) + 0.5) / factor - 0.5, 0, size - 1)
    return np.maximum(1 - np.abs(centres[:, None] - np.arange(size)), 0)

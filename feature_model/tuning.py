"""Rewrites a network's calls into faster ones that give the same values from the same weights."""

import functools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import KerasTensor, layers, ops

from feature_model import backend, normalising, products, spectral
from feature_model.backend import Tensor
from feature_model.graph import Call

CONVOLUTIONS = (layers.Conv2D, layers.DepthwiseConv2D, layers.SeparableConv2D)
# Below these, a rewrite's own overhead outweighs what it saves.
LARGE_DENSE_WEIGHTS = 2**18
SPECTRAL_CHANNELS = 32
SPECTRAL_SAVING = 5
# Above this the transformed kernel outgrows the processor's cache.
SPECTRAL_KERNEL_VALUES = 2**22
VECTOR_LANES = 16
# A kernel outweighs its maps if it has this many times the values of one example's output.
LARGE_KERNEL = 32
# Upsampling by products costs in proportion to a map's side.
LARGEST_ENLARGED_SIDE = 128


def tune(
    calls: Sequence[Call], kept: Sequence[KerasTensor], for_input_gradient: bool, training: bool
) -> list[Call]:
    """Faster calls that still produce the `kept` tensors."""
    if not backend.on_cpu():
        return list(calls)
    uses = Counter(id(x) for call in calls for x in call.inputs) + Counter(map(id, kept))
    only_reader = {id(x): call for call in calls for x in call.inputs if uses[id(x)] == 1}
    tuned, absorbed = [], set[Call | None]()
    for call in calls:
        after = only_reader.get(id(call.output))
        if after and _convolves(call, *CONVOLUTIONS) and _normalises(call, after):
            absorbed.add(after)
            folds = _folds(call)
            run = functools.partial(
                _normalised, call.op, after.op, for_input_gradient, training, folds
            )
            tuned.append(Call(run, call.args, after.output))
        elif _convolves(call, layers.Conv2D):
            pool = after if after and _pools_first(call, after) else None
            absorbed.add(pool)
            run = functools.partial(_convolution, call.op, pool and pool.op, for_input_gradient)
            tuned.append(Call(run, call.args, (pool or call).output))
        elif _is_plain(call, layers.Dense) and _is_large(call):
            tuned.append(Call(functools.partial(_dense, call.op), call.args, call.output))
        elif _enlarges_small_maps(call):
            tuned.append(Call(functools.partial(_enlarge, call.op), call.args, call.output))
        elif call not in absorbed:
            tuned.append(call)
    return tuned


def add_bias(layer: keras.Layer, x: Tensor) -> Tensor:
    return ops.add(x, ops.cast(layer.bias, x.dtype)) if layer.use_bias else x


def _is_plain(call: Call, kind: Any) -> bool:
    layer = call.op
    return (
        type(layer) is kind
        and len(call.args) == 1
        and layer.activity_regularizer is None
        and layer.quantization_mode is None
        and layer.activation in (keras.activations.relu, keras.activations.linear)
    )


def _convolves(call: Call, *kinds: Any) -> bool:
    return any(_is_plain(call, kind) for kind in kinds) and call.op.data_format == "channels_last"


def _is_large(call: Call) -> bool:
    return len(call.output.shape) == 2 and np.prod(call.op.kernel.shape) >= LARGE_DENSE_WEIGHTS


def _is_simple_step(call: Call, kind: Any, dtype: str) -> bool:
    return (
        type(call.op) is kind
        and len(call.args) == 1
        and all(value is None for value in call.kwargs.values())
        and call.op.compute_dtype == dtype
        and call.op.activity_regularizer is None
    )


def _pools_first(conv: Call, pool: Call) -> bool:
    """Bias and ReLU keep the order of values, so they can wait until after the pooling."""
    return (
        _is_simple_step(pool, layers.MaxPooling2D, conv.op.compute_dtype)
        and pool.op.data_format == "channels_last"
    )


def _normalises(conv: Call, norm: Call) -> bool:
    return (
        _is_simple_step(norm, layers.BatchNormalization, conv.op.compute_dtype)
        and norm.op.axis in (-1, 3)
        and conv.op.activation is keras.activations.linear
        # A scaled kernel could leave float16's range, and the fused operation has no float64.
        and conv.op.compute_dtype in ("float32", "bfloat16")
        and norm.op.variable_dtype == "float32"
    )


def _folds(conv: Call) -> bool:
    """Whether scaling the kernel is less work than scaling the maps."""
    return type(conv.op) is not layers.Conv2D or not _outweighs(conv.op, conv.output.shape)


def _outweighs(layer: layers.Conv2D, shape: Sequence[int | None]) -> bool:
    _, height, width, _ = shape
    if height is None or width is None:
        return False
    return np.prod(layer.kernel.shape) >= LARGE_KERNEL * height * width * layer.filters


def _enlarges_small_maps(call: Call) -> bool:
    return (
        any(_is_simple_step(call, layers.UpSampling2D, kind) for kind in ("float32", "bfloat16"))
        and (call.op.interpolation, call.op.data_format) == ("bilinear", "channels_last")
        and all(side and side <= LARGEST_ENLARGED_SIDE for side in call.inputs[0].shape[1:3])
        and call.output.shape[-1] is not None
    )


def _convolution(
    layer: layers.Conv2D, pool: keras.Layer | None, for_input_gradient: bool, x: Tensor
) -> Tensor:
    y = _convolved(layer, x, for_input_gradient)
    return layer.activation(add_bias(layer, pool(y) if pool else y))


def _normalised(
    layer: keras.Layer,
    norm: layers.BatchNormalization,
    for_input_gradient: bool,
    training: bool,
    folds: bool,
    x: Tensor,
) -> Tensor:
    # Read at each trace, as users freeze and thaw layers between fits.
    learns = training and norm.trainable
    if learns or not folds:
        y = add_bias(layer, _convolved(layer, x, for_input_gradient))
        return normalising.by_batch(norm, y) if learns else norm(y)
    scale, shift = normalising.scale_and_shift(norm, layer.bias if layer.use_bias else 0.0)
    y = _convolved(layer, x, for_input_gradient, scale)
    return ops.add(y, ops.cast(shift, layer.compute_dtype))


def _convolved(
    layer: keras.Layer, x: Tensor, for_input_gradient: bool, scale: Tensor = None
) -> Tensor:
    """Before the bias, with each filter times its `scale`."""

    def cast(value: Tensor) -> Tensor:
        return ops.convert_to_tensor(ops.cast(value, layer.compute_dtype))

    def scaled(kernel: Tensor, filters: Sequence[int] = (-1,)) -> Tensor:
        return cast(kernel if scale is None else kernel * ops.reshape(scale, filters))

    if isinstance(layer, layers.Conv2D):
        return _product(layer, cast(x), scaled(layer.kernel), for_input_gradient)
    geometry = (layer.strides, layer.padding, layer.data_format, layer.dilation_rate)
    if isinstance(layer, layers.DepthwiseConv2D):
        return ops.depthwise_conv(cast(x), scaled(layer.kernel, layer.kernel.shape[2:]), *geometry)
    kernels = cast(layer.depthwise_kernel), scaled(layer.pointwise_kernel)
    return ops.separable_conv(cast(x), *kernels, *geometry)


def _product(layer: layers.Conv2D, x: Tensor, kernel: Tensor, for_input_gradient: bool) -> Tensor:
    if layer.strides == layer.dilation_rate == (1, 1) and layer.groups == 1:
        if _suits_spectral(layer, x):
            return spectral.convolve(_pad(layer, x), kernel)
        if for_input_gradient and kernel.shape[1] * kernel.shape[2] <= VECTOR_LANES:
            return products.convolve_few_channels(x, kernel, layer.padding)
        if (layer.kernel_size, layer.padding) == ((3, 3), "same") and _outweighs(layer, x.shape):
            return products.convolve_small_maps(x, kernel)
    return layer.convolution_op(x, kernel)


def _enlarge(layer: layers.UpSampling2D, x: Tensor) -> Tensor:
    if None in tuple(x.shape[1:]):
        return layer(x)
    return products.enlarge(ops.cast(x, layer.compute_dtype), layer.size)


def _suits_spectral(layer: layers.Conv2D, x: Tensor) -> bool:
    _, height, width, _ = x.shape
    channels = layer.kernel.shape[2]
    # The transforms' sums could overflow float16, and their matrices are float32.
    if None in (height, width) or layer.compute_dtype not in ("float32", "bfloat16"):
        return False
    rows, columns = layer.kernel_size
    if layer.padding == "same":
        height, width = height + rows - 1, width + columns - 1
    direct = (height - rows + 1) * (width - columns + 1) * rows * columns
    multiplications = spectral.products(height, width)
    return (
        min(channels, layer.filters) >= SPECTRAL_CHANNELS
        and direct >= SPECTRAL_SAVING * multiplications
        and multiplications * channels * layer.filters <= SPECTRAL_KERNEL_VALUES
    )


def _pad(layer: layers.Conv2D, x: Tensor) -> Tensor:
    if layer.padding == "valid":
        return x
    margins = [((size - 1) // 2, size // 2) for size in layer.kernel_size]
    return ops.pad(x, [(0, 0), *margins, (0, 0)])


def _dense(layer: layers.Dense, x: Tensor) -> Tensor:
    if layer.quantization_mode:  # quantised since the network was wrapped
        return layer(x)
    x, kernel = ops.cast(x, layer.compute_dtype), ops.cast(layer.kernel, layer.compute_dtype)
    return layer.activation(add_bias(layer, products.matmul(x, ops.convert_to_tensor(kernel))))

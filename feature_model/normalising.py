"""Faster batch normalisation of channels-last maps."""

from keras import layers, ops

from feature_model import backend
from feature_model.backend import Tensor


def by_batch(norm: layers.BatchNormalization, x: Tensor) -> Tensor:
    """The layer in training, as one operation where Keras has dozens."""
    if norm.renorm or norm.synchronized or not backend.has_fused_normalisation():
        return norm(x)
    scale = norm.gamma if norm.scale else ops.ones_like(norm.moving_mean)
    offset = norm.beta if norm.center else ops.zeros_like(norm.moving_mean)
    y, *moments = backend.normalise(x, scale, offset, norm.epsilon)
    for moving, moment in zip((norm.moving_mean, norm.moving_variance), moments, strict=True):
        moving.assign(moving * norm.momentum + moment * (1 - norm.momentum))
    return y


def scale_and_shift(norm: layers.BatchNormalization, bias: Tensor) -> tuple[Tensor, Tensor]:
    """With fixed statistics, the layer only scales a kernel's filters and replaces its bias."""
    scale = ops.rsqrt(norm.moving_variance + norm.epsilon) * (norm.gamma if norm.scale else 1.0)
    return scale, (norm.beta if norm.center else 0.0) - (norm.moving_mean - bias) * scale

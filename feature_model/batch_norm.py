"""Control over batch normalisation's moving statistics."""

import contextlib
from collections.abc import Iterator

import keras
import numpy as np

from feature_model.split import Split


def learning_layers(split: Split) -> list[keras.layers.BatchNormalization]:
    return [
        layer
        for layer in split.all_layers
        if isinstance(layer, keras.layers.BatchNormalization) and layer.trainable
    ]


@contextlib.contextmanager
def momentum(split: Split, value: float) -> Iterator[None]:
    """For calls made or traced inside, 0 replaces the moving statistics and 1 keeps them."""
    # Under `tf.distribute` a second replica enters while the first is inside, and must not take
    # `value` for the layers' own.
    momenta = [(each, each.momentum) for each in learning_layers(split) if each.momentum != value]
    try:
        for layer, _ in momenta:
            layer.momentum = value
        yield
    finally:
        for layer, own in momenta:
            layer.momentum = own


def estimate_afresh(split: Split, x: np.ndarray) -> None:
    """Replaces the moving statistics with those of the batch `x`."""
    with momentum(split, 0.0):
        split.forward(x, training=True)

"""A tiny segmentation task, in which a pixel's strongest colour is its class."""

import keras
import numpy as np
from keras import layers

from feature_model import PixelCrossentropy

LOSSES = {
    "ours": PixelCrossentropy(255),
    "keras": keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=255),
}


def scenes(count=16, seed=0):
    random = np.random.default_rng(seed)
    y = random.integers(3, size=(count, 2, 3), dtype="uint8").repeat(4, 1).repeat(4, 2)
    x = (0.5 * np.eye(3)[y] + 0.3 * random.random((*y.shape, 3))).astype("float32")
    y[:, 0] = 255
    return x, y


def segmenter():
    keras.utils.set_random_seed(0)
    return keras.Sequential(
        [
            keras.Input((8, 12, 3)),
            layers.Conv2D(8, 2, 2, activation="tanh", name="maps"),
            layers.Conv2D(3, 1),
            layers.UpSampling2D(interpolation="bilinear"),
        ]
    )


def accuracy(network, x, y):
    return np.mean((np.argmax(network(x), -1) == y)[y != 255])

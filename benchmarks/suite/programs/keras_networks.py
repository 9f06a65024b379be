"""Networks that no recipe has. `torch_networks` has the same classifiers."""

import keras
from keras import layers

from suite.inputs import DIGIT_CLASSES, SCENE_CLASSES


def separable(shape: tuple[int, ...]) -> keras.Model:
    """Residual, with separable convolutions and batch normalisation: not one that was tuned for."""
    images = keras.Input(shape)
    x = layers.BatchNormalization()(layers.Conv2D(16, 3, padding="same", use_bias=False)(images))
    for width in (32, 64):
        x = layers.MaxPooling2D()(layers.ReLU()(x))
        body = x
        for index in range(2):
            body = layers.ReLU()(body) if index else body
            body = layers.SeparableConv2D(width, 3, padding="same", use_bias=False)(body)
            body = layers.BatchNormalization()(body)
        x = layers.Add()([body, layers.Conv2D(width, 1)(x)])
    features = layers.GlobalAveragePooling2D()(layers.ReLU()(x))
    return keras.Model(images, layers.Dense(DIGIT_CLASSES)(features))


def light(shape: tuple[int, ...]) -> keras.Model:
    """So cheap that the handling of the data shows in the time."""
    hidden = [layers.Conv2D(8, 4, 4, activation="relu"), layers.Flatten(), layers.Dense(32, "relu")]
    return keras.Sequential([keras.Input(shape), *hidden, layers.Dense(DIGIT_CLASSES)])


def light_fcn(shape: tuple[int, ...]) -> keras.Model:
    head = [layers.Conv2D(SCENE_CLASSES, 1), layers.UpSampling2D(4, interpolation="bilinear")]
    return keras.Sequential([keras.Input(shape), layers.Conv2D(8, 4, 4, activation="relu"), *head])

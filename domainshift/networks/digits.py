"""Networks for 32×32 RGB digits."""

from collections.abc import Sequence

import keras
from keras import layers


def digits_convnet(
    classes: int = 10,
    shape: Sequence[int] = (32, 32, 3),
    *,
    dropout: float = 0.0,
    ridge: float = 0.0,
) -> keras.Model:
    """The ConvNet of Volpi et al. (2018): 32×32×3 images in 0–1 to float32 logits.

    Args:
        classes: the number of logits.
        shape: of an image, at least 16×16.
        dropout: the rate after each of the two hidden Dense layers.
        ridge: adds `ridge` × the sum of squares of every kernel to the loss.
    """
    penalty = keras.regularizers.L2(ridge) if ridge else None
    hidden = {"activation": "relu", "kernel_regularizer": penalty}
    x = images = keras.Input(shape, name="images")
    for number, filters in enumerate((64, 128), 1):
        x = layers.Conv2D(filters, 5, name=f"conv{number}", **hidden)(x)
        x = layers.MaxPooling2D(name=f"pool{number}")(x)
    x = layers.Flatten(name="flatten")(x)
    # Made before the dropout layers, so that one seed gives the same weights with or without them.
    dense = [layers.Dense(1024, name=f"fc{number}", **hidden) for number in (1, 2)]
    head = layers.Dense(classes, kernel_regularizer=penalty, name="logits", dtype="float32")
    for layer in dense:
        x = layer(x)
        if dropout:
            x = layers.Dropout(dropout, name=f"{layer.name}_dropout")(x)
    return keras.Model(images, head(x), name="digits_convnet")

"""The fully convolutional network of Long et al. (2015), on a pretrained ResNet."""

from collections.abc import Sequence

import keras
from keras import layers

from domainshift.networks.resnet import BLOCKS, resnet

FEATURES = "features"
WIDTH = 64
# How much smaller than the image the ResNet's last and first stages are.
COARSEST, FINEST = 32, 4


def fcn(
    classes: int,
    backbone: str = "resnet50",
    shape: Sequence[int] = (192, 320, 3),
    *,
    pretrained: bool = True,
) -> keras.Model:
    """RGB images in 0–1 to float32 logits for each pixel.

    The ResNet's four stages add up to one map, a quarter of the image's size, from which a 3×3
    convolution makes the "features". Batch normalisation is frozen, as a few frames of one scene
    give poor statistics.

    Args:
        backbone: "resnet50", or the lighter "resnet18".
        shape: of an image. Its height and width are multiples of 32.
    """
    if shape[0] % COARSEST or shape[1] % COARSEST:
        raise ValueError(
            f"Received shape={shape}; expected sides that are multiples of {COARSEST}."
        )
    base = resnet(backbone, shape, pretrained=pretrained)
    for layer in base.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.trainable = not pretrained
    x = None
    for stage, blocks in reversed(list(enumerate(BLOCKS[backbone], 1))):
        maps = base.get_layer(f"layer{stage}.{blocks - 1}").output
        skip = layers.Conv2D(WIDTH, 1, name=f"skip{stage}")(maps)
        x = skip if x is None else layers.Add()([skip, _enlarge(2)(x)])
    features = layers.Conv2D(WIDTH, 3, padding="same", activation="relu", name=FEATURES)(x)
    logits = layers.Conv2D(classes, 1, name="logits", dtype="float32")(features)
    return keras.Model(base.input, _enlarge(FINEST, dtype="float32")(logits), name="fcn")


def _enlarge(factor: int, dtype: str | None = None) -> keras.Layer:
    return layers.UpSampling2D(factor, interpolation="bilinear", dtype=dtype)

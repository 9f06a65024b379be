"""The networks of Ganin et al. (2016), and one for tables. A domain head reads their "features"."""

import functools
from collections.abc import Callable, Sequence

import keras
from keras import KerasTensor, layers

from domainshift.networks.resnet import resnet

FEATURES = "features"
# Pretrained layers learn at this share of the new layers' rate.
PRETRAINED_RATE = 0.1


def shallow(
    units: int, classes: int, shape: Sequence[int], scale: float = 1.0, log: bool = False
) -> keras.Model:
    """One layer of sigmoid units.

    Args:
        scale: of the inputs. Under Adam it slows that layer, whose thousands of inputs would
            otherwise let it outrun the domain head.
        log: take word counts in logarithms, so that common words do not drown the others.
    """
    inputs = keras.Input(shape)
    x = layers.Rescaling(scale)(keras.ops.log1p(inputs) if log else inputs)
    features = layers.Dense(units, "sigmoid", name=FEATURES)(x)
    return keras.Model(inputs, logits_layer(classes)(features), name="shallow")


def table(classes: int, shape: Sequence[int]) -> keras.Model:
    """Two hidden layers, for a table's standardised columns."""
    stack = [_dense(128), layers.Dropout(0.1), _dense(64, FEATURES), logits_layer(classes)]
    return keras.Sequential([keras.Input(shape), *stack], name="table")


def mnist(classes: int = 10, shape: Sequence[int] = (32, 32, 3)) -> keras.Model:
    extractor = [_standardise(), *_pooled(32, 5), *_pooled(48, 5)]
    return _convnet("mnist", shape, extractor, [_dense(100), _dense(100), logits_layer(classes)])


def svhn_small(classes: int = 10, shape: Sequence[int] = (32, 32, 3)) -> keras.Model:
    """For SVHN → MNIST. Its few, deep features leave DANN less room to mix up classes."""
    convolutions = [*_shapes_alone(), *_pooled(32, 5), *_pooled(32, 5), layers.Flatten()]
    extractor = [*convolutions, layers.Dropout(0.25), _dense(128)]
    head = [layers.Dropout(0.25), _dense(256), layers.Dropout(0.5), logits_layer(classes)]
    return _convnet("svhn_small", shape, extractor, head)


def compact(classes: int = 10, shape: Sequence[int] = (32, 32, 3)) -> keras.Model:
    """Five convolutions with batch normalisation, which learn more in a minute than the papers'."""

    def block(filters: int, padding: str = "valid") -> list[keras.Layer]:
        convolution = layers.Conv2D(filters, 3, padding=padding, use_bias=False)
        return [convolution, layers.BatchNormalization(momentum=0.9), layers.ReLU()]

    first = layers.Conv2D(32, 5, padding="same", activation="relu", kernel_initializer="he_normal")
    middle = [layers.MaxPooling2D(), *block(64), *block(64), layers.MaxPooling2D()]
    extractor = [first, *middle, *block(128, "same"), *block(128), layers.Flatten(), _dense(256)]
    return _convnet("compact", shape, extractor, [logits_layer(classes)])


def standardised(network: keras.Model) -> keras.Model:
    """The network behind a layer that takes each image's own mean and deviation out."""
    first = layers.LayerNormalization((1, 2, 3), 1e-4, center=False, scale=False, dtype="float32")
    return keras.Sequential(
        [keras.Input(network.input_shape[1:]), first, network], name="standardised"
    )


def svhn(classes: int = 10, shape: Sequence[int] = (32, 32, 3)) -> keras.Model:
    extractor = _shapes_alone()
    for _ in range(2):
        extractor += [_conv(64, 5), layers.MaxPooling2D(3, 2, "same")]
    head = [
        _dense(3072),
        layers.Dropout(0.5),
        _dense(2048),
        layers.Dropout(0.5),
        logits_layer(classes),
    ]
    return _convnet("svhn", shape, [*extractor, _conv(128, 5)], head)


def signs(classes: int = 43, shape: Sequence[int] = (32, 32, 3)) -> keras.Model:
    extractor = [_standardise(), *_pooled(96, 5), *_pooled(144, 3), *_pooled(256, 5)]
    return _convnet("signs", shape, extractor, [_dense(512), logits_layer(classes)])


def bottleneck(classes: int, shape: Sequence[int], backbone: str | None = None) -> keras.Model:
    """256 units and a linear head, on a pretrained network's features or on that network itself."""
    x = inputs = keras.Input(shape)
    if backbone:
        x = resnet(backbone)(layers.RandomFlip("horizontal")(x))
        # The same values with a smaller gradient, from operations that Keras can save.
        fixed = keras.ops.stop_gradient(x)
        x = fixed + PRETRAINED_RATE * (x - fixed)
    return keras.Model(inputs, logits_layer(classes)(_dense(256, FEATURES)(x)), name="bottleneck")


def descriptor(classes: int = 0, shape: Sequence[int] = (128, 48, 3)) -> keras.Model:
    """A person's 500-unit descriptor, from three overlapping square strips (Yi et al., 2014)."""
    height, width, _ = shape
    images = keras.Input(shape)
    standard, shared = _standardise()(images), _pooled(64, 7)

    def strip(top: int) -> KerasTensor:
        x = layers.Cropping2D(((top, height - width - top), (0, 0)))(standard)
        for layer in (*shared, *_pooled(64, 5), layers.Flatten()):
            x = layer(x)
        return x

    strips = [strip((height - width) * part // 2) for part in range(3)]
    x = layers.Dropout(0.5)(layers.Concatenate()(strips))
    return keras.Model(images, layers.Dense(500, name=FEATURES)(x), name="descriptor")


BY_NAME: dict[str, Callable[[int, Sequence[int]], keras.Model]] = {
    "moons": functools.partial(shallow, 15),
    "msda": functools.partial(shallow, 50, scale=0.01),
    "reviews": functools.partial(shallow, 50, scale=0.1, log=True),
    "table": table,
    "mnist": mnist,
    "compact": compact,
    "svhn": svhn,
    "svhn_small": svhn_small,
    "signs": signs,
    "bottleneck": bottleneck,
    "resnet18": functools.partial(bottleneck, backbone="resnet18"),
    "resnet50": functools.partial(bottleneck, backbone="resnet50"),
    "descriptor": descriptor,
}


def _convnet(
    name: str, shape: Sequence[int], extractor: list[keras.Layer], head: list[keras.Layer]
) -> keras.Model:
    stack = [keras.Input(shape), *extractor, layers.Flatten(name=FEATURES), *head]
    return keras.Sequential(stack, name=name)


def _shapes_alone() -> list[keras.Layer]:
    """Neither colour nor polarity tells a digit, and DANN would mix up classes to match them."""
    return [luma(), layers.RandomInvert((0.5, 0.5), (0, 1)), _standardise()]


def luma(name: str | None = None) -> keras.Layer:
    """RGB to grey."""
    shares = keras.initializers.Constant([[0.299], [0.587], [0.114]])
    return layers.Dense(1, use_bias=False, kernel_initializer=shares, trainable=False, name=name)


def _standardise() -> keras.Layer:
    """Each image by its own mean and deviation, so the pixels' range does not matter."""
    return layers.LayerNormalization((1, 2, 3), 1e-5, center=False, scale=False)


def _conv(filters: int, size: int) -> keras.Layer:
    return layers.Conv2D(filters, size, activation="relu")


def _pooled(filters: int, size: int) -> list[keras.Layer]:
    return [_conv(filters, size), layers.MaxPooling2D()]


def _dense(units: int, name: str | None = None) -> keras.Layer:
    return layers.Dense(units, "relu", name=name)


def logits_layer(classes: int, name: str = "logits") -> keras.Layer:
    return layers.Dense(classes, name=name, dtype="float32")

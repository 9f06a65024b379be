"""Fits a user's saved network to the data: its input, its head and its logits."""

from collections.abc import Sequence

import keras
from keras import KerasTensor, layers

from domainshift.errors import UserError
from domainshift.networks import saved
from domainshift.networks.adaptation import logits_layer, luma
from feature_model import Split, graph


def from_file(content: bytes, classes: int, shape: Sequence[int]) -> keras.Model:
    """The network in a `.keras` file, from examples of that shape to logits for those classes.

    A head of another width is replaced, and a network without a head gets one.
    """
    network = saved.from_bytes(content)
    inputs = keras.Input(shape)
    x = _as_expected(inputs, input_shape(network))
    split = _split_at_head(network)
    if split and split.output.shape[1:] == (classes,) and not split.squash:
        if not network.trainable_weights:
            raise UserError("Every layer of the network is frozen, so it cannot learn. Thaw some.")
        return keras.Model(inputs, network(x), name="own")
    features = (split.features if split else network)(x)
    # Added layers are named, as Keras's made-up names may be taken in the loaded network.
    if len(features.shape) > 2:
        pool = layers.GlobalAveragePooling2D if len(features.shape) == 4 else layers.Flatten
        features = pool(name="added_pooling")(features)
    head = logits_layer(classes, "added_logits")
    model = keras.Model(inputs, head(features), name="own")
    # A head that fits but for its softmax keeps what it has learned.
    if split and split.output.shape[1:] == (classes,):
        for new, old in zip(head.weights, split.head.get_weights(), strict=False):
            if old.size == new.numpy().size:
                new.assign(old.reshape(new.shape))
    return model


def input_shape(network: keras.Model, name: str = "The network") -> tuple[int | None, ...]:
    """Of one example. Refuses a network that cannot be trained here."""
    inputs = getattr(network, "inputs", None) if graph.has_graph(network) else None
    if not inputs or len(inputs) != 1 or not isinstance(network.output_shape, tuple):
        raise UserError(
            f"{name} is a {type(network).__name__} with {len(inputs or ())} declared inputs; "
            "expected a Sequential or Functional model with one `keras.Input` and one output."
        )
    shape = tuple(inputs[0].shape[1:])
    readable = len(shape) in (1, 2) or (len(shape) == 3 and shape[2] in (1, 3))
    if not readable or "float" not in inputs[0].dtype:
        raise UserError(
            f"{name} takes {inputs[0].dtype} examples of shape {shape}; expected floats: a "
            "table's row, or an image with 1 or 3 channels last."
        )
    return shape


def require_fit(network: keras.Model, shape: Sequence[int], name: str) -> None:
    """Refuses examples that `from_file` could not feed to the network."""
    expected = input_shape(network, name)
    sides = zip(expected[:2], shape[:2], strict=False)
    if (len(expected) == 1) != (len(shape) == 1) or any(a not in (None, b) for a, b in sides):
        raise UserError(
            f"Received examples of shape {tuple(shape)}; {name} takes {expected}. Leave out "
            "--size, or give a network for this data."
        )


def _as_expected(x: KerasTensor, expected: tuple[int | None, ...]) -> KerasTensor:
    """Images come in colour, which a network for grey ones has no input for."""
    if len(x.shape) == 4 and expected[2:] != (3,):
        x = luma("added_grey")(x)
        return layers.Reshape(x.shape[1:3], name="added_reshape")(x) if len(expected) == 2 else x
    return x


def _split_at_head(network: keras.Model) -> Split | None:
    """None for a feature extractor, which gives no class scores."""
    try:
        split = Split(network)
    except ValueError:
        return None
    return split if split.squash or split.ends_in_logits else None

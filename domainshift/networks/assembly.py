"""Joins trained parts into one model of stock layers."""

from collections.abc import Sequence

import keras

from ada.ensemble import combine


def behind(encoder: keras.Model | None, network: keras.Model) -> keras.Model:
    """The network, reading raw inputs through its fixed encoder."""
    if encoder is None:
        return network
    encoder.trainable = False
    inputs = keras.Input(encoder.input_shape[1:], name="inputs")
    return keras.Model(inputs, network(encoder(inputs)), name="classifier")


def ensemble(networks: Sequence[keras.Model], rule: str) -> keras.Model:
    """What `ada.Ensemble` computes from networks that give logits. Renames them."""
    inputs = keras.Input(networks[0].input_shape[1:], name="inputs")
    for number, network in enumerate(networks):
        network.name = f"member_{number}"
    logits = [keras.ops.cast(network(inputs), "float32") for network in networks]
    return keras.Model(inputs, combine(keras.ops.stack(logits), rule), name="ensemble")

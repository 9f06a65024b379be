"""The ensemble of Eq. 9, and its forms for segmentation."""

import math
from collections.abc import Sequence
from typing import Any, Self

import keras
from keras import ops

from feature_model import FeatureModel, checks
from feature_model.backend import Tensor
from feature_model.predictor import Predictor

RULES = ("logit", "softmax", "mean", "image_logit", "image_softmax")


def combine(logits: Tensor, rule: str = "logit", binary: bool = False) -> Tensor:
    """The ensemble's logits.

    Args:
        logits: of shape (members, examples, classes), or (members, examples, ..., classes).
        rule: see `Ensemble`.
        binary: the logits are a sigmoid's, so a very negative one is confident too.
    """
    logits = ops.convert_to_tensor(logits)
    if rule == "mean":
        return _mean_probability(logits, binary)
    if rule.startswith("image_"):
        confidence = _confidence(logits, rule.removeprefix("image_"), binary)
        if rule == "image_softmax":
            confidence = -ops.sigmoid(
                -confidence
            )  # the top probability − 1, which keeps its digits
        pixels = tuple(range(2, len(confidence.shape)))
        confidence = ops.mean(confidence, axis=pixels, keepdims=True) if pixels else confidence
    else:
        confidence = _confidence(logits, rule, binary)
    chosen = ops.one_hot(ops.argmax(confidence, axis=0), logits.shape[0], axis=0, dtype="float32")
    return ops.sum(logits * chosen[..., None], axis=0)


def _confidence(logits: Tensor, rule: str, binary: bool) -> Tensor:
    if binary:
        return ops.max(ops.abs(logits), axis=-1)
    if rule == "logit":
        return ops.max(logits, axis=-1)
    # The log odds of the top class order as its softmax does, but do not all round to 1.
    top = ops.one_hot(ops.argmax(logits, axis=-1), logits.shape[-1], dtype="bool")
    return ops.max(logits, axis=-1) - ops.logsumexp(ops.where(top, -math.inf, logits), axis=-1)


def _mean_probability(logits: Tensor, binary: bool) -> Tensor:
    if binary:
        yes, no = (ops.logsumexp(ops.log_sigmoid(side), axis=0) for side in (logits, -logits))
        return yes - no
    return ops.logsumexp(ops.log_softmax(logits, axis=-1), axis=0) - math.log(logits.shape[0])


@keras.saving.register_keras_serializable("ada")
class Ensemble(Predictor):
    """Answers with the logits of its most confident member (Volpi et al., Eq. 9), or their mean.

    Args:
        members: trained networks, or `ADA` models, with the same input and classes.
        rule: "logit" (Eq. 9) and "softmax" (the paper's text) take the member with the largest
            one, for each example or each pixel. "image_logit" and "image_softmax" take one member
            for a whole image, by its mean over the pixels. "mean" averages the probabilities.
            The default is "logit" for a classifier and "mean" for a segmentation.

    Example:
        ada.Ensemble([first, second]).save("ensemble.keras")
    """

    def __init__(
        self, members: Sequence[keras.Model], rule: str | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**{"dtype": "float32", **kwargs}, autocast=False)
        self.members = [
            FeatureModel(member.network, feature_layer=member.feature_layer)
            if isinstance(member, FeatureModel)
            else FeatureModel(member)
            for member in members
        ]
        if not self.members or not all(member.built for member in self.members):
            raise ValueError("Expected one or more members, each built and trained.")
        shapes = {(m.split.input.shape, m.split.output.shape) for m in self.members}
        if len(shapes) > 1:
            raise ValueError(f"The members' input and output shapes differ. Received: {shapes}")
        self.input_shape, self.output_shape = shapes.pop()
        default = "logit" if len(self.output_shape) == 2 else "mean"
        self.rule = checks.choice("rule", default if rule is None else rule, RULES)
        self.built = True

    def call(self, x: Tensor) -> Tensor:
        splits = [member.split for member in self.members]
        logits = [ops.cast(split.forward(x, training=False).logits, "float32") for split in splits]
        return combine(ops.stack(logits), self.rule, splits[0].is_binary)

    def get_config(self) -> dict[str, Any]:
        members = [keras.saving.serialize_keras_object(member) for member in self.members]
        version = checks.MODEL_FORMAT_VERSION
        return {"format_version": version, "name": self.name, "members": members, "rule": self.rule}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        members = [keras.saving.deserialize_keras_object(member) for member in config["members"]]
        return cls(**{**checks.stored_config(config), "members": members})

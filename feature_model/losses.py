"""A Keras loss, per example and from the logits."""

from typing import Any

import keras
import numpy as np
from keras import losses, ops

from feature_model.backend import Tensor
from feature_model.pixel_loss import PixelCrossentropy
from feature_model.split import Outputs, Split

SPARSE = losses.SparseCategoricalCrossentropy
ONE_HOT = (losses.CategoricalCrossentropy, losses.CategoricalFocalCrossentropy)
BINARY = (losses.BinaryCrossentropy, losses.BinaryFocalCrossentropy)
CLASS_OF_FUNCTION = {
    losses.sparse_categorical_crossentropy: SPARSE,
    losses.categorical_crossentropy: ONE_HOT[0],
    losses.categorical_focal_crossentropy: ONE_HOT[1],
    losses.binary_crossentropy: BINARY[0],
    losses.binary_focal_crossentropy: BINARY[1],
}


def mean_per_example(values: Tensor) -> Tensor:
    axes = tuple(range(1, len(values.shape)))
    return ops.mean(values, axis=axes) if axes else values


def class_logits(outputs: Outputs, binary: bool) -> Tensor:
    """In float32, for a softmax over the last axis. A yes-or-no logit becomes two."""
    logits = ops.cast(outputs.logits, "float32")
    if not binary:
        return logits
    pairs = ops.stack([ops.zeros_like(logits), logits], axis=-1)
    return ops.squeeze(pairs, -2) if logits.shape[-1] == 1 else pairs


def cross_entropy_for(split: Split, labels: np.ndarray) -> losses.Loss:
    """The cross-entropy that fits this network and these labels."""
    from_logits = split.squash is None
    if split.is_binary:
        return BINARY[0](from_logits=from_logits)
    one_hot = labels.ndim == len(split.output.shape) and labels.shape[-1] > 1
    return (ONE_HOT[0] if one_hot else SPARSE)(from_logits=from_logits)


class ExampleLoss:
    """Gives each example's loss, and checks that labels fit the loss and the network.

    A cross-entropy is taken from the logits even if the network ends in a softmax or sigmoid:
    clipped probabilities have no gradient where the network is confident.
    """

    def __init__(self, loss: Any, split: Split) -> None:
        given = keras.tree.flatten(loss)
        if len(given) != 1 or given[0] is None:
            raise ValueError(f"Expected one loss, as in `compile(loss=...)`. Received: {loss!r}")
        loss = losses.get(given[0])
        self._loss = CLASS_OF_FUNCTION[loss]() if loss in CLASS_OF_FUNCTION else loss
        self._output_shape = split.output.shape
        self._takes_logits = False
        if isinstance(self._loss, PixelCrossentropy) and split.squash:
            raise ValueError(
                f"PixelCrossentropy expects logits, but the network ends in a {split.squash}. "
                "Remove that, or use `SparseCategoricalCrossentropy(ignore_class=...)`."
            )
        if type(self._loss) in CLASS_OF_FUNCTION.values():
            config = self._loss.get_config()
            if split.ends_in_logits and not config["from_logits"]:
                raise ValueError(
                    f"The loss {self._loss.name!r} expects probabilities, but the network gives "
                    f"logits. Use `keras.losses.{type(self._loss).__name__}(from_logits=True)`."
                )
            if split.squash == ("sigmoid" if isinstance(self._loss, BINARY) else "softmax"):
                self._loss = type(self._loss).from_config({**config, "from_logits": True})
                self._takes_logits = True

    def __call__(self, labels: Tensor, outputs: Outputs) -> Tensor:
        scores = ops.cast(outputs.logits if self._takes_logits else outputs.prediction, "float32")
        unreduced = self._loss.call if isinstance(self._loss, losses.Loss) else self._loss
        if len(labels.shape) == 1 and tuple(scores.shape[1:]) == (1,):
            labels = ops.expand_dims(labels, -1)
        labels = ops.cast(labels, "float32")
        values = unreduced(labels, scores)
        if len(values.shape) == 0:  # a loss such as Dice, which takes a batch as a whole
            singles = (ops.expand_dims(labels, 1), ops.expand_dims(scores, 1))
            values = ops.vectorized_map(lambda single: unreduced(*single), singles)
        return mean_per_example(values)

    @property
    def classifies(self) -> bool:
        return isinstance(self._loss, (SPARSE, *ONE_HOT, *BINARY))

    @property
    def takes_class_numbers(self) -> bool:
        return isinstance(self._loss, SPARSE)

    @property
    def takes_one_hot(self) -> bool:
        return isinstance(self._loss, ONE_HOT)

    def labels_of(self, logits: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """The network's own answers, as labels for this loss."""
        if self.takes_class_numbers:
            return logits.argmax(-1)
        if self.takes_one_hot:
            return keras.utils.to_categorical(logits.argmax(-1), logits.shape[-1])
        if isinstance(self._loss, BINARY):
            return (logits > (0 if self._loss.get_config()["from_logits"] else 0.5)).astype("int8")
        return prediction

    def check_labels(self, labels: np.ndarray) -> None:
        if self.takes_class_numbers:
            self._check_class_numbers(labels)
        elif isinstance(self._loss, ONE_HOT + BINARY):
            if isinstance(self._loss, BINARY) and labels.ndim < len(self._output_shape):
                labels = labels[..., None]
            self._check_shape(labels, self._output_shape, "SparseCategoricalCrossentropy")
            if labels.min() < 0 or labels.max() > 1:
                raise ValueError(
                    f"The labels range from {labels.min()} to {labels.max()}, but the loss "
                    f"{self._loss.name!r} expects 0 to 1."
                )

    def _check_class_numbers(self, labels: np.ndarray) -> None:
        if labels.ndim == len(self._output_shape) and labels.shape[-1] == 1:
            labels = labels[..., 0]
        self._check_shape(labels, self._output_shape[:-1], "CategoricalCrossentropy")
        classes = self._output_shape[-1]
        wrong = (labels < 0) | (labels >= classes) | (labels % 1 != 0)
        if (ignored := self._loss.get_config()["ignore_class"]) is not None:
            wrong &= labels != ignored
        if wrong.any():
            raise ValueError(
                f"Received the label {labels[wrong][0]}, but the network has {classes} classes: "
                f"expected whole numbers in the range 0 to {classes - 1}."
            )

    def _check_shape(self, labels: np.ndarray, expected: tuple[Any, ...], other: str) -> None:
        if labels.ndim != len(expected) or any(
            size not in (None, given) for given, size in zip(labels.shape, expected, strict=True)
        ):
            raise ValueError(
                f"Received labels of shape {labels.shape}, but the loss {self._loss.name!r} "
                f"expects {expected}. If integer and one-hot labels are mixed up, use {other}."
            )

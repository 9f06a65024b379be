"""Prepared data. A `Source` shows its labels; a `Target` only scores predictions against them."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from domainshift.data.form import Form
from domainshift.data.images import LazyImages
from domainshift.data.labels import counted
from domainshift.errors import UserError

if TYPE_CHECKING:
    from domainshift.data.batches import Batches
    from feature_model.examples import LazyRows

HASHED_AT_ONCE = 2**24

Rows = slice | np.ndarray | Sequence[int]


@dataclass(frozen=True, eq=False, kw_only=True)
class Domain:
    """Examples from one distribution, with no labels. Domains of equal content are equal.

    Attributes:
        name: a data set's canonical name, or a file's path as it was given.
        values: a table, or N×H×W×3 images as uint8; float32 in 0–1 if they are finer than that.
            Images too many for memory come as an array-like that reads the rows asked for.
        title: what a figure calls it.
        note: how it differs from the paper's data; empty if it does not.
        columns: a CSV table's features, in order; else empty.
        row_names: see `names`. Empty if the rows are simply counted.
    """

    name: str
    values: Any = field(repr=False)
    title: str
    note: str
    columns: tuple[str, ...] = field(default=(), repr=False)
    row_names: Sequence[str] = field(default=(), repr=False)

    def __len__(self) -> int:
        return len(self.values)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one example."""
        return self.values.shape[1:]

    @cached_property
    def names(self) -> Sequence[str]:
        """Each example's file, or else its row number from 0."""
        return self.row_names or counted(len(self))

    def take(self, rows: Rows) -> Self:
        """Returns those examples, with their names and any labels. Unread images stay unread."""
        kept = np.arange(len(self))[rows]
        is_lazy = isinstance(self.values, LazyImages)
        return replace(
            self,
            values=self.values.subset(kept) if is_lazy else self.values[rows],
            row_names=[self.row_names[row] if self.row_names else str(row) for row in kept],
            **{name: labels[rows] for name, labels in self._per_example().items()},
        )

    def inputs(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Returns a float32 copy of those rows, with images in 0–1."""
        white = 255 if self.values.dtype == np.uint8 else 1
        return np.divide(self.values[rows], white, dtype=np.float32)

    def lazy_inputs(self) -> "LazyRows":
        """The inputs for the `fit` of this package's models, read a batch at a time."""
        from feature_model.examples import LazyRows

        return LazyRows(self.values.shape, self.inputs)

    def batches(self, batch_size: int = 32, *, shuffle: bool = False, seed: int = 0) -> "Batches":
        """A `keras.utils.PyDataset` for any Keras model. Only a `Source` gives labels too."""
        from domainshift.data.batches import Batches

        if batch_size < 1:
            raise UserError(f"Received batch_size={batch_size}; expected at least 1.")
        return Batches(self._batch, len(self), batch_size, seed if shuffle else None)

    def require_shape_of(self, other: "Domain") -> None:
        if self.shape != other.shape:
            raise UserError(
                f"{self.name} has examples of shape {self.shape}; expected {other.shape}, as in "
                f"{other.name}."
            )

    @cached_property
    def unlabelled(self) -> "Domain":
        return Domain(**self._fields())

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the values and any labels, equal for equal data from any file."""
        digest, step = hashlib.sha256(), math.ceil(HASHED_AT_ONCE / math.prod(self.shape))
        for start in range(0, len(self), step):
            digest.update(np.ascontiguousarray(self.values[start : start + step]).data)
        for labels in self._hashed_too():
            digest.update(labels.astype("<i4").tobytes())
        return digest.hexdigest()[:16]

    def _batch(self, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        return (self.inputs(rows),)

    def _per_example(self) -> dict[str, Any]:
        return {}

    def _hashed_too(self) -> list[np.ndarray]:
        return list(self._per_example().values())

    def _fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Domain.__dataclass_fields__}


@dataclass(frozen=True, eq=False, kw_only=True)
class _Classified(Domain):
    """Examples of `classes` classes. Without `class_names`, those are "0", "1" and so on."""

    classes: int
    class_names: tuple[str, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if not self.class_names:
            object.__setattr__(self, "class_names", counted(self.classes))


@dataclass(frozen=True, eq=False, kw_only=True)
class Source(_Classified):
    """Examples to train on, with their int32 `labels`, and the CSV column that held those."""

    labels: np.ndarray = field(repr=False)
    label_column: str | None = field(default=None, repr=False)

    @property
    def form(self) -> Form:
        """To pass as `like`, so that other data is read as this was."""
        return Form(
            shape=self.shape,
            class_names=self.class_names,
            columns=self.columns,
            label_column=self.label_column,
        )

    def as_target(self) -> "Target":
        return Target(
            **self._fields(),
            classes=self.classes,
            class_names=self.class_names,
            _labels=self.labels,
        )

    def _batch(self, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        return self.inputs(rows), self.labels[rows]

    def _per_example(self) -> dict[str, Any]:
        return {"labels": self.labels}


@dataclass(frozen=True, eq=False, kw_only=True)
class Target(_Classified):
    """Examples to evaluate on. The labels are private, so that training cannot come to use them."""

    _labels: np.ndarray = field(repr=False)

    def score(self, outputs: np.ndarray) -> float:
        """Returns the accuracy of a network's outputs, as a fraction."""
        return self.accuracy(outputs.argmax(-1))

    def accuracy(self, predicted_classes: ArrayLike) -> float:
        """Returns the fraction that is right, given one class per example, in order."""
        return float(np.mean(self._one_each(predicted_classes) == self._labels))

    def confusion(self, predicted_classes: ArrayLike) -> np.ndarray:
        """Counts the examples by true class (rows) and predicted class (columns).

        The matrix is larger than `classes` if a model predicts classes that this set lacks.
        """
        predicted = self._one_each(predicted_classes)
        if predicted.dtype.kind not in "iu" or predicted.min(initial=0) < 0:
            raise UserError(
                f"{self.name}: received the predictions {predicted}, expected class numbers from "
                "0. Take the argmax of the logits."
            )
        classes = max(self.classes, int(predicted.max(initial=0)) + 1)
        counts = np.zeros((classes, classes), np.int64)
        np.add.at(counts, (self._labels, predicted), 1)
        return counts

    def _one_each(self, predicted_classes: ArrayLike) -> np.ndarray:
        predicted = np.asarray(predicted_classes)
        if predicted.shape != self._labels.shape:
            raise UserError(
                f"{self.name}: received predictions of shape {predicted.shape}, expected one class "
                f"per image, {self._labels.shape}. Take the argmax of the logits."
            )
        return predicted

    def require_classes(self, classes: int) -> None:
        """Raises `UserError` if a model of that many classes cannot predict every label."""
        largest = int(self._labels.max())
        if largest >= classes:
            raise UserError(
                f"{self.name}: has labels up to {largest}, but the model has {classes} classes, "
                f"0 to {classes - 1}. Number the classes from 0, as in the training data."
            )

    def _per_example(self) -> dict[str, Any]:
        return {"_labels": self._labels}

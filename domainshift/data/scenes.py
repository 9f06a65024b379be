"""Prepared data for segmentation: images with a class for each pixel."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from domainshift.data import iou
from domainshift.data.domains import Source, Target
from domainshift.data.iou import IGNORED
from domainshift.errors import UserError

SCENE_SIZE = (192, 320)


@dataclass(frozen=True, eq=False, kw_only=True)
class Scenes(Source):
    """Images to train on. `labels` is uint8 N×H×W, and `IGNORED` where a pixel has no class.

    Attributes:
        ignore_label: the one that the masks were read with, if any was given.
    """

    ignore_label: int | None = None

    def as_target(self) -> "SceneTarget":
        return SceneTarget(
            **self._fields(),
            classes=self.classes,
            class_names=self.class_names,
            _labels=self.labels,
        )

    def _hashed_too(self) -> list[np.ndarray]:
        return list(self.labels)  # mask by mask, as hashing widens what it is given


@dataclass(frozen=True, eq=False, kw_only=True)
class SceneTarget(Target):
    """Images to evaluate on. Predictions are N×H×W class maps, and ignored pixels never count."""

    def confusion(self, predicted: ArrayLike) -> np.ndarray:
        """Counts the whole set's pixels by true class (rows) and predicted class (columns).

        The matrix is larger than `classes` if a model predicts classes that this set lacks.
        """
        maps = np.asarray(predicted)
        if maps.shape != self._labels.shape or maps.dtype.kind not in "iu":
            raise UserError(
                f"{self.name}: received {maps.dtype} predictions of shape {maps.shape}, expected "
                f"one whole number per pixel, {self._labels.shape}. Take the argmax of the logits."
            )
        lowest, highest = int(maps.min()), int(maps.max())
        if lowest < 0 or highest >= IGNORED:
            raise UserError(
                f"{self.name}: received predictions from {lowest} to {highest}, expected classes "
                f"from 0 to at most {IGNORED - 1}. Predict a class for every pixel."
            )
        return iou.confusion_matrix(self._labels, maps, max(self.classes, highest + 1))

    def score(self, outputs: np.ndarray) -> float:
        """Returns the mIoU of class maps, as a fraction, over the classes that occur in the set."""
        return iou.mean_iou(self.confusion(outputs))

    def class_iou(self, predicted: ArrayLike) -> dict[str, float | None]:
        """Returns the IoU by class name; None for a class that does not occur in the set."""
        scores = iou.class_iou(self.confusion(predicted))
        return dict(zip(self.class_names, scores[: self.classes], strict=True))

    def accuracy(self, predicted_classes: ArrayLike) -> float:
        """Returns the fraction of the labelled pixels that is right."""
        confusion = self.confusion(predicted_classes)
        return float(confusion.trace() / confusion.sum())

    def masks(self, rows: slice | np.ndarray | list[int]) -> np.ndarray:
        """Returns a copy of those rows' true masks, for drawing only."""
        return self._labels[rows].copy()

    @cached_property
    def _largest_class(self) -> int:
        return max(int(mask.max(where=mask != IGNORED, initial=0)) for mask in self._labels)

    def require_classes(self, classes: int) -> None:
        if (largest := self._largest_class) >= classes:
            raise UserError(
                f"{self.name}: has masks with classes up to {largest}, but the model has {classes} "
                f"classes, 0 to {classes - 1}. Number the classes as in the training data."
            )

    def _hashed_too(self) -> list[np.ndarray]:
        return list(self._labels)

"""Scores answers on a labelled set, by class too, and against source-only's."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from domainshift.assessment import sampling_error
from domainshift.assessment.sampling_error import Estimate
from domainshift.data import SceneTarget, Target, iou

# Frames are resampled in runs of neighbours, since those of a video are much alike.
MOST_BLOCKS = 20
NO_CLASS = -1


class Baseline(NamedTuple):
    """Source-only on the same set.

    Attributes:
        lead: 1 if the model is clearly better, −1 if it is clearly worse, and else 0.
        fixed, broken: the examples that only the model, or only source-only, gets right.
    """

    score: Estimate
    confusion: np.ndarray
    lead: int
    fixed: int | None = None
    broken: int | None = None


class ClassScore(NamedTuple):
    """A class's IoU, or the share of it that is found. Only the latter has an `interval`."""

    name: str
    size: int
    value: float
    interval: Estimate | None
    baseline: float | None


@dataclass(frozen=True, eq=False)
class Scored:
    """The accuracy or mIoU on one set.

    Attributes:
        trained_on, adapted_to: how many of its inputs the training saw, with and without labels.
    """

    name: str
    size: int
    class_names: tuple[str, ...]
    segments: bool
    score: Estimate
    confusion: np.ndarray
    baseline: Baseline | None
    trained_on: int = 0
    adapted_to: int = 0

    @property
    def by_guessing(self) -> float:
        """The score of always answering the set's commonest class, or at random if it has one."""
        counts = self.confusion.sum(1)
        if np.count_nonzero(counts) == 1:
            return 1 / len(counts)
        return float(
            counts.max() / counts.sum() / (np.count_nonzero(counts) if self.segments else 1)
        )

    @cached_property
    def classes(self) -> list[ClassScore]:
        """Those that occur, the worst first."""
        counts, own = self.confusion.sum(1).tolist(), self._by_class(self.confusion)
        other = self._by_class(self.baseline.confusion) if self.baseline else [None] * len(own)
        scores = [
            ClassScore(self.class_names[c], counts[c], value, self._interval(c), other[c])
            for c, value in enumerate(own)
            if value is not None
        ]
        return sorted(scores, key=lambda score: score.value)

    def _by_class(self, confusion: np.ndarray) -> list[float | None]:
        if self.segments:
            return iou.class_iou(confusion)
        counts = zip(confusion.diagonal().tolist(), confusion.sum(1).tolist(), strict=True)
        return [right / count if count else None for right, count in counts]

    def _interval(self, number: int) -> Estimate | None:
        row = self.confusion[number]
        return None if self.segments else sampling_error.share(int(row[number]), int(row.sum()))


def scored(name: str, target: Target, answers: np.ndarray, baseline: np.ndarray | None) -> Scored:
    """Takes the classes that the model gives, and those of source-only if there is one."""
    segments = isinstance(target, SceneTarget)
    measured = (_of_frames if segments else _of_examples)(target, answers, baseline)
    return Scored(name, len(target), target.class_names, segments, *measured)


_Measured = tuple[Estimate, np.ndarray, Baseline | None]


def _of_examples(target: Target, answers: np.ndarray, baseline: np.ndarray | None) -> _Measured:
    def right(classes: np.ndarray) -> int:
        return round(target.accuracy(classes) * len(target))

    def measured(classes: np.ndarray) -> tuple[Estimate, np.ndarray]:
        return sampling_error.share(right(classes), len(target)), target.confusion(classes)

    if baseline is None:
        return *measured(answers), None
    fixed, broken = (right(np.where(answers == baseline, NO_CLASS, x)) for x in (answers, baseline))
    lead = sampling_error.lead(fixed, broken)
    return *measured(answers), Baseline(*measured(baseline), lead, fixed, broken)


def _of_frames(target: Target, answers: np.ndarray, baseline: np.ndarray | None) -> _Measured:
    parts = np.array_split(np.arange(len(target)), min(len(target), MOST_BLOCKS))
    frames = [slice(part[0], part[-1] + 1) for part in parts]

    def blocks(maps: np.ndarray) -> np.ndarray:
        counts = np.stack([target.take(rows).confusion(maps[rows]) for rows in frames])
        return counts[counts.any((1, 2))]  # a block may have no labelled pixel

    def measured(counts: np.ndarray) -> tuple[Estimate, np.ndarray]:
        return sampling_error.resampled(iou.mean_iou, counts), counts.sum(0)

    own = blocks(answers)
    if baseline is None:
        return *measured(own), None
    other = blocks(baseline)
    gain = sampling_error.resampled(
        lambda pair: iou.mean_iou(pair[0]) - iou.mean_iou(pair[1]), np.stack([own, other], 1), -1
    )
    return *measured(own), Baseline(*measured(other), (gain.low > 0) - (gain.high < 0))

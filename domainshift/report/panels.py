"""What a bar figure compares, and its numbers."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from domainshift.assessment.sampling_error import CONFIDENCE

RED, BLUE, YELLOW, GREEN = "#d1493f", "#4a86c5", "#eebd3c", "#55a366"


@dataclass(frozen=True)
class Bar:
    """One method, repeated over seeds.

    Attributes:
        subject: what `Results` looks its scores up by, such as a recipe.
        published: percentages, by column.
    """

    label: str
    subject: Any
    colour: str
    published: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Panel:
    """A row of a figure.

    Attributes:
        erm: what every bar is compared with. It is drawn as a line unless it is one of `bars`.
        rival: a bar that the others are compared with as well.
    """

    name: str
    title: str
    erm: Bar
    bars: Sequence[Bar]
    rival: Bar | None = None

    @property
    def all_bars(self) -> list[Bar]:
        return list(self.bars) if self.erm in self.bars else [self.erm, *self.bars]


class Difference(NamedTuple):
    mean: float | None = None
    low: float | None = None
    high: float | None = None


def paired_difference(scores: Mapping[int, float], baseline: Mapping[int, float]) -> Difference:
    """The mean difference over the seeds that both have, with Student's t interval."""
    from scipy.special import stdtrit

    differences = [score - baseline[seed] for seed, score in scores.items() if seed in baseline]
    if not differences:
        return Difference()
    mean, count = statistics.fmean(differences), len(differences)
    if count == 1:
        return Difference(mean)
    quantile = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2))
    margin = quantile * statistics.stdev(differences) / count**0.5
    return Difference(mean, mean - margin, mean + margin)


@dataclass(frozen=True)
class Results:
    """`score_of(subject, column, seed)` is a fraction, or None if that run is not finished."""

    score_of: Callable[[Any, str, int], float | None]
    runs: int

    def scores(self, bar: Bar, target: str) -> dict[int, float]:
        """Accuracy in percent, by seed."""
        scores = {seed: self.score_of(bar.subject, target, seed) for seed in range(self.runs)}
        return {seed: 100 * score for seed, score in scores.items() if score is not None}

    def difference(self, bar: Bar, baseline: Bar | None, target: str) -> Difference:
        if baseline is None or baseline is bar:
            return Difference()
        return paired_difference(self.scores(bar, target), self.scores(baseline, target))

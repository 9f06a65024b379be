"""How far a score on a sample may lie from the one on all such data."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

CONFIDENCE = 0.95
RESAMPLES = 400
LEAST_BLOCKS = 5


class Estimate(NamedTuple):
    """A value and its interval."""

    value: float
    low: float
    high: float

    @property
    def margin(self) -> float:
        return (self.high - self.low) / 2


def share(hits: int, count: int) -> Estimate:
    """With Wilson's interval, which holds for small counts and near 0 and 1."""
    from scipy.stats import binomtest

    low, high = binomtest(hits, count).proportion_ci(CONFIDENCE, "wilson")
    return Estimate(hits / count, float(low), float(high))


def lead(wins: int, losses: int) -> int:
    """1 or −1 if one of two models is right on more examples than chance explains, and else 0."""
    from scipy.stats import binomtest

    if wins == losses or binomtest(wins, wins + losses).pvalue >= 1 - CONFIDENCE:
        return 0
    return 1 if wins > losses else -1


def of_a_distance(distance: float, source_size: int, target_size: int) -> Estimate:
    """From the interval of the class-balanced accuracy behind it."""
    count = round(4 / (1 / source_size + 1 / target_size))  # a plain sample that is as precise
    _, low, high = share(round(count * (distance + 2) / 4), count)
    return Estimate(distance, max(0, min(4 * low - 2, distance)), max(4 * high - 2, distance))


def resampled(
    score: Callable[[np.ndarray], float], blocks: np.ndarray, lowest: float = 0
) -> Estimate:
    """The score of the blocks' sum, with a bootstrap interval: `lowest` to 1 if they are few."""
    count, value = len(blocks), score(blocks.sum(0))
    if count < LEAST_BLOCKS:
        return Estimate(value, lowest, 1)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    blocks = blocks.astype("float64")
    scores = [score(np.tensordot(draw, blocks, 1)) for draw in draws]
    low, high = np.quantile(scores, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist()
    return Estimate(value, min(low, value), max(high, value))

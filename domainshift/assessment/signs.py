"""What a model's answers show without any label."""

from dataclasses import dataclass

import numpy as np

CHANCE_DRAWS = 20


@dataclass(frozen=True, eq=False)
class Signs:
    """Of a sample of the target.

    Attributes:
        source_shares, shares: each class's share of the source's labels, and of the answers.
        confidence, source_confidence: the mean probability of an answer. None for pixels.
        baseline_shares, agreement: source-only's shares, and how often it gives the same answer.
    """

    size: int
    source_shares: np.ndarray
    shares: np.ndarray
    confidence: float | None
    source_confidence: float | None
    baseline_shares: np.ndarray | None
    agreement: float | None

    @property
    def moved(self) -> float:
        """The share of the answers that would have to change to give the source's balance."""
        return float(_moved(self.shares, self.source_shares))

    @property
    def moved_by_chance(self) -> float:
        """The same for a sample this large of the source's own labels."""
        drawn = np.random.default_rng(0).multinomial(self.size, self.source_shares, CHANCE_DRAWS)
        return float(_moved(drawn / self.size, self.source_shares).mean())


def signs_of(
    outputs: np.ndarray,
    baseline: np.ndarray | None,
    on_source: np.ndarray | None,
    labels: np.ndarray,
    classes: int,
) -> Signs:
    """The first three are logits or class maps: on the target, source-only's, and on the source."""
    answers, others = classes_of(outputs), None if baseline is None else classes_of(baseline)
    return Signs(
        size=len(outputs),
        source_shares=_shares(labels, classes),
        shares=_shares(answers, classes),
        confidence=_confidence(outputs),
        source_confidence=_confidence(on_source),
        baseline_shares=None if others is None else _shares(others, classes),
        agreement=None if others is None else float(np.mean(answers == others)),
    )


def classes_of(outputs: np.ndarray) -> np.ndarray:
    """A segmentation's outputs are classes already."""
    return outputs.argmax(-1) if outputs.ndim == 2 else outputs


def _confidence(outputs: np.ndarray | None) -> float | None:
    from scipy.special import softmax

    if outputs is None or outputs.ndim > 2:
        return None
    return float(softmax(outputs, -1).max(-1).mean())


def _shares(labels: np.ndarray, classes: int) -> np.ndarray:
    counts = np.zeros(classes)
    for part in labels if labels.ndim > 1 else [labels]:  # mask by mask, as counting widens them
        counts += np.bincount(part.ravel(), minlength=classes)[:classes]
    return counts / counts.sum()


def _moved(shares: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.abs(shares - others).sum(-1) / 2

"""Shows a confusion matrix of any size."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

# A larger matrix is drawn, as its numbers would not fit.
MOST_AS_TABLE = 40
LISTED_MISTAKES = 10
SIDE_POINTS, SMALLEST_MARK = 400, 2


class Mistake(NamedTuple):
    """`share` is of the true class."""

    true: int
    answered: int
    size: int
    share: float


def shares(counts: np.ndarray) -> np.ndarray:
    """Of each true class."""
    return counts / np.maximum(counts.sum(1, keepdims=True), 1)


def mistakes(counts: np.ndarray) -> list[Mistake]:
    """The commonest."""
    rows, columns = np.nonzero(counts - np.diag(counts.diagonal()))
    order = np.argsort(-counts[rows, columns], kind="stable")[:LISTED_MISTAKES]
    cells = zip(rows[order].tolist(), columns[order].tolist(), strict=True)
    return [Mistake(r, c, int(counts[r, c]), counts[r, c] / counts[r].sum()) for r, c in cells]


def draw(counts: np.ndarray) -> Figure:
    """With a mark for each cell that is not 0: a lone pixel among a million would not be seen."""
    figure = Figure((7, 6.2), layout="constrained")
    axes, (rows, columns) = figure.subplots(), np.nonzero(counts)
    values = shares(counts)[rows, columns]
    order = np.argsort(values)
    side = max(SIDE_POINTS / len(counts), SMALLEST_MARK)
    style = {"marker": "s", "linewidths": 0, "cmap": "viridis_r", "vmin": 0, "vmax": 1}
    marks = axes.scatter(columns[order], rows[order], side**2, values[order], **style)  # type: ignore[arg-type]
    ends = -0.5, len(counts) - 0.5
    axes.set(xlim=ends, ylim=ends[::-1], aspect=1)
    axes.set(xlabel="number of the answered class", ylabel="number of the true class")
    figure.colorbar(marks, label="share of the true class", shrink=0.7)
    return figure

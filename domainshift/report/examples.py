"""Draws source images beside their adversarial versions."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

# The largest few changes saturate, so that the typical ones can be seen.
SHOWN_PERCENTILE = 99.5


def table(before: np.ndarray, after: np.ndarray) -> list[dict[str, Any]]:
    change = 255 * np.abs(after - before).reshape(len(before), -1)
    return [
        {"image": index, "mean_grey_levels": row.mean(), "max_grey_levels": row.max()}
        for index, row in enumerate(change)
    ]


def draw(before: np.ndarray, after: np.ndarray, title: str) -> Figure:
    difference = after - before
    # Each image has its own gain: hard examples move a hundred times further than easy ones.
    peaks = np.percentile(np.abs(difference), SHOWN_PERCENTILE, axis=(1, 2, 3), keepdims=True)
    gains = 0.5 / np.maximum(peaks, 1e-9)
    strips = {"source": before, "adversarial": after, "difference": 0.5 + gains * difference}
    cell_width = 1.1 * before.shape[2] / before.shape[1]
    figure = Figure((max(cell_width * len(before) + 0.6, 8), 4.7), layout="constrained")
    figure.suptitle(title, fontsize=11)
    grid = figure.subplots(len(strips), len(before), squeeze=False)
    for row, (name, images) in zip(grid, strips.items(), strict=True):
        row[0].set_ylabel(name, fontsize=9)
        for axes, image in zip(row, images, strict=True):
            axes.imshow(image.clip(0, 1), interpolation="nearest")
            # Lighter than `set_xticks([])`, which first makes the ticks that it removes.
            axes.xaxis.set_major_locator(NullLocator())
            axes.yaxis.set_major_locator(NullLocator())
            # A hidden axis is skipped in the layout.
            axes.xaxis.set_visible(name == "difference")
            axes.yaxis.set_visible(axes is row[0])
    for axes, gain, numbers in zip(grid[-1], gains.flat, table(before, after), strict=True):
        axes.set_xlabel(f"× {gain:,.0f}\n{numbers['mean_grey_levels']:.2g} levels", fontsize=8)
    figure.supxlabel("Under each: the gain, and the mean change in grey levels of 255.", fontsize=8)
    return figure

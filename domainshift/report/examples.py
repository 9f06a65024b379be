"""Draws source images beside their adversarial versions."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

# The largest few changes saturate, so that the typical ones can be seen.
SHOWN_PERCENTILE = 99.5


def table(before: np.ndarray, after: np.ndarray) -> list[dict[str, Any]]:
    change = 255 * np.abs(after - before).reshape(len(before), -1)
    return [
        {"image": index, "mean_grey_levels": row.mean(), "max_grey_levels": row.max()}
        for index, row in enumerate(change)
    ]


def amplified(before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The differences as pictures around grey, and their gains."""
    difference = after - before
    # Each image has its own gain: hard examples move a hundred times further than easy ones.
    peaks = np.percentile(np.abs(difference), SHOWN_PERCENTILE, axis=(1, 2, 3), keepdims=True)
    gains = 0.5 / np.maximum(peaks, 1e-9)
    return 0.5 + gains * difference, gains


def draw(before: np.ndarray, after: np.ndarray, title: str) -> Figure:
    difference, gains = amplified(before, after)
    strips = {"source": before, "adversarial": after, "difference": difference}
    cell_width = 1.1 * before.shape[2] / before.shape[1]
    figure = Figure((max(cell_width * len(before) + 0.6, 8), 4.7), layout="constrained")
    figure.suptitle(title, fontsize=11, wrap=True)
    # One picture a strip, as an axes for each image would take a second to lay out.
    width = before.shape[2]
    gap = width // 16
    for axes, (name, images) in zip(figure.subplots(len(strips)), strips.items(), strict=True):
        spaced = np.pad(images.clip(0, 1), [(0, 0), (0, 0), (0, gap), (0, 0)], constant_values=1)
        axes.imshow(np.hstack(list(spaced)), interpolation="nearest")
        axes.set_ylabel(name, fontsize=9)
        axes.set(xticks=[], yticks=[], frame_on=False)
    labels = [
        f"× {gain:,.0f}\n{numbers['mean_grey_levels']:.2g} levels"
        for gain, numbers in zip(gains.flat, table(before, after), strict=True)
    ]
    axes.set_xticks((width + gap) * np.arange(len(before)) + width / 2, labels, fontsize=8)
    axes.tick_params(length=0)
    figure.supxlabel("Under each: the gain, and the mean change in grey levels of 255.", fontsize=8)
    return figure

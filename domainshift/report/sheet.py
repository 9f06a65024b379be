"""Draws street scenes beside their true and predicted masks."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from domainshift.data import IGNORED

CELL_WIDTH = 2.3
STREET_COLOURS = {
    "sky": "skyblue",
    "building": "rosybrown",
    "pole": "white",
    "road": "dimgray",
    "pavement": "silver",
    "sidewalk": "silver",
    "tree": "forestgreen",
    "vegetation": "forestgreen",
    "sign": "gold",
    "traffic sign": "gold",
    "traffic light": "darkorange",
    "fence": "saddlebrown",
    "car": "royalblue",
    "pedestrian": "red",
    "bicyclist": "magenta",
    "bicycle": "magenta",
    "lane marking": "palegreen",
}


class Strip(NamedTuple):
    """Some frames of one target, and their class maps under each column's title."""

    title: str
    images: np.ndarray
    masks: Mapping[str, np.ndarray]


def draw(strips: Sequence[Strip], class_names: Sequence[str], title: str) -> Figure:
    colours = np.zeros((IGNORED + 1, 3))
    colours[: len(class_names)] = [to_rgb(STREET_COLOURS[name]) for name in class_names]
    titles = ["Image", *strips[0].masks]
    frames = [(strip, row) for strip in strips for row in range(len(strip.images))]
    height, width = strips[0].images.shape[1:3]
    size = (CELL_WIDTH * len(titles), 1.3 + CELL_WIDTH * height / width * len(frames))
    figure = Figure(size, layout="constrained")
    figure.suptitle(title, fontsize=11)
    grid = figure.subplots(len(frames), len(titles), squeeze=False)
    for cells, (strip, row) in zip(grid, frames, strict=True):
        pictures = [strip.images[row], *(colours[masks[row]] for masks in strip.masks.values())]
        for axes, picture in zip(cells, pictures, strict=True):
            axes.imshow(picture, interpolation="nearest")
            axes.set(xticks=[], yticks=[])
        cells[0].set_ylabel(strip.title, fontsize=8)
    for axes, name in zip(grid[0], titles, strict=True):
        axes.set_title(name, fontsize=9)
    named = [*enumerate(class_names), (IGNORED, "not scored")]
    keys = [Patch(facecolor=colours[value], edgecolor="0.5", label=name) for value, name in named]
    figure.legend(handles=keys, loc="outside lower center", ncols=7, fontsize=8, frameon=False)
    return figure

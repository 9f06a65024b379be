"""Draws the two domains' features, before and after adaptation."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from domainshift.report.panels import BLUE, RED

Arrays = Callable[[str], np.ndarray]
DOMAINS = {"source": BLUE, "target": RED}
PLANE_VIEWS = ("Label boundary", "Features (PCA)", "Linear domain classifier", "Hidden units")


def table(pictures: Mapping[str, Arrays]) -> list[dict[str, Any]]:
    return [
        {"picture": title, "domain": domain, "x": round(x, 3), "y": round(y, 3)}
        for title, arrays in pictures.items()
        for domain in DOMAINS
        for x, y in arrays(f"picture/{domain}").tolist()
    ]


def draw_embeddings(pictures: Mapping[str, Arrays]) -> Figure:
    """Takes the pictures in pairs: a task's before, then its after."""
    figure = Figure((3.4 * max(len(pictures) // 2, 1.5), 7), layout="constrained")
    figure.suptitle("t-SNE of the features, seed 0", fontsize=11)
    grid = figure.subplots(2, len(pictures) // 2, squeeze=False)
    for axes, (title, arrays) in zip(grid.T.flat, pictures.items(), strict=True):
        _scatter(axes, arrays, "picture")
        axes.set_title(title, fontsize=9)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def draw_embedding(arrays: Arrays) -> Figure:
    figure = Figure((4, 4.2), layout="constrained")
    _scatter(axes := figure.subplots(), arrays, "picture")
    figure.legend(
        *axes.get_legend_handles_labels(),
        loc="outside lower center",
        ncols=2,
        frameon=False,
        markerscale=2.5,
    )
    return figure


def draw_plane(models: Mapping[str, Arrays]) -> Figure:
    """Four views of each network over its two inputs."""
    figure = Figure((13, 3.4 * len(models) + 0.4), layout="constrained")
    grid = figure.subplots(len(models), len(PLANE_VIEWS), squeeze=False)
    for row, (name, arrays) in zip(grid, models.items(), strict=True):
        label, features, domain, hidden = row
        label.set_ylabel(name, fontsize=11)
        x, y = arrays("grid").transpose(2, 0, 1)
        for axes, scores in ((label, arrays("grid/label")), (domain, arrays("grid/domain"))):
            axes.contourf(x, y, scores, [-np.inf, 0, np.inf], colors=["white", "0.87"])
            axes.contour(x, y, scores, [0], colors="black")
        for unit in arrays("grid/hidden").transpose(2, 0, 1):
            hidden.contour(x, y, unit, [0.5], colors="0.25", linewidths=0.8)
        for axes, view in zip(row, PLANE_VIEWS, strict=True):
            _scatter(axes, arrays, "picture" if axes is features else "points")
            axes.set_title(view, fontsize=10)
    figure.legend(*label.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def _scatter(axes: Axes, arrays: Arrays, name: str) -> None:
    for domain, colour in DOMAINS.items():
        x, y = arrays(f"{name}/{domain}").T
        axes.scatter(x, y, s=7, c=colour, alpha=0.6, linewidths=0, label=domain)
    axes.set(xticks=[], yticks=[])

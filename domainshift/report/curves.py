"""Draws a record's curves, a small figure for each log."""

from collections.abc import Iterator
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from domainshift.recipes import Ensemble
from domainshift.report.panels import BLUE
from domainshift.runs import Record

# These come first. Source-only's mean the same, so they are drawn beside the model's.
COMPARED = ("loss", "validation_accuracy")


class Line(NamedTuple):
    log: str
    steps: list[float]
    values: list[float]


def draw(record: Record, baseline: Record | None) -> dict[str, Figure]:
    own = list(_lines(record))
    others = [line for line in _lines(baseline) if line.log in COMPARED] if baseline else []
    logs = sorted(dict.fromkeys(line.log for line in own), key=lambda log: log not in COMPARED)
    return {log.replace("_", " ").capitalize(): _figure(log, own, others) for log in logs}


def _lines(record: Record) -> Iterator[Line]:
    """An ensemble's fits run side by side. Any other's follow one another."""
    in_turn, start = (record.recipe or {}).get("method") != Ensemble.method, 0
    for curve in record.measures.get("curves", []):
        steps = [start + step for step in curve["step"]]
        for log, values in curve.items():
            if log != "step":
                yield Line(log, steps[len(steps) - len(values) :], values)
        start = max(steps, default=start) if in_turn else 0


def _figure(log: str, own: list[Line], others: list[Line]) -> Figure:
    figure = Figure((4, 2.6), layout="constrained")
    axes, legend = figure.subplots(), {}
    for name, lines, colour, style in (
        ("source-only", others, "0.5", "--"),
        ("this model", own, BLUE, "-"),
    ):
        for line in (line for line in lines if line.log == log):
            (legend[name],) = axes.plot(line.steps, line.values, c=colour, ls=style, marker=".")
    if len(legend) > 1:
        axes.legend(legend.values(), legend, frameon=False)
    if log.endswith("accuracy"):
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_ylim(top=min(axes.get_ylim()[1], 1.005))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set_xlabel("step")
    axes.spines[["top", "right"]].set_visible(False)
    return figure

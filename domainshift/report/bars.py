"""Draws panels of bars in the ADA paper's layout: a row per panel, a column per target."""

import math
import statistics
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from domainshift.assessment.sampling_error import CONFIDENCE
from domainshift.report.panels import Bar, Panel, Results

MOST_ACROSS = 7


class Column(NamedTuple):
    target: str
    title: str
    note: str
    missing: bool = False


def table(
    panels: Sequence[Panel], columns: Sequence[Column], results: Results, setting: str
) -> list[dict[str, Any]]:
    """One row per bar and target, in percent."""
    return [
        _row(panel, bar, column, results) | {"setting": setting}
        for panel in panels
        for column in columns
        for bar in panel.all_bars
    ]


def _row(panel: Panel, bar: Bar, column: Column, results: Results) -> dict[str, Any]:
    scores = results.scores(bar, column.target)
    values = list(scores.values())
    row = {
        "panel": panel.name,
        "method": bar.label.replace("\n", " "),
        "target": column.title,
        "runs": len(values),
        "mean": statistics.fmean(values) if values else None,
        "min": min(values, default=None),
        "max": max(values, default=None),
        "published": bar.published.get(column.target),
    }
    for name, baseline in (("minus_erm", panel.erm), ("minus_rival", panel.rival)):
        difference = results.difference(bar, baseline, column.target)
        row |= dict(zip((name, f"{name}_low", f"{name}_high"), difference, strict=True))
    row |= {"rival": panel.rival and panel.rival.label, "note": column.note}
    row |= {f"seed_{seed}": scores.get(seed) for seed in range(results.runs)}
    return {name: round(v, 3) if isinstance(v, float) else v for name, v in row.items()}


def draw(
    title: str,
    panels: Sequence[Panel],
    columns: Sequence[Column],
    results: Results,
    setting: str,
    measure: str = "accuracy",
) -> Figure:
    down = math.ceil(len(columns) / MOST_ACROSS)
    across = math.ceil(len(columns) / down)
    width = max(0.82 * max(len(panel.bars) for panel in panels), 2.4, 10 / across)
    figure = Figure((width * across, 0.8 + 3.0 * down * len(panels)), layout="constrained")
    figure.suptitle(f"{title}\n{setting}", fontsize=11)
    for panel, strip in zip(
        panels, figure.subfigures(len(panels), squeeze=False).flat, strict=True
    ):
        strip.suptitle(panel.title, x=0.005, ha="left", fontsize=10, fontweight="bold")
        cells = strip.add_gridspec(down, across)
        for place, column in enumerate(columns):
            axes = strip.add_subplot(cells[place])
            axes.set_ylabel("" if place % across else f"{measure} (%)")
            _draw_cell(axes, panel, column, results)
    key = f"Under each bar: its difference from {panels[0].erm.label}"
    if results.runs > 1:
        key = f"Bars: mean. Black lines: range. {key}, with a paired {CONFIDENCE:.0%} interval"
    key += ". Axes do not start at 0."
    if any(c.target in bar.published for p in panels for bar in p.all_bars for c in columns):
        key += "\n◇ published, with the full schedule and data"
    figure.supxlabel(key, fontsize=8)
    return figure


def _draw_cell(axes: Axes, panel: Panel, column: Column, results: Results) -> None:
    note = "" if column.missing else column.note
    axes.set_title("\n".join([column.title, *textwrap.wrap(note, 36)]), fontsize=9)
    axes.spines[["top", "right"]].set_visible(False)
    if column.missing:
        text = textwrap.fill(column.note, 28)
        axes.text(0.5, 0.5, text, ha="center", va="center", color="0.4", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
        return
    shown, ticks = [], []
    for place, bar in enumerate(panel.bars):
        row = _row(panel, bar, column, results)
        ticks.append(_tick(bar.label, row, results.runs))
        if row["published"] is not None:
            axes.plot(place + 0.3, row["published"], "D", mec="black", mfc="white", ms=5, zorder=4)
        if row["runs"]:
            axes.bar(place, row["mean"], color=bar.colour)
            axes.vlines(place, row["min"], row["max"], color="black")
            axes.annotate(
                f"{row['mean']:.1f}",
                (place, row["max"]),
                xytext=(0, 2),
                textcoords="offset points",
                ha="center",
                fontsize=8,
            )
        shown += [row["min"], row["max"], row["published"]]
    if panel.erm not in panel.bars and (erm := _row(panel, panel.erm, column, results))["runs"]:
        axes.axhline(
            erm["mean"], color=panel.erm.colour, label=f"{erm['method']} {erm['mean']:.1f}"
        )
        if erm["published"] is not None:
            edge = len(panel.bars) - 0.5
            axes.plot(edge, erm["published"], "D", mec=panel.erm.colour, mfc="white", ms=5)
        axes.legend(loc="upper left", fontsize=8, frameon=False, borderaxespad=0)
        shown += [erm["mean"], erm["published"]]
    axes.set_xticks(range(len(ticks)), ticks, fontsize=7)
    axes.set_xlim(-0.6, len(ticks) - 0.4)
    values = [value for value in shown if value is not None] or [0, 100]
    margin = max(2.0, 0.3 * (max(values) - min(values)))
    axes.set_ylim(max(0, min(values) - margin), max(values) + margin)


def _tick(label: str, row: dict[str, Any], runs: int) -> str:
    lines = [label]
    if row["minus_erm"] is not None:
        lines.append(f"{row['minus_erm']:+.1f}")
    if row["minus_erm_low"] is not None:
        lines.append(f"[{row['minus_erm_low']:.1f}, {row['minus_erm_high']:.1f}]")
    if row["runs"] < runs:
        lines.append(f"{row['runs']} of {runs} runs" if row["runs"] else "to run")
    return "\n".join(lines).replace("-", "−")

"""Turns measurements into the report's rows, each with its verdict."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from suite.bench import Measured, Race

# Cells by their column's heading. "Table" is the title of the table that takes the row.
Row = dict[str, Any]

MET, MISSED, FAILED = "met", "missed", "failed"
NOT_MEASURED, NOT_JUDGED = "not measured", "not judged"
PER_SECOND = {"s": 1, "ms": 1e3}
# "About ten times", for ten times the data.
MOST_GROWTH = 12
# Less than this is lost in what the allocators keep from earlier work.
LEAST_BYTES = 50e6


def compared(
    table: str,
    work: str,
    race: Race,
    figure: Callable[[dict[str, float]], float] = lambda parts: parts["wall"],
    unit: str = "s",
    targets: Mapping[str, float] | None = None,
) -> Iterator[Row]:
    """A row for each program. Its ratio is its time over the product's, and `targets` the least."""
    ours, targets = next(iter(race.values())), targets or {}
    assert ours
    for name, measured in race.items():
        row: Row = {"Table": table, "Work": work, "Program": name}
        if measured is None:
            row["Program"] += " (missing)"
        else:
            row |= {
                "Start-up, s": measured.start_up,
                "Warm-up, s": measured.warm_up,
                "Peak, GB": measured.peak / 1e9,
                "Time": PER_SECOND[unit] * figure(measured.parts),
                "Unit": unit,
                "Ratio": figure(measured.parts) / figure(ours.parts),
            }
        if name in targets:
            verdict = _verdict(row["Ratio"] >= targets[name]) if measured else NOT_MEASURED
            row |= {"Target": f"≥ {targets[name]:g}×", "Verdict": verdict}
        yield row


def bounded(table: str, work: str, measured: Measured, most: float, unit: str = "s") -> Row:
    """Holds the wall time, in "s", or the peak memory, in "GB", to a limit."""
    figures = {"s": measured.wall, "GB": measured.peak / 1e9}
    return {
        "Table": table,
        "Work": work,
        "Time, s": figures["s"],
        "Peak, GB": figures["GB"],
        "Target": f"≤ {most:g} {unit}",
        "Verdict": _verdict(figures[unit] <= most),
    }


def grown(work: str, size: int, small: Measured, large: Measured) -> Row:
    """Memory counts from where the process stood before the smaller work."""
    memory = [max(each.peak - small.before, LEAST_BYTES) for each in (small, large)]
    growths = large.wall / small.wall, memory[1] / memory[0]
    return {
        "Table": "Growth",
        "Work": work,
        "Examples": size,
        "Time, s": small.wall,
        "At 10×, s": large.wall,
        "Time grows": growths[0],
        "Memory, GB": memory[0] / 1e9,
        "At 10×, GB": memory[1] / 1e9,
        "Memory grows": growths[1],
        "Target": f"≤ {MOST_GROWTH}×",
        "Verdict": _verdict(max(growths) <= MOST_GROWTH),
    }


def _verdict(holds: bool) -> str:
    return MET if holds else MISSED

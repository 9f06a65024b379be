"""Tables of our methods beside published ones, with the time that each took."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from domainshift import runs
from domainshift.runs.progress import say

EMPTY = "–"
HELD_OUT = "validation"


class Score(NamedTuple):
    """A run's score on one of its targets, or on its `HELD_OUT` source examples."""

    run: runs.Run
    target: str


@dataclass(frozen=True)
class Board:
    """Rows of scores and of published percentages, by column.

    Attributes:
        mean_of: the columns whose mean, seed by seed, gets a column.
    """

    caption: str
    rows: Mapping[str, Mapping[str, Score]]
    published: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    mean_of: Sequence[str] = ()

    def needed(self, seeds: int) -> Iterator[runs.Run]:
        for seed in range(seeds):
            for row in self.rows.values():
                yield from (score.run.with_seed(seed) for score in row.values())

    def write(self, stem: Path, store: runs.Store, seeds: int, note: str) -> str:
        """As Markdown, CSV and LaTeX. Returns the Markdown."""
        from domainshift.report import tables

        columns = list(dict.fromkeys(name for row in self.rows.values() for name in row))
        averaged = ["Mean"] if self.mean_of else []
        lines = []
        for label, given in self.published.items():
            known = {name: [value] for name, value in given.items()}
            lines.append([f"{label}, published", *self._cells(known, columns + averaged), EMPTY])
        for label, row in self.rows.items():
            percents, minutes = _measured(row, store, seeds)
            lines.append([label, *self._cells(percents, columns + averaged), minutes])
        caption = (
            f"{self.caption} Last checkpoint; {seeds} seed{'s, mean ± deviation' * (seeds > 1)}; "
            f"{note}. Minutes are the mean of one run."
        )
        header = ["Method", *columns, *averaged, "Minutes"]
        say(f"Wrote {', '.join(map(str, tables.write(stem, header, lines, caption)))}.")
        return tables.markdown(header, lines, caption)

    def _cells(self, percents: Mapping[str, list[float]], columns: Sequence[str]) -> list[str]:
        if self.mean_of and all(name in percents for name in self.mean_of):
            by_seed = zip(*(percents[name] for name in self.mean_of), strict=True)
            percents = {"Mean": list(map(statistics.fmean, by_seed)), **percents}
        return [_shown(percents.get(name, [])) for name in columns]


def _measured(
    row: Mapping[str, Score], store: runs.Store, seeds: int
) -> tuple[dict[str, list[float]], str]:
    """The columns that every seed has finished, and the minutes of a run."""
    percents, seconds = {}, dict[str | None, float]()
    for name, (run, target) in row.items():
        records = [*filter(None, (store.record(run.with_seed(seed)) for seed in range(seeds)))]
        if len(records) == seeds:
            percents[name] = [100 * _score(record, target) for record in records]
            seconds |= {record.key: record.seconds for record in records}
    return percents, f"{statistics.fmean(seconds.values()) / 60:.1f}" if seconds else EMPTY


def _score(record: runs.Record, target: str) -> float:
    if target == HELD_OUT:
        return record.measures[HELD_OUT]["accuracy"]
    return (record.miou or record.accuracy)[target]


def _shown(values: Sequence[float]) -> str:
    if not values:
        return EMPTY
    spread = f" ± {statistics.stdev(values):.1f}" if len(values) > 1 else ""
    return f"{statistics.fmean(values):.1f}{spread}"

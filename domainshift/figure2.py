"""The way from a grid of scenes and a list of methods to Figure 2 and its companions."""

import functools
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from domainshift import recipes, runs
from domainshift.data.scene_shifts import Cell, Grid
from domainshift.report import output
from domainshift.report.panels import BLUE, RED, Bar, Panel, Results
from domainshift.runs.progress import say
from domainshift.runs.results import shown_rows

SHOWN_EXAMPLES = 4


@dataclass(frozen=True)
class Figure2:
    """Each bar's subject is a recipe, and the first bar is the baseline."""

    grid: Grid
    columns: Sequence[str]
    bars: Sequence[Bar]
    seeds: int
    setting: str
    stem: Path
    executor: runs.Executor = runs.IN_PROCESS

    @functools.cached_property
    def store(self) -> runs.Store:
        return runs.Store(self.stem.parent / "records")

    def make(self, ensembles: bool) -> None:
        wanted = [
            self._run(bar.subject, cell, seed)
            for seed in range(self.seeds)
            for bar in self.bars
            for _, cell in self._cells()
        ]
        runs.run_all(wanted, self.store, self._draw_methods, self.executor)
        say(f"Wrote {self.stem}.png, .pdf and .csv.")
        self._draw_sheet()
        self._draw_ascent()
        if ensembles:
            self._make_ensembles()

    def _cells(self) -> Iterator[tuple[str, Cell]]:
        return ((row, cell) for row, cells in self.grid.items() for cell in cells.values())

    def _run(self, recipe: recipes.Recipe, cell: Cell, seed: int | None = None) -> runs.Run:
        run = runs.Run(recipe, runs.Benchmark(cell.source, {**cell.targets}, cell.unlabelled))
        return run if seed is None else run.with_seed(seed)

    def _miou(self, recipe: recipes.Recipe, cell: Cell, seed: int | None = None) -> float | None:
        record = self.store.record(self._run(recipe, cell, seed))
        return statistics.fmean(record.miou[name] for name in cell.shown) if record else None

    def _draw_methods(self) -> None:
        self._draw_bars("", "Figure 2: segmentation", self.bars, self.seeds, self._miou)

    def _make_ensembles(self) -> None:
        """The members are the figure's own ADA models, so nothing more is trained."""
        members = tuple(
            bar.subject.with_seed(seed) for bar in self._ada_bars() for seed in range(self.seeds)
        )
        ensembles = [
            Bar(rule.replace("_", "\n"), recipes.Ensemble(members, rule), BLUE)
            for rule in recipes.Ensemble.rules
        ]
        runs.run_all(
            (self._run(bar.subject, cell) for bar in ensembles for _, cell in self._cells()),
            self.store,
            executor=self.executor,
        )

        def miou(subject: recipes.Ensemble | None, cell: Cell, seed: int) -> float | None:
            scores = [self._miou(each, cell) for each in ([subject] if subject else members)]
            return statistics.fmean(score for score in scores if score is not None)

        title = f"Ensembles of the {len(members)} ADA models, by rule"
        self._draw_bars("_ensemble", title, [Bar("one\nmember", None, RED), *ensembles], 1, miou)

    def _draw_bars(
        self, suffix: str, title: str, methods: Sequence[Bar], seeds: int, miou: Any
    ) -> None:
        from domainshift.report import bars  # matplotlib would slow `--help`

        panels = []
        for row in self.grid:
            shown = [Bar(bar.label, (row, bar.subject), bar.colour) for bar in methods]
            panels.append(Panel(row, row, shown[0], shown))
        columns = [
            bars.Column(name, name, "")
            if any(name in cells for cells in self.grid.values())
            else bars.Column(name, name, "data not available", missing=True)
            for name in self.columns
        ]

        @functools.cache
        def score_of(subject: tuple[str, Any], column: str, seed: int) -> float | None:
            cell = self.grid[subject[0]].get(column)
            return cell and miou(subject[1], cell, seed)

        figure = (panels, columns, Results(score_of, seeds), self.setting)
        output.save_beside(
            self.stem, suffix, bars.draw(title, *figure, "mIoU"), bars.table(*figure)
        )

    def _draw_sheet(self) -> None:
        from domainshift.report import sheet

        strips = []
        for cells in self.grid.values():
            cell = next(iter(cells.values()))
            name = cell.shown[0]
            target, rows = cell.targets[name], shown_rows(len(cell.targets[name]))
            masks = {"Truth": target.masks(rows)} | {
                _one_line(bar): self.store.array(self._run(bar.subject, cell), f"shown/{name}")
                for bar in self.bars
            }
            title = f"{cell.source.title}\n→ {target.title}"
            strips.append(sheet.Strip(title, target.values[rows], masks))
        title = f"Evenly spaced test frames, seed 0\n{self.setting}"
        table = [
            {**names, "target": name, "miou": record.miou[name], **record.measures["iou"][name]}
            for names, record in self._records(self.bars)
            for name in record.miou
        ]
        output.save_beside(
            self.stem, "_sheet", sheet.draw(strips, cell.source.class_names, title), table
        )

    def _draw_ascent(self) -> None:
        from domainshift.report import examples

        _, cell = next(self._cells())
        run = self._run(self._ada_bars()[-1].subject, cell)
        before, after = self.store.array(run, "examples")[:, :SHOWN_EXAMPLES]
        table = [
            names | each
            for names, record in self._records(self._ada_bars())
            for each in record.rounds
        ]
        output.save_beside(self.stem, "_ascent", examples.draw(before, after, str(run)), table)

    def _ada_bars(self) -> list[Bar]:
        return [bar for bar in self.bars if isinstance(bar.subject, recipes.Ascending)]

    def _records(self, bars: Sequence[Bar]) -> list[tuple[dict[str, Any], runs.Record]]:
        named = {
            self._run(bar.subject, cell, seed): {
                "source": cell.source.title,
                "method": _one_line(bar),
                "seed": seed,
            }
            for _, cell in self._cells()
            for bar in bars
            for seed in range(self.seeds)
        }
        return [(names, r) for run, names in named.items() if (r := self.store.record(run))]


def _one_line(bar: Bar) -> str:
    return bar.label.replace("\n", " ")

"""What the DANN paper's experiments share: flags, the three methods, and the way to a figure."""

import dataclasses
import functools
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from absl import flags

from domainshift import cli, data, files, runs
from domainshift.errors import MissingDataError, UserError
from domainshift.recipes import DANN
from domainshift.report import output
from domainshift.report.panels import BLUE, GREEN, RED, Bar, Panel, Results
from domainshift.runs.progress import say

flags.disclaim_key_flags()

SOURCE_ONLY, ADAPTED, ON_TARGET = "Source only", "DANN", "On target"
COLOURS = {SOURCE_ONLY: RED, ADAPTED: BLUE, ON_TARGET: GREEN}
MEAN = "mean"
# MNIST-M's training images are made from MNIST's, in the same order. Its common subset is these.
SUBSET_ROWS = range(10_000, 19_000)


def without_twins(mnist: data.Source, mnistm: data.Domain) -> data.Source:
    """Leaves out the digits from which a subset of MNIST-M is made."""
    if len(mnistm) != len(SUBSET_ROWS):
        return mnist
    kept = mnist.take([row for row in range(len(mnist)) if row not in SUBSET_ROWS])
    return dataclasses.replace(kept, note=f"{len(kept):,} without the target's twins")


class Transfer(NamedTuple):
    """One task's data. Only the train-on-target baseline gets the labels of `train`.

    Without a `train` split, the test inputs are also the unlabelled ones.
    """

    source: data.Source
    test: data.Target
    train: data.Source | None = None

    def run(self, method: str, recipe: DANN) -> runs.Run | None:
        source, other = self.source, self.train or self.test
        if method == ON_TARGET:
            if self.train is None:
                return None
            source, other = self.train, self.source
        benchmark = runs.Benchmark(source, {"target": self.test}, other.unlabelled)
        return runs.Run(recipe if method == ADAPTED else recipe.at(0), benchmark)

    @property
    def note(self) -> str:
        parts = {"source": self.source, "unlabelled": self.train, "test": self.test}
        notes = {part.note: name for name, part in parts.items() if part and part.note}
        return "; ".join(f"{name} {note}" for note, name in notes.items())


@dataclass(frozen=True, eq=False)
class Table:
    """A panel: a recipe for each task, and published percentages by method and task."""

    name: str
    title: str
    recipes: Mapping[str, DANN]
    published: Mapping[str, Mapping[str, float]] = field(default_factory=dict)


class Command:
    """Defines a script's flags, then trains and draws its tasks, given as names and titles."""

    def __init__(self, name: str, tasks: Mapping[str, str]) -> None:
        self._name, self._titles = name, tasks
        self._tasks = flags.DEFINE_list("tasks", list(tasks), "The tasks, as SOURCE-TARGET.")
        self._runs = cli.runs_flag()
        self._out = cli.out_flag(f"out/{name}")
        self._steps = cli.steps_flag("the task's own")
        self._batch_size = flags.DEFINE_integer(
            "batch_size", None, "Examples per domain and step: the task's own.", lower_bound=1
        )
        self._strength = cli.strength_flag()
        self._precision = cli.precision_flag()
        self._executor = cli.executor_flags()
        self._transfers: dict[str, Transfer] = {}

    @property
    def tasks(self) -> list[str]:
        return cli.some_of(self._tasks, self._titles)

    @functools.cached_property
    def store(self) -> runs.Store:
        return runs.Store(files.writable_folder(self._out.value) / "records")

    def make(
        self,
        title: str,
        tables: Sequence[Table],
        load: Callable[[str], Transfer],
        *,
        mean: bool = False,
        measure: str = "accuracy",
    ) -> None:
        executor, store = self._executor(), self.store
        for task in self.tasks:
            try:
                self._transfers[task] = load(task)
            except MissingDataError as error:
                say(f"The {self._titles[task]} column stays empty. {error}")
        if not self._transfers:
            raise UserError("No task's data is available, so there is nothing to draw.")
        # Task by task, so that runs in a row share their encoded inputs.
        wanted = [
            self.run(table, method, task, seed)
            for table in tables
            for task in self._transfers
            for seed in range(self._runs.value)
            for method in COLOURS
        ]
        redraw = functools.partial(self._draw, title, tables, mean, measure)
        runs.run_all(filter(None, wanted), store, redraw, executor)
        self._draw_distances(tables)

    def run(self, table: Table, method: str, task: str, seed: int = 0) -> runs.Run | None:
        transfer = self._transfers.get(task)
        return transfer and transfer.run(method, self._recipe(table, task).with_seed(seed))

    def finished(self, table: Table, method: str) -> dict[str, list[runs.Run]]:
        """That method's runs, seed by seed, under the title of each task that has data."""
        seeds = range(self._runs.value)
        return {
            self._titles[task]: [run for s in seeds if (run := self.run(table, method, task, s))]
            for task in self._transfers
        }

    def save(self, suffix: str, figure: Any, rows: Sequence[Mapping[str, Any]]) -> None:
        output.save_beside(self.store.folder.parent / self._name, suffix, figure, rows)

    def _recipe(self, table: Table, task: str) -> DANN:
        given = (self._steps, self._batch_size, self._precision)
        changes: dict[str, Any] = {flag.name: flag.value for flag in given if flag.value}
        if self._strength.value is not None:
            changes["strengths"] = tuple(cli.numbers(self._strength))
        return dataclasses.replace(table.recipes[task], **changes)

    def _draw(self, title: str, tables: Sequence[Table], mean: bool, measure: str) -> None:
        from domainshift.report import bars  # matplotlib would slow `--help`

        columns = [
            bars.Column(task, self._titles[task], self._transfers[task].note)
            if task in self._transfers
            else bars.Column(task, self._titles[task], "data not available", missing=True)
            for task in self.tasks
        ]
        mean &= set(self._transfers) == set(self._titles)
        columns += [bars.Column(MEAN, f"Mean of {len(columns)}", "")] * mean

        @functools.cache
        def score_of(subject: tuple[Table, str], task: str, seed: int) -> float | None:
            if task == MEAN:
                scores = [s for t in self.tasks if (s := score_of(subject, t, seed)) is not None]
                return statistics.fmean(scores) if len(scores) == len(self.tasks) else None
            run = self.run(*subject, task, seed)
            return record.accuracy["target"] if run and (record := self.store.record(run)) else None

        has_split = any(transfer.train for transfer in self._transfers.values())
        panels = []
        for table in tables:
            shown = [
                Bar(method, (table, method), colour, table.published.get(method, {}))
                for method, colour in COLOURS.items()
                if has_split or method != ON_TARGET
            ]
            panels.append(Panel(table.name, table.title, shown[0], shown))
        figure = (panels, columns, Results(score_of, self._runs.value), self._setting(tables))
        self.save("", bars.draw(title, *figure, measure), bars.table(*figure))

    def _setting(self, tables: Sequence[Table]) -> str:
        recipes = [self._recipe(table, task) for table in tables for task in self._transfers]
        lengths = dict.fromkeys(f"{r.steps:,} steps of {r.batch_size} a domain" for r in recipes)
        count = self._runs.value
        return f"{' or '.join(lengths)}, {self._precision.value}, {count} run{'s' * (count > 1)}"

    def _draw_distances(self, tables: Sequence[Table]) -> None:
        from domainshift.report import distances

        say(f"Wrote {self.store.folder.parent / self._name}.png, .pdf and .csv.")
        rows = []
        for table in tables:
            before, after = (self.finished(table, method) for method in (SOURCE_ONLY, ADAPTED))
            for task in before:
                records = (
                    [*filter(None, map(self.store.record, r[task]))] for r in (before, after)
                )
                rows.append(distances.row(table.title, task, *records))
        self.save("_distance", distances.draw(rows), rows)

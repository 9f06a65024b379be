"""What the ADA paper's digit figures share: flags, data, and the way to a figure."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absl import flags

from domainshift import cli, data, files, recipes, runs
from domainshift.errors import MissingDataError, UserError
from domainshift.report.panels import RED, Bar, Panel, Results
from domainshift.runs.progress import say

flags.disclaim_key_flags()

# The paper prints no numbers. Later papers give these, for the same network and 10,000 digits.
PUBLISHED_ERM = {"svhn": 27.8, "mnistm": 52.7, "syn": 39.7, "usps": 76.9}
PUBLISHED_ADA = {"svhn": 35.5, "mnistm": 60.4, "syn": 45.3, "usps": 77.3}


class Command:
    """Defines a script's flags, then trains and draws the panels that it lists."""

    def __init__(self, panels: Sequence[str]) -> None:
        self._panels = flags.DEFINE_enum("panels", panels[0], [*panels, "all"], "The rows to draw.")
        self._runs = cli.runs_flag(paper=10)
        self._data = cli.data_flag()
        self._out = cli.out_flag("out/figure1")
        self._data_dir = cli.data_dir_flag()
        self._steps = cli.steps_flag()
        self._precision = cli.precision_flag()
        self._executor = cli.executor_flags()

    @property
    def _on_sample(self) -> bool:
        return self._data.value == "sample"

    @property
    def schedule(self) -> dict[str, Any]:
        """The settings that every recipe in the figure shares."""
        steps = recipes.SAMPLE_STEPS if self._on_sample else recipes.PAPER_STEPS
        return {"steps": self._steps.value or steps, "precision": self._precision.value}

    def erm(self) -> Bar:
        return Bar("ERM", recipes.ERM(**self.schedule), RED, PUBLISHED_ERM)

    def make(self, name: str, title: str, listed: Sequence[Panel]) -> None:
        """A bar's subject is a recipe, or a `runs.Run` for each target that it applies to."""
        panels = [panel for panel in listed if self.shows(panel.name)]
        executor, store = self._executor(), runs.Store(self._folder / "records")
        redraw = functools.partial(self._draw, self._folder / name, title, panels, store)
        wanted = [
            self._run(bar.subject, target, seed)
            for seed in range(self._runs.value)
            for panel in panels
            for bar in panel.all_bars
            for target in self.benchmark.targets
        ]
        runs.run_all(filter(None, wanted), store, redraw, executor)
        say(f"Wrote {self._folder / name}.png, .pdf and .csv.")

    def shows(self, panel: str) -> bool:
        return self._panels.value in (panel, "all")

    @functools.cached_property
    def benchmark(self) -> runs.Benchmark:
        folder = self.data_dir
        source = data.load_source(data.SAMPLE_SOURCE if self._on_sample else "mnist", folder)
        targets = {}
        for name in self._target_names:
            try:
                targets[name] = data.load_target(name, folder)
            except MissingDataError as error:
                say(f"The {data.title_of(name)} column stays empty. {error}")
        if not targets:
            raise UserError("None of the four targets is available, so there is nothing to draw.")
        return runs.Benchmark(source, targets)

    @property
    def data_dir(self) -> str | None:
        return cli.data_dir_unless_sample(self._data, self._data_dir)

    @functools.cached_property
    def _folder(self) -> Path:
        return files.writable_folder(self._out.value)

    def _run(self, subject: Any, target: str, seed: int) -> runs.Run | None:
        if target not in self.benchmark.targets:
            return None
        run = (
            subject.get(target) if isinstance(subject, dict) else runs.Run(subject, self.benchmark)
        )
        return run and run.with_seed(seed)

    @property
    def _target_names(self) -> Sequence[str]:
        return data.SAMPLE_TARGETS if self._on_sample else data.DIGIT_TARGETS

    def _setting(self, source: data.Source) -> str:
        steps, count = self.schedule["steps"], self._runs.value
        schedule = f"{steps:,} steps"
        if steps != recipes.PAPER_STEPS:
            departure = "shortened from" if steps < recipes.PAPER_STEPS else "more than"
            schedule += f" ({departure} the paper's {recipes.PAPER_STEPS:,})"
        seeds = f"{count} run{'s' * (count > 1)}"
        return f"{_digits(source)}, {schedule}, {self._precision.value}, {seeds}"

    def _draw(self, stem: Path, title: str, panels: Sequence[Panel], store: runs.Store) -> None:
        from domainshift.report import bars, examples, output  # matplotlib would slow `--help`

        targets = self.benchmark.targets
        columns = [
            bars.Column(name, targets[name].title, targets[name].note)
            if name in targets
            else bars.Column(name, data.title_of(name), "data not available", missing=True)
            for name in self._target_names
        ]
        record_of = functools.cache(store.record)

        def score_of(subject: Any, target: str, seed: int) -> float | None:
            run = self._run(subject, target, seed)
            return record.accuracy[target] if run and (record := record_of(run)) else None

        results = Results(score_of, self._runs.value)
        source = self.benchmark.source
        shown = (panels, columns, results, self._setting(source))
        output.save(bars.draw(title, *shown), bars.table(*shown), stem)

        subjects = (bar.subject for panel in panels for bar in panel.bars)
        moved = (runs.Run(s, self.benchmark) for s in subjects if isinstance(s, recipes.ADA))
        if run := next(filter(store.has_arrays, moved), None):
            before, after = store.array(run, "examples")
            caption = f"First round of {run.recipe}\non {_digits(source)}"
            figure = examples.draw(before, after, caption)
            output.save(
                figure, examples.table(before, after), stem.with_name(f"{stem.name}_examples")
            )


def _digits(source: data.Source) -> str:
    return f"{len(source):,} {source.title} digits" + (source.note and f" ({source.note})")

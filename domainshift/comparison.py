"""Several methods over sources, targets and seeds: the runs, and their tables."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from domainshift import files
from domainshift.assessment.naming import short_names
from domainshift.assessment.overlap import Inputs
from domainshift.errors import UserError
from domainshift.report import tables
from domainshift.runs import Run, Store

TABLE, RUNS, RECORDS = "benchmark", "benchmark_runs.csv", "records"
RUN_COLUMNS = ("source", "target", "method", "seed", "accuracy", "validation_accuracy", "key")
SELECTION = "Each run is scored at its last checkpoint, and target labels choose nothing."
ADAPTED_MARK, TRAINED_MARK, NO_SCORE = "†", "*", "none"

# Accuracies in percent, by seed.
Scores = dict[int, float]


@dataclass(frozen=True)
class Task:
    """A row of the table.

    Attributes:
        runs: by method, one for each seed. Each scores `target`.
        adapted_to, trained_on: how many test inputs a training sees, without and with labels.
    """

    source: str
    target: str
    runs: Mapping[str, Sequence[Run]]
    adapted_to: int
    trained_on: int

    @classmethod
    def of(cls, source: str, target: str, runs: Mapping[str, Sequence[Run]]) -> "Task":
        firsts = [seeds[0] for seeds in runs.values()]
        data, unlabelled = firsts[0].benchmark, [run.unlabelled for run in firsts if run.unlabelled]
        seen = (Inputs(each) for each in (unlabelled[0] if unlabelled else None, data.source))
        return cls(source, target, runs, *(each.count_in(data.targets[target]) for each in seen))

    def scores(self, method: str, store: Store) -> Scores:
        records = enumerate(map(store.record, self.runs[method]))
        return {seed: 100 * record.accuracy[self.target] for seed, record in records if record}


def written_paths(folder: Path) -> list[Path]:
    return [*tables.paths_of(folder / TABLE), folder / RUNS]


def require_free(folder: Path) -> None:
    """Only an earlier benchmark's tables may be replaced."""
    for path in written_paths(folder):
        if path.exists() and not (folder / RECORDS).is_dir():
            raise UserError(f"{path} exists and is from no benchmark. Choose another --out.")


def write(tasks: Sequence[Task], store: Store, folder: Path) -> None:
    files.write_csv(folder / RUNS, RUN_COLUMNS, _run_rows(tasks, store))
    tables.write(folder / TABLE, *table(tasks, store), labels=2)


def table(tasks: Sequence[Task], store: Store) -> tuple[list[str], list[list[str]], str]:
    """The header, the rows and the caption."""
    methods = list(tasks[0].runs)
    seeds = len(tasks[0].runs[methods[0]])
    scores = [[task.scores(method, store) for method in methods] for task in tasks]
    short = short_names(name for task in tasks for name in (task.source, task.target))
    rows = [
        [
            short[task.source],
            short[task.target] + _marks(task),
            *(cell(each, seeds) for each in row),
        ]
        for task, row in zip(tasks, scores, strict=True)
    ]
    if len(tasks) > 1:
        columns = zip(*scores, strict=True)
        rows.append(["Mean", "", *(cell(over_tasks(column), seeds) for column in columns)])
    unfinished = any(len(each) < seeds for row in scores for each in row)
    return ["Source", "Target", *methods], rows, " ".join(_caption(tasks, seeds, unfinished))


def cell(scores: Scores, seeds: int) -> str:
    if not (values := list(scores.values())):
        return NO_SCORE
    spread = f" ± {statistics.stdev(values):.1f}" if values[1:] else ""
    count = f" ({len(values)} of {seeds})" if len(values) < seeds else ""
    return f"{statistics.fmean(values):.1f}{spread}{count}"


def over_tasks(column: Sequence[Scores]) -> Scores:
    """Each seed's mean. One that lacks a task is left out, as its mean would be of other tasks."""
    whole = [seed for seed in column[0] if all(seed in scores for scores in column)]
    return {seed: statistics.fmean(scores[seed] for scores in column) for seed in whole}


def _marks(task: Task) -> str:
    marks = ADAPTED_MARK * bool(task.adapted_to) + TRAINED_MARK * bool(task.trained_on)
    return marks and f" {marks}"


def _caption(tasks: Sequence[Task], seeds: int, unfinished: bool) -> Iterator[str]:
    if seeds > 1:
        yield f"Accuracy on the target in percent: mean ± standard deviation over {seeds} seeds."
    else:
        yield "Accuracy on the target in percent, from one seed, so the spread is unknown."
    yield SELECTION
    recipes = [{m: runs[0].recipe.settings() for m, runs in task.runs.items()} for task in tasks]
    if any(len(each.get("strengths", ())) > 1 for row in recipes for each in row.values()):
        yield "DANN's λ is chosen by reverse validation."
    if any(task.adapted_to for task in tasks):
        adapting = ", ".join(m for m, runs in tasks[0].runs.items() if runs[0].unlabelled)
        yield f"{ADAPTED_MARK} Test inputs were also unlabelled training inputs of {adapting}."
    if any(task.trained_on for task in tasks):
        yield f"{TRAINED_MARK} Some test inputs are also in the labelled source."
    if any(
        len({(s.get("network", "digits"), s["steps"]) for s in r.values()}) > 1 for r in recipes
    ):
        yield "The methods differ in network or steps."
    if unfinished:
        yield "Runs that are unfinished, diverged or collapsed are left out, as the counts show."


def _run_rows(tasks: Sequence[Task], store: Store) -> Iterator[dict[str, Any]]:
    for task in tasks:
        for method, runs in task.runs.items():
            for seed, run in enumerate(runs):
                record = store.record(run)
                accuracy = record.accuracy[task.target] if record else None
                validation = (
                    (record.measures if record else {}).get("validation", {}).get("accuracy")
                )
                percents = (x if x is None else round(100 * x, 3) for x in (accuracy, validation))
                row = task.source, task.target, method, seed, *percents, run.key
                yield dict(zip(RUN_COLUMNS, row, strict=True))

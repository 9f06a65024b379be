"""Compares methods on every pair of a source and another target, over seeds.

Writes benchmark.md, .csv and .tex to --out, and each run's score to benchmark_runs.csv. DATA is as
for `train`. The targets' labels only score. A stopped command goes on, and more --runs or
--methods train only what is new.
"""

import dataclasses
import functools
from collections.abc import Iterator
from pathlib import Path

from absl import flags

from domainshift import cli, comparison, data, files, recipes, runs
from domainshift.data_flags import DataFlags
from domainshift.errors import UserError
from domainshift.recipes.choice import METHODS
from domainshift.report import tables
from domainshift.runs.progress import say

SOURCES = flags.DEFINE_list("sources", None, "Labelled DATA,DATA to train on.", required=True)
TARGETS = flags.DEFINE_list("targets", None, "Labelled DATA,DATA to score on. Unset, the sources.")
UNLABELLED = flags.DEFINE_list(
    "unlabelled",
    None,
    "DATA to adapt to, one for each target. Unset, the target's own inputs, or for a benchmark's "
    "name its training split.",
)
CHOSEN = flags.DEFINE_list("methods", list(METHODS), "The methods to compare.")
SOURCE_ONLY = flags.DEFINE_bool(
    "source_only",
    False,
    "Add each method's own baseline: its network and schedule, with no method.",
)
RUNS = flags.DEFINE_integer("runs", 3, "Seeds for each score.", lower_bound=1, upper_bound=1000)
OUT = flags.DEFINE_string("out", None, "A folder for the tables and records.", required=True)
STEPS = cli.steps_flag("each method's own")
PRECISION = cli.precision_flag()
DATA = DataFlags()
FEATURES_DIR = cli.features_dir_flag()
EXECUTOR = cli.executor_flags()


def names(flag: flags.FlagHolder) -> list[str]:
    if not flag.value or not all(flag.value) or len(set(flag.value)) < len(flag.value):
        raise UserError(
            f"Received --{flag.name}={','.join(flag.value)}; expected distinct names, as a,b."
        )
    return flag.value


def unlabelled_by_target() -> dict[str, str]:
    targets = names(SOURCES if TARGETS.value is None else TARGETS)
    unlabelled = UNLABELLED.value or targets
    if len(unlabelled) != len(targets):
        raise UserError(
            f"Received {len(unlabelled)} --unlabelled for {len(targets)} targets; expected one for "
            "each, in their order."
        )
    return dict(zip(targets, unlabelled, strict=True))


def columns(source: data.Source, target: data.Domain | None = None) -> dict[str, recipes.Training]:
    settings = {"precision": PRECISION.value} | ({"steps": STEPS.value} if STEPS.value else {})
    found: dict[str, recipes.Training] = {}
    for method in names(CHOSEN):
        recipe = DATA.recipe(method, source, target=target, **settings)
        if SOURCE_ONLY.value and recipe.source_only() != recipe:
            found[f"{method} source-only"] = recipe.source_only()
        found[method] = recipe
    return found


# Sources of one form share the data that is read like them.
@functools.cache
def labelled(name: str, form: data.Form) -> data.Target:
    return data.load_target(name, DATA.data_dir.value, like=form)


@functools.cache
def without_labels(name: str, form: data.Form) -> data.Domain:
    return data.load_unlabelled(name, DATA.data_dir.value, like=form)


def tasks_of(name: str, unlabelled: dict[str, str]) -> Iterator[comparison.Task]:
    if not (others := [each for each in unlabelled if Path(each) != Path(name)]):
        return
    source = DATA.source(name)
    methods, targets = columns(source), {each: labelled(each, source.form) for each in others}
    splits = [DATA.benchmark(source, seed=seed) for seed in range(RUNS.value)]
    # A method that needs no target is trained once for them all.
    for_all = [dataclasses.replace(split, targets=targets) for split in splits]
    for target, test in targets.items():
        for_one = for_all
        if any(recipe.uses_target for recipe in methods.values()):
            inputs = without_labels(unlabelled[target], source.form)
            methods = columns(source, inputs)  # the target's look decides its views
            for_one = [
                dataclasses.replace(split, targets={target: test}, unlabelled=inputs)
                for split in splits
            ]
        planned = {
            method: [
                runs.Run(recipe.with_seed(seed), benchmark)
                for seed, benchmark in enumerate(for_one if recipe.uses_target else for_all)
            ]
            for method, recipe in methods.items()
        }
        yield comparison.Task.of(name, target, planned)


def main() -> None:
    executor, unlabelled = EXECUTOR(), unlabelled_by_target()
    if unknown := [method for method in names(CHOSEN) if method not in METHODS]:
        raise UserError(
            f"Received --methods with {unknown[0]}; expected some of {','.join(METHODS)}."
        )
    folder = files.writable_folder(OUT.value)
    comparison.require_free(folder)
    tasks = [task for name in names(SOURCES) for task in tasks_of(name, unlabelled)]
    if not tasks:
        raise UserError("Received no target but the source itself; expected --targets=DATA,DATA.")
    features = files.writable_folder(FEATURES_DIR.value) if FEATURES_DIR.value else None
    store, paths = runs.Store(folder / comparison.RECORDS), comparison.written_paths(folder)
    if paths[0].exists():
        say(f"The tables in {folder} will be replaced. Its records stay.")
    # Seed by seed, so that a whole table comes early.
    cells = [seeds for task in tasks for seeds in task.runs.values()]
    plan = [seeds[seed] for seed in range(RUNS.value) for seeds in cells]
    runs.run_all(plan, store, lambda: comparison.write(tasks, store, folder), executor, features)
    say(tables.markdown(*comparison.table(tasks, store), labels=2))
    say(f"Wrote {', '.join(map(str, paths))}.")


if __name__ == "__main__":
    cli.run(main)

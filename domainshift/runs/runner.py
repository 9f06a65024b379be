"""Does any list of runs, skipping those that have a record."""

import contextlib
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from domainshift.recipes import Ensemble
from domainshift.runs import results, scheduler
from domainshift.runs.job import Executor, Result, discard_checkpoints
from domainshift.runs.local import IN_PROCESS
from domainshift.runs.progress import say
from domainshift.runs.run import Run
from domainshift.runs.store import Store

# The most of a plan's time that goes to redrawing.
DRAWING_SHARE = 0.05


def run_all(
    runs: Iterable[Run],
    store: Store,
    redraw: Callable[[], None] = lambda: None,
    executor: Executor = IN_PROCESS,
    features: Path | None = None,
) -> None:
    """Writes one record for each run that lacks one, calling `redraw` on the way and at the end.

    Several processes may do this on one store: each run is done by one of them. A run that
    diverges or collapses writes nothing, and its error is raised once the others are done.

    Args:
        features: a folder for a frozen backbone's features, in place of one in the store.
    """
    wanted = list(dict.fromkeys(runs))
    missing = [run for run in wanted if store.record(run) is None]
    ensembles = [run for run in missing if isinstance(run.recipe, Ensemble)]
    needed = dict.fromkeys(member for run in missing for member in run.members)
    plan = [run for run in needed if not store.has_arrays(run)]
    say(
        f"Plan: {len(wanted)} results, {len(wanted) - len(missing)} finished, {len(plan)} to train."
    )
    for run in plan:
        say(f"  {run}")

    def combine_ready() -> None:
        for ensemble in [e for e in ensembles if all(map(store.has_arrays, e.members))]:
            ensembles.remove(ensemble)
            if store.record(ensemble) is None:
                _combine(ensemble, store)

    combine_ready()
    failures, next_drawing = [], 0.0
    outcomes = scheduler.outcomes(
        plan, executor, results.for_figures, store.folder, store.claim, store.has_arrays, features
    )
    with contextlib.closing(outcomes):
        for run, outcome in outcomes:
            if isinstance(outcome, Result):
                store.write(run, outcome)
            elif outcome:
                failures.append(f"{run}: {outcome}")
            discard_checkpoints(store.folder, run)
            combine_ready()
            if (started := time.monotonic()) >= next_drawing:
                redraw()
                next_drawing = started + (time.monotonic() - started) / DRAWING_SHARE
    redraw()
    if failures:
        raise FloatingPointError("\n".join(failures))


def _combine(run: Run, store: Store) -> None:
    import keras

    import ada
    from domainshift.runs import training

    assert isinstance(run.recipe, Ensemble)
    targets, started, rule = run.benchmark.targets, time.monotonic(), run.recipe.rule
    if run.segments:
        say(f"{run}")
        training.start()
        members = [keras.saving.load_model(store.network_path(each)) for each in run.members]
        answers = training.predict(ada.Ensemble(members, rule), targets)
    else:
        answers = {}
        for name in targets:
            logits = np.stack([store.array(each, f"logits/{name}") for each in run.members])
            answers[name] = np.asarray(ada.ensemble.combine(logits, rule))
    record = training.score(targets, answers, started, **training.provenance(run))
    store.write(run, Result(record, {}))

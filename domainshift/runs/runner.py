"""Does any list of runs, skipping those that have a record."""

import shutil
import time
from collections.abc import Callable, Iterable

import numpy as np

from domainshift import files
from domainshift.recipes import DANN, Ensemble
from domainshift.runs.encoding import encoded
from domainshift.runs.progress import Tracker, say
from domainshift.runs.run import Run
from domainshift.runs.store import Store

# The most of a plan's time that goes to redrawing.
DRAWING_SHARE = 0.05
SHOWN_FRAMES = 4


def shown_rows(size: int) -> np.ndarray:
    """The frames whose segmentation a run keeps: evenly spaced, so that none is picked by eye."""
    count = min(size, SHOWN_FRAMES)
    return (2 * np.arange(count) + 1) * size // (2 * count)


def run_all(runs: Iterable[Run], store: Store, redraw: Callable[[], None] = lambda: None) -> None:
    """Writes one record for each run that lacks one, calling `redraw` on the way and at the end.

    Several processes may do this on one store: each run is done by one of them. A run that
    diverges or collapses writes nothing, and its error is raised once the others are done.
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
    tracker = Tracker(plan)

    def combine_ready() -> None:
        for ensemble in [e for e in ensembles if all(map(store.has_arrays, e.members))]:
            ensembles.remove(ensemble)
            _combine(ensemble, store)

    combine_ready()
    failures, next_drawing = [], 0.0
    # First take what no other process holds, then wait for the rest.
    for wait in (False, True):
        for run in list(plan):
            with store.claim(run, wait) as claimed:
                if not claimed:
                    continue
                try:
                    if not store.has_arrays(run):
                        _train(run, store, tracker)
                except FloatingPointError as error:
                    failures.append(f"{run}: {error}")
                    say(f"    {error}")
            plan.remove(run)
            tracker.drop(run)
            combine_ready()
            if (started := time.monotonic()) >= next_drawing:
                redraw()
                next_drawing = started + (time.monotonic() - started) / DRAWING_SHARE
    redraw()
    if failures:
        raise FloatingPointError("\n".join(failures))


def _train(run: Run, store: Store, tracker: Tracker) -> None:
    from domainshift.runs import probes, training

    started = time.monotonic()
    with tracker.running(run) as on_step:
        training.start()
        data = encoded(run, store.folder / "features")
        trained = training.train(run.training, data, on_step, store.checkpoints(run))
        answers = training.predict(trained.model.network, data.targets)
        if run.segments:
            arrays = {
                f"shown/{name}": maps[shown_rows(len(maps))] for name, maps in answers.items()
            }
            with files.atomic(store.network_path(run)) as draft:
                trained.model.network.save(draft)
        else:
            arrays = {f"logits/{name}": logits for name, logits in answers.items()}
        if reports := getattr(trained.model, "reports", ()):
            arrays["examples"] = reports[0].examples
        if isinstance(run.recipe, DANN) and data.targets:
            target = next(iter(data.targets.values()))
            measures, drawn = probes.probe(trained.model, data.source, target, not run.recipe.seed)
            trained.measures.update(measures)
            arrays |= drawn
    fields = training.provenance(run, [trained])
    record = training.score(run.benchmark.targets, answers, started, **fields)
    store.write(run, record, arrays)
    shutil.rmtree(store.checkpoints(run), ignore_errors=True)
    say(f"    {record.summary}{tracker.time_left()}")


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
    store.write(run, training.score(targets, answers, started, **training.provenance(run)), {})

"""Turns a trained model into a record and the files beside it. Each function is a `Finish`."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from domainshift.recipes import DANN, Trained
from domainshift.runs.job import Result
from domainshift.runs.run import Benchmark, Run

if TYPE_CHECKING:
    import keras

SHOWN_FRAMES = 4


def shown_rows(size: int) -> np.ndarray:
    """The frames whose segmentation a run keeps: evenly spaced, so that none is picked by eye."""
    count = min(size, SHOWN_FRAMES)
    return (2 * np.arange(count) + 1) * size // (2 * count)


def for_figures(run: Run, data: Benchmark, trained: Trained, started: float) -> Result:
    """The record, and what ensembles and pictures are made from."""
    from domainshift.runs import probes, training

    answers = training.predict(trained.model.network, data.targets)
    if run.segments:
        arrays = {f"shown/{name}": maps[shown_rows(len(maps))] for name, maps in answers.items()}
    else:
        arrays = {f"logits/{name}": logits for name, logits in answers.items()}
    if reports := getattr(trained.model, "reports", ()):
        arrays["examples"] = reports[0].examples
    if isinstance(run.recipe, DANN) and data.targets:
        target = next(iter(data.targets.values()))
        measures, drawn = probes.probe(trained.model, data.source, target, not run.recipe.seed)
        trained.measures.update(measures)
        arrays |= drawn
    fields = training.provenance(run, trained)
    record = training.score(run.benchmark.targets, answers, started, **fields)
    return Result(record, arrays, saved(trained.model.network) if run.segments else None)


def for_export(run: Run, data: Benchmark, trained: Trained, started: float) -> Result:
    """The record and the bare network, which loads without this package."""
    from domainshift.runs import training

    answers = training.predict(trained.model.network, data.targets)
    fields = training.provenance(run, trained)
    record = training.score(run.benchmark.targets, answers, started, **fields)
    return Result(record, {}, saved(trained.model.network))


def saved(model: "keras.Model") -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.keras"))
        return path.read_bytes()


def loaded(content: bytes) -> "keras.Model":
    import keras

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model.keras")).write_bytes(content)
        return keras.saving.load_model(path)

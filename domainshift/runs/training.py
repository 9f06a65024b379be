"""Trains and scores one run. This is where the workbench loads a backend."""

import functools
import itertools
import math
import os
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import keras
import numpy as np

from domainshift import files
from domainshift.data import Domain, Gallery, SceneTarget, Target
from domainshift.errors import UserError
from domainshift.recipes import Trained, Training
from domainshift.recipes.training import curves_of
from domainshift.runs.curves import Curves
from domainshift.runs.progress import say
from domainshift.runs.record import Record, describe
from domainshift.runs.reporter import StepReporter
from domainshift.runs.run import Benchmark, Run
from feature_model import backend

PREDICTION_VALUES = 256 * 32 * 32 * 3
CHECKPOINT_SECONDS = "ADA_DANN_CHECKPOINT_SECONDS"


def start(recipe: Training | None = None) -> None:
    """Readies the backend, and frees what the last run built."""
    if recipe and recipe.ops_in_turn:
        backend.run_ops_in_turn()
    backend.keep_compilations(files.CACHE.expanduser() / "jax")
    keras.backend.clear_session()


def train(
    recipe: Training,
    data: Benchmark,
    on_step: Callable[[int], None],
    checkpoints: Path | None = None,
    logs: Path | None = None,
) -> Trained:
    """The recipe gets no labels but the source's, so that no target can steer it."""
    reporter, fits = StepReporter(on_step), itertools.count(1)
    validate = functools.partial(accuracy, data.validation) if data.validation else None

    def next_fit() -> dict[str, Any]:
        number = str(next(fits))
        # A bare install of Keras and JAX, which has no filelock, trains without checkpoints.
        folder = checkpoints / number if checkpoints and find_spec("filelock") else None
        saving = {"checkpoint_dir": folder, "keep_checkpoint": True, **_checkpoint_pace()}
        return {"callbacks": [reporter, Curves(validate, logs and logs / number)], **saving}

    try:
        trained = recipe.train(
            data.trained_on, data.unlabelled if recipe.uses_target else None, next_fit
        )
    except ValueError as error:  # such as a pool too large for the disk, or a failed calibration
        raise UserError(str(error)) from error
    for report in getattr(trained.model, "reports", ()):
        say(f"    {report}")
    curves = [*trained.measures.get("curves", []), *curves_of(trained.model)]
    return trained._replace(measures=trained.measures | {"curves": curves})


def _checkpoint_pace() -> dict[str, float]:
    """From the environment, which worker processes inherit."""
    text = os.environ.get(CHECKPOINT_SECONDS)
    try:
        return {"checkpoint_seconds": float(text)} if text else {}
    except ValueError:
        raise UserError(f"Received {CHECKPOINT_SECONDS}={text}; expected a number.") from None


def accuracy(target: Target, network: keras.Model) -> float:
    return target.score(outputs(network, target))


def outputs(network: keras.Model, domain: Domain, batch: int | None = None) -> np.ndarray:
    return np.concatenate(list(output_batches(network, domain, batch)))


def output_batches(
    network: keras.Model, domain: Domain, batch: int | None = None
) -> Iterator[np.ndarray]:
    """Made a batch at a time, so that the pixels can stay uint8. A segmentation gives classes."""

    def answer(rows: slice) -> np.ndarray:
        values = np.asarray(network.predict_on_batch(domain.inputs(rows)), "float32")
        if not np.isfinite(values).all():
            raise FloatingPointError(f"The model gives NaN or infinity on {domain.name}.")
        return values.argmax(-1).astype(np.uint8) if values.ndim == 4 else values

    batch = batch or max(8, PREDICTION_VALUES // math.prod(domain.shape))
    return (answer(slice(at, at + batch)) for at in range(0, len(domain), batch))


def predict(network: keras.Model, targets: dict[str, Target]) -> dict[str, np.ndarray]:
    return {name: outputs(network, target) for name, target in targets.items()}


def score(
    targets: dict[str, Target], answers: dict[str, np.ndarray], started: float, **fields: Any
) -> Record:
    record = Record(
        accuracy={},
        targets={name: describe(data) for name, data in targets.items()},
        seconds=round(time.monotonic() - started, 1),
        **fields,
    )
    for name, data in targets.items():
        answer = answers[name]
        if isinstance(data, SceneTarget):
            record.accuracy[name], record.miou[name] = data.accuracy(answer), data.score(answer)
            record.measures.setdefault("iou", {})[name] = data.class_iou(answer)
        else:
            record.accuracy[name] = data.score(answer)
        if isinstance(data, Gallery):
            record.measures.setdefault("cmc", {})[name] = data.curve(answer).round(4).tolist()
    return record


def provenance(run: Run, trained: Trained | None = None) -> dict[str, Any]:
    """The fields of a record that say how its model was trained."""
    return {
        "key": run.key,
        "recipe": run.recipe.settings(),
        "source": describe(run.benchmark.source),
        "unlabelled": run.unlabelled and describe(run.unlabelled),
        "measures": dict(trained.measures) if trained else {},
        "rounds": [
            {name: value for name, value in vars(report).items() if name != "examples"}
            for report in getattr(trained and trained.model, "reports", ())
        ],
    }

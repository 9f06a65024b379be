"""A folder with one model and its result, as `train` and `evaluate` write it."""

import dataclasses
import hashlib
import shutil
import time
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from domainshift import files
from domainshift.data import SceneTarget, Target
from domainshift.errors import UserError
from domainshift.recipes import Ensemble
from domainshift.runs.progress import Tracker, say
from domainshift.runs.record import Record
from domainshift.runs.run import Run

if TYPE_CHECKING:
    import keras

MODEL, RESULT = "model.keras", "result.json"


class Signature(NamedTuple):
    """A model's shapes, for one example."""

    input: tuple[int | None, ...]
    output: tuple[int | None, ...]

    @property
    def segments(self) -> bool:
        return len(self.output) > 1

    @property
    def classes(self) -> int:
        return self.output[-1] or 0


def train(run: Run, out: str) -> None:
    folder = files.writable_folder(out)
    earlier = _own_result(folder, run.key)
    if earlier and (folder / MODEL).exists():
        say(f"This run is already finished in {folder}: {earlier.summary}")
    else:
        _train(run, folder)


def _own_result(folder: Path, key: str) -> Record | None:
    """This run's earlier result, if any. Another run's files are never overwritten."""
    earlier = Record.read(folder / RESULT) if (folder / RESULT).exists() else None
    if earlier.key != key if earlier else (folder / MODEL).exists():
        raise UserError(f"{folder} holds another run's results. Choose another --out.")
    return earlier


def _train(run: Run, folder: Path) -> None:
    import ada
    from domainshift.runs import training

    recipe, benchmark, started = run.recipe, run.benchmark, time.monotonic()
    tracker, trained = Tracker(run.members), []
    checkpoints = {member: folder / f"{member.key}.checkpoints" for member in run.members}
    for member in run.members:
        with tracker.running(member) as on_step:
            training.start()
            trained.append(training.train(member.training, benchmark, on_step, checkpoints[member]))
    models = [each.model for each in trained]
    # A single network is saved bare, so that it loads without this package.
    final = ada.Ensemble(models, recipe.rule) if isinstance(recipe, Ensemble) else models[0].network
    logits = training.predict(final, benchmark.targets)
    fields = training.provenance(run, trained)
    _own_result(folder, fields["key"])  # another command may have finished there meanwhile
    # The result lands first: a kill between the two leaves a folder that this command redoes.
    with files.atomic(folder / MODEL) as draft:
        final.save(draft)
        record = training.score(
            benchmark.targets, logits, started, model_sha256=_sha256(draft), **fields
        )
        record.write(folder / RESULT)
    for own in checkpoints.values():
        shutil.rmtree(own, ignore_errors=True)
    say(f"    {record.summary}\nWrote {folder / MODEL} and {folder / RESULT}.")


def evaluate(
    model_path: str, names: Sequence[str], load: Callable[[str, Signature], Target], out: str
) -> None:
    path = Path(model_path).expanduser()
    if path.is_dir():
        path /= MODEL
    if not path.is_file():
        raise UserError(f"There is no model at {path}. `train` writes one as DIR/{MODEL}.")
    if path.suffix != ".keras" or not zipfile.is_zipfile(path):
        raise UserError(f"{path} is cut off or is not a .keras model.")
    digest, result = _sha256(path), files.writable_folder(out) / RESULT
    earlier = Record.read(result) if result.exists() else None
    if earlier and earlier.model_sha256 != digest:
        raise UserError(f"{result} belongs to another model. Choose another --out.")

    from domainshift.runs import training

    started = time.monotonic()
    model, signature = _load(path)
    targets = {name: load(name, signature) for name in names}
    for target in targets.values():
        _require_fit(path, model, target)
        target.require_classes(signature.classes)
    logits = training.predict(model, targets)
    record = training.score(targets, logits, started, model_sha256=digest)
    say(record.summary)
    if earlier:
        record = dataclasses.replace(
            earlier,
            accuracy=earlier.accuracy | record.accuracy,
            miou=earlier.miou | record.miou,
            targets=earlier.targets | record.targets,
            measures=earlier.measures
            | {name: earlier.measures.get(name, {}) | new for name, new in record.measures.items()},
        )
    record.write(result)
    say(f"Wrote {result}.")


def _load(path: Path) -> tuple["keras.Model", Signature]:
    import keras

    import ada  # noqa: F401  Registers the ensemble with Keras.

    try:
        model = keras.saving.load_model(path, compile=False)
        shaped = model.network if hasattr(model, "split") else model
        return model, Signature(shaped.input_shape[1:], shaped.output_shape[1:])
    except Exception as error:
        raise UserError(f"{path} is not a whole Keras model of one input: {error}") from None


def _require_fit(path: Path, model: "keras.Model", target: Target) -> None:
    try:
        shape = model.predict_on_batch(target.inputs(slice(2))).shape
        if shape[1:-1] != (target.shape[:2] if isinstance(target, SceneTarget) else ()):
            raise ValueError(f"its output has shape {shape}.")
    except Exception as error:
        raise UserError(
            f"{path} is not a whole Keras model from examples of shape {target.shape} to class "
            f"scores: {error}"
        ) from None


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

"""A folder with one model and its result, as `train` and `evaluate` write it."""

import contextlib
import dataclasses
import hashlib
import time
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from domainshift import files
from domainshift.data import SceneTarget, Target
from domainshift.errors import UserError
from domainshift.recipes import Ensemble
from domainshift.runs import results, scheduler
from domainshift.runs.job import Executor, Result, discard_checkpoints
from domainshift.runs.local import IN_PROCESS
from domainshift.runs.progress import say
from domainshift.runs.record import Record
from domainshift.runs.run import Run

if TYPE_CHECKING:
    import keras

MODEL, RESULT = "model.keras", "result.json"


class Signature(NamedTuple):
    """A model's shapes for one example, and its source as the record beside it describes that."""

    input: tuple[int | None, ...]
    output: tuple[int | None, ...]
    source: dict[str, Any]

    @property
    def segments(self) -> bool:
        return len(self.output) > 1

    @property
    def classes(self) -> int:
        return self.output[-1] or 0


def train(run: Run, out: str, executor: Executor = IN_PROCESS) -> None:
    folder = files.writable_folder(out)
    earlier = _own_result(folder, run.key)
    if earlier and (folder / MODEL).exists():
        say(f"This run is already finished in {folder}: {earlier.summary}")
    else:
        _train(run, folder, executor)


def _own_result(folder: Path, key: str) -> Record | None:
    """This run's earlier result, if any. Another run's files are never overwritten."""
    earlier = Record.read(folder / RESULT) if (folder / RESULT).exists() else None
    if earlier.key != key if earlier else (folder / MODEL).exists():
        raise UserError(f"{folder} holds another run's results. Choose another --out.")
    return earlier


def _train(run: Run, folder: Path, executor: Executor) -> None:
    if isinstance(run.recipe, Ensemble):
        result = _train_ensemble(run, run.recipe, folder, executor)
    else:
        (result,) = _exported([run], folder, executor)
    assert result.network
    _own_result(folder, run.key)  # another command may have finished there meanwhile
    # The result lands first: a kill between the two leaves a folder that this command redoes.
    with files.atomic(folder / MODEL) as draft:
        draft.write_bytes(result.network)
        dataclasses.replace(result.record, model_sha256=_sha256(draft)).write(folder / RESULT)
    for member in (_unscored(run) if isinstance(run.recipe, Ensemble) else run).members:
        discard_checkpoints(folder, member)
    say(f"Wrote {folder / MODEL} and {folder / RESULT}.")


def _exported(runs: Sequence[Run], folder: Path, executor: Executor) -> list[Result]:
    finished = {}
    outcomes = scheduler.outcomes(list(dict.fromkeys(runs)), executor, results.for_export, folder)
    with contextlib.closing(outcomes):
        for run, outcome in outcomes:
            if not isinstance(outcome, Result):
                discard_checkpoints(folder, run)
                raise FloatingPointError(outcome)
            finished[run] = outcome
    return [finished[run] for run in runs]


def _unscored(run: Run) -> Run:
    return Run(run.recipe, dataclasses.replace(run.benchmark, targets={}))


def _train_ensemble(run: Run, recipe: Ensemble, folder: Path, executor: Executor) -> Result:
    started, targets = time.monotonic(), run.benchmark.targets
    members = _exported(_unscored(run).members, folder, executor)

    import ada
    from domainshift.runs import training

    training.start()
    networks = [results.loaded(member.network) for member in members if member.network]
    ensemble = ada.Ensemble(networks, recipe.rule)
    fields = training.provenance(run)
    for member in members:
        fields["rounds"] += member.record.rounds
        fields["measures"] |= member.record.measures
    record = training.score(targets, training.predict(ensemble, targets), started, **fields)
    say(f"{recipe}: {record.summary}")
    return Result(record, {}, results.saved(ensemble))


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
    beside = path.with_name(RESULT)
    trained = Record.read(beside) if beside.exists() else None
    source = trained.source if trained and trained.model_sha256 == digest else None
    model, signature = _load(path, source or {})
    targets = {name: load(name, signature) for name in names}
    for name, target in targets.items():
        scored = earlier and earlier.targets.get(name)
        if scored and scored["fingerprint"] != target.fingerprint:
            raise UserError(
                f"{result} has a score for {name} from other images or labels. Choose "
                "another --out."
            )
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


def _load(path: Path, source: dict[str, Any]) -> tuple["keras.Model", Signature]:
    import keras

    import ada  # noqa: F401  Registers the ensemble with Keras.

    try:
        model = keras.saving.load_model(path, compile=False)
        shaped = model.network if hasattr(model, "split") else model
        return model, Signature(shaped.input_shape[1:], shaped.output_shape[1:], source)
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

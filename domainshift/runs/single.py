"""A folder with one model and its result, as `train` writes it."""

import contextlib
import dataclasses
import hashlib
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from domainshift import files, model_file
from domainshift.errors import UserError
from domainshift.recipes import Ensemble
from domainshift.runs import results, scheduler
from domainshift.runs.encoding import encoded
from domainshift.runs.job import FEATURES, Executor, Finish, Result, discard_checkpoints
from domainshift.runs.local import IN_PROCESS
from domainshift.runs.progress import say
from domainshift.runs.record import Record
from domainshift.runs.run import Run

MODEL, RESULT = model_file.NAME, "result.json"


def train(
    run: Run,
    out: str | Path,
    executor: Executor = IN_PROCESS,
    features: str | Path | None = None,
    logs: Path | None = None,
) -> Record:
    """Leaves the run's model and record in `out`, unless they are there already.

    Args:
        features: a folder for a frozen backbone's features, in place of `out`/features.
        logs: a folder for TensorBoard's.
    """
    folder = files.writable_folder(out)
    if record := finished(run, folder):
        say(f"This run is already finished in {folder}: {record.summary}")
    else:
        place = _Place(folder, features_folder(folder, features), logs)
        if isinstance(run.recipe, Ensemble):
            result = _train_ensemble(run, run.recipe, place, executor)
        else:
            (result,) = _trained([run], results.for_export, place, executor)
        record = _write(run, result, folder)
    for member in _members(run):
        discard_checkpoints(folder, member)
    files.discard_drafts(folder)
    return record


def finished(run: Run, folder: Path) -> Record | None:
    """The run's record, if it is there with its model. Raises `UserError` at another run's."""
    record = _own_result(folder, run)
    return record if (folder / MODEL).exists() else None


def features_folder(out: Path, given: str | Path | None) -> Path:
    return files.writable_folder(given) if given else out / FEATURES


def generated(run: Run, folder: Path) -> np.ndarray | None:
    """The images that the run's method made, stacked as (before, after)."""
    path = _arrays_path(run, folder)
    return files.read_array(path, results.EXAMPLES) if path.exists() else None


def _arrays_path(run: Run, folder: Path) -> Path:
    return folder / f"{run.key}.npz"


@dataclasses.dataclass(frozen=True)
class _Place:
    folder: Path
    features: Path
    logs: Path | None


def _own_result(folder: Path, run: Run) -> Record | None:
    """This run's earlier result, if any. Another run's files are never overwritten."""
    earlier = Record.read(folder / RESULT) if (folder / RESULT).exists() else None
    own = earlier is None or earlier.key == run.key
    if own and (folder / MODEL).exists():
        try:
            model = model_file.ModelFile.read(folder)
        except UserError as error:
            raise UserError(f"{error} Move it away, or choose another --out.") from None
        own = model.sha256 == earlier.model_sha256 if earlier else model.card.get("key") == run.key
        # The key leaves out the names of the classes and the columns.
        form = run.benchmark.source.form.as_json()
        own = own and model.card.get("form", form) == form
    if not own:
        raise UserError(f"{folder} holds another run's results. Choose another --out.")
    return earlier


def _write(run: Run, result: Result, folder: Path) -> Record:
    """The record lands last: a run is finished once it exists."""
    assert result.network
    source = run.benchmark.source
    card = model_file.card(source.form, run.key, getattr(source, "ignore_label", None))
    content = model_file.with_card(result.network, card)
    record = dataclasses.replace(result.record, model_sha256=hashlib.sha256(content).hexdigest())
    with files.atomic(folder / MODEL) as draft:
        draft.write_bytes(content)
        _own_result(folder, run)  # another command may have finished there meanwhile
        (folder / RESULT).unlink(missing_ok=True)  # one whose model was deleted
    if result.arrays:
        with files.atomic(_arrays_path(run, folder)) as draft:
            np.savez(draft, allow_pickle=False, **result.arrays)
    record.write(folder / RESULT)
    say(f"Wrote {folder / MODEL} and {folder / RESULT}.")
    return record


def _members(run: Run) -> list[Run]:
    """An ensemble's members are not scored one by one."""
    if not isinstance(run.recipe, Ensemble):
        return [run]
    return Run(run.recipe, dataclasses.replace(run.benchmark, targets={})).members


def _trained(
    runs: Sequence[Run], finish: Finish, place: _Place, executor: Executor
) -> list[Result]:
    done, distinct = {}, list(dict.fromkeys(runs))
    outcomes = scheduler.outcomes(
        distinct, executor, finish, place.folder, features=place.features, logs=place.logs
    )
    with contextlib.closing(outcomes):
        for run, outcome in outcomes:
            if not isinstance(outcome, Result):
                discard_checkpoints(place.folder, run)
                raise FloatingPointError(outcome)
            done[run] = outcome
    return [done[run] for run in runs]


def _train_ensemble(run: Run, recipe: Ensemble, place: _Place, executor: Executor) -> Result:
    started = time.monotonic()
    members = _trained(_members(run), results.for_ensemble, place, executor)

    from domainshift.networks import assembly, saved
    from domainshift.runs import training

    training.start()
    networks = [saved.from_bytes(member.network) for member in members if member.network]
    fields = training.provenance(run)
    fields["rounds"] = [report for member in members for report in member.record.rounds]
    curves = [curve for member in members for curve in member.record.measures.get("curves", [])]
    fields["measures"]["curves"] = curves
    ensemble = assembly.ensemble(networks, recipe.rule)
    result = results.whole(run, encoded(run, place.features), ensemble, started, fields)
    say(f"{recipe}: {result.record.summary}")
    return result._replace(arrays=members[0].arrays)

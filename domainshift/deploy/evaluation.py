"""Scores a saved model, and adds the scores to its record."""

import dataclasses
import time
from collections.abc import Callable, Sequence

from domainshift import files
from domainshift.data import Target
from domainshift.errors import UserError
from domainshift.model_file import ModelFile
from domainshift.runs.progress import say
from domainshift.runs.record import Record
from domainshift.runs.single import RESULT


def evaluate(
    model: ModelFile, names: Sequence[str], load: Callable[[str], Target], out: str
) -> None:
    result = files.writable_folder(out) / RESULT
    earlier = Record.read(result) if result.exists() else None
    if earlier and earlier.model_sha256 != model.sha256:
        raise UserError(f"{result} belongs to another model. Choose another --out.")

    from domainshift.runs import training

    started = time.monotonic()
    targets = {name: load(name) for name in names}
    for name, target in targets.items():
        scored = earlier and earlier.targets.get(name)
        if scored and scored["fingerprint"] != target.fingerprint:
            raise UserError(
                f"{result} has a score for {name} from other images or labels. Choose "
                "another --out."
            )
        model.require_fit(target.inputs(slice(2)))
        target.require_classes(model.classes)
    logits = training.predict(model.network, targets)
    record = training.score(targets, logits, started, model_sha256=model.sha256)
    say(record.summary)
    (_merged(earlier, record) if earlier else record).write(result)
    say(f"Wrote {result}.")


def _merged(earlier: Record, later: Record) -> Record:
    measures = {name: earlier.measures.get(name, {}) | new for name, new in later.measures.items()}
    return dataclasses.replace(
        earlier,
        accuracy=earlier.accuracy | later.accuracy,
        miou=earlier.miou | later.miou,
        targets=earlier.targets | later.targets,
        measures=earlier.measures | measures,
    )

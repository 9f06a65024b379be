"""Writes a saved classifier's answers as a CSV, a batch at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from domainshift import data, files
from domainshift.errors import UserError
from domainshift.model_file import ModelFile
from domainshift.runs.progress import say

if TYPE_CHECKING:
    import keras

COLUMNS = ("file", "class", "confidence")


def predict(
    model: ModelFile, spec: str, out: str | Path, data_dir: str | Path | None = None
) -> None:
    """One row for each example of the DATA that `spec` names. Its labels, if any, are not used."""
    path = _free_path(Path(out).expanduser(), Path(spec).expanduser())
    if model.segments:
        raise UserError(
            f"{model.path} gives a class for each pixel; `predict` expects one for each example. "
            "Score it with `evaluate`, or run what `export` writes."
        )
    examples = data.load_unlabelled(spec, data_dir, like=model.form)
    model.require_fit(examples.inputs(slice(2)))
    verb = "Replaced the predictions in" if path.exists() else "Wrote"
    files.write_csv(path, COLUMNS, _rows(model, examples))
    say(f"{verb} {path}: {len(examples):,} rows.")


def _free_path(path: Path, source: Path) -> Path:
    """Only earlier predictions may be replaced."""
    if path.suffix.lower() != ".csv" or path.is_dir():
        raise UserError(f"Received --out={path}; expected a file's name that ends in .csv.")
    if path.exists():
        if source.exists() and path.samefile(source):
            raise UserError(f"--out={path} is the input. Choose another --out.")
        with path.open("rb") as file:
            if file.readline(100).strip() != ",".join(COLUMNS).encode():
                raise UserError(f"{path} exists and holds no predictions. Choose another --out.")
    files.writable_folder(path.parent)
    return path


def _rows(model: ModelFile, examples: data.Domain) -> Iterator[dict[str, Any]]:
    from domainshift.runs import training

    names = iter(examples.names)
    squashed = not model.card.get("key") and _gives_probabilities(model.network)
    for scores in training.output_batches(model.network, examples):
        top = scores.max(-1, keepdims=True)
        confidences = top[:, 0] if squashed else 1 / np.exp(scores - top).sum(-1)
        for answer, confidence in zip(scores.argmax(-1), confidences, strict=True):
            row = next(names), model.form.class_names[answer], round(float(confidence), 4)
            yield dict(zip(COLUMNS, row, strict=True))


def _gives_probabilities(network: "keras.Model") -> bool:
    """As a model from elsewhere may. Those of `train` give logits."""
    from feature_model import Split

    try:
        return Split(network).squash is not None
    except ValueError:
        return False

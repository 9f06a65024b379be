"""Writes a model in forms that load without this package."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

from domainshift import files, model_file
from domainshift.errors import UserError
from domainshift.model_file import ModelFile
from domainshift.runs.progress import say

if TYPE_CHECKING:
    import keras

SAVED_MODEL = "saved_model"
# Where TensorFlow lets a SavedModel keep files of its author's.
EXTRA_ASSETS = "assets.extra"


def export(model: ModelFile, out: str | Path) -> None:
    """Makes the folder `out`, wholly or not at all."""
    folder = Path(os.path.abspath(Path(out).expanduser()))  # noqa: PTH100  ("." needs a name)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{out} exists; expected a new or empty folder. Choose another --out.")
    files.writable_folder(folder.parent)

    from domainshift.networks import saved

    network = _plain(model)
    card = model.card or model_file.card(model.form)
    with files.atomic(folder) as draft:
        draft.mkdir()
        (draft / model_file.NAME).write_bytes(model_file.with_card(saved.to_bytes(network), card))
        _write_saved_model(network, draft / SAVED_MODEL)
        for place in (draft, draft / SAVED_MODEL / EXTRA_ASSETS):
            place.mkdir(exist_ok=True)
            (place / model_file.CARD).write_text(json.dumps(card, indent=1), encoding="utf-8")
    say(f"Wrote {model_file.NAME}, {SAVED_MODEL}/ and {model_file.CARD} to {out}.")


def _plain(model: ModelFile) -> "keras.Model":
    import ada
    from domainshift.networks import assembly

    network = model.network
    if isinstance(network, ada.Ensemble) and not any(
        member.split.squash or member.split.is_binary for member in network.members
    ):
        network = assembly.ensemble([member.network for member in network.members], network.rule)
    if foreign := _foreign_layers(network):
        raise UserError(
            f"{model.path} holds a {min(foreign)} that needs this package to load. Expected stock "
            "Keras layers, and an ensemble's members to give a logit for each class."
        )
    return network


def _foreign_layers(layer: "keras.Layer") -> set[str]:
    if not type(layer).__module__.startswith("keras."):
        return {type(layer).__name__}
    return set().union(*map(_foreign_layers, getattr(layer, "layers", [])))


def _write_saved_model(network: "keras.Model", path: Path) -> None:
    import keras

    signature = [keras.InputSpec(shape=network.input_shape, dtype="float32", name="inputs")]
    try:
        network.export(str(path), "tf_saved_model", verbose=False, input_signature=signature)
    except Exception as error:  # A full disk, too, comes as one of TensorFlow's own errors.
        raise UserError(
            f"Cannot write a SavedModel: {str(error)[:300]} It needs room on the disk, and "
            "TensorFlow as the backend: unset KERAS_BACKEND."
        ) from None

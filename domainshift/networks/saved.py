"""Keras models to and from the content of a `.keras` file. Loading runs no code from it."""

import io
import json
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import keras

from domainshift.errors import UserError

# Keras's safe mode lets some of these through, such as a Lambda of a named function.
RUN_CODE = frozenset({"Lambda", "__lambda__", "TFSMLayer", "TorchModuleWrapper"})


def to_bytes(model: keras.Model) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.keras"))
        return path.read_bytes()


def from_bytes(content: bytes, name: str = "The network") -> keras.Model:
    """`name` is what an error calls the file."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model.keras")).write_bytes(content)
        try:
            if not (unsafe := _class_names(content) & RUN_CODE):
                return keras.saving.load_model(path, compile=False, safe_mode=True)
        except Exception as error:  # A damaged file can raise anything.
            raise UserError(
                f"{name} is not a whole Keras model of stock layers: {str(error)[:300]}"
            ) from None
    raise UserError(
        f"{name} holds a {min(unsafe)} layer, which would run code from the file. Expected stock "
        "layers: replace it with those or with `keras.ops`, and save the model again."
    )


def in_float32(model: keras.Model) -> keras.Model:
    """A copy whose bfloat16 layers compute in float32, as their weights are kept."""

    def widen(node: dict[str, Any]) -> dict[str, Any]:
        narrow = ("bfloat16", "mixed_bfloat16")
        return node | {key: "float32" for key in ("dtype", "name") if node.get(key) in narrow}

    config = json.dumps(keras.saving.serialize_keras_object(model))
    copy = keras.saving.deserialize_keras_object(json.loads(config, object_hook=widen))
    copy.set_weights(model.get_weights())
    return copy


def _class_names(content: bytes) -> set[str]:
    found = set()

    def note(node: dict[str, Any]) -> None:
        found.add(str(node.get("class_name")))

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        json.loads(archive.read("config.json"), object_hook=note)
    return found

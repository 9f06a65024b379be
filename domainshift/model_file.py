"""`model.keras`: a Keras archive with one more member, which says what it reads and answers."""

import contextlib
import hashlib
import io
import json
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from domainshift.data import SCENE_SIZE, Form
from domainshift.data.labels import counted
from domainshift.data.preparation import SIDE
from domainshift.errors import UserError

if TYPE_CHECKING:
    import keras

NAME = "model.keras"
CARD = "domainshift.json"
FORMAT_VERSION = 1


def card(form: Form, key: str | None = None, ignore_label: int | None = None) -> dict[str, Any]:
    """The content of `CARD`. docs/formats.md describes it."""
    own = {"form": form.as_json(), "key": key, "ignore_label": ignore_label}
    return {"format_version": FORMAT_VERSION, **own}


def with_card(content: bytes, card: dict[str, Any]) -> bytes:
    """Keras passes over the added member."""
    buffer = io.BytesIO(content)
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr(CARD, json.dumps(card, indent=1))
    return buffer.getvalue()


@dataclass(frozen=True)
class ModelFile:
    """A `.keras` file. One from elsewhere has an empty `card`. Only `network` loads a backend."""

    path: Path
    content: bytes
    card: dict[str, Any]

    @classmethod
    def read(cls, given: str | Path) -> "ModelFile":
        """Takes the file, or the folder that `train` wrote it to."""
        path = Path(given).expanduser()
        if path.is_dir():
            path /= NAME
        if not path.is_file():
            raise UserError(f"There is no model at {path}. `train` writes one as DIR/{NAME}.")
        if path.suffix != ".keras" or not zipfile.is_zipfile(path):
            raise UserError(f"{path} is cut off or is not a .keras model.")
        content = path.read_bytes()
        with _reading(path), zipfile.ZipFile(io.BytesIO(content)) as archive:
            stored = json.loads(archive.read(CARD)) if CARD in archive.namelist() else {}
            version = stored["format_version"] if stored else FORMAT_VERSION
        if version != FORMAT_VERSION:
            raise UserError(
                f"{path} has format version {version}; this release reads version "
                f"{FORMAT_VERSION}. Upgrade ada-dann."
            )
        return cls(path, content, stored)

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @cached_property
    def network(self) -> "keras.Model":
        """Of a saved method, such as `ada.ADA`, only the network that it trained."""
        import ada  # noqa: F401  These register their models with Keras.
        import dann  # noqa: F401
        from domainshift.networks import saved
        from feature_model import FeatureModel

        model = saved.from_bytes(self.content, str(self.path))
        network = model.network if isinstance(model, FeatureModel) else model
        shapes = [getattr(network, name, None) for name in ("input_shape", "output_shape")]
        if not all(isinstance(shape, tuple) for shape in shapes):
            raise UserError(f"{self.path} is not a Keras model of one input and one output.")
        return network

    @property
    def segments(self) -> bool:
        return len(self.network.output_shape) > 2

    @property
    def classes(self) -> int:
        return self.network.output_shape[-1]

    @cached_property
    def form(self) -> Form:
        """Without a card, the network's input shape and numbered classes."""
        if self.card:
            with _reading(self.path):
                return Form.from_json(self.card["form"])
        shape = self.network.input_shape[1:]
        usual = (*(SCENE_SIZE if self.segments else (SIDE, SIDE)), 3)
        if len(shape) == len(usual):
            shape = tuple(side or default for side, default in zip(shape, usual, strict=True))
        return Form(shape=shape, class_names=counted(self.classes))

    def require_fit(self, inputs: np.ndarray) -> None:
        """Refuses a model that does not give class scores for such inputs."""
        try:
            shape = self.network.predict_on_batch(inputs).shape
            if shape[1:-1] != (inputs.shape[1:3] if self.segments else ()) or shape[-1] < 2:
                raise ValueError(f"its output has shape {shape}.")
        except Exception as error:  # Each backend has its own errors.
            raise UserError(
                f"{self.path} is not a whole Keras model from examples of shape "
                f"{inputs.shape[1:]} to a score for each class: {error}"
            ) from None


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is damaged ({error!r}). Copy or train it again.") from None

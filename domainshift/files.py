"""Writing files so that none is ever half there, and reading them back."""

import contextlib
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from domainshift.errors import UserError

# For what this machine can make again: features and compiled code.
CACHE = Path("~/.cache/ada-dann")


def writable_folder(path: str | os.PathLike[str]) -> Path:
    """Creates the folder if need be, and proves that it takes a file."""
    folder = Path(path).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UserError(
            f"Cannot write to the folder {folder}: {error.strerror}. Choose another with --out."
        ) from None
    return folder


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Gives a path to write to, which becomes `path` only if the block ends well."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
        draft = Path(folder, path.name)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)


def write_json(path: Path, content: Any) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def read_array(path: Path, name: str | None = None) -> np.ndarray:
    """An `.npy` file that a run wrote, or the array of that name in an `.npz`."""
    try:
        with path.open("rb") as file:
            return np.load(file)[name] if name else np.load(file)
    except Exception as error:
        raise UserError(f"{path} is damaged ({error!r}). Delete it to run again.") from None

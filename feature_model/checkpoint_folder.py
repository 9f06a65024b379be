"""A checkpoint's files. docs/formats.md describes them."""

import contextlib
import json
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

FORMAT_VERSION = 1
CHECKPOINT = "ada-dann-checkpoint.npz"
DRAFT = "ada-dann-checkpoint.draft"
POOL = "ada-dann-pool.bin"
LOCK = "ada-dann.lock"


@contextlib.contextmanager
def held(path: str | os.PathLike[str], keep: bool) -> Iterator[Path]:
    """Keeps other fits out of the folder, and unless `keep`, clears it if the block ends well."""
    import filelock  # plain training needs only Keras, its backend and NumPy

    folder = Path(path).expanduser().absolute()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise BlockingIOError(
            f"Another fit is running in {folder}; expected one at a time. Wait for it, or give "
            "another `checkpoint_dir`."
        ) from None
    with lock:
        try:
            yield folder
            if not keep:
                (folder / CHECKPOINT).unlink(missing_ok=True)
        finally:
            (folder / DRAFT).unlink(missing_ok=True)
            if not (folder / CHECKPOINT).exists():
                (folder / POOL).unlink(missing_ok=True)


def write(folder: Path, state: dict[str, Any]) -> None:
    """Replaces the checkpoint with a tree of JSON values and arrays, wholly or not at all."""
    arrays: dict[str, Any] = {}

    def set_aside(array: Any) -> dict[str, str]:
        name = str(len(arrays))
        arrays[name] = np.asarray(array)
        return {"__array__": name}

    text = json.dumps({"format_version": FORMAT_VERSION, **state}, default=set_aside)
    with (folder / DRAFT).open("wb") as file:
        np.savez(file, allow_pickle=False, state=np.frombuffer(text.encode(), "uint8"), **arrays)
        file.flush()
        os.fsync(file.fileno())
    (folder / DRAFT).replace(folder / CHECKPOINT)


def read(folder: Path) -> dict[str, Any] | None:
    """What was last written, if anything was."""
    path = folder / CHECKPOINT
    if not path.exists():
        return None
    with path.open("rb") as file:
        try:
            arrays = np.lib.npyio.NpzFile(file, allow_pickle=False)
            state = json.loads(
                arrays["state"].tobytes(),
                object_hook=lambda node: arrays[node["__array__"]] if "__array__" in node else node,
            )
            version = state.pop("format_version")
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
            raise ValueError(
                f"{path} is damaged ({error!r}). Delete it to start the fit again."
            ) from None
    if version != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}; this release reads version {FORMAT_VERSION}. "
            "Upgrade ada-dann."
        )
    return state

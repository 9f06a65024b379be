"""Rows of examples that are only ever added to, in memory or in a memory-mapped file."""

import errno
import os
import shutil
import tempfile
import weakref
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from feature_model.examples import Examples

MEMORY_BYTES = 4 * 2**30


def require_room(folder: Path, needed: int, purpose: str) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise OSError(
            errno.ENOSPC,
            f"{folder} has {free / 2**20:,.1f} MiB free; expected {needed / 2**20:,.1f} MiB for "
            f"{purpose}. Free some space, give a `checkpoint_dir` on a larger disk, or use fewer "
            "rounds or examples.",
        )


def row_type(like: Examples) -> np.dtype:
    """One example's input, label and weight, side by side."""
    return np.dtype([("", part.dtype, part.shape[1:]) for part in like.as_batch()], align=True)


class Rows:
    """Room for `room` examples, in memory. Pages cost nothing until they are written."""

    unwritten_bytes = 0

    def __init__(self, like: Examples, room: int) -> None:
        self.size = 0
        self._records = np.empty(room, row_type(like))

    @property
    def examples(self) -> Examples:
        return _fields(self._records[: self.size])

    def append(self, added: Examples) -> None:
        _fill(self._records[self.size : self.size + added.size], added)
        self.size += added.size


class FileRows(Rows):
    """Rows in the file `name`, or else in a nameless one, which even a kill does not leave behind.

    They are read through the map but never written through it: on a full disk that ends the
    process with SIGBUS, where a plain write raises an error.
    """

    def __init__(
        self, like: Examples, room: int, folder: Path | None = None, name: str | None = None
    ) -> None:
        super().__init__(like, 0)
        # Unlike /tmp, /var/tmp is not kept in memory.
        self._folder = folder or Path(os.environ.get("TMPDIR") or "/var/tmp")
        self._room, self._checksum = room, 0
        if name is None:
            self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        else:
            (self._folder / name).touch()
            self._file = (self._folder / name).open("r+b")
        weakref.finalize(self, self._file.close)
        require_room(self._folder, self.unwritten_bytes, "the pool")

    @property
    def unwritten_bytes(self) -> int:  # type: ignore[override]
        return max(0, self._room * self._records.itemsize - self._file_bytes())

    def append(self, added: Examples) -> None:
        records = np.zeros(added.size, self._records.dtype)
        _fill(records, added)
        start = self.size * records.itemsize
        require_room(self._folder, start + records.nbytes - self._file_bytes(), "the pool")
        self._file.seek(start)
        self._file.write(records.view("uint8").data)
        self._file.flush()
        self._checksum = zlib.crc32(records.view("uint8").data, self._checksum)
        self._map(self.size + added.size)

    def get_state(self) -> dict[str, Any]:
        """Waits until the rows are on the disk, so that no checkpoint counts rows that are not."""
        os.fsync(self._file.fileno())
        return {"size": self.size, "crc32": self._checksum}

    def set_state(self, state: dict[str, Any]) -> None:
        whole = self._file_bytes() >= state["size"] * self._records.itemsize
        if whole and state["size"]:
            self._map(state["size"])
            self._checksum = zlib.crc32(self._records.view("uint8").data)
        if not whole or self._checksum != state["crc32"]:
            raise ValueError(
                f"{self._file.name} does not hold the {state['size']} rows that the checkpoint "
                "beside it counts on. Restore that file, or delete the checkpoint to start again."
            )

    def _file_bytes(self) -> int:
        return os.fstat(self._file.fileno()).st_size

    def _map(self, size: int) -> None:
        self.size = size
        self._records = np.asarray(np.memmap(self._file, self._records.dtype, "r", shape=size))


def _fields(records: np.ndarray) -> Examples:
    return Examples(*(records[name] for name in records.dtype.names or ()))


def _fill(records: np.ndarray, examples: Examples) -> None:
    for field, part in zip(_fields(records).as_batch(), examples.as_batch(), strict=True):
        field[...] = part

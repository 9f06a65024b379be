"""Keeps decoded rows in a temporary file, so that a later pass need not decode them again."""

import os
import shutil
import tempfile
import threading
import weakref
from functools import cached_property
from typing import IO, Any

import numpy as np

from domainshift import files

# Checkpoints and records may need the same disk.
SHARE_OF_FREE_DISK = 0.25


class RowCache:
    """Rows that find no room on the disk are not kept. A pickled copy starts empty."""

    def __init__(self, rows: int, row_bytes: int) -> None:
        self._row_bytes = row_bytes
        self._offsets = np.full(rows, -1)
        self._end = 0
        self._room = 0.0
        self._lock = threading.Lock()
        self._owner = os.getpid()  # a forked process would share the position in the file

    def __reduce__(self) -> tuple[Any, ...]:
        return RowCache, (len(self._offsets), self._row_bytes)

    def read_into(self, row: int, out: np.ndarray) -> bool:
        """Returns whether the row was there."""
        if self._offsets[row] < 0 or os.getpid() != self._owner:
            return False
        with self._lock:
            self._file.seek(self._offsets[row])
            return self._file.readinto(out.data) == self._row_bytes  # type: ignore[attr-defined]

    def keep(self, row: int, values: np.ndarray) -> None:
        if os.getpid() != self._owner:
            return
        with self._lock:
            try:
                self._file.seek(self._end)
                fits = self._end + self._row_bytes <= self._room
                if fits and self._file.write(values.data) == self._row_bytes:
                    self._offsets[row] = self._end
                    self._end += self._row_bytes
            except OSError:
                self._room = 0

    @cached_property
    def _file(self) -> IO[bytes]:
        # Not the system's temporary folder, which is often held in memory.
        folder = files.CACHE.expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        self._room = SHARE_OF_FREE_DISK * shutil.disk_usage(folder).free
        file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

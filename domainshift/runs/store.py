"""A folder of finished runs."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from domainshift import files
from domainshift.recipes import Training
from domainshift.runs.job import Result
from domainshift.runs.record import Record
from domainshift.runs.run import Run


class Store:
    """Holds `KEY.json` for each run, and `KEY.npz` with its logits and what its pictures need.

    A segmentation's logits are too large to keep, so it keeps its network, as `KEY.keras`.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = files.writable_folder(folder)

    def record(self, run: Run) -> Record | None:
        path = self._path(run, ".json")
        return Record.read(path) if path.exists() else None

    def has_arrays(self, run: Run) -> bool:
        suffixes = [".json", ".npz", *[".keras"] * run.segments]
        return all(self._path(run, suffix).exists() for suffix in suffixes)

    def network_path(self, run: Run) -> Path:
        return self._path(run, ".keras")

    def array(self, run: Run, name: str) -> np.ndarray:
        return files.read_array(self._path(run, ".npz"), name)

    def write(self, run: Run, result: Result) -> None:
        # The record comes last: a run counts as finished once it exists.
        if result.network:
            with files.atomic(self.network_path(run)) as draft:
                draft.write_bytes(result.network)
        if isinstance(run.recipe, Training):
            with files.atomic(self._path(run, ".npz")) as draft:
                np.savez(draft, allow_pickle=False, **result.arrays)
        result.record.write(self._path(run, ".json"))

    @contextlib.contextmanager
    def claim(self, run: Run) -> Iterator[bool]:
        """Whether this process gets to do the run. A claim dies with its process."""
        import filelock

        try:
            held = filelock.FileLock(self._path(run, ".lock")).acquire(blocking=False)
        except filelock.Timeout:
            yield False
        else:
            with held:
                yield True

    def _path(self, run: Run, suffix: str) -> Path:
        return self.folder / (run.key + suffix)

"""Writing files so that none is ever half there, and reading them back."""

import contextlib
import csv
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from domainshift.errors import UserError

# For what this machine can make again: features and compiled code.
CACHE = Path("~/.cache/ada-dann")
DRAFT_PREFIX = ".writing-"
# What a spreadsheet would take for a formula. A signed number is none.
FORMULA = re.compile(r"[\t\r\n]|\s*(?![+-]\d+(\.\d+)?\Z)[=+@-]")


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
def atomic(path: Path, drafts: Path | None = None) -> Iterator[Path]:
    """Gives a path for a file or a folder, which becomes `path` only if the block ends well.

    Args:
        drafts: where it lies until then, on the same disk. By default, beside `path`.
    """
    with tempfile.TemporaryDirectory(dir=drafts or path.parent, prefix=DRAFT_PREFIX) as folder:
        draft = Path(folder, path.name)
        yield draft
        for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        draft.replace(path)


def discard_drafts(folder: Path) -> None:
    """Removes what killed commands left half written."""
    for draft in folder.glob(f"{DRAFT_PREFIX}*"):
        shutil.rmtree(draft, ignore_errors=True)


def write_json(path: Path, content: Any) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Writes a row at a time, with None or an absent value as an empty cell.

    Text that a spreadsheet would run as a formula gets an apostrophe before it.
    """
    with (
        atomic(path) as draft,
        draft.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_as_text, columns))
        writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def read_array(path: Path, name: str | None = None) -> np.ndarray:
    """An `.npy` file that a run wrote, or the array of that name in an `.npz`."""
    try:
        with path.open("rb") as file:
            return np.load(file)[name] if name else np.load(file)
    except Exception as error:
        raise UserError(f"{path} is damaged ({error!r}). Delete it to run again.") from None

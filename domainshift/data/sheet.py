"""The cells of a CSV file, as spreadsheets save it."""

import csv
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from domainshift.data import pictures
from domainshift.data.examples import reading
from domainshift.data.labels import listed, one_spelling
from domainshift.errors import UserError

# A comma comes last, as the files that use the others may hold decimal commas.
DELIMITERS = "\t;|,"
SAMPLE_LINES = 50
MAX_GIB = 2
HOW_TO_SAVE = 'Save it as "CSV UTF-8".'


class Row(NamedTuple):
    line: int
    cells: list[str]


class Sheet:
    """A header, and the rows under it that are not empty, which can be read once.

    Attributes:
        titles: one per column; empty where the header has none, or there is no header.
        first: the first row's cells.
    """

    def __init__(self, lines: Iterator[str]) -> None:
        sample = list(itertools.islice(lines, SAMPLE_LINES))
        self.delimiter = max(DELIMITERS, key=lambda mark: _regularity(sample, mark))
        if not _regularity(sample, self.delimiter):
            self.delimiter = ","
        rows = _rows(itertools.chain(sample, lines), self.delimiter)
        top = _without_captions(list(itertools.islice(rows, SAMPLE_LINES)))
        header = top.pop(0).cells if top and not any(map(pictures.is_named, top[0].cells)) else []
        if not top:
            raise UserError("has no rows, expected a header and then one row per example.")
        self.titles = list(map(one_spelling, header)) or [""] * len(top[0].cells)
        self.first = self._as_wide(top[0]).cells
        self.rows = map(self._as_wide, itertools.chain(top, rows))
        self._places: dict[str, list[int]] = {}
        for place, title in enumerate(self.titles):
            self._places.setdefault(_key(title), []).append(place)

    def find(self, title: str) -> int | None:
        """The column of that title, whatever its case and spacing."""
        places = self._places.get(_key(title), [])
        if len(places) > 1:
            raise UserError(f"has {len(places)} columns named {title!r}. Give each its own name.")
        return places[0] if places else None

    def find_all(self, titles: Iterable[str]) -> list[int]:
        return [place for place in map(self.find, titles) if place is not None]

    def shown(self) -> str:
        """The titles, for a message."""
        return listed([title for title in self.titles if title]) or "no header"

    def _as_wide(self, row: Row) -> Row:
        width = len(self.titles)
        if any(row.cells[width:]):
            raise UserError(
                f"line {row.line} has {len(row.cells)} cells, expected {width} as in the first "
                f"row. Put quotes around any cell that holds {self.delimiter!r}."
            )
        return Row(row.line, row.cells[:width] + [""] * (width - len(row.cells)))


@contextmanager
def opened(path: Path) -> Iterator[Sheet]:
    """Any failure inside the block names the file."""
    with reading(path, "a CSV file", HOW_TO_SAVE):
        if (gib := path.stat().st_size / 2**30) > MAX_GIB:
            raise UserError(f"takes {gib:.1f} GiB; the limit is {MAX_GIB} GiB. Keep fewer rows.")
        try:
            with path.open(encoding="utf-8-sig", newline="") as lines:
                yield Sheet(lines)
        except UnicodeDecodeError:
            raise UserError(f"is not UTF-8 text. {HOW_TO_SAVE}") from None


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        if any(stripped := [cell.strip() for cell in cells]):
            yield Row(reader.line_num, stripped)


def _regularity(sample: list[str], delimiter: str) -> int:
    """How many rows split into the usual number of cells; 0 unless most split at all."""
    widths = [len(row.cells) for row in _rows(sample, delimiter)]
    split = Counter(width for width in widths if width > 1)
    return max(split.values()) if 2 * split.total() > len(widths) else 0


def _without_captions(rows: list[Row]) -> list[Row]:
    """Drops the lines above the header that fill only their first cell, such as "sep=;"."""
    start = next((place for place, row in enumerate(rows) if any(row.cells[1:])), 0)
    return rows if any(pictures.is_named(row.cells[0]) for row in rows[:start]) else rows[start:]


def _key(title: str) -> str:
    return "_".join(title.casefold().split())

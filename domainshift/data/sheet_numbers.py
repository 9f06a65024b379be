"""Turns a CSV's cells into numbers, with a decimal point or a decimal comma."""

import array
import re

import numpy as np

from domainshift.data.sheet import Row, Sheet
from domainshift.errors import UserError

LARGEST = float(np.finfo(np.float32).max)
MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
PLAIN = "Save plain numbers, with one decimal mark and no thousands separators or units."


class Numbers:
    """Gathers some columns, row by row. A file may use either decimal mark, but only one."""

    def __init__(self, sheet: Sheet, places: list[int]) -> None:
        self._titles, self._places = sheet.titles, places
        self._values = array.array("f")
        # Semicolons come from the countries where 1.234 can be a thousand and more.
        self._doubted_marks = ",." if sheet.delimiter == ";" else ","
        self._first_uses: dict[str, str] = {}
        self._is_settled = False

    def add(self, row: Row) -> None:
        text = "\n".join([row.cells[place] for place in self._places])
        values = _floats(text)
        if len(values) != len(self._places):
            wrong = next(place for place in self._places if len(_floats(row.cells[place])) != 1)
            advice = PLAIN if row.cells[wrong] else "Fill it in, or remove the row."
            raise UserError(
                f"{self._where(row, wrong)}, expected a finite number. {advice} If the column "
                "holds the classes, name it 'label'; if it is no feature, remove it."
            )
        self._values.extend(values)
        for mark in ".,":
            if mark in text and not (self._is_settled and mark in self._first_uses):
                self._note(mark, row)

    def table(self) -> np.ndarray:
        if self._first_uses and not self._is_settled:
            (use,) = self._first_uses.values()
            raise UserError(
                f"{use}, which may have three decimals or a thousands separator, and no other "
                "cell tells which. Save it without separators, or with a fourth decimal."
            )
        return np.frombuffer(self._values, np.float32).reshape(-1, len(self._places))

    def _note(self, mark: str, row: Row) -> None:
        marked = [place for place in self._places if mark in row.cells[place]]
        self._first_uses.setdefault(mark, self._where(row, marked[0]))
        if len(self._first_uses) > 1:
            raise UserError(f"{', but '.join(self._first_uses.values())}. {PLAIN}")
        self._is_settled = mark not in self._doubted_marks or not all(
            MAYBE_THOUSANDS.fullmatch(row.cells[place]) for place in marked
        )

    def _where(self, row: Row, place: int) -> str:
        return f"line {row.line} has {row.cells[place]!r:.60} under {self._titles[place]!r}"


def is_number(cell: str) -> bool:
    return len(_floats(cell)) == 1


def _floats(lines: str) -> list[float]:
    """One number a line, or none at all if any is not a finite float32."""
    try:
        values = list(map(float, lines.replace(",", ".").replace("−", "-").split("\n")))
    except ValueError:
        return []
    # Python would read 1_000 as a number. NaN fails the comparison.
    return values if "_" not in lines and all(map(LARGEST.__ge__, map(abs, values))) else []

"""Classes by name: numbering them, and matching one domain's to another's."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from domainshift.data.examples import MAX_CLASSES
from domainshift.errors import UserError

MOST_LISTED = 12


class NoLabelsError(UserError):
    """The data is sound, but has no classes."""


class Labels(NamedTuple):
    """An int32 class number for each example, and the name of each number."""

    numbers: np.ndarray
    names: tuple[str, ...]

    def renumbered(self, names: tuple[str, ...]) -> "Labels":
        """The same classes, numbered by their places in `names`."""
        places = {name: number for number, name in enumerate(names)}
        used = [self.names[number] for number in np.unique(self.numbers)]
        if unknown := [name for name in used if name not in places]:
            raise UserError(
                f"has the classes {listed(unknown)}, which the source lacks; expected only "
                f"{listed(names)}. Classes are matched by name: rename them, or leave them out."
            )
        table = np.array([places.get(name, -1) for name in self.names], np.int32)
        return Labels(table[self.numbers], names)


def from_names(names: Sequence[str]) -> Labels:
    """Numbers the classes in the order of their names, with "2" before "10"."""
    spelled = {name: one_spelling(name) for name in set(names)}
    classes = sorted(set(spelled.values()), key=_numbers_first)
    if len(classes) > MAX_CLASSES:
        raise UserError(
            f"has {len(classes):,} different labels, such as {listed(classes[:3])}; the limit is "
            f"{MAX_CLASSES:,} classes. Give each example a class, not a measurement or an id."
        )
    places = {name: number for number, name in enumerate(classes)}
    return Labels(np.array([places[spelled[name]] for name in names], np.int32), tuple(classes))


def from_numbers(numbers: np.ndarray, classes: int | None = None) -> Labels:
    return Labels(numbers, counted(classes or int(numbers.max()) + 1))


def counted(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


def one_spelling(text: str) -> str:
    """macOS and other systems spell one accented name with different code points."""
    return unicodedata.normalize("NFC", text.strip())


def listed(names: Sequence[str]) -> str:
    """For a message: the first few, quoted."""
    more = f" and {len(names) - MOST_LISTED:,} more" if len(names) > MOST_LISTED else ""
    return ", ".join(f"{name!r:.300}" for name in names[:MOST_LISTED]) + more


def _numbers_first(name: str) -> tuple[float, str]:
    return (float(name) if name.removeprefix("-").isdecimal() else np.inf, name)

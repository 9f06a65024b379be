"""Says which class each value in a mask stands for."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

import numpy as np

from domainshift.data.examples import Split
from domainshift.data.iou import IGNORED
from domainshift.errors import UserError

MAX_CLASSES = IGNORED
# Masks with more values than this are more likely smoothed, or pictures, than class numbers.
MAX_INFERRED_CLASSES = 200
BLACK, WHITE = 0, 255

# The first file that holds each value.
Holders = Mapping[int, Path]


@dataclass(frozen=True, kw_only=True)
class MaskClasses:
    """Class names, and the label of each known value: a class number or `IGNORED`.

    Attributes:
        expected: ends the message about a value that is not known.
        note: tells of a reading that the user did not ask for.
    """

    names: tuple[str, ...]
    labels: Mapping[int, int]
    expected: str
    note: str = ""

    def require_known(self, holders: Holders) -> None:
        for value, path in holders.items():
            if value not in self.labels:
                raise UserError(f"{path}: holds the unknown class {value}, {self.expected}")

    def labelled(self, masks: Sequence[np.ndarray]) -> np.ndarray:
        """Returns masks of known values as uint8 labels."""
        values = np.array(sorted(self.labels))
        table = np.array([self.labels[value] for value in values], np.uint8)
        labels = np.empty((len(masks), *masks[0].shape), np.uint8)
        for row, mask in enumerate(masks):
            labels[row] = table[np.searchsorted(values, mask)]
        return labels


def numbered(names: tuple[str, ...], ignore_label: int, advice: str) -> MaskClasses:
    """Classes whose numbers are the masks' own values."""
    return MaskClasses(
        names=names,
        labels={**{value: value for value in range(len(names))}, ignore_label: IGNORED},
        expected=f"expected 0 to {len(names) - 1}, or {ignore_label} for no class. {advice}",
    )


def class_names(classes: int | Sequence[str]) -> tuple[str, ...]:
    """Checks a user's count of classes, or their names, and returns names."""
    if isinstance(classes, Sequence) and not isinstance(classes, str):
        count, names = len(classes), tuple(classes)
    else:
        count, names = int(classes) if isinstance(classes, Integral) else 0, ()
    if not 2 <= count <= MAX_CLASSES:
        raise UserError(
            f"classes: received {classes!r}, expected a count from 2 to {MAX_CLASSES} or a list of "
            "that many names. Count the background as a class."
        )
    for name, uses in Counter(names).items():
        if uses > 1 or not isinstance(name, str) or not name.strip():
            raise UserError(
                f"classes: received the name {name!r} in {list(names)}, expected text that is "
                "neither empty nor repeated. Give each class a name of its own."
            )
    return names or tuple(f"class {number}" for number in range(count))


def own_classes(
    holders: Holders, names: tuple[str, ...] | None, ignore_label: int | None, split: Split
) -> MaskClasses:
    """The classes of a user's masks, inferring what the user left out."""
    may_be_binary = ignore_label is None and (names is None or len(names) == 2)
    if may_be_binary and WHITE in holders and holders.keys() <= {BLACK, WHITE}:
        return MaskClasses(
            names=names or class_names(2),
            labels={BLACK: 0, WHITE: 1},
            expected=f"expected {BLACK} or {WHITE}.",
            note=f"black and white masks: {WHITE} is read as class 1",
        )
    ignored = IGNORED if ignore_label is None else ignore_label
    names = names or class_names(_inferred_count(holders, ignored, split))
    return numbered(names, ignored, "Mend the mask, or set classes or ignore_label.")


def _inferred_count(holders: Holders, ignored: int, split: Split) -> int:
    used = sorted(value for value in holders if value != ignored and value >= 0)
    count = max([1, *used]) + 1
    # A test set may well lack a class. A training set that does more likely has a stray value.
    unused = (value for value in range(count - 1) if value not in holders and value != ignored)
    gap = next(unused, None) if split == "train" and len(used) > 1 else None
    if gap is not None:
        stray = next(value for value in used if value > gap)
        raise UserError(
            f"{holders[stray]}: holds the value {stray}, but no mask holds {gap}; expected classes "
            f"numbered from 0 with no gap. Mend the mask, set ignore_label={stray} if that means "
            "no class, or set classes if some do not occur."
        )
    if count > MAX_INFERRED_CLASSES:
        raise UserError(
            f"{holders[used[-1]]}: holds the value {used[-1]}, expected class numbers under "
            f"{MAX_INFERRED_CLASSES}. Export the masks without smoothing, set ignore_label if that "
            f"means no class, or set classes if there are so many, up to {MAX_CLASSES}."
        )
    return count

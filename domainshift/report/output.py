"""Saves a figure with its numbers, or a text."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from domainshift import files
from domainshift.runs.progress import say

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DPI = 130

Rows = Sequence[Mapping[str, Any]]


def save(figure: "Figure", rows: Rows, stem: Path) -> None:
    """Writes `stem`.png, .pdf and .csv. A value that is None or absent is an empty cell."""
    figure.set_dpi(DPI)
    # Laid out once: with its engine on, each `savefig` would lay it out and draw it twice.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    for suffix in (".png", ".pdf"):
        with files.atomic(stem.with_suffix(suffix)) as draft:
            figure.savefig(draft, dpi=DPI)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    files.write_csv(stem.with_suffix(".csv"), columns, rows)


def save_beside(stem: Path, suffix: str, figure: "Figure", rows: Rows) -> None:
    """A command's main figure, which it redraws quietly, or with a `suffix` a further one."""
    save(figure, rows, named := stem.with_name(stem.name + suffix))
    if suffix:
        say(f"Wrote {named}.png, .pdf and .csv.")


def write_text(path: Path, text: str) -> None:
    with files.atomic(path) as draft:
        # A file's name may hold bytes that are no text.
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")

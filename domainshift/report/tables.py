"""Writes a table of text as Markdown, CSV and LaTeX. In each, a cell stays the text that it was."""

import re
from collections.abc import Sequence
from pathlib import Path

from domainshift import files
from domainshift.report.output import write_text

Cells = Sequence[str]

SUFFIXES = (".md", ".csv", ".tex")
_MARKDOWN_MARKS = re.compile(r"[\\`*_\[\]<>|&~$#]")
# What would start a list or a rule, at the start of a paragraph.
_MARKDOWN_OPENER = re.compile(r"\A(\d+(?=[.)])|(?=[-+]))")
_LATEX = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "{}$&#_%"},
        # At the start of a row, these would belong to the \\ before it.
        **{mark: f"{{{mark}}}" for mark in "[]*"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "→": r"$\rightarrow$",
        "×": r"$\times$",
        "−": "$-$",
        "†": r"\dag{}",
        "γ": r"$\gamma$",
        "λ": r"$\lambda$",
    }
)


def write(
    stem: Path, header: Cells, rows: Sequence[Cells], caption: str, labels: int = 1
) -> list[Path]:
    """Writes `stem`.md, .csv and .tex, and returns them. The CSV has no caption.

    Args:
        labels: how many columns name a row. They align left, and the others right.
    """
    if len(set(header)) < len(header):
        raise ValueError(f"Received the header {header}; expected distinct names.")
    named = [dict(zip(header, row, strict=True)) for row in rows]
    as_markdown, as_csv, as_latex = paths = paths_of(stem)
    write_text(as_markdown, markdown(header, rows, caption, labels))
    files.write_csv(as_csv, header, named)
    write_text(as_latex, latex(header, rows, caption, labels))
    return paths


def paths_of(stem: Path) -> list[Path]:
    return [stem.with_name(stem.name + suffix) for suffix in SUFFIXES]


def markdown(header: Cells, rows: Sequence[Cells], caption: str, labels: int = 1) -> str:
    """Padded, so that it reads well in a terminal too."""
    cells = [[_for_markdown(cell) for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * (w - 1) + ("-" if at < labels else ":") for at, w in enumerate(widths)])

    def line(row: Cells) -> str:
        padded = (
            cell.ljust(widths[at]) if at < labels else cell.rjust(widths[at])
            for at, cell in enumerate(row)
        )
        return f"| {' | '.join(padded)} |"

    paragraph = _MARKDOWN_OPENER.sub(r"\1\\", _for_markdown(caption))
    return "\n".join([*map(line, cells), "", paragraph, ""])


def latex(header: Cells, rows: Sequence[Cells], caption: str, labels: int = 1) -> str:
    """A `table` that needs no package."""
    first, *others = (" & ".join(map(_for_latex, row)) + r" \\" for row in (header, *rows))
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_for_latex(caption)}}}",
        rf"\begin{{tabular}}{{{'l' * labels}{'r' * (len(header) - labels)}}}",
        *(r"\hline", first, r"\hline", *others, r"\hline"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join([*lines, ""])


def _for_markdown(text: str) -> str:
    return _MARKDOWN_MARKS.sub(r"\\\g<0>", " ".join(text.split()))


def _for_latex(text: str) -> str:
    escaped = " ".join(text.split()).translate(_LATEX)
    return re.sub("-(?=-)", "-{}", escaped)  # two hyphens would join into a dash

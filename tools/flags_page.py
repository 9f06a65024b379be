"""Writes docs/flags.md from the scripts in experiments/."""

import runpy
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from absl import app, flags  # noqa: F401 (app defines absl's own flags, which are no script's)
from absl.testing import flagsaver

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs/flags.md"
# A flag that this many scripts define alike is listed once.
SHARED_BY = 4
INTRODUCTION = """\
<!-- Written by `make docs` from the scripts. Edit those. -->

# Flags

`domainshift NAME --help` prints the same. A list is written `a,b,c`, and a switch `--name` or
`--noname`."""


class Row(NamedTuple):
    flag: str
    takes: str
    default: str
    meaning: str


def page(folder: Path = ROOT / "experiments") -> str:
    scripts = {path.stem: read(path) for path in sorted(folder.glob("[!_]*.py"))}
    counts = Counter(row for _, rows in scripts.values() for row in rows)
    # Of a flag's variants, the commonest comes last and so wins.
    shared = {row.flag: row for row, count in counts.most_common()[::-1] if count >= SHARED_BY}
    parts = [INTRODUCTION, " · ".join(f"[{name}](#{name})" for name in scripts)]
    for name, (description, rows) in scripts.items():
        common = [row for row in rows if shared.get(row.flag) == row]
        parts += [f"## {name}", f"```text\n{description}\n```"]
        parts.append(table([row for row in rows if row not in common]))
        if common:
            parts.append(f"[Shared](#shared-flags): {', '.join(row.flag for row in common)}.")
    if shared:
        parts += ["## Shared flags", table(sorted(shared.values()))]
    return "\n\n".join(filter(None, parts)) + "\n"


def read(script: Path) -> tuple[str, list[Row]]:
    """A script's description and flags. They are then undefined again, as scripts share names."""
    known = set(flags.FLAGS)
    with flagsaver.flagsaver():
        description = runpy.run_path(str(script), run_name=script.stem)["__doc__"].strip()
        return description, [row_of(flags.FLAGS[name]) for name in flags.FLAGS if name not in known]


def row_of(flag: flags.Flag) -> Row:
    takes, meaning = flag.parser.syntactic_help, flag.help
    if isinstance(flag.parser, flags.EnumParser):
        takes = ", ".join(f"`{value}`" for value in flag.parser.enum_values)
        meaning = meaning.split(">: ", 1)[1]
    elif isinstance(flag.parser, flags.ListParser):
        takes = "a list"
    elif flag.boolean:
        takes = "a switch"
    value = ",".join(flag.default) if isinstance(flag.default, list) else flag.default
    default = "" if value in (None, "") else f"`{value}`"
    if flag.default is None and not all(each.checker(None) for each in flag.validators):
        default = "required"
    return Row(f"`--{flag.name}`", takes or "text", default, meaning)


def table(rows: list[Row]) -> str:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"

    heading = [line(map(str.title, Row._fields)), "|---" * len(Row._fields) + "|"]
    return "\n".join([*heading, *map(line, rows)]) if rows else ""


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

"""Writes the rows as Markdown and JSON, with what they were measured on."""

import contextlib
import platform
import shlex
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from domainshift import files
from domainshift.runs import resources
from suite.programs import gpu_name
from suite.rows import FAILED, MISSED, Row

PACKAGES = ("keras", "tensorflow", "jax", "torch", "adapt", "skada", "scikit-learn")


def setting(data_dir: str | None) -> dict[str, str]:
    found = (each for name in PACKAGES for each in list(metadata.distributions(name=name))[:1])
    return {
        "Command": shlex.join(["python", *sys.argv]),
        "Processor": f"{_processor()}, {resources.usable_cores()} usable core(s)",
        "GPU": gpu_name() or "none",
        "Data": "MNIST, MNIST-M and CamVid" if data_dir else "the sample, and random frames",
        "Versions": ", ".join(f"{each.name} {each.version}" for each in found),
    }


def write(folder: Path, setting: dict[str, str], rows: Sequence[Row]) -> None:
    files.write_json(folder / "speed.json", {"setting": setting, "rows": rows})
    (folder / "speed.md").write_text(markdown(setting, rows), encoding="utf-8")


def markdown(setting: dict[str, str], rows: Sequence[Row]) -> str:
    lines = [f"- {name}: {value}" for name, value in setting.items()]
    for title in dict.fromkeys(row["Table"] for row in rows):
        own = [row for row in rows if row["Table"] == title]
        columns = dict.fromkeys(name for row in sorted(own, key=len)[::-1] for name in row)
        shown = [c for c in columns if c != "Table" and any(r.get(c) is not None for r in own)]
        lines += ["", f"## {title}", "", f"| {' | '.join(shown)} |", "|---" * len(shown) + "|"]
        lines += [f"| {' | '.join(_cell(row.get(name)) for name in shown)} |" for row in own]
    return "\n".join(lines) + "\n"


def _cell(value: Any) -> str:
    if isinstance(value, int | float):
        return f"{value:,.0f}" if isinstance(value, int) or value >= 100 else f"{value:#.3g}"
    return f"**{value}**" if value in (MISSED, FAILED) else value or ""


def _processor() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.machine()

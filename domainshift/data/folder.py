"""Finds a data set's files in the user's data folder."""

import os
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

from domainshift.data.benchmarks import Benchmark, Layout, bare_name
from domainshift.data.examples import Examples, Split
from domainshift.data.npz import read_npz
from domainshift.errors import MissingDataError, UserError

SEARCH_DEPTH = 3


def read_from_folder(benchmark: Benchmark, split: Split, data_dir: Path) -> Examples:
    """Reads the split from the first layout that is there."""
    layouts = benchmark.layouts(split)
    if not benchmark.is_table:
        read = partial(read_npz, classes=benchmark.classes)
        layouts = [Layout((f"{benchmark.name}_{split}.npz",), read), *layouts]
    contents = _search(benchmark, data_dir)
    for layout in layouts:
        for folder, names in contents.items():
            if names.issuperset(layout.files):
                return layout.read(*(folder / file for file in layout.files))
    choices = "; ".join(" with ".join(layout.files) for layout in layouts)
    advice = f"Put one of these there: {choices}."
    if benchmark.url:
        addresses = " and ".join(benchmark.downloads(split).values())
        advice += f" It is published at {addresses} ; without --data_dir it is downloaded."
    raise MissingDataError(f"{benchmark.title} ({split} split) is not in {data_dir}. {advice}")


def find_folder(
    data_dir: Path | None, title: str, holding: Collection[str], advice: str, called: str = ""
) -> Path:
    """The first folder at or a little below `data_dir` that has all those subfolders."""
    for folder in folders_below(data_dir):
        is_named = called in bare_name(folder.resolve().name)
        if is_named and all(os.path.isdir(folder / name) for name in holding):  # noqa: PTH112
            return folder
    raise MissingDataError(
        f"{title} is not in {data_dir or 'a --data_dir'}: no folder holds {', '.join(holding)}. "
        + advice
    )


def folders_below(data_dir: Path | None) -> Iterator[Path]:
    """Yields `data_dir`, then the folders down to `SEARCH_DEPTH` below it, the nearest first."""
    level = [data_dir] if data_dir else []
    yield from level
    for _ in range(SEARCH_DEPTH):
        level = [
            folder / name
            for folder in level
            for name in sorted(next(os.walk(folder), ("", [], []))[1])
            if not name.startswith((".", "__MACOSX"))
        ]
        yield from level


def size_note(size: int, expected: int, unit: str = "images") -> str:
    """Labels data that is not the published set."""
    if size < expected:
        return f"subset: {size:,} of {expected:,}"
    return "" if size == expected else f"other version: {size:,} {unit}, not {expected:,}"


def _search(benchmark: Benchmark, data_dir: Path) -> dict[Path, set[str]]:
    """Returns the names in each folder that may hold the set.

    Other folders are left alone, as look-alikes such as Fashion-MNIST use the same file names.
    """
    own_names = {benchmark.name, *benchmark.other_folder_names}
    try:
        roots = [data_dir, *_subfolders([data_dir], {"digits"})]
        own = _subfolders(roots, own_names)
        folders = [*roots, *own, *_subfolders(own, {"raw", "data", *own_names})]
        return {folder: {path.name for path in folder.iterdir()} for folder in folders}
    except OSError as error:
        raise UserError(
            f"--data_dir: cannot list {error.filename} ({error.strerror}). Make it readable."
        ) from error


def _subfolders(parents: list[Path], names: Collection[str]) -> list[Path]:
    return [
        path
        for parent in parents
        for path in sorted(parent.iterdir())
        if bare_name(path.name) in names and path.is_dir()
    ]

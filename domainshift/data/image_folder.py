"""Reads a folder of class folders, a folder of unlabelled pictures, or one picture."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from domainshift.data import pictures
from domainshift.data.contents import Contents
from domainshift.data.examples import reading
from domainshift.data.image_files import ImageFiles
from domainshift.data.labels import Labels, NoLabelsError, from_names, listed, one_spelling
from domainshift.errors import UserError

NOT_CLASSES = {"train", "test", "val", "valid", "validation", "images", "masks"}

# A path below the folder, split at its separators.
Parts = tuple[str, ...]


def read_folder(folder: Path, labelled: bool) -> Contents:
    with reading(folder, "a folder", "Make it readable."):
        found = pictures_in(folder)
        labels = classes_of(found) if labelled else None
    paths = [str(folder.joinpath(*parts)) for parts in found]
    return Contents(ImageFiles(paths), labels, paths)


def read_picture(path: Path, labelled: bool) -> Contents:
    if labelled:
        raise NoLabelsError(
            f"{path}: is one image, with no class. Give a folder of class folders, or a CSV of "
            "paths and labels."
        )
    return Contents(ImageFiles([str(path)]), None, [str(path)])


def pictures_in(folder: Path) -> list[Parts]:
    """In one order on every system."""
    if found := sorted(_pictures_below(folder), key=lambda parts: list(map(one_spelling, parts))):
        return found
    raise UserError(
        f"holds no images, expected files ending in {', '.join(pictures.USER_SUFFIXES)}. "
        "Give the folder that holds them, or convert them."
    )


def _pictures_below(folder: Path, parts: Parts = (), above: Parts = ()) -> Iterator[Parts]:
    real = os.path.realpath(folder)
    if real in above:  # a link that leads back up
        return
    with os.scandir(folder) as entries:
        shown = [entry for entry in entries if not entry.name.startswith(pictures.HIDDEN)]
    for entry in shown:
        if entry.is_dir():
            yield from _pictures_below(Path(entry), (*parts, entry.name), (*above, real))
        elif pictures.is_picture(entry.path):
            yield (*parts, entry.name)


def classes_of(found: list[Parts]) -> Labels:
    if all(parts[0] == "images" for parts in found):  # as in Office-31
        found = [parts[1:] for parts in found]
    loose = [parts[0] for parts in found if len(parts) == 1]
    if len(loose) == len(found):
        raise NoLabelsError(
            "holds images but no class folders, expected one folder per class, as in cat/1.jpg. "
            "Sort the images into folders, or give a CSV of paths and labels."
        )
    if loose:
        raise UserError(f"{listed(loose)} is in no class's folder. Move or remove it.")
    _refuse_whole_sets(found)
    return from_names([parts[0] for parts in found])


def _refuse_whole_sets(found: list[Parts]) -> None:
    """The parent of several domains or splits would otherwise pass for a folder of classes."""
    outer = sorted({parts[0] for parts in found})
    holders = defaultdict(set)
    for parts in found:
        inner = parts[2:] if parts[1] == "images" else parts[1:]
        if len(inner) > 1:
            holders[inner[0]].add(parts[0])
    repeated = sum(len(folders) > 1 for folders in holders.values())
    is_nested = repeated > 1 and all(len(parts) > 2 for parts in found)
    if is_nested or NOT_CLASSES.issuperset(map(str.lower, outer)):
        raise UserError(
            f"its folders {listed(outer)} look like whole data sets, expected classes. Give one "
            "of them; or, if they are the classes, a CSV of paths and labels."
        )

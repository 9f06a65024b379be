"""Which scenes Figure 2 of Volpi et al. (2018) trains and tests on."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from domainshift.data.domains import Domain
from domainshift.data.scene_files import Size
from domainshift.data.scene_loading import load_scenes
from domainshift.data.scenes import Scenes, SceneTarget
from domainshift.data.synthia import synthia_sequences
from domainshift.errors import MissingDataError

SEEN, UNSEEN = "Training condition", "Other condition"
CAMVID_SHIFTS = {"day": "dusk", "dusk": "day"}
CONDITIONS = ("Dawn", "Fog", "Night", "Spring", "Winter")
# Two sequences show the same kind of place. The first that has a condition is used.
PLACES = {"Highway": ("01", "06"), "New York": ("02", "05"), "Old Town": ("04",)}
SYNTHIA_SOURCES = {"highway": "Highway", "newyork": "New York"}


class Cell(NamedTuple):
    """A training and all its targets. The cell shows the mean over those named in `shown`."""

    source: Scenes
    targets: dict[str, SceneTarget]
    shown: list[str]
    unlabelled: Domain | None = None


# Cells by row and column.
Grid = dict[str, dict[str, Cell]]


def camvid_grid(sources: Sequence[str], data_dir: Path | None, size: Size) -> Grid:
    @functools.cache
    def train(light: str) -> Scenes:
        return load_scenes(f"camvid-{light}", "train", data_dir, size=size)

    targets = {
        light: load_scenes(f"camvid-{light}", "test", data_dir, size=size).as_target()
        for light in CAMVID_SHIFTS
    }
    return {
        f"{seen.title()} → {unseen}": {
            column: Cell(train(seen), targets, [light], train(unseen).unlabelled)
            for column, light in ((UNSEEN, unseen), (SEEN, seen))
        }
        for seen, unseen in CAMVID_SHIFTS.items()
        if seen in sources
    }


def synthia_grid(sources: Sequence[str], data_dir: Path | None, size: Size) -> Grid:
    found = synthia_sequences(data_dir)
    load = functools.cache(lambda folder: load_scenes(folder, "train", size=size))
    as_target = functools.cache(lambda folder: load(folder).as_target())

    def folders(place: str) -> dict[str, Path]:
        keys = ((number, name) for name in CONDITIONS for number in reversed(PLACES[place]))
        return {name: found[n, name.upper()] for n, name in keys if (n, name.upper()) in found}

    grid: Grid = {}
    for place in (SYNTHIA_SOURCES[name] for name in sources):
        others = {other: folders(other) for other in PLACES if other != place and folders(other)}
        if not folders(place):
            continue
        targets = {f.name: as_target(f) for tests in others.values() for f in tests.values()}
        for other, tests in others.items():
            shown = [folder.name for folder in tests.values()]
            grid[f"{place} → {other}, tested on {', '.join(tests)}"] = {
                name: Cell(load(folder), targets, shown) for name, folder in folders(place).items()
            }
    if not grid:
        raise MissingDataError(
            f"Found {len(found)} SYNTHIA sequences in --data_dir={data_dir}; expected one to train "
            f"on ({' or '.join(sources)}) and one of another place. Unpack the "
            f"SYNTHIA-SEQS-NN-CONDITION archives from synthia-dataset.net there, with NN from "
            f"{PLACES} and CONDITION from {', '.join(CONDITIONS).upper()}. Or use --dataset=camvid."
        )
    return grid

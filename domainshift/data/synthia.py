"""Finds SYNTHIA's rendered video sequences, and reads their 16-bit labels."""

import os
import re
from pathlib import Path

import numpy as np

from domainshift.data import masks
from domainshift.data.folder import folders_below, size_note
from domainshift.data.iou import IGNORED
from domainshift.data.loading import PathLike, existing_folder
from domainshift.data.mask_classes import MaskClasses
from domainshift.data.scene_files import SceneFiles, frames_in
from domainshift.errors import MissingDataError

SEQUENCE_NAME = re.compile(r"SYNTHIA-SEQS-(\d\d)-([A-Z][A-Z-]*)", re.IGNORECASE)
IMAGES = "RGB/Stereo_Left/Omni_F"
LABELS = "GT/LABELS/Stereo_Left/Omni_F"
FRAMES = 900
SEED = 0
NAMES = {
    1: "sky",
    2: "building",
    3: "road",
    4: "sidewalk",
    5: "fence",
    6: "vegetation",
    7: "pole",
    8: "car",
    9: "traffic sign",
    10: "pedestrian",
    11: "bicycle",
    12: "lane marking",
    15: "traffic light",
}
VOID_AND_RESERVED = (0, 13, 14)
CLASSES = MaskClasses(
    names=tuple(NAMES.values()),
    labels=dict.fromkeys(VOID_AND_RESERVED, IGNORED) | {v: label for label, v in enumerate(NAMES)},
    expected="expected 0 to 15. Unpack the sequence's GT/LABELS again.",
)


def synthia_sequences(data_dir: PathLike | None) -> dict[tuple[str, str], Path]:
    """The sequences at or a little below `data_dir`, by number and condition: ("01", "DAWN")."""
    found: dict[tuple[str, str], Path] = {}
    for folder in folders_below(existing_folder(data_dir)):
        if (key := _key(folder.name) or _key(folder.resolve().name)) and is_sequence(folder):
            found.setdefault(key, folder)
    return dict(sorted(found.items()))


def is_sequence(folder: Path) -> bool:
    return os.path.isdir(folder / IMAGES)  # noqa: PTH112


def find_sequence(name: str, data_dir: Path | None) -> Path:
    found = synthia_sequences(data_dir)
    if (key := _key(name)) in found:
        return found[key]
    others = f" It holds {', '.join(folder.name for folder in found.values())}." if found else ""
    raise MissingDataError(
        f"{name} is not in {data_dir or 'a --data_dir'}: no folder of that name holds {IMAGES}."
        f"{others} Download it from https://synthia-dataset.net , unpack the RAR archive in a "
        "folder DIR and pass --data_dir=DIR."
    )


def synthia_files(folder: Path) -> SceneFiles:
    """Draws the same `FRAMES` frames from the left front camera every time."""
    frames = frames_in(folder / IMAGES, folder / LABELS)
    # RandomState's stream is frozen, so the draw outlasts NumPy's releases.
    drawn = np.sort(np.random.RandomState(SEED).permutation(len(frames))[:FRAMES])
    key = _key(folder.name) or _key(folder.resolve().name)
    return SceneFiles(
        name="SYNTHIA-SEQS-{}-{}".format(*key) if key else str(folder),
        title=f"SYNTHIA {key[0]} {key[1].capitalize()}" if key else folder.resolve().name,
        note=size_note(len(drawn), FRAMES),
        frames=[frames[row] for row in drawn],
        classes=CLASSES,
        read_mask=_read_labels,
    )


def _key(name: str) -> tuple[str, str] | None:
    match = SEQUENCE_NAME.fullmatch(name)
    return (match[1], match[2].upper()) if match else None


def _read_labels(path: Path) -> np.ndarray:
    """The first channel is the class, and the second the instance."""
    return np.atleast_3d(masks.read_16_bit(path))[..., 0]

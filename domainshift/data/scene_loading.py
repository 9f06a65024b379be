"""Turns a data set's name or a folder's path into `Scenes`."""

import os
from collections.abc import Sequence
from numbers import Integral
from pathlib import Path

from domainshift.data import camvid, synthia
from domainshift.data.benchmarks import bare_name
from domainshift.data.domains import Domain
from domainshift.data.examples import Split
from domainshift.data.images import Size, checked_size
from domainshift.data.iou import IGNORED
from domainshift.data.loading import PathLike, existing_folder
from domainshift.data.mask_classes import Holders, MaskClasses, class_names, own_classes
from domainshift.data.scene_files import SUFFIXES, SceneFiles, read_images, read_labelled
from domainshift.data.scene_folder import own_files
from domainshift.data.scenes import SCENE_SIZE, Scenes
from domainshift.errors import UserError


def load_scenes(
    spec: PathLike,
    split: Split,
    data_dir: PathLike | None = None,
    *,
    classes: int | Sequence[str] | None = None,
    ignore_label: int | None = None,
    size: Size = SCENE_SIZE,
) -> Scenes:
    """Loads images with a class for each pixel.

    Args:
        spec: "camvid-day", "camvid-dusk", a SYNTHIA sequence's name or path, or the path of a
            folder with `images/` and `masks/`.
        split: "train" or "test". Only CamVid has different images in each.
        data_dir: the folder that holds CamVid or the SYNTHIA sequences.
        classes: their count or their names; inferred from a folder's masks if None. CamVid and
            SYNTHIA keep their own names, and refuse another count.
        ignore_label: the value of unlabelled pixels in a folder's masks. None means 255, unless
            the masks are black and white: then 255 is class 1. CamVid and SYNTHIA keep their own.
        size: the height and width that images and masks are resized to.

    Raises:
        MissingDataError: CamVid or the sequence is not in `data_dir`.
        UserError: any other fault in the arguments or the files.
    """
    if split not in ("train", "test"):
        raise UserError(f"split: received {split!r}, expected 'train' or 'test'.")
    if not isinstance(ignore_label, Integral | None):
        raise UserError(f"ignore_label: received {ignore_label!r}, expected a whole number.")
    names = None if classes is None else class_names(classes)
    size = checked_size(size)
    files = _find(spec, split, data_dir, labelled=True)
    if files.classes and names and len(names) != len(files.classes.names):
        raise UserError(
            f"{files.name} has {len(files.classes.names)} classes, but {len(names)} were asked "
            "for. Leave classes out, or use data sets that have the same classes."
        )
    images, masks, holders = read_labelled(files, size)
    mask_classes = files.classes or own_classes(holders, names, ignore_label, split)
    mask_classes.require_known(holders)
    _require_labels(files.name, mask_classes, holders, split)
    return Scenes(
        name=files.name,
        values=images,
        title=files.title,
        note=files.note or mask_classes.note,
        classes=len(mask_classes.names),
        class_names=mask_classes.names,
        ignore_label=ignore_label,
        labels=mask_classes.labelled(masks),
    )


def load_unlabelled_scenes(
    spec: PathLike, data_dir: PathLike | None = None, *, size: Size = SCENE_SIZE
) -> Domain:
    """Loads images to adapt to: the training split, or a plain folder of images. Reads no mask."""
    size = checked_size(size)
    files = _find(spec, "train", data_dir, labelled=False)
    images, _ = read_images(files.frames, size)
    return Domain(name=files.name, values=images, title=files.title, note=files.note)


def _find(spec: PathLike, split: Split, data_dir: PathLike | None, labelled: bool) -> SceneFiles:
    text, root = os.fspath(spec), existing_folder(data_dir)
    for name in camvid.CONDITIONS:
        if bare_name(text) == bare_name(name):
            return camvid.camvid_files(name, split, root)
    folder = Path(text).expanduser()
    if synthia.is_sequence(folder):
        files = synthia.synthia_files(folder)
    elif synthia.SEQUENCE_NAME.fullmatch(text):
        files = synthia.synthia_files(synthia.find_sequence(text, root))
    elif text and os.path.isdir(folder):  # noqa: PTH112
        files = own_files(folder, text, labelled)
    else:
        raise UserError(
            f"Unknown scenes {text!r}. Give the path of a folder with images/ and masks/, a name "
            f"such as SYNTHIA-SEQS-01-DAWN, or one of: {', '.join(camvid.CONDITIONS)}."
        )
    if not files.frames:
        raise UserError(
            f"{text}: holds no images, expected files ending in {', '.join(SUFFIXES)}. Give the "
            "folder that holds them, or convert them."
        )
    return files


def _require_labels(name: str, classes: MaskClasses, holders: Holders, split: Split) -> None:
    used = {classes.labels[value] for value in holders} - {IGNORED}
    needed, task = (2, "two classes to train on") if split == "train" else (1, "a class to score")
    if len(used) < needed:
        raise UserError(
            f"{name}: the masks hold only the values {sorted(holders)}, which leaves "
            f"{'one class' if used else 'no class'}; expected at least {task}. Check the masks "
            "and ignore_label; for black and white masks of two classes, leave ignore_label out."
        )

"""Pairs image files with mask files by name, and decodes both."""

import unicodedata
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from domainshift.data import masks, pictures
from domainshift.data.examples import reading
from domainshift.data.images import Size, in_threads
from domainshift.data.mask_classes import MaskClasses
from domainshift.errors import UserError

# Lossy masks are listed too, so that they are refused by name rather than reported missing.
SUFFIXES = tuple(sorted({*pictures.SUFFIXES, *masks.SUFFIXES, ".webp"}))


class Frame(NamedTuple):
    """An image file, its `stem` as `by_stem` gives it, and the folder that should hold its mask."""

    stem: str
    image: Path
    mask_folder: Path


@dataclass(frozen=True, kw_only=True)
class SceneFiles:
    """Where a set's files are and how to read them. `classes` is None if the user gives them."""

    name: str
    title: str
    note: str
    frames: list[Frame]
    classes: MaskClasses | None = None
    read_mask: Callable[[Path], np.ndarray] = masks.read_mask


class Decoded(NamedTuple):
    """Resized images and masks, and the first file that holds each value at full size."""

    images: np.ndarray
    masks: list[np.ndarray]
    holders: dict[int, Path]


def by_stem(folder: Path) -> dict[str, Path]:
    """The pictures in and below `folder`, in the order of their paths without the suffix."""
    with pictures.files_in(folder, SUFFIXES) as files:
        paths = list(files)
    found: dict[str, Path] = {}
    for path in paths:
        # macOS and other systems spell one accented name with different code points.
        stem = unicodedata.normalize("NFC", str(path.with_suffix("")))
        if stem in found:
            raise UserError(
                f"{found[stem]} and {folder / path} have the same name; expected one file per "
                "name, as images and masks are paired by it. Rename or remove one."
            )
        found[stem] = folder / path
    return dict(sorted(found.items()))


def frames_in(image_folder: Path, mask_folder: Path) -> list[Frame]:
    return [Frame(stem, image, mask_folder) for stem, image in by_stem(image_folder).items()]


def mask_paths(frames: Collection[Frame]) -> list[Path]:
    """Each frame's mask, or a `UserError` that names the first image without one."""
    folders = {frame.mask_folder for frame in frames}
    found = {folder: by_stem(folder) if folder.is_dir() else {} for folder in folders}
    missing = [frame for frame in frames if frame.stem not in found[frame.mask_folder]]
    if missing:
        stem, image, folder = missing[0]
        raise UserError(
            f"{image}: has no mask, expected {folder / stem}.png ({len(missing):,} of "
            f"{len(frames):,} images lack one). Add the mask, or remove the image."
        )
    return [found[frame.mask_folder][frame.stem] for frame in frames]


def read_images(frames: Collection[Frame], size: Size) -> tuple[np.ndarray, list[Size]]:
    """Returns the images, upright and resized, and the upright size that each had."""
    from PIL import Image, ImageOps

    Image.init()  # left to the first `open`, threads would race to load the formats
    images = np.empty((len(frames), *size, 3), np.uint8)

    def read(numbered: tuple[int, Frame]) -> Size:
        row, frame = numbered
        with pictures.opened(frame.image, frame.image) as image:
            ImageOps.exif_transpose(image, in_place=True)
            images[row] = pictures.as_rgb(image, *size)
            return image.height, image.width

    return images, in_threads(read, enumerate(frames))


def read_labelled(files: SceneFiles, size: Size) -> Decoded:
    paths = mask_paths(files.frames)
    images, full_sizes = read_images(files.frames, size)

    def read(row: int) -> tuple[np.ndarray, list[int]]:
        with reading(paths[row], "a mask"):
            mask = files.read_mask(paths[row])
            _require_size(mask, files.frames[row].image, full_sizes[row])
        return masks.resized(mask, *size), np.unique(mask).tolist()

    small_masks, values = zip(*in_threads(read, range(len(paths))), strict=True)
    return Decoded(images, list(small_masks), _first_holders(dict(zip(paths, values, strict=True))))


def _first_holders(values: Mapping[Path, list[int]]) -> dict[int, Path]:
    holders: dict[int, Path] = {}
    for path, held in values.items():
        for value in held:
            holders.setdefault(value, path)
    return holders


def _require_size(mask: np.ndarray, image: Path, size: Size) -> None:
    if mask.shape == size:
        return
    advice = "Export the mask at its image's size."
    if mask.shape == size[::-1]:
        advice = "Turn the mask to match the image as a viewer shows it, after any EXIF rotation."
    raise UserError(
        f"is {mask.shape[1]} wide and {mask.shape[0]} high; expected {size[1]} wide and {size[0]} "
        f"high, as {image} is. {advice}"
    )

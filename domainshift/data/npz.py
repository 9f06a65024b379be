"""Reads an `.npz` file of images or features, and labels, without ever unpickling."""

import math
import zipfile
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from domainshift.data import examples
from domainshift.data.contents import Contents
from domainshift.data.examples import Examples, reading
from domainshift.data.images import ArrayImages
from domainshift.data.labels import Labels, NoLabelsError, from_names, from_numbers
from domainshift.errors import UserError

MAX_IMAGES = 500_000
MAX_ARRAY_GIB = 2


def read_npz(path: Path, classes: int) -> Examples:
    """Reads a benchmark's images and class numbers."""
    with reading(path, "an .npz archive"), zipfile.ZipFile(path) as archive:
        _require(archive, "image", "label")
        images, labels = _read_array(archive, "image"), _read_array(archive, "label")
        return examples.checked(images, labels, classes)


def read_own_npz(path: Path, labelled: bool) -> Contents:
    """Reads `image` or else `features`; and if `labelled`, class numbers or names in `label`."""
    with reading(path, "an .npz archive"), zipfile.ZipFile(path) as archive:
        is_table = "features.npy" in archive.namelist() and "image.npy" not in archive.namelist()
        key, unit = ("features", "row") if is_table else ("image", "image")
        _require(archive, key, *(["label"] if labelled else []))
        array = _read_array(archive, key)
        values = (
            examples.checked_table(array)
            if is_table
            else ArrayImages(examples.checked_images(array))
        )
        if not labelled:
            return Contents(values, None)
        labels = _read_array(archive, "label")
        examples.require_one_label_each(len(values), len(labels), unit)
        return Contents(values, _labels(labels, unit))


def _labels(array: np.ndarray, unit: str) -> Labels:
    if array.dtype.kind in "US" and array.size == len(array):
        return from_names(array.astype(str).ravel().tolist())
    return from_numbers(examples.class_numbers(array, unit=unit))


def _require(archive: zipfile.ZipFile, *expected: str) -> None:
    keys = [name.removesuffix(".npy") for name in archive.namelist()]
    if missing := [key for key in expected if key not in keys]:
        raise (NoLabelsError if missing == ["label"] else UserError)(
            f"holds the arrays {keys}, expected {' and '.join(map(repr, expected))}. Save it with "
            "numpy.savez(file, image=images, label=labels), or with features= for a table."
        )


def _read_array(archive: zipfile.ZipFile, key: str) -> np.ndarray:
    with archive.open(f"{key}.npy") as file:
        is_first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
        _check_header(key, shape, dtype)
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)


def _check_header(key: str, shape: tuple[int, ...], dtype: np.dtype) -> None:
    if dtype.hasobject:
        raise UserError(
            f"'{key}' holds pickled Python objects, which can run code when loaded; expected "
            "numbers. Give all images one size, and save numeric arrays made with numpy.stack."
        )
    gib = math.prod(shape) * dtype.itemsize / 2**30
    if gib > MAX_ARRAY_GIB or (key == "image" and shape and shape[0] > MAX_IMAGES):
        raise UserError(
            f"'{key}' has shape {shape} and takes {gib:.1f} GiB; the limit is {MAX_IMAGES:,} "
            f"images and {MAX_ARRAY_GIB} GiB. Save less, or give the images as files in folders."
        )

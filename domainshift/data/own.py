"""Chooses the reader for a user's own data."""

import os
from pathlib import Path

from domainshift.data import pictures
from domainshift.data.contents import Contents
from domainshift.data.csv_data import read_csv
from domainshift.data.examples import Split
from domainshift.data.form import Form
from domainshift.data.image_folder import read_folder, read_picture
from domainshift.data.npz import read_own_npz
from domainshift.errors import UserError

TFDS_PREFIX = "tfds:"
CSV_SUFFIXES = (".csv", ".tsv", ".txt")

PathLike = str | os.PathLike[str]


def names_own_data(spec: PathLike) -> bool:
    """Whether `spec` is meant as a user's data, there or not, rather than as a built-in name."""
    text = os.fspath(spec)
    looks_like_path = bool(Path(text).suffix) or "/" in text or os.sep in text
    return text.startswith(TFDS_PREFIX) or looks_like_path or os.path.exists(text)  # noqa: PTH110


def title_of_own(spec: PathLike) -> str:
    text = os.fspath(spec)
    if text.startswith(TFDS_PREFIX):
        return text.removeprefix(TFDS_PREFIX)
    path = Path(os.path.abspath(Path(text).expanduser()))  # noqa: PTH100  (keeps a link's name)
    if not os.path.isdir(path):  # noqa: PTH112
        return path.stem
    return path.parent.name if path.name == "images" else path.name


def read_own(
    spec: PathLike,
    data_dir: Path | None,
    split: Split,
    labelled: bool,
    like: Form | None,
    label_column: str | None,
) -> Contents:
    """Raises `NoLabelsError` if labels are asked for and there are none."""
    if os.fspath(spec).startswith(TFDS_PREFIX):
        from domainshift.data.tfds_data import read_tfds

        return read_tfds(os.fspath(spec), data_dir, split, labelled)
    path = Path(spec).expanduser()
    if os.path.isdir(path):  # noqa: PTH112  (Path.is_dir raises where access is denied)
        return read_folder(path, labelled)
    if not os.path.isfile(path):  # noqa: PTH113
        raise UserError(f"{path}: no such file or folder. Check the path.")
    if path.suffix.lower() == ".npz":
        return read_own_npz(path, labelled)
    if path.suffix.lower() in CSV_SUFFIXES:
        return read_csv(path, labelled, like, label_column)
    if pictures.is_picture(str(path)):
        return read_picture(path, labelled)
    raise UserError(
        f"{path}: is of no known kind, expected a folder, an image, a .csv or an .npz. Unpack an "
        'archive, and save a spreadsheet as "CSV UTF-8".'
    )

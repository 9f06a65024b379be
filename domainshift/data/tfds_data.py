"""Reads `tfds:NAME`: a tensorflow-datasets set of images or of feature vectors, with classes."""

import io
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from domainshift.data import pictures
from domainshift.data.contents import Contents
from domainshift.data.download import cache_folder, prepare
from domainshift.data.examples import Split, checked_table, class_numbers, reading
from domainshift.data.image_files import as_shown
from domainshift.data.images import Size, typical_side
from domainshift.data.labels import Labels, NoLabelsError, listed, one_spelling
from domainshift.data.tfds_records import Records
from domainshift.errors import MissingDataError, UserError

SPEC = re.compile(r"tfds:(?P<name>(?P<set>\w+)(/\w[\w.-]*)?(:\d[\d.*]*)?)(:(?P<split>.+))?")
DEFAULT_SPLITS = {"train": ("train",), "test": ("test", "validation")}


class RecordImages:
    """The `Images` under one key of the records. Every header is checked at once."""

    dtype = np.dtype(np.uint8)

    def __init__(self, records: Records, key: str, spec: str) -> None:
        self._records, self._key, self._spec = records, key, spec
        self.typical_side = typical_side(map(self._size, range(len(records))))

    def __len__(self) -> int:
        return len(self._records)

    def read(self, row: int, size: Size) -> np.ndarray:
        return as_shown(self._file(row), f"{self._spec}, image {row}", size)

    def _size(self, row: int) -> Size:
        with pictures.opened(self._file(row), f"image {row}") as image:
            return image.size

    def _file(self, row: int) -> io.BytesIO:
        return io.BytesIO(self._records[row][self._key])


def read_tfds(spec: str, data_dir: Path | None, default: Split, labelled: bool) -> Contents:
    if not (parts := SPEC.fullmatch(spec)):
        raise UserError(f"Received {spec!r}; expected tfds:NAME, or tfds:NAME/CONFIG:SPLIT.")
    with reading(spec, "a tensorflow-datasets set", "Check its name, or prepare it again."):
        builder = _prepared(parts["name"], parts["set"], data_dir)
        features = builder.info.features
        keys = builder.info.supervised_keys or ("image", "label")
        inputs, label = (
            features[key] if isinstance(key, str) and key in features else None for key in keys[:2]
        )
        records = Records(str(builder.data_dir), parts["split"] or _split(builder, default))
        rows = range(len(records))
        labels = None
        if labelled:
            if not isinstance(label, tfds.features.ClassLabel):
                raise NoLabelsError(f"has {listed(list(features))}, expected a class label too.")
            numbers = np.array([records[row][keys[1]] for row in rows])
            names = tuple(map(one_spelling, label.names))
            labels = Labels(class_numbers(numbers, len(names), "example"), names)
        if isinstance(inputs, tfds.features.Image) and inputs.np_dtype != np.float32:
            return Contents(RecordImages(records, keys[0], spec), labels)
        if isinstance(inputs, tfds.features.Tensor) and len(inputs.shape) == 1:
            table = [inputs.decode_example_np(records[row][keys[0]]) for row in rows]
            return Contents(checked_table(np.array(table)), labels)
        raise UserError(
            f"has {listed(list(features))}, expected 8- or 16-bit images or one vector of numbers "
            "as its input. Save what you need of it as an .npz or a CSV."
        )


def _prepared(name: str, set_name: str, data_dir: Path | None) -> Any:
    cache = cache_folder()
    for folder in filter(None, (data_dir, cache)):
        for description in _descriptions(folder / set_name):
            _refuse_foreign_features(json.loads(description.read_bytes()))
        try:
            return tfds.core.read_only_builder.builder_from_files(name, data_dir=folder)
        except tfds.core.DatasetNotFoundError:
            continue
    if set_name not in tfds.list_builders(with_community_datasets=False):
        raise UserError(
            f"is not prepared in {data_dir or cache}, and not in the tensorflow-datasets "
            "catalogue. Check its name, or pass its data folder as --data_dir."
        )
    if data_dir:
        raise MissingDataError(f"is not prepared in {data_dir}. Without --data_dir it is fetched.")
    builder = tfds.builder(name, data_dir=cache)
    try:
        prepare(builder, cache)
    except UserError:
        raise
    except Exception as error:  # Each set's own code fetches it, and may raise anything.
        raise MissingDataError(
            f"cannot be fetched ({error}). Prepare it on another machine with tfds.load, and "
            "pass a copy of that data folder as --data_dir."
        ) from error
    return builder


def _descriptions(folder: Path) -> list[Path]:
    """Each lies in a version's folder, which may lie in a configuration's."""
    return [*folder.glob("*/features.json"), *folder.glob("*/*/features.json")]


def _refuse_foreign_features(part: Any) -> None:
    """The library imports whichever module a set's description names."""
    if isinstance(part, list):
        part = dict(enumerate(part))
    for key, value in part.items() if isinstance(part, dict) else ():
        if key in ("pythonClassName", "python_class_name", "type") and isinstance(value, str):
            if not value.startswith("tensorflow_datasets.core.features."):
                raise UserError(
                    f"its features.json names the Python class {value!r}, and loading that would "
                    "run code; expected the standard features. Save the data as folders of images."
                )
        else:
            is_nested = key == "json" and isinstance(value, str)
            _refuse_foreign_features(json.loads(value) if is_nested else value)


def _split(builder: Any, default: Split) -> str:
    for split in DEFAULT_SPLITS[default]:
        if split in builder.info.splits:
            return split
    splits = list(builder.info.splits)
    raise UserError(
        f"has no {default} split, only {listed(splits)}. Name one, as in "
        f"tfds:{builder.name}:{splits[0]}."
    )

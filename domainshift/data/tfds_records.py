"""Reads any record of a prepared tensorflow-datasets split, without starting TensorFlow."""

import os
import threading
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds

from domainshift.errors import UserError

LENGTH_BYTES, CHECKSUM_BYTES = 8, 4


class Records:
    """Gives a record's features by name, with images still encoded. Threads may share it."""

    def __init__(self, folder: str, split: str) -> None:
        self._folder, self._split = folder, split
        self._builder = tfds.builder_from_directory(folder)
        features = self._builder.info.features.get_serialized_info()
        self._parser = tfds.core.example_parser.ExampleParserNp(features)
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Records, (self._folder, self._split)

    def __len__(self) -> int:
        return len(self._serialized)

    def __getitem__(self, row: int) -> dict[str, Any]:
        with self._lock:
            record = self._serialized[row]
        return self._parser.parse_example(record)

    @cached_property
    def _serialized(self) -> Any:
        info = self._builder.info
        if info.file_format in (None, tfds.core.FileFormat.TFRECORD):
            return _TFRecords(info.splits[self._split].file_instructions)
        raw = tfds.decode.DeserializeMethod.RAW_BYTES
        return self._builder.as_data_source(self._split, deserialize_method=raw)


class _TFRecords:
    """The library reads this format only from start to end, and only through TensorFlow."""

    def __init__(self, parts: list[Any]) -> None:
        self._places: list[tuple[Path, int, int]] = []
        for part in parts:
            places = list(_places_in(Path(part.filename)))
            if len(places) != part.examples_in_shard:
                raise UserError(
                    f"{part.filename} holds {len(places):,} whole records, expected "
                    f"{part.examples_in_shard:,}. Prepare the data set again."
                )
            self._places += places[part.skip :][: part.take]

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, row: int) -> bytes:
        path, start, length = self._places[row]
        with path.open("rb") as file:
            file.seek(start)
            return file.read(length)


def _places_in(path: Path) -> Iterator[tuple[Path, int, int]]:
    """A record is its length and then its content, each followed by a checksum."""
    size = path.stat().st_size
    with path.open("rb") as file:
        while header := file.read(LENGTH_BYTES):
            length, start = int.from_bytes(header, "little"), file.seek(CHECKSUM_BYTES, os.SEEK_CUR)
            if start + length + CHECKSUM_BYTES > size:
                return
            yield path, start, length
            file.seek(length + CHECKSUM_BYTES, os.SEEK_CUR)

"""Turns a data set's name or a path into a `Source`, a `Target` or a `Domain`."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from domainshift.data.benchmarks import BENCHMARKS, Benchmark, bare_name
from domainshift.data.contents import Contents
from domainshift.data.domains import Domain, Source, Target
from domainshift.data.examples import DIGIT_CLASSES, Examples, Split, reading
from domainshift.data.folder import read_from_folder, size_note
from domainshift.data.form import Form
from domainshift.data.images import ArrayImages, Size, at_size, checked_size
from domainshift.data.labels import NoLabelsError, from_numbers
from domainshift.data.own import PathLike, names_own_data, read_own, title_of_own
from domainshift.data.preparation import SIDE, prepared
from domainshift.data.sample import SAMPLES, Sample
from domainshift.errors import MissingDataError, UserError


def load(
    spec: PathLike,
    data_dir: PathLike | None = None,
    *,
    like: Form | None = None,
    size: Size | None = None,
    label_column: str | None = None,
) -> Source | Domain:
    """Loads any data: as a `Source` if it has labels, and else as a `Domain`.

    Args:
        spec: a folder, an image, a CSV, an `.npz`, "tfds:NAME" or "tfds:NAME:SPLIT"; or a
            benchmark's or sample's name, for its training split.
        data_dir: the folder that holds the benchmarks. Without it they are downloaded.
        like: a source's `form`, to get its image size, its columns and its class numbers.
        size: the images' height and width. By default 32×32 for small ones, and else 224×224.
        label_column: the CSV column of the classes, unless it has a usual name such as "label".

    Raises:
        MissingDataError: the benchmark is not in `data_dir`, or cannot be downloaded.
        UserError: any other fault in the arguments or the files.
    """
    try:
        return Source(**_load(spec, data_dir, like=like, size=size, label_column=label_column))
    except NoLabelsError:
        return Domain(**_load(spec, data_dir, like=like, size=size, labelled=False))


def load_source(
    spec: PathLike,
    data_dir: PathLike | None = None,
    *,
    whole: bool = False,
    size: Size | None = None,
    label_column: str | None = None,
) -> Source:
    """As `load`, but there must be labels. "mnist" is its first 10,000 images, unless `whole`."""
    return Source(**_load(spec, data_dir, whole=whole, size=size, label_column=label_column))


def load_target(
    spec: PathLike, data_dir: PathLike | None = None, *, like: Form | None = None
) -> Target:
    """Loads data to evaluate on: as `load_source`, but a name means its test split."""
    return Source(**_load(spec, data_dir, split="test", like=like)).as_target()


def load_unlabelled(
    spec: PathLike, data_dir: PathLike | None = None, *, like: Form | None = None
) -> Domain:
    """Loads data to adapt to or to predict, without labels. A name means its training split."""
    return Domain(**_load(spec, data_dir, whole=True, like=like, labelled=False))


def title_of(spec: PathLike) -> str:
    """Returns what a figure calls that data, without reading it."""
    return entry.title if (entry := _named(spec)) else title_of_own(spec)


def _load(
    spec: PathLike,
    data_dir: PathLike | None,
    *,
    split: Split = "train",
    whole: bool = False,
    labelled: bool = True,
    like: Form | None = None,
    size: Size | None = None,
    label_column: str | None = None,
) -> dict[str, Any]:
    """Returns the fields of a `Source`, or of a `Domain` unless `labelled`."""
    entry, folder = _named(spec), existing_folder(data_dir)
    size = _image_size(size, like)
    if entry:
        name, (contents, note) = entry.name, _read_named(entry, split, whole, folder)
    else:
        name, note = os.fspath(spec), ""
        contents = read_own(spec, folder, split, labelled, like, label_column)
    labels = contents.labels if labelled else None
    values: Any = contents.examples
    if like:
        with reading(name, "data like the source"):
            _require_kind_of(like, contents)
            labels = labels.renumbered(like.class_names) if labels else None
    if entry and isinstance(values, ArrayImages) and size in (None, (SIDE, SIDE)):
        values = prepared(values.array)
    elif not isinstance(values, np.ndarray):
        values = at_size(values, size)
    fields = {
        "name": name,
        "values": values,
        "title": title_of(spec),
        "note": note,
        "columns": contents.columns,
        "row_names": contents.paths,
    }
    if labels is None:
        return fields
    return fields | {
        "classes": len(labels.names),
        "class_names": labels.names,
        "labels": labels.numbers,
        "label_column": contents.label_column,
    }


def _image_size(size: Size | None, like: Form | None) -> Size | None:
    if like and size:
        raise UserError("Received both size and like; expected one, as like sets the size.")
    if like and len(like.shape) == 3:
        size = like.shape[0], like.shape[1]
    return None if size is None else checked_size(size)


def _require_kind_of(like: Form, contents: Contents) -> None:
    if isinstance(contents.examples, np.ndarray):
        width = contents.examples.shape[1]
        fits, held = like.shape == (width,), f"a table of {width:,} features"
    else:
        fits, held = like.shape[2:] == (3,), "RGB images"
    if not fits:
        raise UserError(
            f"holds {held}; expected examples of shape {like.shape}, as in the source. Give data "
            "of the same kind."
        )


def _named(spec: PathLike) -> Benchmark | Sample | None:
    """None for a user's own data."""
    named: dict[str, Benchmark | Sample] = {**BENCHMARKS, **SAMPLES}
    for name, entry in named.items():
        if isinstance(spec, str) and bare_name(name) == bare_name(spec):
            return entry
    if names_own_data(spec):
        return None
    raise UserError(
        f"Unknown data {os.fspath(spec)!r}. Give the path of a folder, a CSV or an .npz file, "
        f"tfds:NAME, or one of: {', '.join(named)}."
    )


def _read_named(
    entry: Benchmark | Sample, split: Split, whole: bool, folder: Path | None
) -> tuple[Contents, str]:
    """Returns the split and its note."""
    if isinstance(entry, Sample):
        (values, labels), note, classes = entry.build(split), entry.note, DIGIT_CLASSES
    else:
        limit = entry.train_limit if split == "train" and not whole else None
        values, labels = _read_benchmark(entry, split, limit, folder)
        note, classes = size_note(len(labels), limit or entry.published_sizes[split]), entry.classes
    examples = ArrayImages(values) if values.ndim == 4 else values
    return Contents(examples, from_numbers(labels, classes)), note


def existing_folder(data_dir: PathLike | None) -> Path | None:
    if data_dir is None:
        return None
    folder = Path(data_dir).expanduser()
    if not os.path.isdir(folder):  # noqa: PTH112  (Path.is_dir raises where access is denied)
        raise UserError(
            f"--data_dir: {folder} is not a folder. Give the folder that holds the data sets, "
            "or leave the flag out to download them."
        )
    return folder


def _read_benchmark(
    benchmark: Benchmark, split: Split, limit: int | None, folder: Path | None
) -> Examples:
    if split not in benchmark.published_sizes:
        raise UserError(f"{benchmark.title} has no {split} split; it can only be trained on.")
    if folder is not None:
        return read_from_folder(benchmark, split, folder).take(slice(limit))
    if not benchmark.url:
        raise MissingDataError(
            f"{benchmark.title} cannot be downloaded. Get {benchmark.layouts(split)[0].files[0]} "
            "from its makers, put it in a folder DIR and pass --data_dir=DIR."
        )
    from domainshift.data.download import read_downloaded

    return read_downloaded(benchmark, split, limit)

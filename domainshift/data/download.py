"""Downloads a benchmark's split once, and reads it from the tensorflow-datasets cache."""

import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import requests
import tensorflow_datasets as tfds
from filelock import FileLock

from domainshift.data.benchmarks import Benchmark
from domainshift.data.builder import DomainshiftBenchmarks, config_name
from domainshift.data.examples import Examples, Split, reading
from domainshift.errors import UserError


def cache_folder() -> Path:
    return Path(os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets").expanduser()


def read_downloaded(benchmark: Benchmark, split: Split, limit: int | None) -> Examples:
    """Reads up to `limit` examples of the split, downloading it if need be."""
    cache = cache_folder()
    config = config_name(benchmark.name, split)
    reading_cache = partial(
        reading,
        cache / DomainshiftBenchmarks.name / config,
        "a prepared data set",
        remedy="Delete that folder to fetch it again.",
    )
    with reading_cache():
        builder = DomainshiftBenchmarks(data_dir=cache, config=config)
    if not builder.data_path.exists():
        prepare(builder, cache)
    with reading_cache():
        records = builder.as_data_source(split)
        size = builder.info.splits[split].num_examples  # as generated, so a lost row is an error
        rows = [records[row] for row in range(size)[:limit]]
        images, labels = (np.array([row[key] for row in rows]) for key in ("image", "label"))
        return Examples(images, labels.astype(np.int32))


def prepare(builder: tfds.core.DatasetBuilder, cache: Path) -> None:
    try:
        cache.mkdir(parents=True, exist_ok=True)
        # The files go to a temporary folder, so that a bad one is never used again.
        with FileLock(cache / f"{builder.name}.lock"), TemporaryDirectory(dir=cache) as downloads:
            builder.download_and_prepare(
                download_dir=downloads,
                download_config=tfds.download.DownloadConfig(try_download_gcs=False),
            )
    except requests.RequestException:  # an OSError too, but no fault of the folder
        raise
    except OSError as error:
        raise UserError(
            f"Cannot keep downloads in {cache} ({error}). Set TFDS_DATA_DIR to a writable folder "
            "with free space, or pass --data_dir=DIR or --data=sample."
        ) from error

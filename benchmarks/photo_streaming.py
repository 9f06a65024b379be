"""Streams 50,000 photos, and checks the memory and the speed beside Keras's own reader.

The photos are hard links to 100 generated JPEGs of 1 to 8 megapixels, so they come from the
page cache. Keras reads only the first `--keras_photos`, to keep the run short; rates are compared.
"""

import os
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from absl import flags
from PIL import Image
from timing import medians, peak_bytes

from domainshift import cli, data

PHOTOS = flags.DEFINE_integer("photos", 50_000, "How many photos to stream.")
KERAS_PHOTOS = flags.DEFINE_integer("keras_photos", 2_000, "How many of them Keras reads.")
DISTINCT = flags.DEFINE_integer("distinct", 100, "How many different photos to generate.")

TARGET_BYTES = 4e9
SIZES = ((1280, 960), (1920, 1080), (1080, 1920), (2048, 1536), (3264, 2448))
CLASSES, BATCH, SIDE = 50, 64, 224


def write_photo(path: Path, seed: int) -> None:
    """Noise at three scales, which compresses about as a photo does."""
    random, size = np.random.default_rng(seed), SIZES[seed % len(SIZES)]
    photo = Image.new("RGB", size)
    for cell, weight in ((160, 1.0), (24, 0.3), (4, 0.08)):
        noise = random.integers(256, size=(size[1] // cell, size[0] // cell, 3), dtype=np.uint8)
        layer = Image.fromarray(noise).resize(size, Image.Resampling.BILINEAR)
        photo = Image.blend(photo, layer, weight)
    photo.save(path, quality=85)


def link(originals: list[Path], folder: Path, count: int) -> Path:
    for number in range(count):
        path = folder / f"class {number % CLASSES}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        os.link(originals[number % len(originals)], path)
    return folder


def rate(batches: Iterable[tuple[np.ndarray, ...]], started: float) -> float:
    return sum(len(batch[0]) for batch in batches) / (time.perf_counter() - started)


def ours(folder: Path) -> tuple[float, ...]:
    """Photos a second in two shuffled passes, the first with the listing; and the peak memory."""
    import keras  # noqa: F401  (before the clock starts, as for the other reader)

    started = time.perf_counter()
    batches = data.load(folder).batches(BATCH, shuffle=True)
    first = rate(batches, started)
    batches.on_epoch_end()
    return first, rate(batches, time.perf_counter()), peak_bytes()


def of_keras(folder: Path) -> tuple[float, ...]:
    import keras

    def batches() -> Iterable[tuple[np.ndarray, ...]]:
        return keras.utils.image_dataset_from_directory(
            folder, batch_size=BATCH, image_size=(SIDE, SIDE), verbose=False
        )

    next(iter(batches()))  # so that TensorFlow's start is not spread over fewer photos than ours
    started = time.perf_counter()
    return rate(batches(), started), peak_bytes()


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        originals = [Path(scratch, f"{seed}.jpg") for seed in range(DISTINCT.value)]
        for seed, path in enumerate(originals):
            write_photo(path, seed)
        kilobytes = np.mean([path.stat().st_size for path in originals]) / 1e3
        print(f"{PHOTOS.value:,} hard links to {len(originals)} JPEGs of about {kilobytes:.0f} kB")
        every = link(originals, Path(scratch, "every"), PHOTOS.value)
        some = link(originals, Path(scratch, "some"), min(PHOTOS.value, KERAS_PHOTOS.value))
        figures = medians({"ours": (ours, every), "keras": (of_keras, some)}, repeats=1)
    (first, later, peak), (theirs, their_peak) = figures.values()
    print(f"image_dataset_from_directory: {theirs:,.0f} photos/s, peak {their_peak / 1e9:.2f} GB")
    print(f"load, first pass: {first:,.0f} photos/s ({first / theirs:.1f}×)")
    print(f"load, later pass: {later:,.0f} photos/s ({later / theirs:.1f}×)")
    print(f"load, peak memory: {peak / 1e9:.2f} GB")
    if peak >= TARGET_BYTES or first < theirs:
        sys.exit(f"Missed the target: under {TARGET_BYTES / 1e9:g} GB, and no slower than Keras.")


if __name__ == "__main__":
    cli.run(main)

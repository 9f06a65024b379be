"""Streams 50,000 photos, and checks the memory and the speed beside Keras's own reader.

The photos are hard links to generated JPEGs, so they come from the page cache. Those of a camera's
size are a twenty-fifth as many, and Keras reads at most 4,000, to keep the run short.
"""

import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from absl import flags
from PIL import Image
from suite.memory import Peak

from domainshift import cli, data

PHOTOS = flags.DEFINE_integer("photos", 50_000, "How many photos to stream.")
DISTINCT = flags.DEFINE_integer("distinct", 30, "How many different photos to generate.")

TARGET_BYTES = 4e9
KERAS_PHOTOS = 4000
# Widths and heights, and the share of `--photos` to read.
KINDS = {
    "Web, 0.2–0.3 megapixels": (((640, 480), (500, 375), (480, 640)), 1),
    "Camera, 1–8 megapixels": (((1280, 960), (1920, 1080), (2048, 1536), (3264, 2448)), 0.04),
}
CLASSES, BATCH, SIDE = 50, 64, 224


def write_photo(path: Path, size: tuple[int, int], seed: int) -> None:
    """Noise at three scales, which compresses about as a photo does."""
    random = np.random.default_rng(seed)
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
    """Photos a second in two shuffled passes, the first with the listing."""
    import keras  # noqa: F401  (before the clock starts, as for the other reader)

    started = time.perf_counter()
    batches = data.load(folder).batches(BATCH, shuffle=True)
    first = rate(batches, started)
    batches.on_epoch_end()
    return first, rate(batches, time.perf_counter())


def of_keras(folder: Path) -> tuple[float, ...]:
    import keras

    def batches() -> Iterable[tuple[np.ndarray, ...]]:
        return keras.utils.image_dataset_from_directory(
            folder, batch_size=BATCH, image_size=(SIDE, SIDE), verbose=False
        )

    next(iter(batches()))  # so that TensorFlow's start is not spread over fewer photos than ours
    started = time.perf_counter()
    return (rate(batches(), started),)


def apart(read: Callable[[Path], tuple[float, ...]], folder: Path) -> list[float]:
    """The rates of a new process, and then its peak memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        peak = Peak(process.submit(os.getpid).result())
        with peak.watching():
            rates = process.submit(read, folder).result()
    return [*rates, peak.most]


def raced(sizes: Sequence[tuple[int, int]], count: int) -> list[float]:
    with tempfile.TemporaryDirectory() as scratch:
        originals = [Path(scratch, f"{seed}.jpg") for seed in range(DISTINCT.value)]
        for seed, path in enumerate(originals):
            write_photo(path, sizes[seed % len(sizes)], seed)
        every = link(originals, Path(scratch, "every"), count)
        some = link(originals, Path(scratch, "some"), min(count, KERAS_PHOTOS))
        return apart(ours, every) + apart(of_keras, some)


def main() -> None:
    print("| Photos | Count | Keras, /s | First pass, /s | Later passes, /s | Peak, GB |")
    print("|---" * 6 + "|")
    missed = []
    for kind, (sizes, share) in KINDS.items():
        count = max(CLASSES, round(share * PHOTOS.value))
        first, later, peak, theirs, _ = raced(sizes, count)
        rates = " | ".join(f"{own:,.0f} ({own / theirs:.1f}×)" for own in (first, later))
        print(f"| {kind} | {count:,} | {theirs:,.0f} | {rates} | {peak / 1e9:.2f} |", flush=True)
        missed += [kind] * (peak >= TARGET_BYTES or first < theirs)
    if missed:
        sys.exit(
            f"Missed, for {missed}: under {TARGET_BYTES / 1e9:g} GB, and no slower than Keras."
        )


if __name__ == "__main__":
    cli.run(main)

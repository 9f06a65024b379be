"""The data that every program reads: a few real examples, repeated to any size."""

import functools
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from domainshift import data

DIGIT_SIZE, DIGIT_CLASSES, SCENE_CLASSES = (32, 32), 10, 11
DISTINCT_FRAMES, FEATURES = 8, 256


@dataclass(frozen=True)
class Images:
    """`count` images of one `size`. It is small, so each process reads them for itself."""

    file: Path
    count: int
    size: tuple[int, int]

    def stored(self) -> tuple[np.ndarray, np.ndarray]:
        """The uint8 pixels, and the labels or masks."""
        with np.load(self.file) as arrays:
            x, y = (self._resized(arrays[name][: self.count]) for name in ("image", "label"))
        rows = np.arange(self.count) % len(x)
        return x[rows], y[rows]

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        x, y = self.stored()
        return np.divide(x, 255, dtype="float32"), y

    def _resized(self, maps: np.ndarray) -> np.ndarray:
        for axis, side in enumerate(self.size if maps.ndim > 1 else (), 1):
            maps = maps.take(np.arange(side) * maps.shape[axis] // side, axis)
        return maps


def overlapping_features(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Two domains that no plane separates, which is an SVM's slow case."""
    source, target = np.random.default_rng(0).standard_normal((2, count, FEATURES), "float32")
    target += 2 / FEATURES**0.5
    return source, target


class Inputs:
    """Makes `Images`, and writes them in the forms that the scripts read."""

    def __init__(self, scratch: Path, data_dir: str | None) -> None:
        self._scratch, self._data_dir = scratch, data.existing_folder(data_dir)
        self._file = functools.cache(self._write)

    def digits(self, count: int, size: tuple[int, int] = DIGIT_SIZE) -> Images:
        return Images(self._file("mnist" if self._data_dir else "sample"), count, size)

    def shifted_digits(self, count: int) -> Images:
        name = "mnistm" if self._data_dir else "sample-blended"
        return Images(self._file(name), count, DIGIT_SIZE)

    def scenes(self, count: int, size: tuple[int, int] = data.SCENE_SIZE) -> Images:
        return Images(self._file("camvid-day"), count, size)

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def as_data_dir(self, named: Mapping[str, Images]) -> Path:
        folder = self.new_folder()
        for name, images in named.items():
            x, y = images.stored()
            np.savez(folder / f"{name}.npz", image=x, label=y)
        return folder

    def as_npz(self, images: Images) -> Path:
        return self.as_data_dir({"digits": images}) / "digits.npz"

    def as_scene_folder(self, images: Images) -> Path:
        folder = self.new_folder()
        for name, pictures in zip(("images", "masks"), images.stored(), strict=True):
            (folder / name).mkdir()
            for row, picture in enumerate(pictures):
                path = folder / name / f"{row}.png"
                if row < DISTINCT_FRAMES:
                    Image.fromarray(picture).save(path)
                else:
                    shutil.copy(path.with_stem(str(row % DISTINCT_FRAMES)), path)
        return folder

    def _write(self, name: str) -> Path:
        if name != "camvid-day":
            digits = data.load_source(name, self._data_dir)
            x, y = digits.values, digits.labels
        elif self._data_dir:
            scenes = data.load_scenes(name, "train", self._data_dir)
            rows = np.linspace(0, len(scenes) - 1, DISTINCT_FRAMES, dtype=int)
            x, y = scenes.values[rows], scenes.labels[rows]
        else:
            random, shape = np.random.default_rng(0), (DISTINCT_FRAMES, *data.SCENE_SIZE)
            x = random.integers(256, size=(*shape, 3), dtype="uint8")
            y = x[..., 0] % SCENE_CLASSES
        np.savez(path := self._scratch / f"{name}.npz", image=x, label=y)
        return path

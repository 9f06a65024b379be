"""Brings images from any place to one size: at once if they are few, or else as they are read."""

import copy
import math
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from typing import Any, Protocol, TypeVar

import numpy as np

from domainshift.data.preparation import SIDE, prepared
from domainshift.data.row_cache import RowCache
from domainshift.errors import UserError

PHOTO_SIDE = 224
LARGEST_SMALL_SIDE = 64
MAX_SIDE = 4096
MEMORY_BYTES = 2**29
# Each thread holds one picture at full size.
MAX_THREADS = 8

Size = tuple[int, int]
Item = TypeVar("Item")
Result = TypeVar("Result")


class Images(Protocol):
    """Images at their own sizes. They are picklable, and several threads may read them."""

    @property
    def dtype(self) -> np.dtype: ...

    @property
    def typical_side(self) -> float: ...

    def __len__(self) -> int: ...

    def read(self, row: int, size: Size) -> np.ndarray:
        """Returns one image as RGB of that height and width."""


class ArrayImages:
    """The `Images` of an N×H×W×1 or ×3 array."""

    def __init__(self, array: np.ndarray) -> None:
        self.array, self.dtype = array, array.dtype
        self.typical_side = typical_side([(array.shape[1], array.shape[2])])

    def __len__(self) -> int:
        return len(self.array)

    def read(self, row: int, size: Size) -> np.ndarray:
        return prepared(self.array[row : row + 1], size)[0]


class LazyImages:
    """Stands in for an N×H×W×3 array. Each image is decoded once, when it is first asked for."""

    ndim = 4

    def __init__(self, images: Images, size: Size) -> None:
        self._images, self._size, self.dtype = images, size, images.dtype
        self._rows = np.arange(len(images))
        self._cache = RowCache(len(images), self.dtype.itemsize * math.prod(size) * 3)

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self), *self._size, 3)

    @property
    def nbytes(self) -> int:
        """The memory that is held between reads."""
        return self._images.array.nbytes if isinstance(self._images, ArrayImages) else 0

    def __getitem__(self, rows: Any) -> np.ndarray:
        if isinstance(rows, Integral):
            return self[[rows]][0]
        chosen = self._rows[rows]
        pixels = np.empty((len(chosen), *self._size, 3), self.dtype)

        def decode(place: int) -> None:
            pixels[place] = self._images.read(int(chosen[place]), self._size)
            self._cache.keep(chosen[place], pixels[place])

        new = [at for at, row in enumerate(chosen) if not self._cache.read_into(row, pixels[at])]
        in_threads(decode, new)
        return pixels

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return self[:]

    def subset(self, rows: slice | np.ndarray) -> "LazyImages":
        some = copy.copy(self)
        some._rows = self._rows[rows]
        return some


def at_size(images: Images, size: Size | None) -> np.ndarray | LazyImages:
    """Without a `size`, small images get that of the digit networks, and others a ResNet's."""
    if size is None:
        side = SIDE if images.typical_side <= LARGEST_SMALL_SIDE else PHOTO_SIDE
        size = side, side
    needed = len(images) * math.prod(size) * 3 * images.dtype.itemsize
    if isinstance(images, ArrayImages):
        # Grey becomes three channels, so this much is in proportion to what is held already.
        if needed <= max(MEMORY_BYTES, 3 * images.array.nbytes):
            return prepared(images.array, size)
    elif needed <= MEMORY_BYTES:
        pixels = np.empty((len(images), *size, 3), images.dtype)
        in_threads(lambda row: np.copyto(pixels[row], images.read(row, size)), range(len(images)))
        return pixels
    return LazyImages(images, size)


def typical_side(sizes: Iterable[Size]) -> float:
    return float(np.median([math.sqrt(height * width) for height, width in sizes]))


def checked_size(size: Size) -> Size:
    sides = tuple(size) if isinstance(size, tuple | list) else ()
    if len(sides) != 2 or not all(
        isinstance(s, Integral) and 0 < int(s) <= MAX_SIDE for s in sides
    ):
        raise UserError(
            f"size: received {size!r}, expected a height and a width from 1 to {MAX_SIDE:,}, "
            "such as (192, 320)."
        )
    return int(size[0]), int(size[1])


def in_threads(read: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Pillow lets go of the interpreter's lock while it decodes and resizes."""
    with ThreadPoolExecutor(min(MAX_THREADS, os.cpu_count() or 1)) as pool:
        return list(pool.map(read, items))

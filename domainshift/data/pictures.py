"""Finds and decodes picture files, in a folder or a zip archive."""

import io
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import numpy as np

from domainshift.data.examples import reading
from domainshift.errors import UserError

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

SUFFIXES = (".bmp", ".jpeg", ".jpg", ".png", ".ppm")

Files = Mapping[PurePosixPath, Callable[[], bytes]]


def is_hidden(path: PurePosixPath) -> bool:
    return any(part.startswith((".", "__MACOSX")) for part in path.parts)


@contextmanager
def files_in(place: Path, suffixes: Collection[str] = SUFFIXES) -> Iterator[Files]:
    """Gives a reader of each such file by its path inside `place`, in the order of the paths."""

    def chosen(files: Files) -> Files:
        kept = (path for path in files if path.suffix.lower() in suffixes and not is_hidden(path))
        return {path: files[path] for path in sorted(kept)}

    with reading(place, "a folder or a zip archive"):
        if place.is_dir():
            paths = place.rglob("*")
            yield chosen({PurePosixPath(*p.relative_to(place).parts): p.read_bytes for p in paths})
        else:
            with zipfile.ZipFile(place) as archive:
                names = archive.namelist()
                yield chosen({PurePosixPath(name): partial(archive.read, name) for name in names})


def decoded(files: Files, height: int, width: int) -> np.ndarray:
    """Returns the pictures as uint8 RGB, Lanczos-resized to one size."""
    from PIL import Image

    if not files:
        raise UserError("holds no pictures. Unpack or download the data set again.")
    images = np.empty((len(files), height, width, 3), np.uint8)
    for row, (path, read) in enumerate(files.items()):
        with reading(path, "a picture"), Image.open(io.BytesIO(read())) as image:
            images[row] = as_rgb(image, height, width)
    return images


def as_rgb(image: "Picture", height: int, width: int) -> np.ndarray:
    """Returns one picture as uint8 RGB, Lanczos-resized."""
    from PIL import Image

    if image.mode.startswith("I;16"):  # Pillow would clip it at 255
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode in ("I", "F"):
        raise UserError(
            f"has pixels of Pillow's mode {image.mode}, whose white level is unknown; expected "
            "8 or 16 bits. Save it as a PNG or JPEG."
        )
    return np.asarray(image.convert("RGB").resize((width, height), Image.Resampling.LANCZOS))

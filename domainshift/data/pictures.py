"""Finds and decodes picture files, in a folder or a zip archive."""

import io
import os
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING

import numpy as np

from domainshift.data.examples import reading
from domainshift.errors import UserError

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

SUFFIXES = (".bmp", ".jpeg", ".jpg", ".png", ".ppm")
USER_SUFFIXES = tuple(sorted({*SUFFIXES, ".avif", ".gif", ".pgm", ".tif", ".tiff", ".webp"}))
# Listed, so that they are refused by name rather than passed over as stray files.
UNREADABLE_SUFFIXES = (
    *(".heic", ".heif", ".jp2", ".jxl", ".dcm", ".exr", ".psd", ".tga"),
    *(".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".rw2"),
)
# Pillow goes by a file's content, and would hand PostScript to an interpreter.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF")
MAX_MEGAPIXELS = 80
HIDDEN = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN")

Files = Mapping[PurePosixPath, Callable[[], bytes]]


def is_hidden(path: PurePosixPath) -> bool:
    return any(part.startswith(HIDDEN) for part in path.parts)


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


def is_named(path: str) -> bool:
    """Whether the path ends as a picture's does."""
    return path.lower().endswith(USER_SUFFIXES + UNREADABLE_SUFFIXES)


def is_picture(path: str) -> bool:
    """Whether it is named like one, or else holds one."""
    if is_named(path):
        return True
    from PIL import Image

    if not os.path.isfile(path):  # noqa: PTH113
        return False
    try:
        Image.open(path, formats=_formats()).close()
    except Image.DecompressionBombError:
        return True
    except (OSError, ValueError):
        return False
    return True


@contextmanager
def opened(file: str | Path | IO[bytes], name: object) -> Iterator["Picture"]:
    """Reads and checks the header. Any failure inside the block names the picture."""
    from PIL import Image

    limit = f"the limit is {MAX_MEGAPIXELS} megapixels. Scale it down."
    with reading(name, "a picture", "Save it again as JPEG or PNG, or remove it."):
        try:
            image = Image.open(file, formats=_formats())
        except Image.DecompressionBombError:
            raise UserError(f"is far too large; {limit}") from None
        with image:
            if image.width * image.height > MAX_MEGAPIXELS * 10**6:
                raise UserError(f"is {image.width:,} wide and {image.height:,} high; {limit}")
            yield image


@cache
def _formats() -> list[str]:
    from PIL import Image

    Image.init()
    return [name for name in FORMATS if name in Image.OPEN]


def decoded(files: Files, height: int, width: int) -> np.ndarray:
    """Returns the pictures as uint8 RGB, Lanczos-resized to one size."""
    if not files:
        raise UserError("holds no pictures. Unpack or download the data set again.")
    images = np.empty((len(files), height, width, 3), np.uint8)
    for row, (path, read) in enumerate(files.items()):
        with reading(path, "a file"):
            content = io.BytesIO(read())
        with opened(content, path) as image:
            images[row] = as_rgb(image, height, width)
    return images


def as_rgb(image: "Picture", height: int, width: int) -> np.ndarray:
    """Returns one picture as uint8 RGB, resized with the Lanczos filter."""
    from PIL import Image

    return np.asarray(in_rgb(image).resize((width, height), Image.Resampling.LANCZOS))


def in_rgb(image: "Picture") -> "Picture":
    from PIL import Image

    if image.mode.startswith("I;16"):  # Pillow would clip it at 255
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode in ("I", "F"):
        raise UserError(
            f"has pixels of Pillow's mode {image.mode}, whose white level is unknown; expected "
            "8 or 16 bits. Save it as a PNG or JPEG."
        )
    return image if image.mode == "RGB" else image.convert("RGB")

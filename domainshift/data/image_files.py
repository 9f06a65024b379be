"""A user's picture files, as a viewer shows them."""

import warnings
from collections.abc import Sequence
from typing import IO

import numpy as np

from domainshift.data import pictures
from domainshift.data.images import Size, typical_side
from domainshift.data.labels import listed
from domainshift.data.preparation import SMALLEST_PHOTO_SIDE, resized
from domainshift.errors import UserError


class ImageFiles:
    """The `Images` in those files. Every header is checked at once."""

    dtype = np.dtype(np.uint8)

    def __init__(self, paths: Sequence[str]) -> None:
        from PIL import Image

        self.paths = paths
        sizes, faults = [], {}
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            for path in paths:
                try:
                    with pictures.opened(path, path) as image:
                        sizes.append(image.size)
                except UserError as error:
                    faults[path] = error
        if faults:
            first, *others = faults
            also = f" Also refused: {listed(others)}." if others else ""
            raise UserError(f"{faults[first]}{also}")
        self.typical_side = typical_side(sizes)

    def __len__(self) -> int:
        return len(self.paths)

    def read(self, row: int, size: Size) -> np.ndarray:
        return as_shown(self.paths[row], self.paths[row], size)


def as_shown(file: str | IO[bytes], name: object, size: Size) -> np.ndarray:
    """Returns the picture upright, over white where it is transparent, and resized."""
    from PIL import Image, ImageOps

    with pictures.opened(file, name) as image:
        # Decoding a JPEG at a half to an eighth of its size saves most of the work. Small ones
        # are decoded whole, so that they resize exactly as arrays do.
        side = max(*size, SMALLEST_PHOTO_SIDE)
        image.draft(None, (side, side))
        ImageOps.exif_transpose(image, in_place=True)
        shown = image
        if image.has_transparency_data and not image.mode.startswith("I"):
            white = Image.new("RGBA", image.size, "white")
            shown = Image.alpha_composite(white, image.convert("RGBA"))
        return np.asarray(resized(pictures.in_rgb(shown), size))

"""Decodes and resizes masks without changing a value."""

from pathlib import Path

import numpy as np

from domainshift.errors import UserError

SUFFIXES = (".bmp", ".gif", ".pgm", ".png", ".tif", ".tiff")
LOSSY_FORMATS = ("JPEG", "MPO", "WEBP")
ADVICE = "Export it as a grey or palette PNG whose values are the class numbers."


def read_mask(path: Path) -> np.ndarray:
    """Returns a grey mask's values, or a palette mask's indices, as H×W whole numbers."""
    from PIL import Image, ImageOps

    with Image.open(path) as image:
        if image.format in LOSSY_FORMATS:
            raise UserError(
                f"is a {image.format} file, whose compression changes the values; expected a "
                f"lossless mask. {ADVICE}"
            )
        is_16_bit = any(";16" in str(tile.args) for tile in image.tile)
        if is_16_bit and len(image.getbands()) > 1:
            return _grey(read_16_bit(path, str(image.format).lower()))
        pixels = np.asarray(ImageOps.exif_transpose(image))
    if pixels.dtype.kind == "f":
        raise UserError(f"holds floating-point values, expected whole numbers. {ADVICE}")
    return _grey(pixels.astype(np.uint8) if pixels.dtype == bool else pixels)


def read_16_bit(path: Path, codec: str = "png") -> np.ndarray:
    """Returns every channel in full. Pillow keeps only the high byte if there are several."""
    import imagecodecs

    return imagecodecs.imread(path, codec=codec)


def resized(mask: np.ndarray, height: int, width: int) -> np.ndarray:
    """Takes the value under each new pixel's centre, where an image's resize centres its filter."""
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for old, new in zip(mask.shape, (height, width), strict=True)
    )
    return mask[np.ix_(rows, columns)]


def _grey(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 2:
        return pixels
    if pixels.shape[2] in (2, 4):
        pixels, alpha = pixels[..., :-1], pixels[..., -1]
        if alpha.min() != alpha.max():
            raise UserError(f"is partly transparent, expected one value per pixel. {ADVICE}")
    if (pixels != pixels[..., :1]).any():
        raise UserError(f"is a colour picture, expected one value per pixel. {ADVICE}")
    return pixels[..., 0]

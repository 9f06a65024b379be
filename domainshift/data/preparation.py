"""Resizes images, and makes grey ones RGB."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

SIDE = 32
SMALLEST_PHOTO_SIDE = 128


def prepared(images: np.ndarray, size: tuple[int, int] = (SIDE, SIDE)) -> np.ndarray:
    """Returns RGB pixels of that height and width and of the same type, from N×H×W×1 or ×3."""
    pixels = np.empty((len(images), *size, 3), images.dtype)
    if images.shape[1:3] == size:
        pixels[:] = images
    else:
        for row, image in enumerate(images):
            pixels[row] = _resized_array(image, size)
    return pixels


def resized(picture: "Picture", size: tuple[int, int]) -> "Picture":
    """By the benchmarks' Lanczos filter, or for a photo by the bilinear, in half the time."""
    from PIL.Image import Resampling

    is_photo = min(picture.size) >= SMALLEST_PHOTO_SIDE
    return picture.resize(size[::-1], Resampling.BILINEAR if is_photo else Resampling.LANCZOS)


def _resized_array(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    from PIL import Image

    # Channel by channel, as Pillow has no colour mode for floats.
    channels = [np.asarray(resized(Image.fromarray(c), size)) for c in image.transpose(2, 0, 1)]
    pixels = np.stack(channels, axis=-1)
    return pixels if image.dtype == np.uint8 else pixels.clip(0, 1)  # Lanczos overshoots edges

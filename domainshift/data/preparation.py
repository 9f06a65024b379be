"""The benchmark's preparation of an array of images: Lanczos resizing, and grey to RGB."""

import numpy as np

SIDE = 32


def prepared(images: np.ndarray, size: tuple[int, int] = (SIDE, SIDE)) -> np.ndarray:
    """Returns RGB pixels of that height and width and of the same type, from N×H×W×1 or ×3."""
    pixels = np.empty((len(images), *size, 3), images.dtype)
    if images.shape[1:3] == size:
        pixels[:] = images
    else:
        for row, image in enumerate(images):
            pixels[row] = _resized(image, size)
    return pixels


def _resized(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    from PIL import Image

    # Channel by channel, as Pillow has no colour mode for floats.
    channels = [
        np.asarray(Image.fromarray(channel).resize(size[::-1], Image.Resampling.LANCZOS))
        for channel in image.transpose(2, 0, 1)
    ]
    resized = np.stack(channels, axis=-1)
    return resized if image.dtype == np.uint8 else resized.clip(0, 1)  # Lanczos overshoots edges

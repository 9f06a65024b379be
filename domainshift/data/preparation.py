"""The benchmark's preparation of any image: Lanczos resizing to 32×32, and grey to RGB."""

import numpy as np

SIDE = 32


def prepared(images: np.ndarray) -> np.ndarray:
    """Returns N×32×32×3 pixels of the same type, from N×H×W×1 or ×3."""
    pixels = np.empty((len(images), SIDE, SIDE, 3), images.dtype)
    if images.shape[1:3] == (SIDE, SIDE):
        pixels[:] = images
    else:
        for row, image in enumerate(images):
            pixels[row] = _resized(image)
    return pixels


def _resized(image: np.ndarray) -> np.ndarray:
    from PIL import Image

    # Channel by channel, as Pillow has no colour mode for floats.
    channels = [
        np.asarray(Image.fromarray(channel).resize((SIDE, SIDE), Image.Resampling.LANCZOS))
        for channel in image.transpose(2, 0, 1)
    ]
    resized = np.stack(channels, axis=-1)
    return resized if image.dtype == np.uint8 else resized.clip(0, 1)  # Lanczos overshoots edges

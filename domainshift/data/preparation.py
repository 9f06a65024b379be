"""The benchmark's preparation of any image: Lanczos resizing to 32×32, and grey to RGB."""

import numpy as np

SIDE = 32
CHUNK_VALUES = 2**18


def prepared(images: np.ndarray) -> np.ndarray:
    """Returns N×32×32×3 pixels of the same type, from N×H×W×1 or ×3."""
    pixels = np.empty((len(images), SIDE, SIDE, 3), images.dtype)
    if images.shape[1:3] == (SIDE, SIDE):
        pixels[:] = images
    else:
        chunk = max(1, CHUNK_VALUES // int(np.prod(images.shape[1:])))
        for at in range(0, len(images), chunk):
            resized = _resized(images[at : at + chunk])
            # A channel at a time: NumPy is slow to broadcast along an axis this short.
            for channel in range(3):
                pixels[at : at + chunk, ..., channel] = resized[..., channel % images.shape[3]]
    return pixels


def _resized(images: np.ndarray) -> np.ndarray:
    # Pillow resizes across and then down, so two calls do for many images what one does for each.
    across = _resized_rows(images.transpose(0, 3, 1, 2))
    resized = _resized_rows(across.swapaxes(2, 3)).transpose(0, 3, 2, 1)
    return resized if images.dtype == np.uint8 else resized.clip(0, 1)  # Lanczos overshoots edges


def _resized_rows(values: np.ndarray) -> np.ndarray:
    from PIL import Image

    rows = Image.fromarray(values.reshape(-1, values.shape[-1]))
    resized = rows.resize((SIDE, rows.height), Image.Resampling.LANCZOS)
    return np.asarray(resized).reshape(*values.shape[:-1], SIDE)

"""Random views of images, with their masks and per-pixel weights."""

import numpy as np

# Zooms of 0.78 to 1.42, and shifts as a share of a side.
LOG_ZOOMS, SHIFT = (-0.25, 0.35), 0.15


def crop_and_mirror(
    arrays: tuple[np.ndarray, ...], random: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """An `augment` for `fit`: zooms, shifts and mirrors each image, and its maps alike.

    Each new pixel is an old one, so no class is invented. Past its edge a picture is reflected.
    """
    count, height, width = arrays[0].shape[:3]
    if any(array.ndim > 2 and array.shape[1:3] != (height, width) for array in arrays):
        raise ValueError(
            f"Received arrays of shapes {[array.shape for array in arrays]}; expected "
            "channels-last images, and maps of the same height and width."
        )
    views = tuple(array.copy() for array in arrays)
    for row in range(count):
        zoom = np.exp(random.uniform(*LOG_ZOOMS))
        down, across = (_places(side, zoom, random) for side in (height, width))
        across = across[:: random.choice([1, -1])]
        for view in views:
            if view.ndim > 2:
                view[row] = view[row].take(down, 0).take(across, 1)
    return views


def _places(side: int, zoom: float, random: np.random.Generator) -> np.ndarray:
    centre = side * (0.5 + random.uniform(-SHIFT, SHIFT))
    places = np.floor(centre + (np.arange(side) + 0.5 - side / 2) / zoom).astype(int)
    return np.minimum(np.maximum(places, -1 - places), 2 * side - 1 - places)

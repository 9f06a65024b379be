"""What every reader returns, and the checks that bring a user's arrays to that form."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

import numpy as np

from domainshift.errors import UserError

Split = Literal["train", "test"]

DIGIT_CLASSES = 10
MAX_CLASSES = 10_000
CHANNEL_COUNTS = (1, 3, 4)
# Longer than any channel axis, so that the shape alone tells channels-first from channels-last.
MIN_SIDE = 5
# Other types than uint8 that peak under this are more likely 0–16 or 0–10 than dark 0–255.
DIMMEST_8_BIT_PEAK = 32
# 10-, 12- and 14-bit cameras also write uint16.
DIMMEST_16_BIT_PEAK = 2**14
ROUNDING_ERROR = 1e-6
CHUNK_ROWS = 1024


class Examples(NamedTuple):
    """N×H×W×1 or ×3 images, as uint8 or float32 in 0–1, or a table; and N int32 labels."""

    images: np.ndarray
    labels: np.ndarray

    def take(self, rows: slice | np.ndarray) -> "Examples":
        return Examples(self.images[rows], self.labels[rows])


@contextmanager
def reading(
    file: object,
    expected: str,
    remedy: str = "If it is cut off or corrupt, download or save it again.",
) -> Iterator[None]:
    """Turns any failure to read `file` into one `UserError` that names it."""
    try:
        yield
    except UserError as error:
        raise type(error)(f"{file}: {error}") from error
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # The formats' libraries share no narrower base class.
        raise UserError(
            f"{file}: cannot be read as {expected} ({str(error) or repr(error)}). {remedy}"
        ) from error


def checked(images: np.ndarray, labels: np.ndarray, classes: int = MAX_CLASSES) -> Examples:
    """Returns the arrays in the form of `Examples`, or raises `UserError`."""
    images, labels = checked_images(images), class_numbers(labels, classes)
    require_one_label_each(len(images), len(labels))
    return Examples(images, labels)


def checked_images(images: np.ndarray) -> np.ndarray:
    if images.size == 0:
        raise UserError(f"holds no images (shape {images.shape}), expected at least one.")
    return _standard_range(_without_alpha(_channels_last(images)))


def checked_table(table: np.ndarray) -> np.ndarray:
    """Returns N×D finite float32 numbers, or raises `UserError`."""
    if table.ndim != 2 or table.size == 0 or table.dtype.kind not in "buif":
        raise UserError(
            f"the features have shape {table.shape} and type {table.dtype}, expected numbers with "
            "one row per example. Save images as 'image'."
        )
    with np.errstate(over="ignore"):
        values = table.astype(np.float32, copy=False)
    if not (finite := np.isfinite(values)).all():
        row, column = np.unravel_index(finite.argmin(), finite.shape)
        raise UserError(
            f"row {row} has {table[row, column]} in column {column}, expected a finite float32 "
            "number. Fill it in, or remove the row."
        )
    return values


def require_one_label_each(examples: int, labels: int, unit: str = "image") -> None:
    if examples != labels:
        raise UserError(
            f"has {examples:,} {unit}s and {labels:,} labels. "
            f"Give one label per {unit}, with the {unit}s along the first axis."
        )


def _channels_last(images: np.ndarray) -> np.ndarray:
    shape = images.shape
    if images.ndim == 3:
        images = images[..., None]
    elif images.ndim == 4 and shape[1] in CHANNEL_COUNTS:
        images = images.transpose(0, 2, 3, 1)
    if (
        images.ndim != 4
        or images.shape[3] not in CHANNEL_COUNTS
        or min(images.shape[1:3]) < MIN_SIDE
    ):
        raise UserError(
            f"the images have shape {shape}, expected N×H×W, N×H×W×C or N×C×H×W with 1, 3 or 4 "
            f"channels and sides of at least {MIN_SIDE}. Reshape or transpose them, as in "
            "image.reshape(-1, 28, 28)."
        )
    if images.dtype.kind not in "buif":
        raise UserError(
            f"the pixels have type {images.dtype}, expected numbers. Save them as uint8."
        )
    return images


def _without_alpha(images: np.ndarray) -> np.ndarray:
    if images.shape[3] != 4:
        return images
    alpha = images[..., 3]
    if alpha.min() != alpha.max():
        raise UserError(
            f"the fourth channel varies from {alpha.min():g} to {alpha.max():g}, expected opaque "
            "RGBA. Blend the images over their background, or save image[..., :3]."
        )
    return images[..., :3]


def _standard_range(images: np.ndarray) -> np.ndarray:
    """Returns uint8 if that loses nothing, and float32 in 0–1 otherwise."""
    white = _white_level(images)
    if images.dtype == np.uint8 and white == 255:
        return images
    precision = float(np.finfo(images.dtype).eps) if images.dtype.kind == "f" else 0.0
    tolerance = 255 * max(precision / 2, ROUNDING_ERROR)
    grey_levels = np.empty(images.shape, np.uint8)
    for start in range(0, len(images), CHUNK_ROWS):  # in chunks, to keep the copies small
        exact = images[start : start + CHUNK_ROWS].astype(np.float64) * (255 / white)
        rounded = np.rint(exact)
        if np.abs(exact - rounded).max() > tolerance:
            fractions = np.divide(images, white, dtype=np.float32)
            return fractions.clip(0, 1, out=fractions)
        grey_levels[start : start + CHUNK_ROWS] = rounded
    return grey_levels


def _white_level(images: np.ndarray) -> int:
    low, high = float(images.min()), float(images.max())
    if not np.isfinite([low, high]).all():
        broken = np.flatnonzero(~np.isfinite(images).all(axis=(1, 2, 3)))
        raise UserError(
            f"has NaN or infinite pixels in {len(broken):,} of its images, first in image "
            f"{broken[0]}; expected finite values. Mend or remove those images."
        )
    if low >= -ROUNDING_ERROR:
        if high <= 1 + ROUNDING_ERROR:
            return 1
        if images.dtype == np.uint8 or DIMMEST_8_BIT_PEAK <= high <= 255 * (1 + ROUNDING_ERROR):
            return 255
        if images.dtype.kind == "u" and images.itemsize == 2 and high >= DIMMEST_16_BIT_PEAK:
            return 65_535
    raise UserError(
        f"the pixels run from {low:.6g} to {high:.6g}, expected 0–1 or 0–255. Undo any "
        "standardisation and save them with black as 0 and white as 1: for example "
        "(image + 1) / 2 for −1…1, image / 16 for 0–16, or image.clip(0, 1) for a small overshoot."
    )


def class_numbers(
    labels: np.ndarray, classes: int = MAX_CLASSES, unit: str = "image"
) -> np.ndarray:
    if labels.dtype.kind not in "buif":
        raise UserError(
            f"the labels have type {labels.dtype}, expected class numbers. Number the classes "
            "from 0, as numpy.unique(label, return_inverse=True)[1] does."
        )
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and _is_one_hot(labels):
        labels = labels.argmax(axis=1)
    if labels.ndim != 1:
        raise UserError(
            f"the labels have shape {labels.shape}, expected N, N×1 or one-hot rows with a single "
            f"1 each. Save one class number per {unit}."
        )
    values = labels.astype(np.float64)
    wrong = np.flatnonzero(~((values >= 0) & (values < classes) & (values == np.rint(values))))
    if len(wrong):
        raise UserError(
            f"{unit} {wrong[0]} has the label {labels[wrong[0]]}, expected a whole number from 0 "
            f"to {classes - 1:,}. Number the classes from 0, and remove unlabelled {unit}s."
        )
    return labels.astype(np.int32)


def _is_one_hot(labels: np.ndarray) -> bool:
    return bool(((labels == 0) | (labels == 1)).all() and (labels.sum(axis=1) == 1).all())

"""Which transformations keep the classes of some data."""

import functools
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from ada.views.appearance import (
    RandomBlur,
    RandomContrast,
    RandomConvolution,
    RandomLight,
    RandomPaint,
    RandomTexture,
)
from ada.views.base import Transformation, Views
from ada.views.geometry import RandomFrame, RandomNeighbours, RandomThickness, RandomWarp
from feature_model import checks, examples
from feature_model.viewing import RANGE_SLACK

PROBED_EXAMPLES, PROBED_VALUES = 2000, 2**25
LEAST_SIDE, LARGEST_SMALL_SIDE = 8, 64
# Of the errors that guessing makes, the share that these alone must avoid to count as telling.
TELLING_HUE, TELLING_TONE = 0.06, 0.5
# With fewer examples the probe could miss a telling colour, so colour is kept.
LEAST_PROBED = 200
# The deviation along an image's edge, as a share of the whole image's.
PLAIN_GROUND = 0.15

_gentle = functools.partial(
    RandomWarp, degrees=8, shear=0.05, zoom=(0.9, 1.25), stretch=(0.9, 1.1), shift=0.06, bend=0
)
KINDS: dict[str, Callable[[], list[Transformation]]] = {
    "figures": lambda: [
        RandomNeighbours(0.6),
        RandomThickness(),
        RandomWarp(),
        RandomFrame(0.4),
        RandomTexture(0.25),
        RandomPaint(0.3),
        RandomConvolution(0.3),
        RandomBlur(0.6),
    ],
    "shapes": lambda: [
        RandomContrast(0.8),
        RandomThickness(0.5),
        RandomWarp(degrees=20, zoom=(0.7, 1.25), stretch=(0.67, 1.5), bend=0.08),
        RandomPaint(0.3),
        RandomConvolution(0.3),
    ],
    # A target's shapes must stay legible, as no label corrects what is learned from them.
    "clutter": lambda: [
        RandomContrast(0.5),
        RandomWarp(zoom=(0.85, 1.2), stretch=(0.8, 1.25)),
        RandomPaint(0.25),
        RandomConvolution(0.25),
    ],
    "pictures": lambda: [_gentle(0.8), RandomLight(0.6), RandomBlur(0.25, strength=0.4)],
    "photos": lambda: [_gentle(0.8, mirror=True), RandomLight(0.6), RandomBlur(0.25)],
    "scenes": lambda: [RandomLight(0.5), RandomBlur(0.15, strength=0.4)],
    "tones": lambda: [_gentle(0.8)],
}


def of_kind(kind: str | None, without: Collection[str] = (), **kwargs: Any) -> Views | None:
    """The views of a kind in `KINDS`, `without` the layers of those class names."""
    if kind is None:
        return None
    listed = KINDS[checks.choice("kind", kind, KINDS)]()
    return Views([each for each in listed if type(each).__name__ not in without], **kwargs)


def for_data(x: Any, y: Any) -> Views | None:
    """Views that suit these examples, at their pixel range. None if they are not images."""
    return for_domains(x, y, x)[0]


def for_domains(x: Any, y: Any, target: Any) -> tuple[Views | None, Views | None]:
    """The source's views, and the unlabelled target's."""
    kinds = kind_of(x, y, target)
    if kinds[0] is None:
        return None, None
    source_views, target_views = (
        of_kind(kind, value_range=_value_range(_sample(own)[0]))
        for kind, own in zip(kinds, (x, target), strict=True)
    )
    return source_views, target_views


def kind_of(x: Any, y: Any, target: Any = None) -> tuple[str | None, str | None]:
    """The source's kind and the target's. What may change follows from the source's labels."""
    data = examples.read_arrays(_arrays(x), y)
    if not _are_images(data.x.shape):
        return None, None
    if data.y.ndim > 2:
        return "scenes", "scenes"
    images, rows = _sample(data.x)
    kind = _kept_look(images, data.y[rows])
    if kind:
        return kind, kind
    other = images if target is None else _sample(target)[0]
    return (
        "figures" if _on_plain_ground(images) else "shapes",
        "figures" if _on_plain_ground(other) else "clutter",
    )


def _arrays(x: Any) -> Any:
    if examples.is_dataset(x):
        raise ValueError(
            "Received a dataset; expected arrays. Give some hundred of its examples, or name the "
            "kind with `ada.views.of_kind`."
        )
    return x


def _are_images(shape: tuple[int, ...]) -> bool:
    """Three axes could as well be a series, so those count only if they are square."""
    if len(shape) == 3:
        return shape[1] == shape[2] >= LEAST_SIDE
    return len(shape) == 4 and shape[3] <= 4 and min(shape[1:3]) >= LEAST_SIDE


def _sample(x: Any) -> tuple[np.ndarray, np.ndarray]:
    """Some images as N×H×W×C, and their rows."""
    x = examples.read_inputs(_arrays(x))
    count = min(PROBED_EXAMPLES, max(LEAST_PROBED, PROBED_VALUES // int(np.prod(x.shape[1:]))))
    rows = np.sort(np.random.default_rng(0).permutation(len(x))[:count])
    return x[rows].reshape(len(rows), *x.shape[1:3], -1), rows


def _value_range(images: np.ndarray) -> tuple[float, float]:
    low, high = float(images.min()), float(images.max())
    usual = [
        (black, white)
        for black, white in ((0, 1), (-1, 1), (0, 255))
        if black - RANGE_SLACK * white <= low and white / 8 < high <= (1 + RANGE_SLACK) * white
    ]
    return usual[0] if usual else (low, max(high, low + 1e-6))


def _kept_look(images: np.ndarray, y: np.ndarray) -> str | None:
    """The kind, if the images' colours may tell their class."""
    labels = y.argmax(-1) if y.ndim == 2 and y.shape[1] > 1 else y.ravel()
    grey = images.mean(3, keepdims=True)
    spread = grey.std((1, 2))
    # Regression, too: nothing says which changes would keep its labels.
    if (labels % 1).any() or _skill(np.hstack([grey.mean((1, 2)), spread]), labels) > TELLING_TONE:
        return "tones"
    if max(images.shape[1:3]) > LARGEST_SMALL_SIDE:
        return "photos" if np.ptp(images, axis=3).any() else "pictures"
    if not np.ptp(images, axis=3).any():
        return None
    hue, (height, width) = images - grey, images.shape[1:3]
    middle = hue[:, height // 4 : -(height // 4), width // 4 : -(width // 4)]
    colours = np.hstack([hue.mean((1, 2)), middle.mean((1, 2))])
    return "pictures" if len(y) < LEAST_PROBED or _skill(colours, labels) > TELLING_HUE else None


def _skill(measures: np.ndarray, labels: np.ndarray) -> float:
    """Cohen's κ of a linear discriminant, in two folds. In NumPy, which a bare install has."""
    classes, numbers = np.unique(labels, return_inverse=True)
    varying = measures[:, np.ptp(measures, axis=0) > 0].astype("float64")
    if len(classes) < 2 or not varying.size:
        return 0.0
    z = (varying - varying.mean(0)) / varying.std(0)
    predicted = np.empty_like(numbers)
    folds = np.argsort(np.argsort(numbers, kind="stable")) % 2  # alternating within each class
    for held in (folds == 0, folds == 1):
        seen = np.unique(numbers[~held])
        means = np.stack([z[~held & (numbers == each)].mean(0) for each in seen])
        within = z[~held] - means[np.searchsorted(seen, numbers[~held])]
        slopes = np.linalg.solve(
            within.T @ within / len(within) + 1e-3 * np.eye(z.shape[1]), means.T
        )
        predicted[held] = seen[(z[held] @ slopes - (means.T * slopes).sum(0) / 2).argmax(1)]
    luck = np.bincount(numbers) @ np.bincount(predicted, minlength=len(classes)) / len(z) ** 2
    return float((np.mean(predicted == numbers) - luck) / (1 - luck))


def _on_plain_ground(images: np.ndarray) -> bool:
    """Such figures bear added clutter and blur. Others have enough of their own."""
    grey = images.mean(3)
    edge = np.hstack([grey[:, 0], grey[:, -1], grey[:, :, 0], grey[:, :, -1]])
    # The median deviation, as a figure may touch the edge.
    along_edge = np.median(np.abs(edge - np.median(edge, 1, keepdims=True)), 1)
    return bool(np.median(along_edge / (grey.std((1, 2)) + 1e-12)) < PLAIN_GROUND)

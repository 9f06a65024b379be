"""Keras layers that give each image a random look or shape, for use in any model."""

from ada.views.appearance import (
    RandomBlur,
    RandomContrast,
    RandomConvolution,
    RandomLight,
    RandomPaint,
    RandomTexture,
)
from ada.views.base import Transformation, Views
from ada.views.choice import KINDS, for_data, for_domains, kind_of, of_kind
from ada.views.geometry import RandomFrame, RandomNeighbours, RandomThickness, RandomWarp

__all__ = [
    "KINDS",
    "RandomBlur",
    "RandomContrast",
    "RandomConvolution",
    "RandomFrame",
    "RandomLight",
    "RandomNeighbours",
    "RandomPaint",
    "RandomTexture",
    "RandomThickness",
    "RandomWarp",
    "Transformation",
    "Views",
    "for_data",
    "for_domains",
    "kind_of",
    "of_kind",
]

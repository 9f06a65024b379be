"""Checks of arguments and inputs, which name what was received."""

import math
import numbers
from collections.abc import Collection
from typing import Any

import numpy as np

MODEL_FORMAT_VERSION = 1


def stored_config(config: dict[str, Any]) -> dict[str, Any]:
    """A saved model's config, without its format version."""
    config = dict(config)
    if (version := config.pop("format_version")) != MODEL_FORMAT_VERSION:
        raise ValueError(
            f"The model has format version {version}; this release reads version "
            f"{MODEL_FORMAT_VERSION}. Upgrade ada-dann."
        )
    return config


def number(name: str, value: Any, *, positive: bool = False) -> float:
    real = isinstance(value, numbers.Real) and math.isfinite(value)
    if not real or value < 0 or (positive and value == 0):
        bound = "above 0" if positive else "of at least 0"
        raise ValueError(f"`{name}` must be a finite number {bound}. Received: {name}={value!r}")
    return float(value)


def share(name: str, value: Any) -> float:
    if number(name, value) > 1:
        raise ValueError(f"`{name}` must be from 0 to 1. Received: {name}={value!r}")
    return float(value)


def count(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, numbers.Integral) or value < least:
        raise ValueError(
            f"`{name}` must be a whole number of at least {least}. Received: {name}={value!r}"
        )
    return int(value)


def choice(name: str, value: str, choices: Collection[str]) -> str:
    if value not in choices:
        raise ValueError(f"`{name}` must be one of {list(choices)}. Received: {name}={value!r}")
    return value


def finite_array(name: str, value: Any, first_row: int = 0) -> np.ndarray:
    """`value` as a numeric array with at least one row and no NaN or infinity."""
    if value is None or isinstance(value, dict):
        raise ValueError(f"Expected one array of {name}. Received: {type(value).__name__}")
    array = np.asarray(value)
    if array.dtype.kind in "OUSMmc":
        raise ValueError(f"The {name} must be real numbers. Received: dtype {array.dtype}")
    if array.ndim == 0 or array.size == 0:
        raise ValueError(f"The {name} are empty: received shape {array.shape}.")
    if not (np.isfinite(array.min()) and np.isfinite(array.max())):
        rows = np.flatnonzero(~np.isfinite(array.reshape(len(array), -1)).all(axis=1))
        raise ValueError(
            f"The {name} hold NaN or infinity in {len(rows)} row(s), first in row "
            f"{first_row + rows[0]}. Mend or drop those rows."
        )
    return array


def same_columns(source: Any, other: Any, name: str) -> None:
    """Data frames become arrays, which would hide a different order of columns."""
    if hasattr(source, "columns") and hasattr(other, "columns"):
        ours, theirs = list(source.columns), list(other.columns)
        if ours != theirs:
            raise ValueError(
                f"The {name}'s columns are {theirs}; expected the source's, in order: {ours}."
            )

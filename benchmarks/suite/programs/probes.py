"""Finds how fast a library multiplies matrices and moves memory."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from suite.worker import Parts, seconds

TRIES = 4
# At a side of 2,048 each of the added arrays has 268 MB, far more than a cache.
MATRICES_PER_ARRAY = 16


def matrix(side: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((side, side), "float32")


def limits(
    side: int,
    products: Mapping[str, Callable[[], Any]],
    as_tensor: Callable[[np.ndarray], Any],
    add: Callable[..., Any],
) -> Parts:
    """The best operations per second in each precision, and "bytes" per second."""
    rates = {name: 2 * side**3 / _least_seconds(product) for name, product in products.items()}
    arrays = np.ones((2, MATRICES_PER_ARRAY * side**2), "float32")
    total, term = map(as_tensor, arrays)
    # In place, like an optimiser: it reads two arrays and writes one.
    rates["bytes"] = 3 * arrays[0].nbytes / _least_seconds(lambda: add(total, term, out=total))
    return Parts(rates)


def _least_seconds(function: Callable[[], Any]) -> float:
    return min(seconds(function) for _ in range(TRIES))

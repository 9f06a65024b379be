"""Chooses the source examples to keep out of training, for validation."""

import numpy as np

from domainshift.data import Source
from domainshift.errors import UserError

LARGEST_SHARE = 0.5


def held_out_rows(source: Source, share: float, seed: int) -> tuple[int, ...]:
    """That share of each class, to the nearest example. Every class keeps one to train on."""
    if not 0 <= share <= LARGEST_SHARE:
        raise UserError(f"Received validation={share}; expected a share from 0 to {LARGEST_SHARE}.")
    random, held = np.random.default_rng(seed), []
    for label in np.unique(source.labels):
        rows = random.permutation(np.flatnonzero(source.labels == label))
        held += rows[: min(int(share * len(rows) + 0.5), len(rows) - 1)].tolist()
    return tuple(sorted(held))

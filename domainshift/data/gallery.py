"""Scores descriptors by how early they rank the right person."""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from domainshift.data.domains import Rows, Target
from domainshift.errors import UserError


def cmc(similarity: np.ndarray, probe_ids: np.ndarray, gallery_ids: np.ndarray) -> np.ndarray:
    """The cumulative match curve: entry k − 1 is the share of probes matched by rank k.

    A tie counts against the match, so that equal descriptors score nothing.
    """
    matches = probe_ids[:, None] == gallery_ids
    best = np.where(matches, similarity, -np.inf).max(axis=1, keepdims=True)
    ahead = ((similarity >= best) & ~matches).sum(axis=1)
    return (ahead[:, None] <= np.arange(len(gallery_ids))).mean(axis=0)


@dataclass(frozen=True, eq=False, kw_only=True)
class Gallery(Target):
    """`probes` images, then those to search among, then the mirrored copies of them all."""

    probes: int

    def curve(self, descriptors: np.ndarray) -> np.ndarray:
        """The CMC, by the mean cosine similarity over the four pairings of mirrored copies."""
        lengths = np.maximum(np.linalg.norm(descriptors, axis=1, keepdims=True), 1e-12)
        plain, mirrored = np.split(descriptors.astype(np.float64) / lengths, 2)
        probes, gallery = np.split(plain + mirrored, [self.probes])
        probe_ids, gallery_ids = np.split(self._labels[: len(plain)], [self.probes])
        return cmc(probes @ gallery.T, probe_ids, gallery_ids)

    def score(self, outputs: np.ndarray) -> float:
        """Returns the rank-1 rate."""
        return float(self.curve(outputs)[0])

    def take(self, rows: Rows) -> NoReturn:
        raise UserError(f"{self.name}: a gallery is scored whole, so no rows can be taken from it.")

    def require_classes(self, classes: int) -> None:
        """The people here are new to the model, so any number of classes will do."""

"""Finds the examples that two sets have in common, whatever their files' names and order."""

import hashlib
import math
from collections.abc import Iterator

from domainshift.data import Domain
from domainshift.data.domains import HASHED_AT_ONCE


class Inputs:
    """Remembers a domain's examples."""

    def __init__(self, domain: Domain | None) -> None:
        self._digests = frozenset(_digests(domain) if domain else ())

    def count_in(self, other: Domain) -> int:
        """How many of the other's examples are among these."""
        return sum(digest in self._digests for digest in _digests(other)) if self._digests else 0


def _digests(domain: Domain) -> Iterator[bytes]:
    step = math.ceil(HASHED_AT_ONCE / math.prod(domain.shape))
    for start in range(0, len(domain), step):
        for row in domain.values[start : start + step]:
            yield hashlib.sha256(row.tobytes()).digest()[:12]

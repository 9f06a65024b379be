"""How far apart two domains lie in some features."""

import math
from typing import NamedTuple, TypeVar

import numpy as np

import dann
from domainshift.assessment import sampling_error
from domainshift.assessment.sampling_error import Estimate
from domainshift.data import Domain
from domainshift.data.images import LARGEST_SMALL_SIDE
from domainshift.runs import probes

Kind = TypeVar("Kind", bound=Domain)
# Each costs a pass through a large network.
PROBED_PHOTOS = 300


class Gap(NamedTuple):
    """The proxy A-distance, and the points of `report.features.draw_embedding`."""

    a_distance: Estimate
    points: dict[str, np.ndarray]

    @property
    def told_apart(self) -> float:
        """How often a linear classifier names an example's domain. Guessing gives ½."""
        return (self.a_distance.value + 2) / 4


def between(source: np.ndarray, target: np.ndarray) -> Gap | None:
    """Takes each domain's features. None if there are too few."""
    sizes = [min(len(each), dann.divergence.MAX_EXAMPLES) for each in (source, target)]
    if min(sizes) < dann.divergence.LEAST_EXAMPLES:
        return None
    distance = sampling_error.of_a_distance(dann.proxy_a_distance(source, target), *sizes)
    random = np.random.default_rng(0)
    shuffled = [each[random.permutation(len(each))[: probes.PICTURED]] for each in (source, target)]
    return Gap(distance, probes.embedded(shuffled))


def are_photos(domain: Domain) -> bool:
    return len(domain.shape) == 3 and max(domain.shape[:2]) > LARGEST_SMALL_SIDE


def sample(domain: Kind, most: int | None = None) -> Kind:
    """The same random examples each time, in their own order."""
    most = most or (PROBED_PHOTOS if are_photos(domain) else probes.PROBED)
    if len(domain) <= most:
        return domain
    return domain.take(np.sort(np.random.default_rng(0).choice(len(domain), most, replace=False)))


def flat(domain: Domain) -> np.ndarray:
    """The inputs themselves as features."""
    return domain.inputs().reshape(len(domain), math.prod(domain.shape))

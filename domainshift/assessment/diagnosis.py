"""Compares two domains before any training, with no label of either."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dann.divergence import LEAST_EXAMPLES
from domainshift.assessment import gap
from domainshift.data import Domain
from domainshift.errors import UserError
from domainshift.model_file import ModelFile
from domainshift.recipes.choice import BACKBONE
from domainshift.runs import encoding, pretrained, probes

NEIGHBOURS = 5
# An example is unfamiliar if fewer than this share of the source's lie as far out.
FAMILIAR = 0.05
VALUES_AT_ONCE = 2**23


class Lens(NamedTuple):
    """The features to compare, and the examples to read them for.

    Attributes:
        is_cheap: they need no network, so the whole target is read, a part at a time.
    """

    name: str
    read: encoding.Encoder
    source: Domain
    target: Domain
    is_cheap: bool = False


class Change(NamedTuple):
    """Of a column, or of a property of the images. `shift` is in the source's deviations."""

    column: int
    name: str
    source: float
    target: float
    shift: float


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """The arrays have a value for each example of `lens.target`.

    Attributes:
        distances: the mean distance to its nearest source examples.
        likeness: the share of the source's examples that lie at least as far from theirs.
        nearest: the closest one's row in `lens.source`.
    """

    source: Domain
    target: Domain
    lens: Lens
    gap: gap.Gap
    distances: np.ndarray
    likeness: np.ndarray
    nearest: np.ndarray
    changes: list[Change]

    @property
    def unfamiliar(self) -> float:
        return float(np.mean(self.likeness < FAMILIAR))

    @property
    def order(self) -> np.ndarray:
        """The target's rows, from the most source-like."""
        return np.argsort(self.distances, kind="stable")


def diagnose(
    source: Domain,
    target: Domain,
    features: Path,
    *,
    model: ModelFile | None = None,
    backbone: str | None = None,
    most: int | None = None,
) -> Diagnosis:
    """Compares a model's features, or else a backbone's for photos, and otherwise the inputs.

    Args:
        features: the folder that keeps a backbone's.
        most: the size of each domain's sample.
    """
    from sklearn.neighbors import NearestNeighbors

    for domain in (source, target):
        if len(domain) < LEAST_EXAMPLES:
            raise UserError(
                f"{domain.name} has {len(domain)} examples; expected at least {LEAST_EXAMPLES}. "
                "Give a hundred or more for a useful answer."
            )
    lens = _lens(source.unlabelled, target.unlabelled, features, model, backbone, most)
    of_source = lens.read(lens.source)
    index = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(of_source) - 1), algorithm="brute")
    usual = np.sort(index.fit(of_source).kneighbors()[0].mean(1))
    if lens.is_cheap:
        step = max(1, VALUES_AT_ONCE // math.prod(target.shape))  # as floats, all may not fit
        starts = range(0, len(lens.target), step)
        found = [
            index.kneighbors(lens.read(lens.target.take(slice(at, at + step)))) for at in starts
        ]
        of_target = lens.read(gap.sample(lens.target, most))
    else:
        found = [index.kneighbors(of_target := lens.read(lens.target))]
    distances = np.concatenate([lengths.mean(1) for lengths, _ in found])
    between = gap.between(of_source, of_target)
    assert between
    return Diagnosis(
        source=source,
        target=target,
        lens=lens,
        gap=between,
        distances=distances,
        likeness=1 - np.searchsorted(usual, distances) / len(usual),
        nearest=np.concatenate([rows[:, 0] for _, rows in found]),
        changes=_changes(gap.sample(lens.source, most), gap.sample(lens.target, most)),
    )


def _lens(
    source: Domain,
    target: Domain,
    features: Path,
    model: ModelFile | None,
    backbone: str | None,
    most: int | None,
) -> Lens:
    if model:
        try:
            read = probes.feature_reader(model.network, source.shape)
        except ValueError:
            raise UserError(
                f"{model.path} does not end in a Dense layer, so its features are unknown. Leave "
                "out --model."
            ) from None
        samples = gap.sample(source, most), gap.sample(target, most)
        return Lens(f"the features of {model.path}", read, *samples)
    if backbone or gap.are_photos(source):
        name = backbone or BACKBONE

        def affordable(domain: Domain) -> Domain:
            # Looking for the features of images that stream would read them all.
            in_memory = isinstance(domain.values, np.ndarray)
            is_kept = in_memory and pretrained.kept_path(name, domain, features).exists()
            return domain if is_kept else gap.sample(domain, most)

        read = encoding.frozen(name, features)
        return Lens(f"frozen {name} features", read, affordable(source), affordable(target))
    if len(source.shape) == 1:
        read = encoding.standardised(source)
        return Lens(
            "the standardised columns", read, gap.sample(source, most), target, is_cheap=True
        )
    return Lens("the pixels", gap.flat, gap.sample(source, most), target, is_cheap=True)


def _changes(source: Domain, target: Domain) -> list[Change]:
    """The largest first."""
    (names, before), (_, after) = _properties(source), _properties(target)
    means = before.mean(0, dtype="float64"), after.mean(0, dtype="float64")
    moved = means[1] - means[0]
    # Any change of a constant column is beyond all that the source has shown.
    endless = np.where(np.isclose(*means, rtol=1e-9, atol=0), 0, np.copysign(np.inf, moved))
    varies = np.ptp(before, axis=0) > 0
    shifts = np.divide(moved, before.std(0, dtype="float64"), out=endless, where=varies)
    rows = zip(names, means[0].tolist(), means[1].tolist(), shifts.tolist(), strict=True)
    return sorted(
        (Change(at, *row) for at, row in enumerate(rows)), key=lambda change: -abs(change.shift)
    )


def _properties(domain: Domain) -> tuple[list[str], np.ndarray]:
    x = domain.inputs()
    if x.ndim == 2:
        return list(domain.columns) or [f"column {n}" for n in range(x.shape[1])], x
    grey = x.mean(-1)
    measured = {
        "brightness": grey.mean((1, 2)),
        "contrast": grey.std((1, 2)),
        "colour": np.ptp(x, axis=-1).mean((1, 2)),
        "fine detail": sum(np.abs(np.diff(grey, axis=a)).sum((1, 2)) for a in (1, 2))
        / grey[0].size,
    }
    return list(measured), np.stack(list(measured.values()), 1)

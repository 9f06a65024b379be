"""Fixed features that a network reads in place of the inputs, as arrays and as layers."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from domainshift.data import Domain, msda
from domainshift.errors import UserError
from domainshift.runs import pretrained
from domainshift.runs.progress import say
from domainshift.runs.run import Benchmark, Run

if TYPE_CHECKING:
    import keras

Kind = TypeVar("Kind", bound=Domain)
Encoder = Callable[[Domain], np.ndarray]
# The length of a feature vector. It sets how fast the layer above learns.
FEATURE_LENGTH = 16.0


def encoded(run: Run, folder: Path) -> Benchmark:
    """The data as the run's network reads it. Pretrained features are kept in `folder`."""
    raw = run.benchmark
    if run.encoding == "raw":
        return dataclasses.replace(raw, unlabelled=run.unlabelled)
    encoder = _encoder(run, folder)

    def encode(domain: Kind) -> Kind:
        return dataclasses.replace(domain, values=encoder(domain.unlabelled))

    targets = {name: encode(target) for name, target in raw.targets.items()}
    unlabelled = run.unlabelled and encode(run.unlabelled)
    return Benchmark(encode(raw.source), targets, unlabelled, raw.held_out)


def as_layers(run: Run) -> "keras.Model | None":
    """What `encoded` does, as the first part of a saved model."""
    import keras

    from domainshift import networks

    if run.encoding == "raw":
        return None
    if run.encoding == "msda":
        raise UserError("A model on mSDA features cannot be saved. Choose another encoding.")
    inputs = keras.Input(run.benchmark.source.shape)
    if run.encoding == "standardised":
        mean, deviation = _moments(run.benchmark.trained_on)
        variance = np.ones_like(mean).tolist()  # this layer would not divide by a tiny deviation
        centred = keras.layers.Normalization(mean=mean.tolist(), variance=variance)(inputs)
        outputs = keras.layers.Rescaling((1 / deviation).tolist())(centred)
    else:
        outputs = _evened(networks.resnet(run.encoding)(inputs), keras.ops)
    return keras.Model(inputs, outputs, name="encoder")


def _encoder(run: Run, folder: Path) -> Encoder:
    if run.encoding == "msda":
        return _msda(frozenset([run.benchmark.source.unlabelled, run.unlabelled]))
    if run.encoding == "standardised":
        return standardised(run.benchmark.trained_on)
    return frozen(run.encoding, folder)


def standardised(table: Domain) -> Encoder:
    mean, deviation = _moments(table)
    return lambda domain: (domain.inputs() - mean) * (1 / deviation)


def frozen(backbone: str, folder: Path) -> Encoder:
    return lambda domain: _evened(pretrained.features(backbone, domain, folder), np)


def _moments(table: Domain) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and deviation. A constant column is only centred."""
    values = table.inputs()
    deviation = np.where(np.ptp(values, axis=0) > 0, values.std(0, dtype="float64"), 1)
    return values.mean(0, dtype="float64").astype("float32"), deviation.astype("float32")


def _evened(features: Any, ops: Any) -> Any:
    """Square roots keep a few strong channels from drowning the rest. `ops`: NumPy or Keras's."""
    roots = ops.sqrt(features)
    length = ops.maximum(ops.linalg.norm(roots, axis=1, keepdims=True), 1e-12)
    return FEATURE_LENGTH * roots / length


@functools.lru_cache(maxsize=1)
def _msda(domains: frozenset[Domain]) -> Encoder:
    """Learned from both domains' inputs, so one serves both directions."""
    ordered = sorted(domains, key=lambda domain: domain.fingerprint)
    say(f"    mSDA of {' and '.join(domain.title for domain in ordered)}")
    weights, features = msda.fit(np.concatenate([domain.inputs() for domain in ordered]))
    ends = np.cumsum([len(domain) for domain in ordered])
    known = dict(zip(ordered, np.split(features, ends[:-1]), strict=True))
    of_other = functools.lru_cache(maxsize=1)(
        lambda domain: msda.features(weights, domain.inputs())
    )
    return lambda domain: known[domain] if domain in known else of_other(domain)

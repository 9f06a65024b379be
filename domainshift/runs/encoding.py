"""Fixed features that a network reads in place of the inputs, computed once for many runs."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np

from domainshift import files
from domainshift.data import Domain, msda
from domainshift.runs.progress import say
from domainshift.runs.run import Benchmark, Run

Kind = TypeVar("Kind", bound=Domain)
Encoder = Callable[[Domain], np.ndarray]
IMAGE_BATCH = 8
# The length of a feature vector. It sets how fast the layer above learns.
FEATURE_LENGTH = 16.0


def encoded(run: Run, folder: Path) -> Benchmark:
    """The data as the run's network reads it. Pretrained features are kept in `folder`."""
    raw, encoding = run.benchmark, run.encoding
    if encoding == "raw":
        return dataclasses.replace(raw, unlabelled=run.unlabelled)
    encoder: Encoder = functools.partial(_pretrained, encoding, folder)
    if encoding == "msda":
        encoder = _msda(frozenset([raw.source.unlabelled, run.unlabelled]))

    def encode(domain: Kind) -> Kind:
        return dataclasses.replace(domain, values=encoder(domain.unlabelled))

    targets = {name: encode(target) for name, target in raw.targets.items()}
    return Benchmark(encode(raw.source), targets, run.unlabelled and encode(run.unlabelled))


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


def _pretrained(name: str, folder: Path, domain: Domain) -> np.ndarray:
    import filelock

    path = files.writable_folder(folder) / f"{name}-{domain.fingerprint}.npy"
    with filelock.FileLock(path.with_suffix(".lock")):
        if not path.exists():
            from domainshift import networks
            from domainshift.runs import training

            say(f"    {name} features of {len(domain):,} {domain.title} images")
            features = training.outputs(networks.resnet(name), domain, IMAGE_BATCH)
            with files.atomic(path) as draft:
                np.save(draft, features)
    # Square roots keep a few strong channels from drowning the rest.
    roots = np.sqrt(files.read_array(path))
    return FEATURE_LENGTH * roots / np.maximum(np.linalg.norm(roots, axis=1, keepdims=True), 1e-12)

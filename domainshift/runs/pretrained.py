"""A frozen backbone's features, computed once and kept. A stopped computation goes on."""

import functools
import shutil
import time
from pathlib import Path

import numpy as np

from domainshift import files
from domainshift.data import Domain
from domainshift.runs.progress import LOG_SECONDS, say

IMAGE_BATCH = 8
# The most that a kill costs.
PART_IMAGES = 32 * IMAGE_BATCH


def kept_path(backbone: str, domain: Domain, folder: Path) -> Path:
    return folder / f"{backbone}-{domain.fingerprint}.npy"


def features(backbone: str, domain: Domain, folder: Path) -> np.ndarray:
    import filelock

    path = kept_path(backbone, domain, files.writable_folder(folder))
    parts = path.with_suffix(".parts")
    with filelock.FileLock(path.with_suffix(".lock")):
        if not path.exists():
            _save(_computed(backbone, domain, files.writable_folder(parts)), path, parts)
        shutil.rmtree(parts, ignore_errors=True)
    return files.read_array(path)


def _computed(backbone: str, domain: Domain, parts: Path) -> np.ndarray:
    from domainshift import networks
    from domainshift.runs import training

    say(f"    {backbone} features of {len(domain):,} {domain.title} images")
    network, logged = functools.cache(lambda: networks.resnet(backbone)), time.monotonic()
    paths = {start: parts / f"{start}.npy" for start in range(0, len(domain), PART_IMAGES)}
    for start, path in paths.items():
        if not path.exists():
            rows = np.arange(start, min(start + PART_IMAGES, len(domain)))
            _save(training.outputs(network(), domain.take(rows), IMAGE_BATCH), path, parts)
            if time.monotonic() - logged > LOG_SECONDS:
                logged = time.monotonic()
                say(f"    image {rows[-1] + 1:,} of {len(domain):,}")
    return np.concatenate([files.read_array(path) for path in paths.values()])


def _save(values: np.ndarray, path: Path, drafts: Path) -> None:
    with files.atomic(path, drafts) as draft:
        np.save(draft, values)

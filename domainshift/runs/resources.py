"""What a run needs of a machine, and what this one has."""

import atexit
import contextlib
import gc
from pathlib import Path

from domainshift.runs.run import Run

# Peaks of a digit run and of a ResNet-50 segmentation, which also stands for other large models.
SMALL_RUN_BYTES, LARGE_RUN_BYTES = 2 * 10**9, 6 * 10**9
# Without these, a backend takes most of a GPU's memory at its start.
SHARING_A_GPU = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}
OBJECTS_PER_COLLECTION = 50_000
CGROUPS = Path("/sys/fs/cgroup")


def peak_bytes(run: Run) -> int:
    """An estimate for a worker, with its copy of the data."""
    data = run.benchmark
    on_resnet = getattr(run.recipe, "network", "").startswith(("resnet", "file"))
    large = run.segments or on_resnet or run.encoding not in ("raw", "standardised")
    domains = filter(None, [data.source, data.unlabelled, *data.targets.values()])
    return (LARGE_RUN_BYTES if large else SMALL_RUN_BYTES) + sum(d.values.nbytes for d in domains)


def collect_garbage_rarely() -> None:
    """For our own processes. Collecting among a backend's objects slows its import and the exit."""
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)


def thread_limits(threads: int) -> dict[str, str]:
    """The environment that holds NumPy, scikit-learn, TensorFlow and XLA to that many threads."""
    libraries = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
    return dict.fromkeys((*libraries, "TF_NUM_INTRAOP_THREADS", "PJRT_NPROC"), str(threads))


def usable_cores() -> int:
    import joblib  # it minds both the affinity and a container's quota

    return joblib.cpu_count()


def free_bytes() -> int:
    """The machine's, or less under the limit of a container or a Slurm job."""
    import psutil

    limits = [psutil.virtual_memory().available]
    with contextlib.suppress(OSError):
        own = Path(Path("/proc/self/cgroup").read_text().split("0::/")[-1].strip())
        files = [CGROUPS / group / "memory.max" for group in (own, *own.parents)]
        texts = [file.read_text().strip() for file in files if file.exists()]
        used = psutil.Process().memory_info().rss
        limits += [int(text) - used for text in texts if text.isdecimal()]
    return min(limits)

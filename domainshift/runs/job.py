"""What goes to a worker, what comes back, and what an executor has to offer."""

import contextlib
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from domainshift import files
from domainshift.recipes import Trained
from domainshift.runs.record import Record
from domainshift.runs.run import Benchmark, Run

FEATURES = "features"


class Result(NamedTuple):
    """All that a run leaves. `network` is the content of a `.keras` file."""

    record: Record
    arrays: dict[str, np.ndarray]
    network: bytes | None = None


# Takes a run, its data as the network read it, its model, and the `time.monotonic` of its start.
Finish = Callable[[Run, Benchmark, Trained, float], Result]


@dataclass(frozen=True)
class Job:
    """Runs for one worker to train at once.

    `folder` takes checkpoints, `features` a backbone's and `logs` TensorBoard's, if the worker can
    reach the first.
    """

    runs: list[Run]
    finish: Finish
    folder: Path | None
    features: Path | None = None
    logs: Path | None = None

    @property
    def features_folder(self) -> Path:
        return (self.folder and self.features) or (self.folder or files.CACHE) / FEATURES

    def checkpoints(self, run: Run) -> Path | None:
        return self.folder and _checkpoints(self.folder, run)

    def logs_of(self, run: Run) -> Path | None:
        return self.folder and self.logs and self.logs / run.key


def _checkpoints(folder: Path, run: Run) -> Path:
    return folder / f"{run.key}.checkpoints"


def discard_checkpoints(folder: Path, run: Run) -> None:
    """For once the run's result is written, or it has diverged."""
    shutil.rmtree(_checkpoints(folder, run), ignore_errors=True)


class Stepped(NamedTuple):
    key: str
    step: int


class Said(NamedTuple):
    text: str


class Finished(NamedTuple):
    key: str
    outcome: Result | FloatingPointError


class Ended(NamedTuple):
    """A job's last message."""

    error: BaseException | None = None


Message = Stepped | Said | Finished | Ended
Tell = Callable[[Message], None]


class WorkerDiedError(ChildProcessError):
    """Names the worker. Its job can be tried again."""


class Worker(Protocol):
    """A process that does one job after another, and keeps what they have in common."""

    def do(self, job: Job, tell: Tell) -> None:
        """Passes on the job's messages up to `Ended`, or raises `WorkerDiedError`."""

    def stop(self) -> None:
        """Ends the process at once. Another thread may be in `do`."""


class Crew(NamedTuple):
    """How many workers there is room for now, and how to start the one in a given place.

    Attributes:
        together: the most runs in a job.
    """

    size: Callable[[], int]
    start: Callable[[int], Worker]
    together: int = 1


class Executor(Protocol):
    def crew(self, runs: Sequence[Run]) -> contextlib.AbstractContextManager[Crew]:
        """Workers to suit these runs."""

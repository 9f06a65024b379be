"""Does a job, in whichever process gets it."""

import contextlib
import io
import time
import traceback
from collections.abc import Callable
from pathlib import Path

from domainshift.errors import UserError
from domainshift.recipes import Trained
from domainshift.runs.encoding import encoded
from domainshift.runs.job import Ended, Finished, Job, Result, Said, Stepped, Tell
from domainshift.runs.progress import quiet_backend
from domainshift.runs.run import Benchmark, Run

STEP_MESSAGE_SECONDS = 0.25
# For a worker that cannot reach the driver's folder.
OWN_FOLDER = Path("~/.cache/ada-dann")


def do(job: Job, tell: Tell) -> None:
    for run in job.runs:
        tell(Finished(run.key, _outcome(run, job, tell)))


def do_for_driver(job: Job, tell: Tell) -> None:
    """`do` in a worker process, whose printed lines and errors travel as messages."""
    quiet_backend()
    try:
        with contextlib.redirect_stdout(_Lines(tell)):
            do(job, tell)
    except (UserError, OSError) as error:
        tell(Ended(error))
    except Exception:  # as text, since a backend's own errors may not survive pickling
        tell(Ended(RuntimeError(f"A worker failed:\n{traceback.format_exc()}")))
    else:
        tell(Ended())


def train(run: Run, job: Job, tell: Tell) -> tuple[Benchmark, Trained]:
    """Returns the data as the network read it, and the model."""
    from domainshift.runs import training

    training.start()
    data = encoded(run, (job.folder or OWN_FOLDER) / "features")
    return data, training.train(run.training, data, step_teller(run, tell), job.checkpoints(run))


def step_teller(run: Run, tell: Tell) -> Callable[[int], None]:
    due = 0.0

    def on_step(step: int) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + STEP_MESSAGE_SECONDS
            tell(Stepped(run.key, step))

    return on_step


def _outcome(run: Run, job: Job, tell: Tell) -> Result | FloatingPointError:
    started = time.monotonic()
    try:
        return job.finish(run, *train(run, job, tell), started)
    except FloatingPointError as error:
        return FloatingPointError(str(error))  # without the traceback, which holds the model


class _Lines(io.TextIOBase):
    def __init__(self, tell: Tell) -> None:
        self._tell, self._unfinished = tell, ""

    def write(self, text: str) -> int:
        *lines, self._unfinished = (self._unfinished + text).split("\n")
        for line in lines:
            self._tell(Said(line))
        return len(text)

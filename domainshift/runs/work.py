"""Does a job, in whichever process gets it."""

import contextlib
import functools
import io
import time
import traceback
from collections.abc import Callable

from domainshift.errors import UserError
from domainshift.recipes import Trained
from domainshift.runs import together
from domainshift.runs.encoding import encoded
from domainshift.runs.job import Ended, Finished, Job, Result, Said, Stepped, Tell
from domainshift.runs.progress import quiet_backend
from domainshift.runs.run import Benchmark, Run

STEP_MESSAGE_SECONDS = 0.25


def do(job: Job, tell: Tell) -> None:
    started = time.monotonic()
    if len(job.runs) == 1:
        (run,) = job.runs
        tell(Finished(run.key, _outcome(lambda: job.finish(run, *train(run, job, tell), started))))
        return
    tellers = [step_teller(run, tell) for run in job.runs]

    def on_step(step: int) -> None:
        for teller in tellers:
            teller(step)

    seconds = None
    for run, trained in together.train(job.runs, on_step):
        seconds = seconds or (time.monotonic() - started) / len(job.runs)  # each run's share
        if isinstance(trained, FloatingPointError):
            tell(Finished(run.key, trained))
        else:
            own_start = time.monotonic() - seconds
            finish = functools.partial(job.finish, run, run.benchmark, trained, own_start)
            tell(Finished(run.key, _outcome(finish)))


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

    training.start(run.training)
    data = encoded(run, job.features_folder)
    folders = job.checkpoints(run), job.logs_of(run)
    return data, training.train(run.training, data, step_teller(run, tell), *folders)


def step_teller(run: Run, tell: Tell) -> Callable[[int], None]:
    due = 0.0

    def on_step(step: int) -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:
            due = now + STEP_MESSAGE_SECONDS
            tell(Stepped(run.key, step))

    return on_step


def _outcome(result: Callable[[], Result]) -> Result | FloatingPointError:
    try:
        return result()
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

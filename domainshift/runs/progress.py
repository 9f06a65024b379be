"""Shows a plan's progress and the time that it has left."""

import datetime
import logging
import os
import time
from collections.abc import Sequence
from typing import Self

from domainshift.runs.run import Run

# Without a terminal there are no bars, so a line is printed this often.
LOG_SECONDS = 60
# The first steps include compiling, so they say little of the pace.
SETTLING_STEPS = 100


def say(text: str) -> None:
    print(text, flush=True)


def quiet_backend() -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    logging.getLogger("tensorflow").addFilter(_is_not_about_tracing)
    for name in ("absl", "tensorflow"):
        logging.getLogger(name).addFilter(_is_a_warning)


def _is_a_warning(entry: logging.LogRecord) -> bool:
    return entry.levelno >= logging.WARNING


def _is_not_about_tracing(entry: logging.LogRecord) -> bool:
    # Every run builds a new model, which TensorFlow takes for needless tracing.
    return "retracing" not in entry.getMessage()


class Tracker:
    """A bar for each run under way. The time left follows from the work done, rounds included."""

    def __init__(self, runs: Sequence[Run]) -> None:
        from rich import console, progress

        # Lines then carry their run's number, as they no longer stand under its name.
        self.side_by_side = False
        self._left = {run: run.work() for run in runs}
        self._count, self._dropped = len(runs), 0
        self._numbers: dict[Run, int] = {}
        self._steps: dict[Run, int] = {}
        self._begun: dict[Run, float] = {}
        self._tasks: dict[Run, progress.TaskID] = {}
        self._done = 0.0
        self._started = self._logged = time.monotonic()
        screen = console.Console()
        self._bars = progress.Progress(
            progress.BarColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=screen,
            transient=True,
            disable=not screen.is_terminal,
        )

    def __enter__(self) -> Self:
        if not self._bars.disable:
            self._bars.start()
        return self

    def __exit__(self, *error: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def drop(self, run: Run) -> None:
        """Forgets a run that another process has finished."""
        del self._left[run]
        self._dropped += run not in self._numbers

    def start(self, run: Run) -> None:
        number = self._numbers.setdefault(run, len(self._numbers) + self._dropped + 1)
        say(f"[{number}/{self._count}] {run}")
        self._steps[run], self._begun[run] = 0, time.monotonic()
        self._tasks[run] = self._bars.add_task(f"{self._tag(run)}starting", total=self._left[run])

    def step(self, run: Run, step: int) -> None:
        self._steps[run] = step
        status = self._status(run) + self.time_left()
        self._bars.update(self._tasks[run], completed=run.work(step), description=status)
        if self._bars.disable and (now := time.monotonic()) - self._logged > LOG_SECONDS:
            self._logged = now
            say(f"    {'; '.join(map(self._status, self._steps))}{self.time_left()}")

    def note(self, run: Run | None, text: str) -> None:
        say(f"    {self._tag(run)}{text}")

    def interrupt(self, run: Run) -> None:
        del self._steps[run]
        self._bars.remove_task(self._tasks.pop(run))

    def finish(self, run: Run, summary: str) -> None:
        self.interrupt(run)
        self._done += self._left.pop(run)
        self.note(run, summary + self.time_left())

    def time_left(self) -> str:
        under_way = sum(run.work(step) for run, step in self._steps.items())
        if self._done + under_way < SETTLING_STEPS or not self._left:
            return ""
        now = time.monotonic()
        pace = (now - self._started) / (self._done + under_way)
        left = pace * (sum(self._left.values()) - under_way)
        # A run on a larger network than the earlier ones has a slower pace of its own.
        for run, step in self._steps.items():
            if step >= SETTLING_STEPS:
                left = max(left, (now - self._begun[run]) * (run.work() / run.work(step) - 1))
        return f", about {datetime.timedelta(seconds=round(left))} left in all"

    def _status(self, run: Run) -> str:
        return f"{self._tag(run)}step {self._steps[run]:,} of {run.training.total_steps:,}"

    def _tag(self, run: Run | None) -> str:
        return f"[{self._numbers[run]}] " if run and self.side_by_side else ""

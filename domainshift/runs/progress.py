"""Shows a plan's progress and the time that it has left."""

import contextlib
import datetime
import time
from collections.abc import Callable, Iterator, Sequence

from rich import progress
from rich.console import Console

from domainshift.runs.run import Run

# Without a terminal there is no bar, so a line is printed this often.
LOG_SECONDS = 60


def say(text: str) -> None:
    print(text, flush=True)


class Tracker:
    """Estimates the time left from the work done so far, in which rounds count too."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._left = {run: run.work() for run in runs}
        self._count = len(runs)
        self._done = self._seconds = 0.0

    def drop(self, run: Run) -> None:
        """Forgets a run that is finished, here or by another process."""
        self._left.pop(run, None)

    @contextlib.contextmanager
    def running(self, run: Run) -> Iterator[Callable[[int], None]]:
        """Shows one run. Gives the function to call with its steps done."""
        say(f"[{self._count - len(self._left) + 1}/{self._count}] {run}")
        console = Console()
        bar = progress.Progress(
            progress.BarColumn(),
            progress.TextColumn("{task.description}"),
            console=console,
            transient=True,
            disable=not console.is_terminal,
        )
        task = bar.add_task("starting", total=self._left[run])
        steps = run.training.total_steps
        started = logged = time.monotonic()

        def on_step(step: int) -> None:
            nonlocal logged
            now, work = time.monotonic(), run.work(step)
            status = f"step {step:,} of {steps:,}{self.time_left(work, now - started)}"
            bar.update(task, completed=work, description=status)
            if bar.disable and now - logged > LOG_SECONDS:
                logged = now
                say(f"    {status}")

        with bar:
            yield on_step
        self._seconds += time.monotonic() - started
        self._done += self._left.pop(run)

    def time_left(self, work: float = 0.0, seconds: float = 0.0) -> str:
        if self._done + work < 100 or not self._left:  # the first steps include compiling
            return ""
        left = (self._seconds + seconds) / (self._done + work) * (sum(self._left.values()) - work)
        return f", about {datetime.timedelta(seconds=round(left))} left in all"

"""Hands runs to workers of any kind, and tries again when one dies."""

import collections
import contextlib
import functools
import math
import queue
import threading
import time
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from domainshift.runs import together
from domainshift.runs.job import (
    Crew,
    Ended,
    Executor,
    Finish,
    Finished,
    Job,
    Message,
    Result,
    Said,
    Stepped,
    Worker,
    WorkerDiedError,
)
from domainshift.runs.local import ThisProcess
from domainshift.runs.progress import Tracker, say
from domainshift.runs.run import Run

ATTEMPTS = 3
# How often idle places look for claims that other processes have let go, and for new nodes.
LOOK_SECONDS = 2.0

# None is a run that another process finished.
Outcome = Result | FloatingPointError | None
Claim = Callable[[Run], contextlib.AbstractContextManager[bool]]


def outcomes(
    runs: Sequence[Run],
    executor: Executor,
    finish: Finish,
    folder: Path,
    claim: Claim = lambda run: contextlib.nullcontext(True),
    is_done: Callable[[Run], bool] = lambda run: False,
    features: Path | None = None,
    logs: Path | None = None,
) -> Generator[tuple[Run, Outcome], None, None]:
    """Yields each run once, as it ends and while it is still claimed. Closing stops the workers."""
    if not runs:
        return
    job_of = functools.partial(Job, finish=finish, folder=folder, features=features, logs=logs)
    with (
        executor.crew(runs) as crew,
        Tracker(runs) as tracker,
        contextlib.closing(_Scheduler(list(runs), crew, job_of, claim, is_done, tracker)) as plan,
    ):
        yield from plan.outcomes()


@dataclass
class _Place:
    """A worker, the runs that it has yet to finish, and the shared work that it holds."""

    worker: Worker
    runs: dict[str, Run] = field(default_factory=dict)
    shared: Hashable = None
    busy: bool = False
    thread: threading.Thread | None = None

    def close(self) -> None:
        self.worker.stop()
        if self.thread:
            self.thread.join()


@dataclass
class _Scheduler:
    waiting: list[Run]
    crew: Crew
    job_of: Callable[[list[Run]], Job]
    claim: Claim
    is_done: Callable[[Run], bool]
    tracker: Tracker

    def __post_init__(self) -> None:
        self._places: dict[int, _Place] = {}
        self._claims: dict[Run, contextlib.ExitStack] = {}
        self._deaths: collections.Counter[Run] = collections.Counter()
        self._inbox: queue.SimpleQueue[tuple[int, Message]] = queue.SimpleQueue()

    def outcomes(self) -> Iterator[tuple[Run, Outcome]]:
        while self.waiting or self._claims:
            yield from self._fill_places()
            if self.waiting or self._claims:
                yield from self._listen()

    def close(self) -> None:
        for place in self._places.values():
            place.close()
        for claim in self._claims.values():
            claim.close()

    def _fill_places(self) -> Iterator[tuple[Run, None]]:
        size = self.crew.size()
        self.tracker.side_by_side |= size > 1
        for number in sorted({*range(size), *self._places}):
            place = self._places.get(number)
            if place and place.busy:
                continue
            runs = (yield from self._claim_runs(place, size)) if number < size else []
            if runs:
                self._start(number, runs)
            elif place:  # another driver may be waiting for its cores
                self._places.pop(number).close()

    def _claim_runs(
        self, place: _Place | None, size: int
    ) -> Generator[tuple[Run, None], None, list[Run]]:
        """Returns the runs of that place's next job, and yields any that it finds done."""
        held = {other.shared for other in self._places.values()} - {None}
        even_share = math.ceil((len(self.waiting) + len(self._claims)) / size)

        def rank(run: Run) -> int:
            """First what this worker has begun, and last what another has."""
            if run.shared_work not in held:
                return 1
            return 0 if place and run.shared_work == place.shared else 2

        runs = yield from self._claim_first(sorted(self.waiting, key=rank), 1)
        if runs and (room := min(self.crew.together, even_share) - 1):
            runs += yield from self._claim_first(together.partners(runs[0], self.waiting), room)
        return runs

    def _claim_first(
        self, candidates: list[Run], most: int
    ) -> Generator[tuple[Run, None], None, list[Run]]:
        runs: list[Run] = []
        for run in candidates:
            if len(runs) == most:
                break
            with contextlib.ExitStack() as claim:
                if not claim.enter_context(self.claim(run)):
                    continue
                self.waiting.remove(run)
                if not self.is_done(run):
                    self._claims[run] = claim.pop_all()
                    runs.append(run)
                    continue
            self.tracker.drop(run)
            yield run, None
        return runs

    def _start(self, number: int, runs: list[Run]) -> None:
        if number not in self._places:
            self._places[number] = _Place(self.crew.start(number))
        place, job = self._places[number], self.job_of(runs)
        place.runs, place.shared = {run.key: run for run in runs}, runs[-1].shared_work
        place.busy = True
        for run in runs:
            self.tracker.start(run)

        def tell(message: Message) -> None:
            self._inbox.put((number, message))

        def show_or_tell(message: Message) -> None:
            if not self._show(place, message):
                tell(message)

        def relay() -> None:
            try:
                place.worker.do(job, tell)
            except BaseException as error:
                tell(Ended(error))

        if isinstance(place.worker, ThisProcess):  # in this thread, which Ctrl-C reaches
            place.worker.do(job, show_or_tell)
        else:
            place.thread = threading.Thread(target=relay, daemon=True)
            place.thread.start()

    def _listen(self) -> Iterator[tuple[Run, Outcome]]:
        """Until a job ends, or it is time to look around."""
        deadline = time.monotonic() + LOOK_SECONDS
        while (seconds := deadline - time.monotonic()) > 0:
            try:
                number, message = self._inbox.get(timeout=seconds)
            except queue.Empty:
                return
            place = self._places[number]
            if isinstance(message, Finished):
                yield from self._finish(place.runs.pop(message.key), message.outcome)
            elif isinstance(message, Ended):
                place.busy = False
                if message.error:
                    self._recover(number, message.error)
                return
            else:
                self._show(place, message)

    def _show(self, place: _Place, message: Message) -> bool:
        if isinstance(message, Stepped):
            self.tracker.step(place.runs[message.key], message.step)
        elif isinstance(message, Said):
            self.tracker.note(next(iter(place.runs.values()), None), message.text.strip())
        return isinstance(message, Stepped | Said)

    def _finish(
        self, run: Run, outcome: Result | FloatingPointError
    ) -> Iterator[tuple[Run, Outcome]]:
        with self._claims.pop(run):
            summary = outcome.record.summary if isinstance(outcome, Result) else str(outcome)
            self.tracker.finish(run, summary)
            yield run, outcome

    def _recover(self, number: int, error: BaseException) -> None:
        if not isinstance(error, WorkerDiedError):
            raise error
        place = self._places.pop(number)
        place.close()
        for run in place.runs.values():
            self._deaths[run] += 1
            if self._deaths[run] == ATTEMPTS:
                raise WorkerDiedError(
                    f"{error}, on the last of {ATTEMPTS} attempts at {run}. If memory ran out, "
                    "lower --workers or --together."
                )
            say(f"{error} during {run}. Trying again.")
            self.tracker.interrupt(run)
            self._claims.pop(run).close()
            self.waiting.insert(0, run)

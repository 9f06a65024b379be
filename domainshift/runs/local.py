"""Workers on this machine: this process, or several others with a share of the cores each."""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from multiprocessing.connection import Connection

from domainshift.runs import resources, together, work
from domainshift.runs.job import Crew, Ended, Job, Tell, WorkerDiedError
from domainshift.runs.progress import say
from domainshift.runs.run import Run


@dataclass(frozen=True)
class Local:
    """Has `workers` processes, each with `together` runs at once. None suits this machine."""

    workers: int | None = None
    together: int | None = None

    def count(self, runs: Sequence[Run]) -> int:
        if self.workers or len(runs) == 1:
            return min(self.workers or 1, len(runs))
        if not (find_spec("joblib") and find_spec("psutil")):  # a bare install of Keras and JAX
            return 1
        room = resources.free_bytes() // max(map(resources.peak_bytes, runs))
        count = min(len(runs), resources.usable_cores(), room)
        if count <= 1:
            return 1
        from feature_model import backend

        return count if backend.on_cpu() else 1

    @contextlib.contextmanager
    def crew(self, runs: Sequence[Run]) -> Iterator[Crew]:
        count, group = self.count(runs), self._group_size(runs)
        if count == 1:
            yield Crew(lambda: 1, lambda place: ThisProcess(), group)
            return
        say(f"Training in {count} worker processes.")
        yield Crew(lambda: count, lambda place: OtherProcess(place, count), group)

    def _group_size(self, runs: Sequence[Run]) -> int:
        if sum(together.kind(run) is not None for run in runs) < 2:
            return 1
        from feature_model import backend

        return together.group_size(self.together, backend.NAME, not backend.on_cpu())


IN_PROCESS = Local(workers=1)


class ThisProcess:
    def do(self, job: Job, tell: Tell) -> None:
        work.do(job, tell)
        tell(Ended())

    def stop(self) -> None:
        """There is no other process to end."""


class OtherProcess:
    def __init__(self, place: int, count: int) -> None:
        # Spawned, as a backend's threads do not survive a fork.
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end, place, count), daemon=True)
        self._reaping = threading.Lock()
        threads = len(share(range(resources.usable_cores()), place, count))
        with far_end, _environment(resources.thread_limits(threads) | resources.SHARING_A_GPU):
            self._process.start()

    def do(self, job: Job, tell: Tell) -> None:
        try:
            self._pipe.send(job)
            while not isinstance(message := self._pipe.recv(), Ended):
                tell(message)
        except (EOFError, OSError):
            code = self._exit_code()
            how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
            raise WorkerDiedError(f"Worker process {self._process.pid} {how}") from None
        tell(message)

    def stop(self) -> None:
        self._process.kill()
        self._exit_code()

    def _exit_code(self) -> int:
        with self._reaping:
            self._process.join()
            return self._process.exitcode or 0


def share(cores: Sequence[int], place: int, count: int) -> Sequence[int]:
    """One of `count` even shares. With more workers than cores, some have the same one."""
    first = place * len(cores) // count
    return cores[first : max(first + 1, (place + 1) * len(cores) // count)]


@contextlib.contextmanager
def _environment(changes: Mapping[str, str]) -> Iterator[None]:
    """For a process to inherit: libraries read their thread counts as they load."""
    before = {name: os.environ[name] for name in changes if name in os.environ}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name in changes:
            del os.environ[name]
        os.environ.update(before)


def _serve(pipe: Connection, place: int, count: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver hears Ctrl-C, and ends its workers
    resources.collect_garbage_rarely()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, share(sorted(os.sched_getaffinity(0)), place, count))
    threading.Thread(target=_exit_with_driver, daemon=True).start()
    with contextlib.suppress(EOFError, OSError):  # the driver is gone
        while True:
            work.do_for_driver(pipe.recv(), pipe.send)


def _exit_with_driver() -> None:
    driver = multiprocessing.parent_process()
    assert driver
    driver.join()
    os._exit(1)

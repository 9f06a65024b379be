"""Watches the memory of a process and its children from outside."""

import contextlib
import itertools
import threading
from collections.abc import Iterator

import psutil

SAMPLE_SECONDS = 0.02
# Listing the children reads the whole process table, which would disturb the timing.
SAMPLES_PER_LISTING = 50


class Peak:
    """The largest sum of their resident sizes, in bytes, over all the spells of `watching`."""

    def __init__(self, pid: int) -> None:
        self._process = psutil.Process(pid)
        self.before = self.most = _resident(self._process)

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        done = threading.Event()
        watcher = threading.Thread(target=self._watch, args=(done,))
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()

    def _watch(self, done: threading.Event) -> None:
        family = [self._process]
        for sample in itertools.count(1):
            finished = done.wait(SAMPLE_SECONDS)
            if sample % SAMPLES_PER_LISTING == 0:
                with contextlib.suppress(psutil.NoSuchProcess):
                    family[1:] = self._process.children(recursive=True)
            self.most = max(self.most, sum(map(_resident, family)))
            if finished:
                return


def _resident(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.NoSuchProcess:
        return 0

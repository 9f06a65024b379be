"""Runs the contenders of `photo_streaming.py`, each in a new process."""

import multiprocessing
import resource
import statistics
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any


def peak_bytes(who: int = resource.RUSAGE_SELF) -> int:
    return (1 if sys.platform == "darwin" else 1024) * resource.getrusage(who).ru_maxrss


def medians(contenders: Mapping[str, Sequence[Any]], repeats: int) -> dict[str, list[float]]:
    """Calls each `(function, *args)` in turn, in new processes, and gives its figures' medians."""
    turns = [[_in_new_process(*job) for job in contenders.values()] for _ in range(repeats)]
    return {
        name: [statistics.median(figure) for figure in zip(*own, strict=True)]
        for name, own in zip(contenders, zip(*turns, strict=True), strict=True)
    }


def _in_new_process(function: Callable[..., Any], *args: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *args).result()

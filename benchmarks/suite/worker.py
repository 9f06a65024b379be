"""What runs inside a program's process. See `programs` for what a work is."""

import ctypes
import gc
import importlib
import os
import sys
import time
from collections.abc import Callable
from typing import Any

from domainshift.runs.progress import quiet_backend

Turn = Callable[[], Any]

_turns: list[Turn] = []


class Parts(dict[str, float]):
    """What a turn returns to report figures of its own, beside its wall time."""


def seconds(function: Callable[..., Any], *args: Any) -> float:
    started = time.perf_counter()
    function(*args)
    return time.perf_counter() - started


def start(module: str, environment: dict[str, str]) -> int:
    os.environ.update(environment)
    quiet_backend()
    importlib.import_module(module)
    return os.getpid()


def prepare(module: str, work: str, settings: dict[str, Any]) -> float:
    return seconds(lambda: _turns.append(getattr(sys.modules[module], work)(**settings)))


def take_turn() -> dict[str, float]:
    started = time.perf_counter()
    result = _turns[-1]()
    return {"wall": time.perf_counter() - started, **(result if isinstance(result, Parts) else {})}


def release() -> None:
    """Hands the work's memory back, so that it does not count towards the next one's peak."""
    _turns.clear()
    if keras := sys.modules.get("keras"):
        keras.backend.clear_session(free_memory=False)
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # only glibc has it
        trim(0)

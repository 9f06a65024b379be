"""What a case measures with: races between programs, and whole commands."""

import contextlib
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from suite import worker
from suite.inputs import Inputs
from suite.memory import Peak
from suite.programs import OURS, Program

SCRIPTS = Path(__file__).resolve().parents[2] / "experiments"

T = TypeVar("T")


@dataclass(frozen=True)
class Measured:
    """Times are in seconds and memory in bytes. `parts` has "wall", and the turn's own figures."""

    parts: dict[str, float]
    peak: int
    before: int = 0
    start_up: float | None = None
    warm_up: float | None = None

    @property
    def wall(self) -> float:
        return self.parts["wall"]


# By the program's name, with the product first. None is a peer that is not installed.
Race = dict[str, Measured | None]


class _Process(NamedTuple):
    pool: ProcessPoolExecutor
    pid: int
    start_up: float


class Bench(contextlib.ExitStack):
    """Serves one case. Each program has one process, which all the case's races share."""

    def __init__(self, inputs: Inputs, turns: int, smoke: bool) -> None:
        super().__init__()
        self.inputs, self.smoke, self.turns = inputs, smoke, 1 if smoke else turns
        self._processes: dict[str, _Process] = {}

    def size(self, full: T, smoke: T) -> T:
        return smoke if self.smoke else full

    def race(
        self, work: str, programs: Sequence[Program], once: bool = False, **settings: Any
    ) -> Race:
        """Warms each program up on the same settings. Then they take turns, one at a time."""
        present = [program for program in programs if program.installed]
        peaks = {program.name: Peak(self._process(program).pid) for program in present}

        def call(program: Program, *job: Any) -> Any:
            with peaks[program.name].watching():
                return self._process(program).pool.submit(*job).result()

        warm_ups = [call(p, worker.prepare, p.module, work, settings | p.options) for p in present]
        count = 1 if once else self.turns
        turns = [[call(program, worker.take_turn) for program in present] for _ in range(count)]
        race: Race = dict.fromkeys(program.name for program in programs)
        for program, warm_up, *own in zip(present, warm_ups, *turns, strict=True):
            process, peak = self._process(program), peaks[program.name]
            parts = {part: statistics.median(turn[part] for turn in own) for part in own[0]}
            race[program.name] = Measured(parts, peak.most, peak.before, process.start_up, warm_up)
            process.pool.submit(worker.release).result()
        return race

    def script(self, name: str, program: Program = OURS, /, **flags: Any) -> Measured:
        """Runs one of the product's scripts, from its start to its exit."""
        command = [sys.executable, str(SCRIPTS / f"{name}.py")]
        command += [f"--{flag}" if v is True else f"--{flag}={v}" for flag, v in flags.items()]
        with tempfile.TemporaryFile("w+") as log:
            started, environment = time.perf_counter(), os.environ | program.environment
            with subprocess.Popen(command, stdout=log, stderr=log, env=environment) as process:
                peak = Peak(process.pid)
                with peak.watching():
                    process.wait()
            wall = time.perf_counter() - started
            if process.returncode and "help" not in flags:  # absl ends `--help` with status 1
                log.seek(0)
                raise RuntimeError(f"{' '.join(command)} failed:\n{log.read()[-2000:]}")
        return Measured({"wall": wall}, peak.most)

    def _process(self, program: Program) -> _Process:
        if program.name not in self._processes:
            started = time.perf_counter()
            pool = self.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
            pid = pool.submit(worker.start, program.module, program.environment).result()
            self._processes[program.name] = _Process(pool, pid, time.perf_counter() - started)
        return self._processes[program.name]

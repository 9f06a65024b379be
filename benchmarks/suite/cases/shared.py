"""Measurements that several cases make."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from domainshift import recipes
from suite.bench import Bench, Measured, Race
from suite.inputs import DIGIT_SIZE
from suite.programs import OURS, TUNED, Program
from suite.rows import Row, compared

PAPER = recipes.ADA()
SMALL_COUNT, USUAL_COUNT = 1000, 10_000
CPU_CHUNKS, GPU_CHUNKS = (32, 64, 128, 256), (512, 1024, 2048, 4096)


def at_its_best(
    bench: Bench,
    peer: Program = TUNED,
    precision: str = "float32",
    network: str | None = None,
    size: tuple[int, int] = DIGIT_SIZE,
) -> Program:
    """PyTorch with the size of chunk that suits it best. The search counts towards no time."""
    large = peer.options.get("device") == "cuda" or network == "light"
    chunks = bench.size(GPU_CHUNKS if large else CPU_CHUNKS, (16, 32))
    recipe, source = recipes.ADA(precision=precision), bench.inputs.digits(max(chunks), size)
    settings: dict[str, Any] = {"recipe": recipe, "source": source, "network": network}
    tried = bench.race("try_chunks", [peer], once=True, chunks=chunks, **settings)[peer.name]
    return peer.using(chunk=min(chunks, key=lambda size: tried.parts[str(size)])) if tried else peer


def step_and_round_rows(table: str, label: str, race: Race) -> Iterator[Row]:
    yield from compared(table, f"Step, {label}", race, lambda parts: parts["step"], "ms")
    yield from compared(table, f"Round, per image, {label}", race, lambda p: p["image"], "ms")


def k3_rows(table: str, label: str, race: Race, targets: Mapping[str, float]) -> Iterator[Row]:
    """The paper's run, from a race of `step_and_round`."""

    def projected(parts: dict[str, float]) -> float:
        return PAPER.steps * parts["step"] + PAPER.rounds * USUAL_COUNT * parts["image"]

    yield from step_and_round_rows(table, label, race)
    yield from compared(table, f"K = 3 run, {label}, **projected**", race, projected, "s", targets)


def beside_script(
    bench: Bench, script: Measured, peer: Program, work: str, name: str = OURS.name, **settings: Any
) -> Race:
    """A script's whole time, and the peer's for that work with its start-up and warm-up."""
    other = bench.race(work, [peer], once=True, **settings)[peer.name]
    if other:
        whole = (other.start_up or 0) + (other.warm_up or 0) + other.wall
        other = dataclasses.replace(other, parts={"wall": whole}, start_up=None, warm_up=None)
    return {name: script, peer.name: other}

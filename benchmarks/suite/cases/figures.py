"""Figure 1 through its own scripts, on the CPU and on a GPU."""

import dataclasses
import statistics
from collections.abc import Iterator
from typing import Any

from domainshift import data, recipes
from domainshift.runs.together import GROUP_SIZE
from suite.bench import Bench, Measured, Race
from suite.cases.shared import PAPER, USUAL_COUNT, at_its_best, beside_script, k3_rows
from suite.inputs import Images
from suite.programs import EAGER, GRAPHS, OURS, OURS_GPU, TUNED, Program, gpu_name
from suite.rows import NOT_MEASURED, Row, bounded, compared

# The sizes of the paper's test sets.
TARGET_COUNTS = {"svhn": 26_032, "mnistm": 9001, "syn": 9553, "usps": 2007}
SHORT_STEPS, FEWEST_STEPS = 320, PAPER.rounds + 1
DROPOUT = 0.5
PANEL_TARGET, HELP_SECONDS, REDRAW_SECONDS = 2.0, 1, 3
GPU_K3_TARGET, GPU_MODEL_TARGET, FIGURE_SECONDS = 5.0, 2.0, 15 * 60


def top_panel(bench: Bench) -> Iterator[Row]:
    peer, table = at_its_best(bench), "Figure 1b's top panel, shortened"
    start_up, flags = _panel(bench, OURS, peer, FEWEST_STEPS)
    whole, steps = start_up, bench.size(SHORT_STEPS, FEWEST_STEPS)
    if steps > FEWEST_STEPS:
        whole, flags = _panel(bench, OURS, peer, steps)
    yield from compared(table, f"Whole, {steps} steps", whole, targets={TUNED.name: PANEL_TARGET})
    yield from compared(table, f"Start-up: {FEWEST_STEPS} steps", start_up)
    if whole is not start_up:
        yield from compared(table, "Whole less start-up", _less(whole, start_up))

    for work, given, most in (
        ("`fig1b --help`", {"help": True}, HELP_SECONDS),
        ("Redrawing the finished top panel", flags, REDRAW_SECONDS),
    ):
        turns = [bench.script("fig1b", **given) for _ in range(bench.turns)]
        wall, peak = statistics.median(t.wall for t in turns), max(t.peak for t in turns)
        yield bounded("Against the clock", work, Measured({"wall": wall}, peak), most)


def gpu(bench: Bench) -> Iterator[Row]:
    if not (gpu_name() and OURS_GPU.installed):
        for work, target in (
            (f"K = 3 run, against {EAGER.name}", f"≥ {GPU_K3_TARGET:g}×"),
            (f"Per model with `--together`, against {GRAPHS.name}", f"≥ {GPU_MODEL_TARGET:g}×"),
            ("All of Figure 1, ten runs", f"≤ {FIGURE_SECONDS} s"),
        ):
            yield {"Table": "GPU", "Work": work, "Target": target, "Verdict": NOT_MEASURED}
        return

    eager = at_its_best(bench, EAGER)
    recipe = recipes.ADA(rounds=1, steps=bench.size(1000, 2))
    source = bench.inputs.digits(bench.size(USUAL_COUNT, 32))
    race = bench.race("step_and_round", [OURS_GPU, eager], recipe=recipe, source=source)
    yield from k3_rows("GPU", "float32", race, {EAGER.name: GPU_K3_TARGET})

    steps, runs = bench.size((PAPER.steps, 3), (FEWEST_STEPS, 1))
    graphs, models = GRAPHS.using(**eager.options), len(_trainings(steps, runs))
    race, flags = _panel(bench, OURS_GPU, graphs, steps, runs, together=GROUP_SIZE)
    work, targets = f"Per model of {models}, with `--together`", {GRAPHS.name: GPU_MODEL_TARGET}
    yield from compared("GPU", work, race, lambda parts: parts["wall"] / models, "s", targets)

    flags |= {"panels": "all", "runs": bench.size(10, 1), "out": bench.inputs.new_folder()}
    halves = [bench.script(name, OURS_GPU, **flags) for name in ("fig1a", "fig1b")]
    whole = Measured({"wall": sum(h.wall for h in halves)}, max(h.peak for h in halves))
    yield bounded("Against the clock", "All of Figure 1 on the GPU", whole, FIGURE_SECONDS)


def figure_data(bench: Bench, steps: int) -> tuple[Images, dict[str, Images], dict[str, Any]]:
    """A source and targets that shrink with the steps, and the flags that name them."""

    def shrunk(count: int) -> int:
        return max(count * steps // PAPER.steps, PAPER.batch_size)

    inputs = bench.inputs
    source = inputs.digits(shrunk(USUAL_COUNT))
    targets = {n: inputs.shifted_digits(shrunk(TARGET_COUNTS[n])) for n in data.DIGIT_TARGETS}
    named = {"mnist_train": source} | {f"{name}_test": each for name, each in targets.items()}
    flags = {"data_dir": inputs.as_data_dir(named), "steps": steps, "out": inputs.new_folder()}
    return source, targets, flags


def _trainings(steps: int, runs: int) -> list[recipes.Training]:
    bars = [recipes.ERM(steps=steps), recipes.ERM(steps=steps, dropout=DROPOUT)]
    bars += [recipes.ADA(steps=steps, rounds=k) for k in range(1, PAPER.rounds + 1)]
    return [bar.with_seed(seed) for seed in range(runs) for bar in bars]


def _panel(
    bench: Bench, ours: Program, peer: Program, steps: int, runs: int = 1, **more: Any
) -> tuple[Race, dict[str, Any]]:
    """The race, and the script's flags."""
    source, targets, flags = figure_data(bench, steps)
    flags |= {"panels": "top", "runs": runs, **more}
    script, trainings = bench.script("fig1b", ours, **flags), _trainings(steps, runs)
    if len(list(flags["out"].glob("records/*.json"))) != len(trainings):
        raise RuntimeError("The top panel's runs are no longer those that the peer trains.")
    work: dict[str, Any] = {"trainings": trainings, "source": source, "scored": [*targets.values()]}
    return beside_script(bench, script, peer, "whole_runs", ours.name, **work), flags


def _less(whole: Race, part: Race) -> Race:
    return {
        name: each and other and dataclasses.replace(each, parts={"wall": each.wall - other.wall})
        for (name, each), other in zip(whole.items(), part.values(), strict=True)
    }

"""Times MNIST → MNIST-M's training beside ADAPT and skada. Needs `adapt` and `skada[deep]`.

Each contender runs in its own process, in turn. A first `fit` warms it up, and a second is timed.
"""

import dataclasses
import sys
import time
from collections.abc import Callable
from typing import Any

import dann_peers
import numpy as np
from absl import flags
from timing import medians, seconds

from domainshift import cli, data, recipes

DATA_DIR = cli.data_dir_flag()
STEPS = flags.DEFINE_integer("steps", 250, "Steps to time.", lower_bound=1)
BATCH_SIZE = flags.DEFINE_integer("batch_size", recipes.dann.MNIST.batch_size, "Per domain.")
REPEATS = flags.DEFINE_integer("repeats", 3, "Turns each; the median counts.", lower_bound=1)

TARGET = 2.0


def ours(
    recipe: recipes.DANN, x: np.ndarray, y: np.ndarray, target: np.ndarray
) -> Callable[[], Any]:
    from domainshift.runs import training

    training.start(recipe)
    model = recipe.build(classes=10)
    return lambda: recipe.fit(model, x, y, target=target)


def timed(
    prepare: Callable[..., Callable[[], Any]],
    recipe: recipes.DANN,
    source: data.Source,
    target: data.Domain,
) -> tuple[float, float]:
    """The seconds of start-up and compiling, and of a step."""
    source_rows, target_rows = (
        np.arange(recipe.steps * recipe.batch_size) % len(each) for each in (source, target)
    )
    arrays = source.inputs(source_rows), source.labels[source_rows], target.inputs(target_rows)
    started = time.perf_counter()
    fit = prepare(recipe, *arrays)
    fit()
    first, second = time.perf_counter() - started, seconds(fit)
    return first - second, second / recipe.steps


def main() -> None:
    recipe = dataclasses.replace(recipes.dann.MNIST, steps=STEPS.value, batch_size=BATCH_SIZE.value)
    source = data.load_source("mnist", DATA_DIR.value)
    job = (recipe, source, data.load_unlabelled("mnistm", DATA_DIR.value))
    programs = {"ada-dann": ours, "ADAPT": dann_peers.adapt, "skada": dann_peers.skada}
    timings = medians({name: (timed, f, *job) for name, f in programs.items()}, REPEATS.value)
    ratios = {name: step / timings["ada-dann"][1] for name, (_, step) in timings.items()}
    print("| Program | Start-up, s | Step, ms | Ratio |\n|---|---|---|---|")
    for name, (start_up, step) in timings.items():
        print(f"| {name} | {start_up:.1f} | {1e3 * step:.1f} | {ratios[name]:.2f} |")
    if min(ratios["ADAPT"], ratios["skada"]) < TARGET:
        sys.exit(f"Missed the target of {TARGET:g}× the faster peer.")


if __name__ == "__main__":
    cli.run(main)

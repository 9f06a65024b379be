"""Times the FCN's training step and ascent step beside PyTorch, at batch 8. Needs `torch`.

Each contender runs in its own process, in turn. Start-up and compiling are left out, and shown.
"""

import sys
import time
from typing import Any

import numpy as np
from absl import flags
from timing import medians, seconds

from domainshift import cli, data
from domainshift.recipes.segmentation import ERM

DATA_DIR = cli.data_dir_flag()
BACKBONE = cli.backbone_flag()
SIZE = cli.size_flag()
STEPS = flags.DEFINE_integer("steps", 10, "Steps of each kind to time.", lower_bound=1)
REPEATS = flags.DEFINE_integer("repeats", 3, "Turns each; the median counts.", lower_bound=1)

USUAL, TUNED = "PyTorch, usual", "PyTorch, tuned"
TARGETS = {USUAL: 2.0, TUNED: 1.0}

Timing = tuple[float, float, float]


def time_ours(x: np.ndarray, y: np.ndarray, recipe: ERM) -> Timing:
    """A real `fit`, and a chunk of a round with the measuring before and after it."""
    started = time.perf_counter()
    from ada.ascent import Ascent, Objective
    from domainshift.runs import training
    from feature_model.examples import Examples
    from feature_model.losses import ExampleLoss

    training.start(recipe)
    model = recipe.build(int(y[y != data.IGNORED].max()) + 1, x.shape[1:])
    recipe.fit(model, x, y, steps_per_epoch=2)
    ascent = Ascent(model.split, ExampleLoss(model.loss, model.split), Objective(), 2)
    ascent.compile(xla=bool(model.jit_compile)).move(Examples(x, y), 0.25)
    start_up, ascent.steps = time.perf_counter() - started, recipe.steps
    step, climb = seconds(recipe.fit, model, x, y), seconds(ascent.move, Examples(x, y), 0.25)
    return start_up, step / recipe.steps, climb / recipe.steps


def time_peer(x: np.ndarray, y: np.ndarray, recipe: ERM, tuned: bool) -> Timing:
    started = time.perf_counter()
    from torch_fcn import Peer

    peer = Peer(x, y, recipe.backbone, recipe.precision, tuned)
    peer.train(2)
    peer.ascend(2)
    start_up, steps = time.perf_counter() - started, recipe.steps
    return start_up, seconds(peer.train, steps) / steps, seconds(peer.ascend, steps) / steps


def main() -> None:
    scenes = data.load_scenes("camvid-day", "train", DATA_DIR.value, size=cli.size(SIZE))
    rows, missed = slice(None, None, len(scenes) // ERM.batch_size + 1), []
    print("| Precision | Program | Start-up, s | Training, ms | Ratio | Ascent, ms | Ratio |")
    print("|---" * 7 + "|")
    for precision in ("float32", "bfloat16"):
        recipe = ERM(backbone=BACKBONE.value, steps=STEPS.value, precision=precision)
        job = (scenes.inputs(rows), scenes.labels[rows], recipe)
        programs: dict[str, Any] = {"ada-dann": (time_ours, *job), TUNED: (time_peer, *job, True)}
        if precision == "float32":
            programs[USUAL] = (time_peer, *job, False)
        timings = medians(programs, REPEATS.value)
        for name, (start_up, *steps) in timings.items():
            ratios = np.divide(steps, timings["ada-dann"][1:])
            cells = (f"{1e3 * s:.0f} | {ratio:.2f}" for s, ratio in zip(steps, ratios, strict=True))
            print(f"| {precision} | {name} | {start_up:.1f} | {' | '.join(cells)} |", flush=True)
            if ratios.min() < TARGETS.get(name, 0):
                missed.append(f"{TARGETS[name]:g}× {name} in {precision}")
    if missed:
        sys.exit(f"Missed: {'; '.join(missed)}.")


if __name__ == "__main__":
    cli.run(main)

"""Finds the step size that raises the loss by a given amount."""

import math
from typing import NamedTuple

import numpy as np

from ada.ascent import Ascent
from feature_model.examples import Examples

# What the paper's setting (step 1/32, γ=1) adds to the mean loss in a round on MNIST.
PAPER_RISE = 0.07
PAPER_GAMMA = 1.0
# A probe holds 512 digits, or as many values in larger examples.
PROBE_VALUES, SMALLEST_PROBE, LARGEST_PROBE = 512 * 32 * 32 * 3, 16, 512
TOLERANCE = 0.02
# A search that reaches less than this share of its goal has failed.
LEAST_SHARE = 0.25
TRIALS = 20
LARGEST_FACTOR = 8.0


class Calibration(NamedTuple):
    step_size: float
    rise: float
    goal: float

    @property
    def reached(self) -> bool:
        return self.rise >= LEAST_SHARE * self.goal

    def require_goal(self) -> "Calibration":
        if not self.reached:
            raise ValueError(
                f"No step size raises the loss by {self.goal:g}: the nearest rise is "
                f"{self.rise:.2g}. Either the network is so sure of these examples that the cost "
                "holds them in place, or the loss has no gradient by the inputs. Lower `gamma`, "
                "`min_steps` or `loss_rise`, or give `step_size`."
            )
        return self


def probe_size(x: np.ndarray) -> int:
    """How many examples like those of `x` stand for all of them."""
    return min(max(PROBE_VALUES // math.prod(x.shape[1:]), SMALLEST_PROBE), LARGEST_PROBE)


@np.errstate(all="ignore")  # a trial step may be far too long
def calibrate(ascent: Ascent, probe: Examples, goal: float) -> Calibration:
    """The step size at which the mean loss of `probe` rises nearest to `goal`.

    A gamma above the paper's is left out of the search: a longer step would undo it, and every
    gamma would give the same rise. It only shortens the step, until nothing overshoots.
    """
    found = _search(ascent, probe, goal, min(ascent.objective.gamma, PAPER_GAMMA))
    step = found.step_size
    if ascent.objective.gamma > PAPER_GAMMA:
        for _ in range(TRIALS):
            if ascent.move(probe, step).gain.mean() >= 0:
                break
            step /= 4
    return found._replace(step_size=step)


def _search(ascent: Ascent, probe: Examples, goal: float, gamma: float) -> Calibration:
    # Starting from the gradient's size and moving by ratios makes the inputs' scale irrelevant.
    slope = ascent.steps * ascent.squared_gradient(probe)
    if not 0 < slope < math.inf:
        return Calibration(0.0, 0.0, goal)
    step, too_short, too_long = goal / slope, 0.0, math.inf
    rises = {0.0: 0.0}
    for _ in range(TRIALS):
        moved = ascent.move(probe, step, gamma)
        rise = float(moved.loss_rise.mean())
        # Steps that overshoot also raise the loss, but they lower what the ascent maximises.
        if moved.gain.mean() >= 0 and math.isfinite(rise):
            rises[step] = rise
        if rises.get(step, math.inf) < goal:
            too_short = step
        else:
            too_long = step
        if abs(rises.get(step, 0) - goal) <= TOLERANCE * goal or too_long < 1.01 * too_short:
            break
        step = _next_step(too_short, too_long, rises, goal)
    step = min(rises, key=lambda step: abs(rises[step] - goal))
    return Calibration(step, rises[step], goal)


def _next_step(too_short: float, too_long: float, rises: dict[float, float], goal: float) -> float:
    def in_proportion(step: float) -> float:
        factor = goal / max(rises.get(step, math.inf), 1e-30)
        return step * min(max(factor, 1 / LARGEST_FACTOR), LARGEST_FACTOR)

    if too_long == math.inf:
        return max(in_proportion(too_short), 1.5 * too_short)
    if too_short == 0:
        return in_proportion(too_long)
    share = 0.5
    if too_long in rises and rises[too_short] > 0:
        share = math.log(goal / rises[too_short]) / math.log(rises[too_long] / rises[too_short])
    return float(too_short * (too_long / too_short) ** min(max(share, 0.1), 0.9))

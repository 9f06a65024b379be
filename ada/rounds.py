"""What ADA does between training steps."""

import warnings
from dataclasses import asdict, dataclass, field
from typing import Any

import keras
import numpy as np

from ada import calibration
from ada.ascent import Ascent, Moved, chunk_size
from feature_model import batch_norm
from feature_model.examples import Examples
from feature_model.feeds import Pool
from feature_model.progress import Progress

# Below this rise, ADA is ERM in all but name.
IDLE_RISE = calibration.PAPER_RISE / 1000
KEPT_EXAMPLES = 10
FIRST_RECALIBRATION = 16
STATISTICS_BATCH = 64
# Batch statistics count as stale if fresh ones make the squared gradient this much larger.
STALE_FACTOR = 100


@dataclass(frozen=True)
class Round:
    """What one ascent did, as means over its examples.

    Attributes:
        step: the training steps done before it.
        step_size: the one given, or the calibrated one.
        change: the absolute change of an input value, in the inputs' units.
        rho: the transport cost reached, in the units that gamma multiplies.
        loss_before, loss_rise: the loss of the drawn examples, and how much it rose.
        examples: the first few inputs, stacked as (before, after).
    """

    step: int
    step_size: float
    change: float
    rho: float
    loss_before: float
    loss_rise: float
    examples: np.ndarray = field(repr=False, compare=False)

    def __str__(self) -> str:
        return (
            f"ADA at step {self.step}: step size {self.step_size:.3g}, inputs moved "
            f"{self.change:.3g}, rho {self.rho:.3g}, loss {self.loss_before:.3g} "
            f"{self.loss_rise:+.3g}"
        )


@dataclass
class Tally:
    """What a report needs from an ascent's chunks."""

    measures: np.ndarray  # a row for each of `Moved`'s fields after `x`
    examples: np.ndarray
    done: int = 0

    @classmethod
    def of(cls, x: np.ndarray) -> "Tally":
        """An empty one, for inputs of this shape."""
        examples = np.zeros((2, min(len(x), KEPT_EXAMPLES), *x.shape[1:]), x.dtype)
        return cls(np.zeros((len(Moved._fields) - 1, len(x)), "float32"), examples)

    def add(self, drawn: Examples, moved: Moved) -> None:
        rows = slice(self.done, self.done + drawn.size)
        self.measures[:, rows] = moved.require_finite()[1:]
        for kept, x in zip(self.examples[:, rows], (drawn.x, moved.x), strict=True):
            kept[:] = x[: len(kept)]
        self.done = rows.stop

    def as_round(self, step: int, step_size: float) -> Round:
        change, cost, loss_before, loss_rise, _ = (float(row.mean()) for row in self.measures)
        return Round(step, step_size, change, cost, loss_before, loss_rise, self.examples)


class _Ascents(keras.callbacks.Callback):
    # Under JAX, reading `self.model` also fetches the weights from the running fit.

    _due: Any

    def __init__(self, progress: Progress, ascent: Ascent) -> None:
        super().__init__()
        self.progress, self.ascent = progress, ascent
        self.probe_size = calibration.probe_size(progress.feed.first(1).x)
        self._calibrated = False

    @property
    def step_size(self) -> float:
        return float(self.model.current_step_size.numpy())

    def get_state(self) -> dict[str, Any]:
        reports = list(map(asdict, self.model.reports))
        return {"due": self._due, "calibrated": self._calibrated, "reports": reports}

    def set_state(self, state: dict[str, Any]) -> None:
        self._due, self._calibrated = state["due"], state["calibrated"]
        self.model.reports.extend(Round(**report) for report in state["reports"])

    def prepare(self, may_wait: bool = False) -> None:
        """Readies the network and the step size for the ascents that follow."""
        model = self.model
        if batch_norm.learning_layers(model.split):
            self._catch_up_batch_norm()
        if model.step_size is None:
            probe = self.progress.feed.sample(self.probe_size)
            found = calibration.calibrate(self.ascent, probe, model.loss_rise)
            # Later on, a network that has grown sure of its data is no reason to lose the run.
            if not (self._calibrated or may_wait):
                found.require_goal()
            self._calibrated |= found.reached
            model.current_step_size.assign(found.step_size if self._calibrated else 0.0)

    def _catch_up_batch_norm(self) -> None:
        """With stale statistics, a deep network in inference mode can be flat in its inputs."""
        split = self.model.split
        batch = self.progress.feed.sample(min(STATISTICS_BATCH, self.probe_size))
        state = [(weight, weight.numpy()) for weight in split.network.non_trainable_variables]
        stale = self.ascent.squared_gradient(batch)
        batch_norm.estimate_afresh(split, batch.x)
        if self.ascent.squared_gradient(batch) <= STALE_FACTOR * stale:
            for weight, value in state:
                weight.assign(value)

    def report(self, tally: Tally) -> None:
        model = self.model
        report = tally.as_round(self.progress.step, self.step_size)
        climbs = report.step_size and model.objective.direction == "gradient"
        if climbs and not model.reports and abs(report.loss_rise) < IDLE_RISE:
            warnings.warn(
                f"The ascent raised the loss by only {report.loss_rise:.2g}, so ADA will act like "
                "plain training. Lower `gamma`, or leave `step_size` unset to calibrate it.",
                stacklevel=2,
            )
        model.reports.append(report)
        if self.params["verbose"] != 0:
            print(f"\n{report}", flush=True)


def due_steps(rounds: int, min_steps: int, planned: int, last_pause: int) -> list[int]:
    """The steps done before each round."""
    if last_pause < rounds * min_steps:
        raise ValueError(
            f"This fit of {planned} steps is too short for rounds={rounds} with "
            f"min_steps={min_steps}: it must go on after step {rounds * min_steps}. Train for "
            "longer, or lower `rounds` or `min_steps`."
        )
    return [min_steps * number for number in range(1, rounds + 1)]


class Pooled(_Ascents):
    """Algorithm 1: after every `min_steps` steps, adds a moved copy of part of the pool."""

    def __init__(self, progress: Progress, ascent: Ascent, rounds: int, min_steps: int) -> None:
        super().__init__(progress, ascent)
        self._due = due_steps(rounds, min_steps, progress.planned, progress.last_pause)
        # The round under way: the rows that it drew, and what it has moved of them.
        self._round: tuple[np.ndarray, Tally] | None = None

    def get_state(self) -> dict[str, Any]:
        under_way = self._round and {"drawn": self._round[0], "tally": asdict(self._round[1])}
        return {**super().get_state(), "round": under_way}

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        if under_way := state["round"]:
            self._round = under_way["drawn"], Tally(**under_way["tally"])

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        # Several are due at once in a fit with an `initial_epoch`, whose pool starts empty.
        while self._due and self._due[0] <= self.progress.step:
            self._finish_round()
            del self._due[0]
            self.progress.checkpoint(at_once=True)

    def _finish_round(self) -> None:
        pool = self.progress.feed
        assert isinstance(pool, Pool)
        x = pool.source.x
        if self._round is None:
            self.prepare()
            self._round = pool.draw(len(x)), Tally.of(x)
        drawn, tally = self._round
        for _, chunk, moved in self.ascent.move_in_chunks(
            lambda rows: pool.rows(drawn[rows]),
            total=len(x),
            size=chunk_size(x),
            step_size=self.step_size,
            done=tally.done,
        ):
            tally.add(chunk, moved)
            pool.append(chunk._replace(x=np.asarray(moved.x)))
            self.progress.checkpoint()
        self.report(tally)
        self._round = None

    def on_train_end(self, logs: Any = None) -> None:
        if self._due and self.model.stop_training:
            epoch = self._due[-1] // self.progress.steps_per_epoch
            warnings.warn(
                f"A callback stopped the fit at step {self.progress.step}, with {len(self._due)} "
                f"of ADA's rounds still to come. Give EarlyStopping start_from_epoch={epoch}, or "
                "lower `min_steps`.",
                stacklevel=2,
            )


class Online(_Ascents):
    """Keeps `train_step`'s step size calibrated, and reports on the ascent after each epoch."""

    _due = 0

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        # The gradient's size changes fast at first, then slowly: double the gap each time.
        if self._due <= self.progress.step:
            self._due = max(2 * self.progress.step, FIRST_RECALIBRATION)
            # An untrained network may have no gradient yet, as with a head that starts at zero.
            early = self.progress.step < self.model.min_steps
            self.prepare(may_wait=early and self._due <= self.progress.last_pause)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        drawn = self.progress.feed.sample(self.probe_size)
        tally = Tally.of(drawn.x)
        tally.add(drawn, self.ascent.move(drawn, self.step_size))
        self.report(tally)

"""Trains a sweep of small models at once, with the data, the pools and the loop on the device."""

import dataclasses
import functools
import hashlib
import inspect
import itertools
import random
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from keras import ops

from ada.ascent import Ascent, Objective, chunk_size
from ada.model import ADA
from ada.rounds import Round, Tally, due_steps
from feature_model import backend, batch_norm, checks, examples, identity
from feature_model.examples import Examples
from feature_model.feeds import Pool
from feature_model.stack import STEPS_PER_CALL, Stack

# The settings in which the models may differ.
OWN_SETTINGS = {
    *("seed", "rounds", "min_steps", "ascent_steps", "step_size", "loss_rise"),
    *(field.name for field in dataclasses.fields(Objective)),
}


class DivergedError(FloatingPointError):
    """Some models reached NaN or infinity. All but those at `indices` are trained."""

    def __init__(self, indices: list[int]) -> None:
        super().__init__(
            f"The models at {indices} diverged to NaN or infinity. Lower the learning rate or the "
            "step size, or rescale the inputs."
        )
        self.indices = indices


def fit_together(
    models: Sequence[ADA],
    x: Any,
    y: Any,
    *,
    steps: int,
    batch_size: int = 32,
    on_step: Callable[[int], None] = lambda done: None,
) -> None:
    """Trains each model as `fit(x, y, batch_size, steps_per_epoch=steps)` would. It needs JAX.

    Rounds that models have in common, such as the first of K = 1, 2 and 3, are computed once.

    Args:
        models: built and compiled alike, around separate networks. They may differ in their weights
            and in `ADA`'s arguments. `rounds=0` is ERM; any other needs a `step_size`.
        on_step: called with the steps sent to the device, every 100 or so.

    Raises:
        DivergedError: once the other models are trained.
    """
    steps, batch_size = checks.count("steps", steps), checks.count("batch_size", batch_size)
    _require_alike(models)
    source = next(models[0].checked(iter([examples.read_arrays(x, y)])))
    lanes = [_Lane(model, source, steps, batch_size) for model in models]
    stack = Stack(models, source.rows(slice(1)))
    pools = _Pools(source, lanes, stack)
    pauses = sorted({*range(0, steps, STEPS_PER_CALL), *(s for x in lanes for s in x.due), steps})
    for start, end in itertools.pairwise(pauses):
        pools.grow(start)
        batches = [[lane.order.next_batch() for lane in lanes] for _ in range(start, end)]
        stack.train(pools.inputs, batches)
        on_step(end)
    stack.finish()
    for model in models:
        model.current_step_size.assign(model.step_size or 0.0)
    if diverged := [index for index, lane in enumerate(lanes) if lane.diverged]:
        raise DivergedError(diverged)


class _Lane:
    """One model's plan. Its `order` is the pool that `fit` keeps, with row numbers for inputs."""

    def __init__(self, model: ADA, source: Examples, steps: int, batch_size: int) -> None:
        self.model, model.reports, self.failed = model, [], False
        self.due = due_steps(model.rounds, model.min_steps, steps, steps - 1)
        seed = random.getrandbits(63) if model.seed is None else model.seed
        numbered = Examples(np.arange(source.size, dtype="int32"), source.y)
        self.order = Pool(numbered, batch_size, model.pool_copies, True, seed)
        self.order.sample(1)  # as `fit` does, for Keras to build from
        state = (v.numpy().tobytes() for v in [*model.variables, *model.optimizer.variables])
        past: Hashable = (seed, hashlib.sha256(b"".join(state)).digest())
        # All that decides each round's result.
        self.keys: list[Hashable] = []
        for step in self.due:
            past = (past, step, model.objective, model.step_size, model.ascent_steps)
            self.keys.append(past)

    @property
    def diverged(self) -> bool:
        values = [*self.model.trainable_variables, *self.model.metrics_variables]
        return self.failed or not all(np.isfinite(value.numpy()).all() for value in values)


class _Pools:
    """One array on the device, with the source and then each distinct round."""

    def __init__(self, source: Examples, lanes: Sequence[_Lane], stack: Stack) -> None:
        self._lanes, self._stack, self._source = lanes, stack, source
        self._template = lanes[0].model
        self._done: dict[Hashable, tuple[int, Round | None]] = {}
        self._ascent = functools.cache(self._new_ascent)
        rounds = len({key for lane in lanes for key in lane.keys})
        # A power of two, so that few shapes are ever compiled.
        room = [(0, ((1 << rounds.bit_length()) - 1) * source.size)]
        self.inputs = ops.pad(source.x[:], room + [(0, 0)] * (len(source.x.shape) - 1))

    def grow(self, step: int) -> None:
        size = self._source.size
        for index, lane in enumerate(self._lanes):
            for key in (key for key, due in zip(lane.keys, lane.due, strict=True) if due == step):
                drawn = lane.order.sample(size)
                if key not in self._done:
                    start = size * (1 + len(self._done))
                    self._done[key] = start, self._move(index, drawn, start, step)
                start, report = self._done[key]
                lane.order.append(drawn._replace(x=np.arange(start, start + size)))
                lane.model.reports += [report] if report else []
                lane.failed |= report is None

    def _move(self, index: int, drawn: Examples, start: int, step: int) -> Round | None:
        model, x = self._lanes[index].model, self._source.x
        assert model.step_size is not None
        self._stack.copy(index, self._template)
        ascent = self._ascent(dataclasses.replace(model.objective, gamma=0.0))
        ascent.steps, tally, parts = model.ascent_steps, Tally.of(x), []

        def read(rows: slice) -> Examples:
            return Examples(ops.take(self.inputs, drawn.x[rows], axis=0), drawn.y[rows])

        try:
            for _, chunk, moved in ascent.move_in_chunks(
                read, len(x), chunk_size(x), model.step_size, model.objective.gamma
            ):
                tally.add(chunk, moved)
                parts.append(moved.x)
        except FloatingPointError:
            return None
        corner = (start, *[0] * (len(x.shape) - 1))
        self.inputs = ops.slice_update(self.inputs, corner, ops.concatenate(parts))
        return tally.as_round(step, model.step_size)

    def _new_ascent(self, objective: Objective) -> Ascent:
        ascent = self._template.new_ascent()
        ascent.objective = objective
        return ascent.compile(xla=True)


def _require_alike(models: Sequence[ADA]) -> None:
    if backend.NAME != "jax":
        raise ValueError("`fit_together` needs KERAS_BACKEND=jax. Call each model's `fit` instead.")
    if not models or not all(type(m) is ADA and m.built and m.compiled for m in models):
        raise ValueError("Expected one or more `ADA` models, each built and compiled.")
    weights = [id(weight) for model in models for weight in model.trainable_weights]
    if len(set(weights)) < len(weights):
        raise ValueError("The models share weights; expected a separate network for each.")
    first, *others = (
        {name: value for name, value in identity.settings(m).items() if name not in OWN_SETTINGS}
        for m in models
    )
    for index, settings in enumerate(others, 1):
        for difference in identity.differences(first, settings):
            raise ValueError(f"From model 0 to model {index}, {difference}; expected no change.")
    if len({_functions(model) for model in models}) > 1:
        raise ValueError("The models' loss or Lambda functions differ; expected the same objects.")
    for model in models:
        ascends = model.rounds > 0
        if model.mode != "pooled" or (
            ascends and (model.step_size is None or batch_norm.learning_layers(model.split))
        ):
            raise ValueError(
                "The online mode, a calibrated step and rounds with learning batch normalisation "
                "need each model's own `fit`."
            )


def _functions(model: ADA) -> tuple[int, ...]:
    """Those that a config knows only by name."""
    parts = [getattr(layer, "function", None) for layer in model.split.all_layers]
    return tuple(id(part) for part in [model.loss, *parts] if inspect.isfunction(part))

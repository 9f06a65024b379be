"""The inner maximisation of ADA: gradient ascent on the inputs."""

import math
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from keras import ops

from feature_model import Outputs, Split, backend, checks
from feature_model.backend import Tensor
from feature_model.examples import Examples
from feature_model.losses import ExampleLoss, class_logits, mean_per_example

# Input values per chunk: 256 digits, the fastest size on a CPU.
CHUNK_VALUES = 256 * 32 * 32 * 3
ACCELERATOR_CHUNKS = 8
LARGEST_CHUNK = 4096
# Keeps small gradients from vanishing in float16.
FLOAT16_LOSS_SCALE = 256.0


@dataclass(frozen=True)
class Objective:
    """What each example climbs: `loss + entropy × H(prediction) − gamma × cost`. See `ADA`."""

    gamma: float = 1.0
    cost: str = "semantic"
    scaling: str = "code"
    entropy: float = 0.0
    direction: str = "gradient"

    def __post_init__(self) -> None:
        object.__setattr__(self, "gamma", checks.number("gamma", self.gamma))
        object.__setattr__(self, "entropy", checks.number("entropy", self.entropy))
        checks.choice("cost", self.cost, ("semantic", "pixel"))
        checks.choice("scaling", self.scaling, ("code", "paper"))
        checks.choice("direction", self.direction, ("gradient", "random"))


class Moved(NamedTuple):
    """An ascent's result. Each field has one entry per example."""

    x: np.ndarray
    change: np.ndarray  # the mean absolute change of the input's values
    cost: np.ndarray
    loss_before: np.ndarray
    loss_rise: np.ndarray
    gain: np.ndarray  # the objective's rise, which is negative if the steps overshoot

    def require_finite(self) -> "Moved":
        if not all(np.isfinite(part).all() for part in self[1:]):
            raise FloatingPointError(
                "The ascent diverged to NaN or infinity. Lower the step size or gamma."
            )
        return self


class Ascent:
    """Moves each example by `steps` steps up its own objective, in inference mode."""

    def __init__(self, split: Split, loss: ExampleLoss, objective: Objective, steps: int) -> None:
        if split.looks_up_input:
            raise ValueError(
                f"Network {split.network.name!r} looks its inputs up in an Embedding, but ADA "
                "moves continuous inputs. Give it the embedded vectors and the layers after them."
            )
        self.objective, self.steps = objective, steps
        self._split, self._loss = split, loss
        self._forward = split.runner(for_input_gradient=True)
        self._measure, self._gradient = self._measure_at, self._gradient_at

    def compile(self, xla: bool) -> "Ascent":
        """Compiles the ascent's parts, for use outside a compiled `train_step`."""
        self._measure, self._gradient = (
            backend.compiled(part, self._split.network.variables, xla)
            for part in (self._measure_at, self._gradient_at)
        )
        return self

    def climb(self, x: Tensor, y: Tensor, step_size: Tensor) -> Tensor:
        """The moved batch, as a tensor."""
        x = ops.cast(x, "float32")
        anchor, *_ = self._measure(x, y)
        return self._climb(x, y, anchor, step_size, self.objective.gamma)

    def move(self, examples: Examples, step_size: float, gamma: float | None = None) -> Moved:
        """Climbs chunk by chunk, and measures what happened."""
        x = examples.x
        measures = np.empty((len(Moved._fields) - 1, len(x)), "float32")
        moved = Moved(np.empty(x.shape, x.dtype), *measures)
        chunks = self.move_in_chunks(examples.rows, len(x), chunk_size(x), step_size, gamma)
        for rows, _, chunk in chunks:
            for whole, part in zip(moved, chunk, strict=True):
                whole[rows] = part
        return moved

    def move_in_chunks(
        self,
        read: Callable[[slice], Examples],
        total: int,
        size: int,
        step_size: float,
        gamma: float | None = None,
        done: int = 0,
    ) -> Iterator[tuple[slice, Examples, Moved]]:
        """Yields the rows after `done` once each and in order: their range, examples and result.

        The moved inputs are still on the device.
        """
        gamma = self.objective.gamma if gamma is None else gamma
        # The last chunk reaches back, so that every chunk has the one compiled shape.
        starts = [min(start, total - size) for start in range(0, total, size)]
        for start, end in zip(starts, [*starts[1:], total], strict=True):
            if (first := max(start, done)) < end:
                chunk, new = read(slice(start, start + size)), slice(first - start, end - start)
                moved = self._move_chunk(chunk, step_size, gamma)
                yield slice(first, end), chunk.rows(new), Moved(*(part[new] for part in moved))

    def squared_gradient(self, examples: Examples) -> float:
        """The mean of ‖∇ objective‖² over one chunk of unmoved examples."""
        x, y = map(ops.convert_to_tensor, examples.rows(slice(chunk_size(examples.x)))[:2])
        anchor, *_ = self._measure(x, y)
        gradient = self._gradient(x, y, anchor, ops.zeros((), "float32"))
        return float(np.square(ops.convert_to_numpy(gradient), dtype="float64").sum() / len(x))

    def _move_chunk(self, chunk: Examples, step_size: float, gamma: float) -> Moved:
        start, y = map(ops.convert_to_tensor, chunk[:2])
        anchor, loss_before, value_before = self._measure(start, y)
        end = self._climb(start, y, anchor, step_size, gamma)
        if self.objective.direction == "random":
            end = start + _random_signs(chunk.x) * (end - start)
        place, loss, value = self._measure(end, y)
        cost = self._cost(place, anchor)
        change = mean_per_example(ops.abs(end - start))
        gain = value - value_before - gamma * cost
        measures = (change, cost, loss_before, loss - loss_before, gain)
        return Moved(end, *map(ops.convert_to_numpy, measures))

    def _climb(
        self, x: Tensor, y: Tensor, anchor: Tensor, step_size: Tensor, gamma: float
    ) -> Tensor:
        price = ops.convert_to_tensor(gamma, "float32")
        # A Python loop: on a CPU, JAX's convolution gradients are very slow inside its own loops.
        for _ in range(self.steps):
            x = x + step_size * self._gradient(x, y, anchor, price)
        return x

    def _measure_at(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """What the cost compares, the loss, and the objective without its cost."""
        outputs = self._forward(x, training=False)
        place = x if self.objective.cost == "pixel" else ops.cast(outputs.features, "float32")
        value = loss = self._loss(y, outputs)
        if self.objective.entropy:
            value = loss + self.objective.entropy * _entropy(outputs, self._split.is_binary)
        return place, loss, value

    def _cost(self, place: Tensor, anchor: Tensor) -> Tensor:
        squares = ops.square(place - anchor)
        if self.objective.scaling == "code":
            return mean_per_example(squares)
        return 0.5 * ops.sum(squares, axis=tuple(range(1, len(squares.shape))))

    def _gradient_at(self, x: Tensor, y: Tensor, anchor: Tensor, gamma: Tensor) -> Tensor:
        scale = FLOAT16_LOSS_SCALE if self._split.uses_float16 else 1.0

        def total(x: Tensor) -> Tensor:
            place, _, value = self._measure_at(x, y)
            return scale * ops.sum(value - gamma * self._cost(place, anchor))

        return backend.gradient(total, x) / scale


def chunk_size(x: np.ndarray) -> int:
    """Cuts `x` into the fewest chunks of one size that stay within the limit."""
    values = CHUNK_VALUES * (1 if backend.on_cpu() else ACCELERATOR_CHUNKS)
    most = min(max(1, values // math.prod(x.shape[1:])), LARGEST_CHUNK)
    return math.ceil(len(x) / math.ceil(len(x) / most))


def _random_signs(x: np.ndarray) -> np.ndarray:
    """Seeded by the examples, so that a resumed round draws the same ones."""
    random = np.random.default_rng(zlib.crc32(np.ascontiguousarray(x).data))
    return random.choice(np.array([-1, 1], "float32"), x.shape)


def _entropy(outputs: Outputs, binary: bool) -> Tensor:
    log_p = ops.log_softmax(class_logits(outputs, binary), axis=-1)
    return mean_per_example(-ops.sum(ops.exp(log_p) * log_p, axis=-1))

"""The paper's schedules of λ and of the learning rate, over a fit's progress from 0 to 1."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import keras
import numpy as np
from keras import ops
from keras.optimizers.schedules import LearningRateSchedule

from feature_model import FusedSGD, checks
from feature_model.backend import Tensor
from feature_model.planning import Planned

Strength = float | Callable[[float], float]

# Unclipped, one bad batch can start a race between features and domain head that ends at chance.
CLIP_NORM = 2.0
SAVED_POINTS = np.linspace(0, 1, 1001)


@dataclass(frozen=True)
class Ramp:
    """The paper's λ: `peak` × (2 / (1 + exp(−`steepness` × progress)) − 1).

    With a `delay`, λ is 0 for that share of the fit, and the ramp runs over the rest.
    """

    peak: float = 1.0
    steepness: float = 10.0
    delay: float = 0.0

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            object.__setattr__(self, name, checks.number(name, value))
        if self.delay >= 1:
            raise ValueError(f"`delay` must be below 1. Received: delay={self.delay}")

    def __call__(self, progress: float) -> float:
        ramped = max(0.0, progress - self.delay) / (1 - self.delay)
        return self.peak * math.tanh(self.steepness * ramped / 2)


def checked_strength(strength: Strength) -> Strength:
    """A schedule that never leaves 0 becomes that constant."""
    if not callable(strength):
        return checks.number("strength", strength)
    if isinstance(strength, LearningRateSchedule):
        return strength
    return strength if any(_tabulated(strength)) else 0.0


def strength_at(strength: Strength, step: int, planned: int) -> float:
    if not callable(strength):
        return strength
    # Keras's own schedules count steps.
    at = step if isinstance(strength, LearningRateSchedule) else step / planned
    return checks.number("strength", float(strength(at)))


def serialize(strength: Strength) -> Any:
    """A user's function is stored as its values, so that loading runs no code."""
    if isinstance(strength, Ramp):
        return {"ramp": asdict(strength)}
    if isinstance(strength, LearningRateSchedule):
        return {"steps": keras.saving.serialize_keras_object(strength)}
    return {"values": _tabulated(strength)} if callable(strength) else strength


def deserialize(stored: Any) -> Strength:
    match stored:
        case {"ramp": settings}:
            return Ramp(**settings)
        case {"steps": schedule}:
            return keras.saving.deserialize_keras_object(schedule)
        case {"values": values}:
            return lambda progress: float(np.interp(progress, SAVED_POINTS, values))
    return stored


def _tabulated(schedule: Callable[[float], float]) -> list[float]:
    return [checks.number("strength", float(schedule(p))) for p in SAVED_POINTS.tolist()]


@keras.saving.register_keras_serializable("dann")
class AnnealedSGD(Planned, FusedSGD):
    """The paper's SGD, at the rate `learning_rate` / (1 + 10 × progress) ^ `annealing`.

    `DANN.fit` tells it the progress; anywhere else the rate stays constant. Unless another clipping
    is given, the gradient's global norm is clipped at 2; `global_clipnorm=None` turns that off.
    """

    def __init__(
        self,
        learning_rate: float = 0.01,
        momentum: float = 0.9,
        annealing: float = 0.75,
        **kwargs: Any,
    ) -> None:
        if not {"clipnorm", "clipvalue"} & kwargs.keys():
            kwargs.setdefault("global_clipnorm", CLIP_NORM)
        super().__init__(learning_rate, momentum, **kwargs)
        self.annealing = checks.number("annealing", annealing)

    def factor(self, progress: Tensor, per_update: Tensor) -> Tensor:
        return ops.power(1 + 10 * progress, -self.annealing)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "annealing": self.annealing}

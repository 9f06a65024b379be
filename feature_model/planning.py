"""Optimisers whose rate follows a fit's progress from 0 to 1, however long the fit is."""

import math
from typing import Any

import keras
from keras import ops

from feature_model.backend import Tensor
from feature_model.optimizer import FusedAdam

WARM_UP_SHARE = 0.03


class Planned(keras.optimizers.Optimizer):
    """A method's `fit` tells it the progress; anywhere else the rate stays constant."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._progress_line = self.add_variable((2,), dtype="float32", name="progress_line")

    def factor(self, progress: Tensor, per_update: Tensor) -> Tensor:
        """What multiplies the learning rate."""
        raise NotImplementedError

    def plan(self, done: int, planned: int) -> None:
        """Says that `done` of a fit's `planned` steps lie behind the next update."""
        per_update = (self.gradient_accumulation_steps or 1) / planned
        start = done / planned - per_update * int(self.iterations.numpy())
        self._progress_line.assign([start, per_update])

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        start, per_update = ops.unstack(self._progress_line.value)
        progress = start + per_update * ops.cast(self.iterations, "float32")
        super().update_step(gradient, variable, learning_rate * self.factor(progress, per_update))


@keras.saving.register_keras_serializable("feature_model")
class CosineAdam(Planned, FusedAdam):
    """Adam at a rate that rises over the first 3% of a fit, and falls to 0 along a cosine."""

    def factor(self, progress: Tensor, per_update: Tensor) -> Tensor:
        warm = ops.minimum((progress + per_update) / WARM_UP_SHARE, 1)
        return ops.where(per_update > 0, warm * (1 + ops.cos(math.pi * progress)) / 2, 1.0)


class Planner(keras.callbacks.Callback):
    """Tells a `Planned` optimiser where the fit stands, also after a resume."""

    def __init__(self, steps_per_epoch: int, planned: int) -> None:
        super().__init__()
        self._steps_per_epoch, self._planned = steps_per_epoch, planned

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        optimizer = getattr(self.model.optimizer, "inner_optimizer", self.model.optimizer)
        if isinstance(optimizer, Planned):
            optimizer.plan(epoch * self._steps_per_epoch, self._planned)

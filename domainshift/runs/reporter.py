"""Tells how many of a run's steps are done."""

from collections.abc import Callable
from typing import Any

import keras


class StepReporter(keras.callbacks.Callback):
    """Counts over several fits, and includes the steps from before a checkpoint."""

    def __init__(self, on_step: Callable[[int], None]) -> None:
        super().__init__()
        self._on_step = on_step
        self._fit_start = self._epoch = self._done = 0

    def on_train_begin(self, logs: Any = None) -> None:
        self._fit_start = self._done

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch = epoch

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._done = self._fit_start + self._epoch * self.params["steps"] + batch + 1
        self._on_step(self._done)

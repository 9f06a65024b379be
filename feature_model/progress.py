"""The state of one `fit`."""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from feature_model.examples import Examples
from feature_model.feeds import Feed

StepData = Callable[[Examples, int], Any]


class Progress(keras.callbacks.Callback):
    """Counts a fit's steps, and stops it when its numbers stop being finite.

    Attributes:
        feeds: by name. `feed` is the source's, and a method adds any other that it reads.
        step: the steps done, counted from epoch 0 even in a resumed fit.
        planned: the steps in the whole fit.
        last_pause: the last step before which callbacks run, given `steps_per_execution`.
        step_data: makes `train_step`'s data from a batch and its step.
        skipping: whether Keras is passing over a step that the checkpoint already holds.
        checkpoint: saves the fit, if it keeps checkpoints and one is due or `at_once` is given.
            A method may call it in `on_train_batch_begin`, which a resumed fit then calls again.
    """

    def __init__(
        self, feed: Feed, steps_per_epoch: int, epochs: int, steps_per_execution: int
    ) -> None:
        super().__init__()
        self.feed = feed
        self.feeds = {"source": feed}
        self.steps_per_epoch = steps_per_epoch
        self.planned = steps_per_epoch * epochs
        self.last_pause = self.planned - 1 - (steps_per_epoch - 1) % steps_per_execution
        self.step = self._epoch_start = 0
        self.step_data: StepData = lambda batch, step: batch.as_batch()
        self.skipping = False
        self.checkpoint: Callable[..., None] = lambda at_once=False: None
        self._steps_per_execution = steps_per_execution

    def next_batches(self) -> list[Any]:
        count = min(self._steps_per_execution, self._epoch_start + self.steps_per_epoch - self.step)
        return [self.step_data(self.feed.next_batch(), self.step + i) for i in range(count)]

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.step = self._epoch_start = epoch * self.steps_per_epoch

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self.step = self._epoch_start + batch

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.step = self._epoch_start + min(batch + 1, self.steps_per_epoch)
        if not math.isfinite(logs["loss"]):
            self._stop(f"the loss is {float(logs['loss'])}")

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        # The last update comes after the last loss, and a ReLU can turn NaN into 0.
        for weight in self.model.trainable_weights:
            if not np.isfinite(weight.numpy()).all():
                self._stop(f"the weight {weight.path!r} holds NaN or infinity")

    def _stop(self, finding: str) -> None:
        raise FloatingPointError(
            f"Training stopped at step {self.step} of {self.planned}: {finding}. "
            "Lower the learning rate or the step size, or rescale the inputs."
        )

"""Notices that a run has fallen to chance on its own source, whatever the task and the loss."""

from typing import Any

import keras
import numpy as np
from keras import ops

from feature_model import batch_norm
from feature_model.backend import Tensor
from feature_model.progress import Progress

WINDOW = 100
LEAST_WINDOW = 25
# Adversarial training swings, so one bad window is not yet a collapse.
PATIENCE = 3
# The label loss as a share of the blind one.
LEARNED, CHANCE = 0.7, 0.97
PROBE_SIZE = 16


class CollapseError(FloatingPointError):
    """Training fell to chance on the source, and stayed there."""


def blind(prediction: Any) -> Any:
    """The batch's mean answer for every example: what a network that ignores its input gives."""
    return keras.tree.map_structure(
        lambda p: ops.zeros_like(p) + ops.mean(p, axis=0, keepdims=True), prediction
    )


def signs(y: Tensor, label_loss: Tensor, blind_loss: Tensor) -> Tensor:
    """A count of 1 and the step's share of the blind loss, or zeros if the batch shows nothing."""
    telling = ops.logical_and(ops.any(ops.not_equal(y, y[:1])), blind_loss > 0)
    # Clipped, so that one outlying label cannot outweigh a window.
    share = ops.clip(label_loss / blind_loss, 0, 2)
    return ops.where(telling, ops.stack([ops.ones(()), share]), 0.0)


class Guard(keras.callbacks.Callback):
    """Stops a fit whose network has died, or has lost all that it had learned."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._progress = progress
        self._probe = progress.feed.first(PROBE_SIZE).x
        self._start: int | None = None
        self._best, self._bad_windows = np.inf, 0

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        if self._start is None:
            self._end_window()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        step, planned = self._progress.step, self._progress.planned
        length = step - (self._start or 0)
        # The last window takes in what would be left after it.
        if (
            length < (LEAST_WINDOW if step == planned else WINDOW)
            or 0 < planned - step < LEAST_WINDOW
        ):
            return
        cause = self._cause(*self._end_window())
        self._bad_windows = self._bad_windows + 1 if cause else 0
        if self._bad_windows >= (1 if step == planned else PATIENCE):
            raise CollapseError(
                f"Training collapsed by step {step} of {planned}: {cause}. Lower `strength` or the "
                "learning rate, standardise the inputs, or clip the gradient, as the default "
                "optimiser does."
            )

    def get_state(self) -> dict[str, Any]:
        return {"start": self._start, "best": self._best, "bad_windows": self._bad_windows}

    def set_state(self, state: dict[str, Any]) -> None:
        self._start, self._best = state["start"], state["best"]
        self._bad_windows = state["bad_windows"]

    def _end_window(self) -> list[float]:
        self._start, weight = self._progress.step, self.model.vital_signs
        sums = weight.numpy().tolist()
        weight.assign(np.zeros(2))
        return sums

    def _cause(self, count: float, total: float) -> str | None:
        if self._is_dead():
            return "the network gives one answer to every input, so its units have died"
        if count >= LEAST_WINDOW:
            self._best = min(self._best, total / count)
            if self._best < LEARNED and total / count > CHANCE:
                return f"the label loss is back at chance, from {self._best:.0%} of it"
        return None

    def _is_dead(self) -> bool:
        split = self.model.split
        # Dropout would vary the answers, and the target's statistics may not suit the source.
        with batch_norm.momentum(split, 1.0):
            outputs = split.forward(self._probe, training=bool(batch_norm.learning_layers(split)))
        logits = ops.convert_to_numpy(outputs.logits)
        return bool((logits == logits[0]).all() and (self._probe != self._probe[0]).any())

"""Records a fit's curves, however its steps are divided into epochs."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras

POINTS = 10


class Curves(keras.callbacks.Callback):
    """Notes each log's mean since the last point, and the validation accuracy. It steers nothing.

    It serves one fit. `recipes.training.curves_of` reads the result from the fitted model.

    Args:
        logs: a folder where TensorBoard gets each point as it is noted.
    """

    def __init__(
        self, validate: Callable[[keras.Model], float] | None, logs: Path | None = None
    ) -> None:
        super().__init__()
        self._validate = validate
        # Driven by the points: most fits are one epoch, of which it would log a single value.
        self._board = logs and keras.callbacks.TensorBoard(str(logs), write_graph=False)
        self._curve: dict[str, list[float]] = {"step": []}
        # Each log's sum since the last point, and its sum over this epoch when that was updated.
        self._sums: dict[str, float] = {}
        self._summed: dict[str, float] = {}

    def get_state(self) -> dict[str, Any]:
        return {"curve": self._curve, "sums": self._sums, "summed": self._summed}

    def set_state(self, state: dict[str, Any]) -> None:
        self._curve, self._sums = state["curve"], state["sums"]
        self._summed = state["summed"]

    def on_train_begin(self, logs: Any = None) -> None:
        steps = self.params["epochs"] * self.params["steps"]
        self._points = {math.ceil(steps * point / POINTS) for point in range(1, POINTS + 1)}
        if self._board:
            self._board.set_model(self.model)
            self._board.on_train_begin()

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch_start, self._summed = epoch * self.params["steps"], {}

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        step = self._epoch_start + batch + 1
        if step in self._points or batch + 1 == self.params["steps"]:
            for name, mean in logs.items():  # Keras gives means over the epoch so far
                total = float(mean) * (batch + 1)
                self._sums[name] = self._sums.get(name, 0) + total - self._summed.get(name, 0)
                self._summed[name] = total
        if step in self._points:
            self._add_point(step)

    def on_train_end(self, logs: Any = None) -> None:
        self.model.history.curves = [self._curve]
        if self._board:
            self._board.on_train_end()

    def _add_point(self, step: int) -> None:
        steps = step - max(self._curve["step"], default=0)
        point = {name: total / steps for name, total in self._sums.items()}
        if self._validate:
            point["validation_accuracy"] = self._validate(self.model.network)
        for name, value in {"step": step, **point}.items():
            self._curve.setdefault(name, []).append(round(value, 4))
        if self._board:
            self._board.on_epoch_end(step, point)
        self._sums = {}

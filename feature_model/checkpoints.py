"""Saves a running fit, and takes a killed one back to where it was."""

import time
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import keras
import numpy as np

from feature_model import checkpoint_folder, identity, storage
from feature_model.feeds import Pool
from feature_model.progress import Progress


@runtime_checkable
class Stateful(Protocol):
    """A callback whose state, a tree of JSON values and arrays, is checkpointed."""

    def get_state(self) -> dict[str, Any]: ...

    def set_state(self, state: dict[str, Any]) -> None: ...


class Checkpoints(keras.callbacks.CallbackList):
    """A fit's callbacks, with checkpoints. Each is taken before a step, so one always follows it.

    Keras can only start at an epoch's beginning. In a resumed epoch it therefore passes over the
    steps that were done: they train nothing, and no callback hears of them.

    Args:
        own, given: the method's callbacks, and the user's.
        saved: the checkpoint to go on from.
        arguments: those of `fit` that decide its result.
    """

    def __init__(
        self,
        model: keras.Model,
        progress: Progress,
        own: list[keras.callbacks.Callback],
        given: list[keras.callbacks.Callback],
        *,
        folder: Path,
        seconds: float,
        saved: dict[str, Any] | None,
        seed: int,
        arguments: dict[str, Any],
        **params: Any,
    ) -> None:
        shown = params["verbose"] != 0
        super().__init__([*own, *given], add_history=True, add_progbar=shown, model=model, **params)
        self._progress, self._folder, self._seconds, self._saved = progress, folder, seconds, saved
        self._stateful = [callback for callback in own if isinstance(callback, Stateful)]
        # By name, as the user's may come and go between one call and the next.
        self._given = {type(each).__name__: each for each in given if isinstance(each, Stateful)}
        self._fit: dict[str, Any] = {
            "settings": {**identity.settings(model), **identity.plain(arguments)},
            "data": {name: identity.fingerprint([f.source]) for name, f in progress.feeds.items()},
            "seed": seed,
        }
        self._epoch = self._batch = self._first_batch = 0
        self._last_saved = time.monotonic()
        if saved:
            self._refuse(*identity.differences(saved["settings"], self._fit["settings"]))
            for name, feed in progress.feeds.items():
                if saved["data"][name] != self._fit["data"][name] and not identity.varies(feed):
                    self._refuse(f"the {name} holds other examples, or has them in another order")

    def save(self, at_once: bool = False) -> None:
        """Writes a checkpoint if it is time for one."""
        if not at_once and time.monotonic() - self._last_saved < self._seconds:
            return
        history = self.model.history
        state = {
            "epoch": self._epoch,
            "batch": self._batch,
            "variables": list(map(_stored_value, self._variables())),
            "feeds": {name: feed.get_state() for name, feed in self._progress.feeds.items()},
            "callbacks": [callback.get_state() for callback in self._stateful],
            "user_callbacks": {name: each.get_state() for name, each in self._given.items()},
            "history": {"epoch": history.epoch, "history": history.history},
        }
        checkpoint_folder.write(self._folder, {**self._fit, **state})
        self._last_saved = time.monotonic()

    def on_train_begin(self, logs: Any = None) -> None:
        self._build()
        if saved := self._saved:
            shapes = [list(variable.shape) for variable in self._variables()]
            stored = [list(value.shape) for value in saved["variables"]]
            self._refuse(*identity.differences(stored, shapes, ".the shape of variables"))
            for name, feed in self._progress.feeds.items():
                feed.set_state(saved["feeds"][name])
            self._assign(saved["variables"])
        self._require_room()
        super().on_train_begin(logs)
        if saved:
            history = self.model.history
            history.epoch, history.history = saved["history"]["epoch"], saved["history"]["history"]
        self._last_saved = time.monotonic()

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        super().on_epoch_begin(epoch, logs)
        self._epoch, self._first_batch = epoch, 0
        if saved := self._saved:
            # Again: Keras has reset the metrics, and callbacks have begun this epoch a second time.
            self._assign(saved["variables"])
            for callback, state in zip(self._stateful, saved["callbacks"], strict=True):
                callback.set_state(state)
            for name, state in saved.get("user_callbacks", {}).items():
                if name in self._given:
                    self._given[name].set_state(state)
            self._first_batch = saved["batch"]
            saved.clear()  # frees a copy of every weight

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._batch = batch
        self._progress.skipping = batch < self._first_batch
        if not self._progress.skipping:
            self.save()
            super().on_train_batch_begin(batch, logs)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if not self._progress.skipping:
            super().on_train_batch_end(batch, logs)

    def _variables(self) -> list[keras.Variable]:
        model = self.model  # under JAX, this fetches the values from the running fit
        return [*model.variables, *model.optimizer.variables, *model.metrics_variables]

    def _assign(self, values: list[np.ndarray]) -> None:
        for variable, value in zip(self._variables(), values, strict=True):
            variable.assign(value)

    def _build(self) -> None:
        """Makes the variables that TensorFlow would make in the first step."""
        model = self.model
        if not model.optimizer.built:
            model.optimizer.build(model.trainable_variables)
        if not all(getattr(metric, "built", True) for metric in model.metrics):
            example = self._progress.feed.first(1).as_batch()
            x, y, *weight = map(keras.ops.convert_to_tensor, example)
            with keras.StatelessScope():
                prediction = model(x)
            model.compute_metrics(x, y, prediction, *weight)

    def _require_room(self) -> None:
        # The last checkpoint stays until the next is whole.
        needed = (1 if self._saved else 2) * sum(_stored_value(v).nbytes for v in self._variables())
        if isinstance(pool := self._progress.feed, Pool):
            needed += pool.added.unwritten_bytes
        storage.require_room(self._folder, needed, "checkpoints")

    def _refuse(self, *differences: str) -> None:
        if differences:
            raise ValueError(
                f"{self._folder / checkpoint_folder.CHECKPOINT} is from another fit: "
                f"{'; '.join(differences[:3])}. Repeat that fit's call to go on with it, give "
                "another `checkpoint_dir`, or delete that file to start again."
            )


def _stored_value(variable: keras.Variable) -> np.ndarray:
    value = np.asarray(variable.numpy())
    return value.astype("float32") if variable.dtype == "bfloat16" else value  # NumPy has none

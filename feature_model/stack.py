"""Many models of one architecture as one set of stacked arrays, which stays on the device."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from feature_model import backend
from feature_model.backend import Tensor
from feature_model.examples import Examples
from feature_model.model import FeatureModel

STEPS_PER_CALL = 100


def _variables(model: FeatureModel) -> tuple[list[keras.Variable], ...]:
    """In the order of the state that `train_step` takes under JAX."""
    return (
        model.trainable_variables,
        model.non_trainable_variables,
        model.optimizer.variables,
        model.metrics_variables,
    )


class Stack:
    """Maps the first model's own `train_step` over all the models' weights. It needs JAX.

    Args:
        example: a batch, to build the metrics from.
    """

    def __init__(self, models: Sequence[FeatureModel], example: Examples) -> None:
        for model in models:
            if not model.optimizer.built:
                model.optimizer.build(model.trainable_variables)
            if not all(getattr(metric, "built", True) for metric in model.metrics):
                model.test_on_batch(*example.as_batch())
            model.reset_metrics()
        self._models = models
        self._states = keras.tree.map_structure(
            lambda *alike: ops.stack([variable.value for variable in alike]),
            *map(_variables, models),
        )
        self._loop = backend.mapped_loop(models[0].train_step)

    def train(self, inputs: Tensor, batches: Sequence[Sequence[Examples]]) -> None:
        """Takes up to `STEPS_PER_CALL` steps. `batches[step][model].x` names rows of `inputs`."""
        # Padded, so that one compilation serves any number of steps.
        padded = [*batches, *[batches[0]] * (STEPS_PER_CALL - len(batches))]
        rows, labels = (
            np.array([[batch[part] for batch in step] for step in padded]) for part in (0, 1)
        )
        self._states = self._loop(self._states, inputs, rows, labels, len(batches))

    def copy(self, index: int, into: FeatureModel) -> None:
        """Gives `into` the weights that the model at `index` has now."""

        def assign(variable: keras.Variable, stacked: Any) -> None:
            variable.assign(stacked[index])

        keras.tree.map_structure(assign, _variables(into), self._states)

    def finish(self) -> None:
        for index, model in enumerate(self._models):
            self.copy(index, model)

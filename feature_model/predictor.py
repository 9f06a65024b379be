"""A quicker `predict` for arrays."""

import math
from typing import Any

import keras
import numpy as np

from feature_model import backend, checks
from feature_model.examples import LazyRows


class Predictor(keras.Model):
    """A model whose `predict` neither copies an array nor builds a pipeline for it."""

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: Any = "auto",
        steps: int | None = None,
        callbacks: Any = None,
    ) -> Any:
        """As in Keras."""
        if not isinstance(x, np.ndarray | LazyRows) or not len(x):
            return super().predict(x, batch_size, verbose, steps, callbacks)
        batches = _InBatches(x, checks.count("batch_size", batch_size or 32))
        if steps or callbacks or backend.replicas(self) > 1:
            return super().predict(batches, None, verbose, steps, callbacks)
        bar = keras.utils.Progbar(len(batches), verbose=1 if verbose == "auto" else verbose)
        outputs = []
        for index in range(len(batches)):
            outputs.append(self.predict_on_batch(batches[index]))
            bar.update(index + 1)
        return keras.tree.map_structure(lambda *parts: np.concatenate(parts), *outputs)


class _InBatches(keras.utils.PyDataset):
    def __init__(self, x: np.ndarray | LazyRows, size: int) -> None:
        super().__init__()
        self._x, self._size = x, size

    def __len__(self) -> int:
        return math.ceil(len(self._x) / self._size)

    def __getitem__(self, index: int) -> np.ndarray:
        return self._x[index * self._size : (index + 1) * self._size]

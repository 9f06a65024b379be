"""A domain as a Keras dataset."""

import math
from collections.abc import Callable

import keras
import numpy as np


class Batches(keras.utils.PyDataset):
    """Reads a batch at a time. With a `seed`, each epoch draws the rows in a new order."""

    def __init__(
        self,
        read: Callable[[np.ndarray], tuple[np.ndarray, ...]],
        size: int,
        batch_size: int,
        seed: int | None,
    ) -> None:
        super().__init__()
        self._read, self._batch_size = read, batch_size
        self._order = np.arange(size)
        self._random = None if seed is None else np.random.default_rng(seed)
        self.on_epoch_end()

    def __len__(self) -> int:
        return math.ceil(len(self._order) / self._batch_size)

    def __getitem__(self, index: int) -> tuple[np.ndarray, ...]:
        start = range(0, len(self._order), self._batch_size)[index]
        return self._read(self._order[start : start + self._batch_size])

    def on_epoch_end(self) -> None:
        if self._random:
            self._order = self._random.permutation(len(self._order))

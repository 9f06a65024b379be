"""Where a fit's batches come from: a pool that can grow, or a dataset as it streams."""

import abc
import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from feature_model import checkpoint_folder, examples, storage
from feature_model.examples import Examples

KEPT_STREAM_EXAMPLES = 512

OnePass = Callable[[], Iterable[Examples]]
Augment = Callable[[tuple[np.ndarray, ...], np.random.Generator], tuple[np.ndarray, ...]]


class Feed(abc.ABC):
    """Serves batches without end.

    Attributes:
        source: the given examples. Of a stream, only the first few are at hand.
        reread: reads the dataset that they came from, if any, without moving the feed.
        augment: changes the source's rows each time that they are drawn.
    """

    augment: Augment | None = None

    def __init__(self, source: Examples, batch_size: int, reread: OnePass | None) -> None:
        self.source, self.batch_size, self.reread = source, batch_size, reread

    def first(self, size: int) -> Examples:
        """Up to `size` examples from the source's start."""
        return self.source.rows(slice(size))

    @abc.abstractmethod
    def sample(self, size: int) -> Examples:
        """Up to `size` examples that stand for all of them."""

    @abc.abstractmethod
    def next_batch(self) -> Examples: ...

    @abc.abstractmethod
    def get_state(self) -> dict[str, Any]: ...

    @abc.abstractmethod
    def set_state(self, state: dict[str, Any]) -> None: ...


class Pool(Feed):
    """Examples with room for `copies` times as many, served as full batches in shuffled passes.

    The source is not copied. Added rows go to a file if there is a checkpoint `folder`, or if they
    are too many for memory.
    """

    def __init__(
        self,
        source: Examples,
        batch_size: int,
        copies: int,
        shuffle: bool,
        seed: int,
        folder: Path | None = None,
        reread: OnePass | None = None,
        augment: Augment | None = None,
    ) -> None:
        super().__init__(source, min(batch_size, source.size), reread)
        self.augment = augment
        self._shuffle = shuffle
        self._random = np.random.default_rng(seed)
        self._queue = np.arange(0)
        room = (copies - 1) * source.size
        self.added: storage.Rows
        if room and folder:
            self.added = storage.FileRows(source, room, folder, checkpoint_folder.POOL)
        elif room * storage.row_type(source).itemsize > storage.MEMORY_BYTES:
            self.added = storage.FileRows(source, room)
        else:
            self.added = storage.Rows(source, room)

    @property
    def size(self) -> int:
        return self.source.size + self.added.size

    def append(self, added: Examples) -> None:
        self.added.append(added)
        self._queue = np.arange(0)

    def rows(self, rows: np.ndarray) -> Examples:
        given = rows < self.source.size
        if given.all():
            return self._given(rows)
        # The source's places are filled with the first added row, and then overwritten.
        batch = self.added.examples.rows(np.maximum(rows - self.source.size, 0))
        if given.any():
            for part, own in zip(
                batch.as_batch(), self._given(rows[given]).as_batch(), strict=True
            ):
                part[given] = own
        return batch

    def _given(self, rows: np.ndarray) -> Examples:
        """Added rows are never augmented: that would undo what made them hard."""
        batch = self.source.rows(rows)
        if not self.augment:
            return batch
        given, views = batch.as_batch(), self.augment(batch.as_batch(), self._random)
        before, after = ([np.shape(part) for part in parts] for parts in (given, views))
        if after != before:
            raise ValueError(
                f"`augment` received arrays of shapes {before} and returned {after!r:.200}; "
                "expected a tuple of the same shapes."
            )
        return Examples(np.asarray(views[0], given[0].dtype), *views[1:])

    def draw(self, size: int) -> np.ndarray:
        """The numbers of up to `size` rows, drawn without replacement."""
        return self._random.permutation(self.size)[:size]

    def sample(self, size: int) -> Examples:
        return self.rows(self.draw(size))

    def next_batch(self) -> Examples:
        if len(self._queue) < self.batch_size:
            order = self._random.permutation if self._shuffle else np.arange
            self._queue = np.concatenate([self._queue, order(self.size)])
        rows, self._queue = self._queue[: self.batch_size], self._queue[self.batch_size :]
        return self.rows(rows)

    def get_state(self) -> dict[str, Any]:
        added = self.added.get_state() if isinstance(self.added, storage.FileRows) else None
        return {"random": self._random.bit_generator.state, "queue": self._queue, "added": added}

    def set_state(self, state: dict[str, Any]) -> None:
        self._random.bit_generator.state, self._queue = state["random"], state["queue"]
        if isinstance(self.added, storage.FileRows):
            self.added.set_state(state["added"])


class Stream(Feed):
    """A dataset's own batches, pass after pass."""

    def __init__(self, one_pass: OnePass, start: list[Examples], reread: OnePass) -> None:
        super().__init__(examples.join(start), start[0].size, reread)
        self._batches = itertools.chain.from_iterable(one_pass() for _ in itertools.count())
        self._served = 0

    def sample(self, size: int) -> Examples:
        return self.first(size)  # nothing further on can be reached without moving the stream

    def next_batch(self) -> Examples:
        self._served += 1
        return next(self._batches)

    def get_state(self) -> dict[str, Any]:
        return {"served": self._served}

    def set_state(self, state: dict[str, Any]) -> None:
        # Only reading brings a dataset's own shuffling and augmentation to where they were.
        while self._served < state["served"]:
            self.next_batch()


def gather(batches: Iterator[Examples], folder: Path | None) -> tuple[Examples, int]:
    """All the examples, in a file if they are too many for memory, and their batch size."""
    first = next(batches)

    def alike(batch: Examples) -> Examples:
        if batch.x.shape[1:] != first.x.shape[1:]:
            raise ValueError(
                f"Received examples of shapes {first.x.shape[1:]} and {batch.x.shape[1:]}, but "
                "a pool holds one shape. Pad them to one size, or use mode='online'."
            )
        return batch

    rest = map(alike, itertools.chain([first], batches))
    parts, size = [], 0
    for batch in rest:
        parts.append(batch)
        size += sum(part.nbytes for part in batch.as_batch())
        if size > storage.MEMORY_BYTES:
            rows = storage.FileRows(first, 0, folder)
            for part in itertools.chain(parts, rest):
                rows.append(part)
            return rows.examples, first.size
    return examples.join(parts), first.size


def scan(batches: Iterator[Examples]) -> tuple[list[Examples], int]:
    """The first few batches, and the number of all."""
    parts = [next(batches)]
    count = 1
    for count, batch in enumerate(batches, 2):
        if count * batch.size <= KEPT_STREAM_EXAMPLES and batch.x.shape == parts[0].x.shape:
            parts.append(batch)
    return parts, count


def unlabelled(
    data: Any,
    check_shape: Callable[[tuple[int, ...]], None],
    batch_size: int,
    steps: int,
    shuffle: bool,
    seed: int,
    augment: Augment | None,
) -> Feed:
    """A checked feed of inputs. Any labels in a dataset are dropped unread.

    A dataset keeps its own batches, and if its end is not known, the first `steps` are checked.
    """
    if not examples.is_dataset(data):
        inputs = examples.read_unlabelled(data)
        check_shape(inputs.x.shape)
        return Pool(inputs, batch_size, 1, shuffle, seed, augment=augment)
    if augment:
        raise ValueError("`augment` needs arrays in both domains. Received a dataset.")

    def checked(batches: Iterator[Examples]) -> Iterator[Examples]:
        for batch in batches:
            check_shape(batch.x.shape)
            yield batch

    def whole() -> Iterator[Examples]:
        return examples.read_whole(data, steps, "steps", labelled=False)

    start, _ = scan(checked(whole()))
    shuffler = np.random.default_rng(seed) if shuffle else None
    return Stream(
        lambda: checked(examples.read_batches(data, shuffler, labelled=False)), start, whole
    )

"""Reads a user's arrays or dataset as checked examples."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np

from feature_model import checks

INFINITE, UNKNOWN = -1, -2  # tf.data's cardinalities


class LazyRows:
    """Inputs that stay in a compact form, and become float32 a batch at a time."""

    dtype = np.dtype("float32")

    def __init__(self, shape: tuple[int, ...], read: Callable[[Any], np.ndarray]) -> None:
        self.shape, self._read = shape, read
        self.nbytes = self.dtype.itemsize * math.prod(shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> np.ndarray:
        return self._read(rows).astype(self.dtype, copy=False)

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return self[:]


def subset(x: Any, rows: slice | np.ndarray) -> Any:
    """Those rows of an array. Lazy rows stay lazy."""
    if not isinstance(x, LazyRows):
        return x[rows]
    kept = np.arange(len(x))[rows]
    return LazyRows((len(kept), *x.shape[1:]), lambda some: x[kept[some]])


class Examples(NamedTuple):
    x: Any  # an array, or `LazyRows`
    y: np.ndarray
    weight: np.ndarray | None = None

    @property
    def size(self) -> int:
        return len(self.x)

    def rows(self, rows: Any) -> "Examples":
        return Examples(*(part[rows] for part in self.as_batch()))

    def as_batch(self) -> tuple[np.ndarray, ...]:
        return tuple(part for part in self if part is not None)


def read_inputs(x: Any, first_row: int = 0) -> np.ndarray | LazyRows:
    if isinstance(x, LazyRows):
        return x
    if hasattr(x, "tocsr"):  # a SciPy sparse matrix
        table = x.tocsr()
        checks.finite_array("inputs", table.sum(axis=1), first_row)
        return LazyRows(table.shape, lambda rows: table[rows].toarray())
    return checks.finite_array("inputs", x, first_row).astype("float32", copy=False)


def read_unlabelled(x: Any, first_row: int = 0) -> Examples:
    """Examples whose labels are all 0."""
    inputs = read_inputs(x, first_row)
    return Examples(inputs, np.zeros(len(inputs), "int8"))


def read_arrays(x: Any, y: Any, weight: Any = None, first_row: int = 0) -> Examples:
    examples = Examples(
        read_inputs(x, first_row),
        checks.finite_array("labels", y, first_row),
        None if weight is None else checks.finite_array("sample weights", weight, first_row),
    )
    for name, part in (("labels", examples.y), ("sample weights", examples.weight)):
        if part is not None and len(part) != examples.size:
            raise ValueError(f"Received {examples.size} inputs but {len(part)} {name}.")
    return examples


def weigh_classes(
    examples: Examples, class_weight: dict[int, float] | None, class_numbers: bool
) -> Examples:
    if class_weight is None:
        return examples
    if examples.weight is not None:
        raise ValueError("Received both `sample_weight` and `class_weight`; expected at most one.")
    y = examples.y
    if y.ndim > 1 and y.shape[-1] == 1:
        y = y[..., 0]
    elif y.ndim > 1 and not class_numbers:
        y = y.argmax(axis=-1)
    weight = np.ones(y.shape, "float32")
    for label, value in class_weight.items():
        weight[y == label] = value
    return examples._replace(weight=weight)


def join(parts: Sequence[Examples]) -> Examples:
    return Examples(*map(np.concatenate, zip(*(part.as_batch() for part in parts), strict=True)))


def is_dataset(x: Any) -> bool:
    """Whether `x` yields batches, like a `tf.data.Dataset` or a `keras.utils.PyDataset`."""
    return isinstance(x, Iterable) and not (hasattr(x, "shape") or isinstance(x, Sequence | dict))


def read_batches(
    dataset: Iterable[Any], shuffler: np.random.Generator | None = None, labelled: bool = True
) -> Iterator[Examples]:
    """One pass over a dataset. As in Keras, only a `PyDataset`'s batches can be shuffled."""
    if isinstance(dataset, Iterator):
        raise ValueError(
            "Received a generator, which can be read only once; expected arrays, a "
            "tf.data.Dataset or a keras.utils.PyDataset."
        )
    if isinstance(dataset, keras.utils.PyDataset):
        dataset = _epoch_of(dataset, shuffler)
    rows = 0
    for batch in dataset:
        x, y, weight = keras.utils.unpack_x_y_sample_weight(batch)
        if labelled and getattr(y, "shape", None) == ():
            raise ValueError("The dataset yields single examples; expected batches: use `.batch`.")
        examples = read_arrays(x, y, weight, rows) if labelled else read_unlabelled(x, rows)
        rows += examples.size
        yield examples
    if not rows:
        raise ValueError("The dataset is empty.")


def _epoch_of(
    dataset: keras.utils.PyDataset, shuffler: np.random.Generator | None
) -> Iterator[Any]:
    dataset.on_epoch_begin()
    if dataset.num_batches is None or shuffler is None:
        yield from dataset
    else:
        yield from (dataset[int(index)] for index in shuffler.permutation(dataset.num_batches))
    dataset.on_epoch_end()


def read_whole(
    dataset: Any, steps: int | None, steps_name: str, labelled: bool = True
) -> Iterator[Examples]:
    """One pass, or `steps` batches of a dataset whose end is not known."""
    if isinstance(dataset, keras.utils.PyDataset):
        length = INFINITE if dataset.num_batches is None else dataset.num_batches
    else:
        length = int(dataset.cardinality()) if hasattr(dataset, "cardinality") else UNKNOWN
    if length == INFINITE and steps is None:
        raise ValueError(f"The dataset repeats without end: give `{steps_name}`.")
    return itertools.islice(read_batches(dataset, None, labelled), steps if length < 0 else None)

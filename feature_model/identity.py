"""Tells one fit from another, by what stays the same when its script is run again."""

import hashlib
import json
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import keras
import numpy as np

from feature_model import examples, storage
from feature_model.examples import Examples
from feature_model.feeds import Feed

HASHED_BYTES_AT_ONCE = 2**24
# Made-up names, the state of the process, and how the same numbers are computed.
INCIDENTAL = {
    *("name", "feature_layer", "keras_history", "input_layers", "output_layers"),
    *("shared_object_id", "module", "seed", "build_config", "compile_config"),
    *("jit_compile", "run_eagerly"),
}


def settings(model: keras.Model) -> dict[str, Any]:
    """The model's and `compile`'s settings, as JSON values."""
    with warnings.catch_warnings(action="ignore"):  # about loading lambdas, which is never done
        config = keras.saving.serialize_keras_object(model.get_config())
        compiled = model.get_compile_config()
    features = {"shape": model.split.feature_shape, "layers": len(model.split.features.layers)}
    own = {"class": type(model).__name__, "seed": model.seed, "features": features}
    return plain({**own, **_essentials(config), **_essentials(compiled)})


def plain(values: Any) -> Any:
    """As they will be when read back from JSON."""
    return json.loads(json.dumps(values, default=lambda value: np.asarray(value).tolist()))


def _essentials(config: Any) -> Any:
    match config:
        case {"class_name": "__lambda__"}:
            return "lambda"  # its stored code holds the script's path and line numbers
        case {"class_name": "DTypePolicy", "config": {"name": precision}}:
            return precision
        case dict():
            return {key: _essentials(part) for key, part in config.items() if key not in INCIDENTAL}
        case list() | tuple():
            return list(map(_essentials, config))
    return config


def differences(then: Any, now: Any, path: str = "") -> Iterator[str]:
    """In words. A setting that only one side knows is taken to come from another Keras."""
    if isinstance(then, dict) and isinstance(now, dict) and then.keys() & now.keys():
        for key in filter(now.__contains__, then):
            yield from differences(
                then[key], now[key], path if key == "config" else f"{path}.{key}"
            )
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, part in enumerate(then):
            yield from differences(part, now[index], f"{path}[{index}]")
    elif json.dumps(then) != json.dumps(now) and then != now:  # NaN differs from itself
        yield f"{path[1:]} was {then!r:.80}, and is now {now!r:.80}"


def fingerprint(batches: Iterable[Examples]) -> str:
    digest = hashlib.sha256()
    for batch in batches:
        row = storage.row_type(batch)
        digest.update(repr([(part.dtype.str, part.shape) for part in batch.as_batch()]).encode())
        size = max(1, HASHED_BYTES_AT_ONCE // row.itemsize)
        for start in range(0, batch.size, size):
            for part in batch.rows(slice(start, start + size)).as_batch():
                digest.update(np.ascontiguousarray(part).data)
    return digest.hexdigest()


def of_validation(data: Any) -> str | None:
    if isinstance(data, tuple | list):
        return fingerprint([examples.read_arrays(*data)])
    return None if data is None else "a dataset"


def varies(feed: Feed) -> bool:
    """Whether the feed's dataset differs from pass to pass, and so cannot be recognised."""
    return feed.reread is not None and fingerprint(feed.reread()) != fingerprint(feed.reread())

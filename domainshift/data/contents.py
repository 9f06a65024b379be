"""What the reader of any of a user's formats returns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from domainshift.data.images import Images
from domainshift.data.labels import Labels


class Contents(NamedTuple):
    """Images not yet resized, or a table; `Domain` and `Form` explain the other fields."""

    examples: Images | np.ndarray
    labels: Labels | None
    paths: Sequence[str] = ()
    columns: tuple[str, ...] = ()
    label_column: str | None = None

"""Random views inside a method's step."""

import keras
import numpy as np

from feature_model.backend import Tensor
from feature_model.feeds import Feed
from feature_model.split import Split

CHECKED_EXAMPLES = 64
# Of the range: resizing can overshoot a little.
RANGE_SLACK = 0.25
DIMMEST_SHARE = 0.02


def checked_layer(name: str, views: keras.Layer | None) -> keras.Layer | None:
    if not isinstance(views, keras.Layer | None):
        raise ValueError(f"`{name}` must be a Keras layer or None. Received: {views!r:.200}")
    return views


def viewed(views: keras.Layer | None, x: Tensor) -> Tensor:
    return x if views is None else views(x, training=True)


def check_views(views: keras.Layer | None, feed: Feed, split: Split) -> None:
    """Refuses views that would spoil this data without a sign."""
    if getattr(views, "moves_pixels", False) and len(split.output.shape) > 2:
        raise ValueError(
            "These views move pixels, which would part each image from its mask. Use views of "
            "appearance alone, and `fit(augment=feature_model.crop_and_mirror)`."
        )
    if (ends := getattr(views, "value_range", None)) is not None:
        x = (np.asarray(feed.first(CHECKED_EXAMPLES).x) - ends[0]) / (ends[1] - ends[0])
        if x.min() < -RANGE_SLACK or x.max() > 1 + RANGE_SLACK or 0 < np.ptp(x) < DIMMEST_SHARE:
            low, high = (ends[0] + (ends[1] - ends[0]) * end for end in (x.min(), x.max()))
            raise ValueError(
                f"Received values from {low:.3g} to {high:.3g}, but the views expect images from "
                f"{ends[0]:g} to {ends[1]:g}. Set their `value_range`, or use --views=none."
            )

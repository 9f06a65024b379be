"""The ascent as one function."""

from typing import Any

import keras
import numpy as np

from ada import calibration
from ada.ascent import Ascent, Objective, chunk_size
from feature_model import FeatureModel, Split, backend, checks, examples
from feature_model.losses import ExampleLoss, cross_entropy_for


def perturb(
    network: keras.Model,
    x: Any,
    y: Any,
    gamma: float = 1.0,
    step_size: float | None = None,
    steps: int = 15,
    *,
    cost: str = "semantic",
    scaling: str = "code",
    entropy: float = 0.0,
    loss: Any = None,
    feature_layer: str | None = None,
) -> np.ndarray:
    """Makes examples harder for `network` (Volpi et al., 2018, Eq. 8).

    Each example takes `steps` steps of `x += step_size × ∇(loss − gamma × cost)`, apart from the
    others and with the network in inference mode. The result is float32 and is not clipped.

    Args:
        network: a Keras classifier, or an `ADA` model around one.
        x, y: arrays of inputs and their labels.
        step_size: per example; the paper's digit setting is 1/32. By default it is calibrated on
            a sample of `x`, as `ADA` does.
        gamma, cost, scaling, entropy: as in `ADA`.
        loss: any Keras loss. By default, the compiled one, or else the cross-entropy that fits
            the labels.
        feature_layer: the layer whose output the semantic cost compares.

    Example:
        x_hard = ada.perturb(network, x, y, gamma=1.0, step_size=1 / 32, steps=15)
    """
    objective = Objective(gamma, cost, scaling, entropy)
    steps = checks.count("steps", steps, least=0)
    if step_size is not None:
        step_size = checks.number("step_size", step_size)
    data = examples.read_arrays(x, y)
    if loss is None:
        loss = getattr(network, "loss", None)
    if isinstance(network, FeatureModel):
        network, feature_layer = network.network, feature_layer or network.feature_layer
    split = Split(network, data.x.shape, feature_layer)
    split.check_shape(data.x.shape)
    example_loss = ExampleLoss(cross_entropy_for(split, data.y) if loss is None else loss, split)
    example_loss.check_labels(data.y)

    ascent = Ascent(split, example_loss, objective, steps)
    if data.size > chunk_size(data.x):  # for one chunk, compiling takes longer than it saves
        ascent.compile(xla=not backend.on_cpu())
    if step_size is None:
        order = np.random.default_rng(0).permutation(data.size)
        probe = data.rows(order[: calibration.probe_size(data.x)])
        found = calibration.calibrate(ascent, probe, calibration.PAPER_RISE)
        step_size = found.require_goal().step_size
    return ascent.move(data, step_size).require_finite().x

"""Looks at a finished model's features, with no target label."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

import dann
from dann.divergence import features_of
from domainshift.data import Domain
from domainshift.runs import training
from feature_model import FeatureModel, Split

PROBED, PICTURED = 1000, 400
PLANE = np.linspace(-3.6, 3.6, 101, dtype=np.float32)


def probe(
    model: FeatureModel, source: Domain, target: Domain, draw: bool
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Returns the proxy A-distances and, if `draw`, the arrays that the pictures need."""
    random = np.random.default_rng(0)
    inputs = [each.inputs(random.permutation(len(each))[:PROBED]) for each in (source, target)]
    if min(map(len, inputs)) < dann.divergence.LEAST_EXAMPLES:
        return {}, {}
    of_source, of_target = features = [features_of(model, x) for x in inputs]
    distances = {"features": dann.proxy_a_distance(of_source, of_target)}
    if len(source.shape) == 1 and not model.adapts:
        distances["inputs"] = dann.proxy_a_distance(inputs[0], inputs[1])
    arrays = {}
    if draw and source.shape == (2,):
        arrays = _plane(model, inputs, features)
    elif draw and len(source.shape) == 3:
        arrays = embedded(features)
    return {"a_distance": distances}, arrays


def feature_reader(network: keras.Model, shape: tuple[int, ...]) -> Callable[[Domain], np.ndarray]:
    """Gives what the last layer reads, with a map averaged. Of an ensemble, its last member's."""
    model = Split(network, (None, *shape)).features
    if places := tuple(range(1, len(model.output.shape) - 1)):
        model = keras.Model(model.input, keras.ops.mean(model.output, axis=places))
    return lambda domain: training.outputs(model, domain)


def embedded(features: list[np.ndarray]) -> dict[str, np.ndarray]:
    """The first rows of the source's and the target's, as points in a plane."""
    from sklearn.manifold import TSNE

    features = [each[:PICTURED] for each in features]
    both = np.concatenate(features, dtype=np.float32)
    tsne = TSNE(perplexity=min(30, len(both) / 4), max_iter=500, init="random", random_state=0)
    return _by_domain("picture", tsne.fit_transform(both), len(features[0]))


def _plane(
    model: FeatureModel, inputs: list[np.ndarray], features: list[np.ndarray]
) -> dict[str, np.ndarray]:
    """What the network does at every point of a grid over its two inputs."""
    from sklearn.decomposition import PCA
    from sklearn.linear_model import LogisticRegression

    grid = np.stack(np.meshgrid(PLANE, PLANE), axis=-1)
    hidden, logits, _ = (
        np.asarray(values, np.float32) for values in model.split.forward(grid.reshape(-1, 2))
    )
    both, size = np.concatenate(features, dtype=np.float32), len(features[0])
    # Fitted afresh, as the source-only model has no domain head.
    judge = LogisticRegression(class_weight="balanced").fit(both, np.arange(len(both)) >= size)
    shape = grid.shape[:2]
    return {
        "grid": grid,
        "grid/label": (logits[:, 1] - logits[:, 0]).reshape(shape),
        "grid/domain": judge.decision_function(hidden).reshape(shape),
        "grid/hidden": hidden.reshape(*shape, -1),
        **_by_domain("points", np.concatenate(inputs), size),
        **_by_domain("picture", PCA(2).fit_transform(both), size),
    }


def _by_domain(name: str, rows: np.ndarray, source_size: int) -> dict[str, np.ndarray]:
    return {f"{name}/source": rows[:source_size], f"{name}/target": rows[source_size:]}

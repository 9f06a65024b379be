"""How well a linear classifier tells two domains apart: from 0, not at all, to 2, perfectly."""

from typing import Any

import keras
import numpy as np

from feature_model import FeatureModel, Split, checks, examples

MAX_EXAMPLES = 2000
# Each class needs an example in both halves of both halves.
LEAST_EXAMPLES = 4
COSTS = (0.1, 1.0, 10.0, 100.0)
TRAINING_COST = 1000.0
# Inner products suit few examples of any width, but their matrix grows with the count squared.
MOST_FOR_PRODUCTS = 2 * MAX_EXAMPLES


def h_divergence(
    source: Any,
    target: Any,
    model: keras.Model | None = None,
    *,
    max_examples: int = MAX_EXAMPLES,
    seed: int = 0,
) -> float:
    """The empirical H-divergence of linear classifiers: 2(1 − 2ε), for the least training error ε.

    The error is class-balanced. Finding the least one is NP-hard, so it is that of the best
    threshold along an SVM's direction, and the result is a lower estimate. With more dimensions
    than examples it is 2 for any samples: use `proxy_a_distance`, whose arguments it shares.
    """
    from sklearn.metrics import roc_curve

    values, domain = _standardised(source, target, model, max_examples, seed)
    # At this cost the solver for inner products crawls, unless a plane separates the domains.
    svm = _Svm(values, domain, by_products=len(values) <= values.shape[1])
    scores = svm.scores(slice(None), slice(None), TRAINING_COST)
    false_rate, true_rate, _ = roc_curve(domain, scores)
    return 2 * float(np.abs(true_rate - false_rate).max())


def proxy_a_distance(
    source: Any,
    target: Any,
    model: keras.Model | None = None,
    *,
    max_examples: int = MAX_EXAMPLES,
    seed: int = 0,
) -> float:
    """The proxy A-distance: 2(1 − 2ε), for a linear SVM's class-balanced held-out error ε.

    Each half of the examples is scored by an SVM that was fitted, and had its cost chosen, on the
    other half. An error above ½ is noise, and counts as ½.

    Args:
        source, target: inputs, as arrays or sparse matrices of any two lengths.
        model: compare its features in place of the inputs. It is a `DANN`, `ADDA` or `ADA`, or a
            network, which is split before its final Dense layer.
        max_examples: a larger domain is sampled down to this.
    """
    values, domain = _standardised(source, target, model, max_examples, seed)
    svm = _Svm(values, domain)

    def error(fitted: slice, scored: slice, cost: float) -> float:
        wrong = (svm.scores(fitted, scored, cost) >= 0) != domain[scored]
        return float(np.mean([wrong[domain[scored] == side].mean() for side in (0, 1)]))

    def held_out_error(half: int) -> float:
        # Each domain's rows are shuffled, so every other row is a stratified random half.
        quarters = slice(half, None, 4), slice(half + 2, None, 4)
        cost = min(COSTS, key=lambda cost: error(*quarters, cost))
        return error(slice(half, None, 2), slice(1 - half, None, 2), cost)

    return max(0.0, 2 * (1 - held_out_error(0) - held_out_error(1)))


def features_of(model: keras.Model, x: np.ndarray) -> np.ndarray:
    """The features that the model's head reads, in inference mode."""
    if isinstance(model, FeatureModel) and not model.built:
        model.build((None, *x.shape[1:]))
    split = model.split if isinstance(model, FeatureModel) else Split(model, x.shape)
    batches = np.array_split(x, -(-len(x) // 128))
    to_array = keras.ops.convert_to_numpy
    return np.concatenate([to_array(split.forward(batch).features) for batch in batches])


def _standardised(
    source: Any, target: Any, model: keras.Model | None, most: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """A sample of both domains' examples as rows, and each one's domain."""
    checks.count("max_examples", most, least=LEAST_EXAMPLES)
    checks.same_columns(source, target, "target")
    random, parts = np.random.default_rng(seed), []
    for name, given in (("source", source), ("target", target)):
        try:
            # `read_inputs` would widen a whole array, of which only a sample is needed.
            is_array = isinstance(given, np.ndarray)
            x = checks.finite_array("inputs", given) if is_array else examples.read_inputs(given)
            checks.count("examples", len(x), least=LEAST_EXAMPLES)
            x = x[random.permutation(len(x))[:most]].astype("float32", copy=False)
            parts.append(checks.finite_array("features", features_of(model, x)) if model else x)
        except ValueError as error:
            raise ValueError(f"In the {name}: {error}") from None
    if parts[0].shape[1:] != parts[1].shape[1:]:
        raise ValueError(
            f"The target's examples have shape {parts[1].shape[1:]}; expected the source's, "
            f"{parts[0].shape[1:]}."
        )
    values = np.concatenate(parts, dtype="float32").reshape(sum(map(len, parts)), -1)
    # Standardised, so that no feature counts for more through its units.
    values -= values[0].copy()  # a constant feature becomes exactly 0
    values -= values.mean(0)
    spread = values.std(0)
    values /= np.where(spread > 0, spread * np.sqrt(np.count_nonzero(spread)), 1)
    return values, np.repeat([0, 1], list(map(len, parts)))


class _Svm:
    """A linear SVM that tells the domains apart."""

    def __init__(self, values: np.ndarray, domain: np.ndarray, by_products: bool = True) -> None:
        self._values, self._domain = values, domain
        by_products &= len(values) <= MOST_FOR_PRODUCTS
        self._products = (values @ values.T).astype("float64") if by_products else None

    def scores(self, fitted: slice, scored: slice, cost: float) -> np.ndarray:
        """Positive for the target."""
        from sklearn.svm import SVC, LinearSVC

        settings = {"C": cost, "class_weight": "balanced"}
        if self._products is None:
            svm, known = LinearSVC(dual=False, **settings), self._values
        else:
            svm, known = SVC(kernel="precomputed", tol=1e-2, **settings), self._products[:, fitted]
        return svm.fit(known[fitted], self._domain[fitted]).decision_function(known[scored])

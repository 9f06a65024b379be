import tracemalloc

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import dann


def normal(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize("sizes", [(1000, 1000), (5000, 100), (100, 5000)])
@pytest.mark.parametrize("width", [2, 300])
def test_the_a_distance_on_known_cases(sizes, width):
    source, target = (normal(seed, size, width) for seed, size in enumerate(sizes))
    assert dann.proxy_a_distance(source, target, max_examples=600) < 0.2
    assert dann.proxy_a_distance(source, target + 8, max_examples=600) > 1.98


def test_the_a_distance_follows_the_bayes_error_in_any_units():
    source, target = normal(0, 1500, 3), normal(1, 1500, 3) + np.array([1.0, 0, 0])
    distance = dann.proxy_a_distance(source, target)
    assert distance == pytest.approx(2 * (1 - 2 * stats.norm.cdf(-0.5)), abs=0.08)
    scaled = (sparse.csr_matrix(x * [1e-4, 1e4, 1] + 1e-3) for x in (source, target))
    assert dann.proxy_a_distance(*scaled) == pytest.approx(distance, abs=0.02)
    assert dann.proxy_a_distance(np.ones((9, 2)), np.ones((20, 2))) == 0


@pytest.mark.parametrize("measure", [dann.proxy_a_distance, dann.h_divergence])
def test_many_examples_need_no_matrix_of_all_their_pairs(measure):
    count = 6000
    source, target = normal(0, count, 3), normal(1, count, 3) + np.array([1.0, 0, 0])
    measure(source, target, max_examples=10)  # imports
    tracemalloc.start()
    try:
        value = measure(source, target, max_examples=count)
        assert tracemalloc.get_traced_memory()[1] < count**2
    finally:
        tracemalloc.stop()
    assert value == pytest.approx(2 * (1 - 2 * stats.norm.cdf(-0.5)), abs=0.05)


@pytest.mark.parametrize("width", [45, 300])
def test_the_h_divergence_is_two_where_a_plane_separates(width):
    assert dann.h_divergence(normal(0, 30, width), normal(1, 30, width)) == 2


@given(st.integers(0, 2**32), st.integers(4, 30), st.integers(4, 30))
def test_on_a_line_the_h_divergence_is_twice_the_ks_statistic(seed, n, m):
    source, target = np.split(np.random.default_rng(seed).permutation(n + m), [n])
    target = target + n / 2 + 0.25
    expected = 2 * stats.ks_2samp(source, target, method="asymp").statistic
    assert dann.h_divergence(source[:, None], target[:, None]) == pytest.approx(expected)


def test_a_models_features_take_the_place_of_the_inputs(small, seasons):
    x, _, target = seasons
    network = small()
    kernel, *rest = network.get_weights()
    network.set_weights([kernel * [[1], [0]], *rest])
    assert dann.proxy_a_distance(x, target) > 1.9
    assert dann.proxy_a_distance(x, target, network) < 0.2


def test_bad_samples_are_named():
    with pytest.raises(ValueError, match=r"target: .*at least 4"):
        dann.proxy_a_distance(normal(0, 9, 2), normal(0, 3, 2))
    with pytest.raises(ValueError, match=r"shape \(3,\); expected the source's, \(2,\)"):
        dann.h_divergence(normal(0, 9, 2), normal(0, 9, 3))


def test_the_bound_term_by_term():
    given = {"source_risk": 0.1, "divergence": 0.2, "vc_dimension": 3}
    bound = dann.target_risk_bound(examples=10_000, joint_risk=0.05, **given)
    # 3 ln(20000e / 3) + ln 80 = 33.7967, and 3 ln(20000 / 3) + ln 80 = 30.7967.
    assert bound.source_sampling == pytest.approx(np.sqrt(33.7967 / 2500), rel=1e-5)
    assert bound.divergence_sampling == pytest.approx(4 * np.sqrt(3.07967e-3), rel=1e-5)
    assert (bound.total, bound.is_vacuous) == (pytest.approx(0.68825, abs=1e-5), False)
    text = str(dann.target_risk_bound(examples=100, **given))
    assert "needs target labels" in text and "says nothing" in text
    with pytest.raises(ValueError, match="`delta` must be at most 1"):
        dann.target_risk_bound(examples=100, delta=5, **given)


def fixed(kernel, loss, activation=None):
    """An untrained stand-in for `train`'s model, which answers `x @ kernel`."""
    network = keras.Sequential([keras.Input((2,)), keras.layers.Dense(len(kernel[0]), activation)])
    network.set_weights([np.array(kernel), np.zeros(len(kernel[0]))])
    model = dann.DANN(network, 0)
    model.compile(loss=loss)
    return model


@pytest.mark.parametrize("labels", ["sparse", "one-hot", "binary", "real"])
def test_the_reverse_model_learns_the_first_ones_answers(labels):
    x, target = normal(0, 100, 2), normal(1, 50, 2)
    encode, kernel, loss, activation = {
        "sparse": (
            lambda v: 1 * (v > 0),
            [[-1, 1], [0, 0]],
            "sparse_categorical_crossentropy",
            "softmax",
        ),
        "one-hot": (
            lambda v: np.eye(2)[1 * (v > 0)],
            [[-1, 1], [0, 0]],
            "categorical_crossentropy",
            "softmax",
        ),
        "binary": (lambda v: 1 * (v > 0), [[1], [0]], "binary_crossentropy", "sigmoid"),
        "real": (lambda v: v, [[1], [0]], "mse", None),
    }[labels]
    validation = dann.ReverseValidation(x, encode(x[:, 0]), target)
    assert (len(validation.x), len(validation.target)) == (90, 45)

    def train(new_source, new_labels, new_target):
        assert new_source is validation.target and new_target is validation.x
        np.testing.assert_allclose(new_labels, encode(new_source[:, 0]), atol=1e-6)
        return fixed(kernel[::-1], loss, activation)  # answers from the wrong feature

    held = x[~np.isin(x[:, 0].astype("float32"), validation.x[:, 0])]
    errors = np.diff(held) ** 2 if labels == "real" else held.prod(axis=1) < 0
    assert validation.risk(fixed(kernel, loss, activation), train) == pytest.approx(errors.mean())


def test_selection_takes_the_least_risk_and_survives_a_collapse():
    def train(tilt, x, y, target):
        if tilt > 100:
            raise dann.CollapseError("fell to chance")
        return fixed([[1], [tilt]], "binary_crossentropy", "sigmoid")

    x = normal(0, 400, 2)
    validation = dann.ReverseValidation(x, x[:, 0] > 0, x + 1)
    best = validation.select(train, [1000, 3, 0, 0.5])
    assert (best.setting, best.model.network.get_weights()[0][1]) == (0, 0)
    assert 0 == best.risks[0] < best.risks[0.5] < best.risks[3] < best.risks[1000] == np.inf
    with pytest.raises(dann.CollapseError):
        validation.select(train, [1000])

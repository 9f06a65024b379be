import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ada
from ada.ensemble import RULES, combine
from domainshift import recipes


def constant(logits, activation=None):
    network = keras.Sequential([keras.Input((1,)), keras.layers.Dense(len(logits), activation)])
    network.set_weights([np.zeros((1, len(logits))), np.array(logits)])
    return network


@pytest.mark.parametrize("activation", [None, "softmax"])
@pytest.mark.parametrize(("rule", "expected"), [("logit", [9, 8, 0]), ("softmax", [0, 0, 4])])
def test_the_two_rules_disagree(rule, expected, activation):
    model = ada.Ensemble([constant([9, 8, 0], activation), constant([0, 0, 4], activation)], rule)
    np.testing.assert_array_equal(model.predict(np.zeros((2, 1)), verbose=0), [expected] * 2)


def test_softmaxes_that_both_round_to_one_are_still_told_apart():
    np.testing.assert_array_equal(combine([[[30.0, 0]], [[0, 40.0]]], "softmax"), [[0, 40]])


def test_a_confident_no_beats_a_weak_yes():
    model = ada.Ensemble([constant([1], "sigmoid"), constant([-5], "sigmoid")])
    np.testing.assert_array_equal(model(np.zeros((1, 1))), [[-5]])


@given(st.integers(0, 2**32), st.sampled_from(["logit", "softmax"]))
def test_each_example_gets_its_own_member(seed, rule):
    logits = np.random.default_rng(seed).normal(size=(4, 9, 3)).astype("float32")
    scores = logits if rule == "logit" else np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)
    expected = logits[scores.max(-1).argmax(0), np.arange(9)]
    np.testing.assert_array_equal(combine(logits, rule), expected)


@given(st.integers(0, 2**32), st.sampled_from(RULES))
def test_the_rules_on_maps(seed, rule):
    logits = 3 * np.random.default_rng(seed).normal(size=(3, 2, 4, 5, 6)).astype("float32")
    probabilities = np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)
    if rule == "mean":
        expected = np.log(probabilities.mean(0))
    else:
        top = (logits if "logit" in rule else probabilities).max(-1)
        if "image" in rule:
            top = top.mean((2, 3), keepdims=True)
        expected = np.take_along_axis(logits, top.argmax(0)[None, ..., None], 0)[0]
    np.testing.assert_allclose(combine(logits, rule), expected, atol=1e-5)


def test_the_mean_of_sigmoids():
    mean = combine(np.log([[[3.0]], [[1 / 7]]], dtype="float32"), "mean", binary=True)
    np.testing.assert_allclose(keras.ops.sigmoid(mean), [[(3 / 4 + 1 / 8) / 2]], rtol=1e-6)


def test_the_default_rule_follows_the_task():
    segmenter = keras.Sequential([keras.Input((4, 4, 3)), keras.layers.Conv2D(2, 1)])
    assert [ada.Ensemble([each]).rule for each in (constant([1, 2]), segmenter)] == [
        "logit",
        "mean",
    ]
    assert set(recipes.Ensemble.rules) == set(RULES)


def test_members_must_match():
    with pytest.raises(ValueError, match="shapes differ"):
        ada.Ensemble([constant([1, 2]), constant([1, 2, 3])])
    with pytest.raises(ValueError, match="one or more members"):
        ada.Ensemble([])

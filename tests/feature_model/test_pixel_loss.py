import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from keras import ops

from feature_model import FeatureModel, PixelCrossentropy, backend


@given(st.integers(0, 2**32), st.sampled_from([255, -1, 2, None]))
def test_values_and_gradients_by_hand(seed, ignored):
    random = np.random.default_rng(seed)
    logits = 4 * random.normal(size=(2, 3, 5, 4)).astype("float32")
    labels = random.choice([0, 1, 2, 3, ignored or 0], (2, 3, 5))
    counted = (labels != ignored)[..., None]
    one_hot = labels[..., None] == np.arange(4)
    p = np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)

    loss = PixelCrossentropy(ignored)
    expected = -(counted * one_hot * np.log(p)).sum() / labels.size
    assert float(loss(labels, logits)) == pytest.approx(expected, rel=1e-5)
    gradient = backend.gradient(lambda z: loss(labels, z), ops.convert_to_tensor(logits))
    np.testing.assert_allclose(gradient, counted * (p - one_hot) / labels.size, atol=1e-7)


def test_a_pixel_that_is_surely_wrong_keeps_its_gradient():
    logits = ops.convert_to_tensor([[[[500.0, 0.0]]]])
    gradient = backend.gradient(lambda z: PixelCrossentropy()(np.ones((1, 1, 1)), z), logits)
    np.testing.assert_array_equal(gradient, [[[[1, -1]]]])


def test_a_batch_with_no_labelled_pixel_costs_nothing():
    labels = np.full((1, 2, 2), 255, "uint8")
    assert float(PixelCrossentropy()(labels, np.ones((1, 2, 2, 3), "float32"))) == 0


def test_it_keeps_its_ignored_class_when_saved():
    stored = keras.saving.serialize_keras_object(PixelCrossentropy(7))
    loss = keras.saving.deserialize_keras_object(stored)
    assert float(loss(np.array([[7, 0]]), np.zeros((1, 2, 2)))) == pytest.approx(np.log(2) / 2)


def test_probabilities_are_refused():
    with pytest.raises(ValueError, match="takes logits"):
        PixelCrossentropy(from_logits=False)
    last = keras.layers.Conv2D(2, 1, activation="softmax")
    model = FeatureModel(keras.Sequential([keras.Input((2, 2, 1)), last]))
    model.compile(loss=PixelCrossentropy())
    with pytest.raises(ValueError, match="the network ends in a softmax"):
        model.fit(np.ones((1, 2, 2, 1)), np.ones((1, 2, 2)))

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

import dann
from dann import target_losses
from feature_model import CosineAdam


def noise():
    return keras.layers.GaussianNoise(0.3, seed=0)


def accuracy(model, x, y):
    return np.mean(np.argmax(model(x), -1) == y)


def clusters(classes, shift, seed, count=360):
    """Six classes on a ring, which the target turns."""
    y = np.resize(classes, count)
    angle = 2 * np.pi * y / 6 + shift
    x = 3 * np.stack([np.cos(angle), np.sin(angle)], 1)
    return (x + np.random.default_rng(seed).normal(0, 0.3, x.shape)).astype("float32"), y


@given(seed=st.integers(0, 99), classes=st.integers(2, 5))
def test_class_confusion_equals_the_matrix_form(seed, classes):
    logits = np.random.default_rng(seed).normal(0, 4, (7, classes)).astype("float32")
    p = softmax(logits / 2.5, axis=1)
    weights = 1 + np.exp((p * np.log(p)).sum(1))
    matrix = p.T @ np.diag(weights) @ p
    matrix /= matrix.sum(1, keepdims=True)
    expected = (matrix.sum() - np.trace(matrix)) / classes
    assert float(target_losses.class_confusion(logits)) == pytest.approx(expected, abs=1e-5)


def test_only_confident_answers_teach():
    logits = np.log(np.float32([[0.5, 0.5], [0.2, 0.8]]))
    loss, share = target_losses.self_training(logits, np.float32([[0.6, 0.4], [0.95, 0.05]]), 0.9)
    assert (float(loss), float(share)) == pytest.approx((-np.log(0.2) / 2, 0.5))


def test_alignment_lifts_a_rare_class_unless_the_balance_plainly_differs():
    even, uneven = np.float32([0.5, 0.5]), np.float32([0.75, 0.25])
    lifted = target_losses.aligned(even[None], even, uneven, 1.0)
    np.testing.assert_allclose(lifted, [[0.3 / 1.1, 0.8 / 1.1]], 1e-6)
    thirds = np.float32([1, 1, 1]) / 3
    assert float(target_losses.imbalance(thirds, np.float32([1, 0, 0]))) == pytest.approx(2)
    trust = target_losses.balance_trust(np.float32([0.1, 0.45, 2]), 31)
    np.testing.assert_allclose(trust, [1, 0.5, 0], atol=1e-6)
    assert float(target_losses.balance_trust(np.float32(0.05), 2)) == pytest.approx(0.5, 1e-4)


@pytest.mark.parametrize("classes", [range(6), [0, 3]])
def test_it_gains_on_a_target_of_any_balance(small, loss, classes):
    (x, y), (target, truth) = clusters(range(6), 0, 0), clusters(list(classes), 0.42, 1)
    scores = []
    for settings in ({"strength": 0, "self_training": 0, "confusion": 0}, {"strength": 0.3}):
        model = dann.Adapt(small(6), noise(), seed=0, **settings)
        model.compile(CosineAdam(0.02), loss)
        logs = model.fit(x, y, 64, 2, target=target, steps_per_epoch=250, verbose=0).history
        scores.append(accuracy(model, target, truth))
    assert scores[0] < 0.9 and scores[1] > 0.97 and accuracy(model, x, y) > 0.9
    whole = len(classes) == 6
    assert (logs["imbalance"][1] < 0.1, logs["lambda"][1] > 0.25) == (whole, whole)
    assert whole or logs["lambda"][1] == 0


def test_the_target_waits_and_self_training_comes_last(small):
    model, target = dann.Adapt(small(), strength=0.3, delay=0.2), np.zeros((8, 2))
    rows, *weights = model.step_inputs(target, 10, 100)
    assert len(rows) == 2 and weights == [0, 0, 0, 2]
    rows, *weights = model.step_inputs(target, 40, 100)
    ramp = np.tanh(1.25)
    assert len(rows) == 8 and weights == pytest.approx([0.3 * ramp, ramp / 2, ramp, 1.5])


def test_a_sigmoid_network_trains_and_is_saved(seasons, jit, tmp_path):
    x, y, target = seasons
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(8), keras.layers.BatchNormalization(momentum=0.8)]
    network = keras.Sequential([keras.Input((2,)), *layers, keras.layers.Dense(1, "sigmoid")])
    model = dann.Adapt(network, noise(), keras.layers.Dropout(0.1), threshold=0.8)
    model.compile(CosineAdam(0.02), "binary_crossentropy", jit_compile=jit, steps_per_execution=4)
    model.fit(x, y, target=target, epochs=6, verbose=0)
    assert np.mean((np.ravel(model(target)) > 0.5) == y) > 0.97
    model.save(tmp_path / "model.keras")
    copy = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(copy(x), model(x))
    assert (copy.threshold, copy.target_views.rate) == (0.8, 0.1)


def test_a_stopped_fit_goes_on_to_the_same_weights(seasons, small, loss, tmp_path):
    x, y, target = seasons

    class Stop(keras.callbacks.Callback):
        at = None

        def on_train_batch_begin(self, batch, logs=None):
            if batch == Stop.at:
                raise KeyboardInterrupt

    def fitted(folder):
        model = dann.Adapt(small(), noise(), seed=0)
        model.compile(loss=loss)
        resume = {"checkpoint_dir": tmp_path / folder, "checkpoint_seconds": 0}
        model.fit(x, y, target=target, callbacks=[Stop()], verbose=0, **resume)
        return model.get_weights()

    unbroken, Stop.at = fitted("a"), 8
    with pytest.raises(KeyboardInterrupt):
        fitted("b")
    Stop.at = None
    for ours, theirs in zip(fitted("b"), unbroken, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_other_tasks_are_sent_to_dann(seasons, small):
    with pytest.raises(ValueError, match="Use DANN"):
        dann.Adapt(keras.Sequential([keras.Input((4, 4, 3)), keras.layers.Conv2D(2, 1)]))
    model = dann.Adapt(small(1))
    model.compile(loss="mse")
    with pytest.raises(ValueError, match="Use DANN"):
        model.fit(*seasons[:2], target=seasons[2], verbose=0)


def test_a_skewed_target_of_two_overlapping_classes_loses_nothing(small, loss):
    def table(y, seed):
        return (
            np.random.default_rng(seed).normal(size=(len(y), 2)) + [1.5, 0] * y[:, None]
        ).astype("f")

    y, truth = np.arange(1000) % 2, (np.arange(1000) % 5 == 0).astype(int)
    target, scores = table(truth, 1), []
    for settings in ({"strength": 0, "self_training": 0, "confusion": 0}, {}):
        network = small()
        network.layers[0].trainable = False  # a frozen base leaves the head to adapt
        model = dann.Adapt(network, seed=0, **settings)
        model.compile(CosineAdam(0.02), loss)
        model.fit(table(y, 0), y, 64, target=target, steps_per_epoch=300, verbose=0)
        scores.append(accuracy(model, target, truth))
    assert scores[1] > scores[0] - 0.01

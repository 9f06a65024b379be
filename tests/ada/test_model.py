import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

import ada
from feature_model import FeatureModel, feeds


def fitted(network, data, loss, optimizer=None, jit="auto", fit=None, execution=1, **options):
    model = ada.ADA(network, **{"min_steps": 3, "ascent_steps": 2, "seed": 0, **options})
    optimizer = optimizer or keras.optimizers.SGD(0.1)
    model.compile(optimizer, loss, jit_compile=jit, steps_per_execution=execution)
    model.fit(*data, **{"epochs": 3, "verbose": 0, **(fit or {})})
    return model


def assert_same_weights(first, second, atol=1e-5):
    for a, b in zip(first.get_weights(), second.get_weights(), strict=True):
        np.testing.assert_allclose(a, b, atol=atol, rtol=0)


def plain(network, loss):
    network.compile(keras.optimizers.SGD(0.1), loss)
    return network


def test_algorithm_1_step_by_step(mlp, blobs, loss, jit):
    model = fitted(mlp(), blobs, loss, jit=jit, gamma=2.0, rounds=2, step_size=0.3)

    network = plain(mlp(), loss)
    pool = feeds.Pool(feeds.Examples(*blobs), 32, copies=3, shuffle=True, seed=0)
    pool.sample(1)  # as `fit` does, to build from
    for step in range(12):
        if step in (3, 6):
            x, y, _ = drawn = pool.sample(101)
            moved = ada.perturb(network, x, y, 2.0, 0.3, 2)
            pool.append(drawn._replace(x=moved))
            features = keras.Model(network.inputs[0], network.get_layer("hidden").output)
            report = model.reports[step // 3 - 1]
            before, after = (float(loss(y, network(at))) for at in (x, moved))
            rho = np.mean(np.square(features(moved) - features(x)))
            assert (report.step, report.step_size) == (step, pytest.approx(0.3))
            assert [report.change, report.rho, report.loss_before, report.loss_rise] == (
                pytest.approx([np.abs(moved - x).mean(), rho, before, after - before], rel=1e-3)
            )
        network.train_on_batch(*pool.next_batch().as_batch())
    assert pool.size == 303
    assert_same_weights(model.network, network)


def test_online_step_by_step(mlp, blobs, loss, jit):
    dataset = tf.data.Dataset.from_tensor_slices(blobs).batch(32)
    model = fitted(mlp(), [dataset], loss, jit=jit, mode="online", step_size=0.3, fit={"epochs": 1})
    network = plain(mlp(), loss)
    for x, y in dataset.as_numpy_iterator():
        network.train_on_batch(ada.perturb(network, x, y, 1.0, 0.3, 2), y)
    assert_same_weights(model.network, network)


def test_online_uses_the_step_that_it_calibrates(mlp, blobs, loss, jit):
    once = {"epochs": 1, "batch_size": 101}
    model = fitted(mlp(), blobs, loss, jit=jit, mode="online", fit=once)
    network = plain(mlp(), loss)
    network.train_on_batch(ada.perturb(network, *blobs, steps=2), blobs[1])
    assert_same_weights(model.network, network)


def test_no_rounds_is_erm(mlp, blobs, loss):
    erm = plain(FeatureModel(mlp(), seed=0), loss)
    erm.fit(*blobs, epochs=3, verbose=0)
    assert_same_weights(fitted(mlp(), blobs, loss, rounds=0).network, erm.network, atol=0)


def test_one_run_to_its_callbacks_and_a_second_fit(mlp, blobs, loss):
    events = []
    callback = keras.callbacks.LambdaCallback(
        on_train_begin=lambda logs: events.append("begin"),
        on_epoch_end=lambda epoch, logs: events.append(epoch),
        on_train_end=lambda logs: events.append("end"),
    )
    optimizer, validation = keras.optimizers.Adam(0.01), (blobs[0][:13], blobs[1][:13])
    fit = {"callbacks": [callback], "validation_data": validation, "validation_batch_size": 4}
    model = fitted(mlp(), blobs, loss, optimizer, fit=fit)
    assert events == ["begin", 0, 1, 2, "end"]
    assert model.optimizer is optimizer
    assert int(optimizer.iterations) == 3 * 4
    expected = float(loss(validation[1], model.network(validation[0])))
    assert model.history.history["val_loss"][-1] == pytest.approx(expected, rel=1e-5)

    before = model.network.get_weights()
    model.fit(*blobs, epochs=3, verbose=0)
    assert [report.step for report in model.reports] == [3, 6, 9]
    assert all((a != b).any() for a, b in zip(before, model.network.get_weights(), strict=True))


def test_arrays_datasets_and_one_hot_labels_agree(mlp, blobs, loss):
    x, y = blobs
    expected = fitted(mlp(), blobs, loss).network
    dataset = tf.data.Dataset.from_tensor_slices(blobs).batch(32)
    assert_same_weights(fitted(mlp(), [dataset], loss).network, expected, atol=0)
    one_hot = fitted(mlp(activation="softmax"), (x, np.eye(3)[y]), "categorical_crossentropy")
    assert_same_weights(one_hot.network, expected)


def test_rounds_wait_for_an_execution_to_end(mlp, blobs, loss):
    model = fitted(mlp(), blobs, loss, execution=2)
    assert [report.step for report in model.reports] == [4, 6, 10]
    assert int(model.optimizer.iterations) == 12


@pytest.mark.parametrize("mode", ["pooled", "online"])
def test_calibration_makes_the_pixel_range_irrelevant(mode, mlp, loss):
    pixels = np.random.default_rng(0).integers(256, size=(200, 6), dtype="uint8")
    y = pixels[:, :3].argmax(1)
    unit = fitted(mlp(), (pixels / 255, y), loss, mode=mode)
    raw = fitted(mlp(first=[layers.Rescaling(1 / 255)]), (pixels, y), loss, mode=mode)
    assert_same_weights(raw.network, unit.network, atol=1e-4)
    assert raw.reports[0].step_size == pytest.approx(255**2 * unit.reports[0].step_size, rel=1e-3)
    if mode == "pooled":
        assert raw.reports[0].loss_rise == pytest.approx(0.07, rel=0.02)


def test_a_larger_gamma_stays_closer_under_calibration(mlp, blobs, loss):
    reports = [fitted(mlp(), blobs, loss, gamma=g, rounds=1).reports[0] for g in (1, 100, 1e4)]
    assert reports[0].rho > 2 * reports[1].rho > 4 * reports[2].rho > 0
    assert all(report.loss_rise > 0 for report in reports)


def test_a_rise_out_of_reach_stops_the_fit(mlp, blobs, loss):
    with pytest.raises(ValueError, match="No step size raises the loss by 1000"):
        fitted(mlp(), blobs, loss, loss_rise=1000)
    blind = mlp(first=[layers.Lambda(keras.ops.stop_gradient)])
    with pytest.raises(ValueError, match=r"nearest rise is 0\. "):
        fitted(blind, blobs, loss)


def test_a_fixed_step_that_does_nothing_says_so(mlp, blobs, loss):
    network, data = mlp(first=[layers.Rescaling(1 / 255)]), (255 * blobs[0], blobs[1])
    with pytest.warns(UserWarning, match="act like plain training"):
        fitted(network, data, loss, step_size=1 / 32)


def test_refusals_come_before_step_one(mlp, blobs, loss):
    network = mlp()
    with pytest.raises(ValueError, match="12 steps is too short for rounds=4 with min_steps=3"):
        fitted(network, blobs, loss, rounds=4)
    with pytest.raises(ValueError, match=r"Received: gamma=-1"):
        ada.ADA(network, gamma=-1)
    assert_same_weights(network, mlp(), atol=0)


@pytest.mark.parametrize("mode", ["pooled", "online"])
def test_batch_norm_sees_only_the_training_steps(mode, mlp, blobs, loss):
    norm = layers.BatchNormalization(momentum=0.5)
    once = {"epochs": 1, "batch_size": 101}
    options = {"mode": mode, "rounds": 1, "min_steps": 0, "step_size": 1e-3}
    fitted(mlp(first=[norm]), blobs, loss, fit={**once, "shuffle": False}, **options)
    np.testing.assert_allclose(norm.moving_mean.numpy(), 0.5 * blobs[0].mean(0), atol=5e-3)


@pytest.mark.parametrize("mode", ["pooled", "online"])
def test_lagging_batch_statistics_do_not_flatten_the_ascent(mode, mlp, blobs, loss):
    shrink = [layers.Rescaling(1e-4), layers.BatchNormalization(epsilon=1e-12)]
    model = fitted(mlp(first=shrink), blobs, loss, mode=mode, rounds=1)
    # Through the initial variance of 1, the same rise would take moves of about a thousand.
    assert 0.01 < model.reports[0].change < 0.1


def test_online_waits_for_a_head_that_starts_at_zero(blobs, loss):
    network = keras.Sequential(
        [layers.Dense(32, "tanh"), layers.Dense(3, kernel_initializer="zeros")]
    )
    model = fitted(network, blobs, loss, mode="online", fit={"epochs": 5})
    assert [report.step_size > 0 for report in model.reports] == [False] * 4 + [True]


def test_stopping_before_the_rounds_says_so(mlp, blobs, loss):
    stop = keras.callbacks.EarlyStopping("loss", min_delta=1e9, patience=1)
    with pytest.warns(UserWarning, match="step 8, with 1 of ADA's rounds.*start_from_epoch=2"):
        fitted(mlp(), blobs, loss, fit={"callbacks": [stop]})


def test_examples_of_several_shapes_need_the_online_mode(loss):
    network = keras.Sequential([keras.Input((None, 2)), layers.GlobalMaxPool1D(), layers.Dense(2)])
    lengths = tf.data.Dataset.range(1, 5).map(lambda n: (tf.ones((n, 2)), n % 2)).padded_batch(2)
    with pytest.raises(ValueError, match=r"shapes \(2, 2\) and \(4, 2\).*online"):
        fitted(network, [lengths], loss)


@pytest.mark.parametrize("mode", ["pooled", "online"])
def test_float16_trains_as_float32_does(mode, mlp, blobs, loss):
    scaled = keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.1), initial_scale=1024.0)
    half = fitted(mlp(dtype="mixed_float16"), blobs, loss, scaled, mode=mode, step_size=0.1)
    full = fitted(mlp(), blobs, loss, mode=mode, step_size=0.1)
    assert_same_weights(half.network, full.network, atol=2e-3)


def test_a_checkpoint_resumes_with_its_settings_and_its_pool_refilled(mlp, blobs, loss, tmp_path):
    path = tmp_path / "checkpoint.keras"
    fit = {"epochs": 2, "callbacks": [keras.callbacks.ModelCheckpoint(path)]}
    model = fitted(mlp(), blobs, loss, "adam", fit=fit, rounds=2, gamma=0.5, cost="pixel")
    loaded = keras.saving.load_model(path)
    assert loaded.objective == model.objective
    assert_same_weights(loaded, model, atol=0)
    for a, b in zip(loaded.optimizer.variables, model.optimizer.variables, strict=True):
        np.testing.assert_array_equal(a, b)
    loaded.fit(*blobs, initial_epoch=2, epochs=3, verbose=0)
    assert [report.step for report in loaded.reports] == [8, 8]
    assert int(loaded.optimizer.iterations) == 12


LOADER = """
import sys, keras, numpy as np
x = np.load("x.npy")
bare = keras.saving.load_model("bare.keras").predict(x, verbose=0)
assert not {"ada", "feature_model"} & set(sys.modules)
import ada
whole = [keras.saving.load_model(f"{n}.keras").predict(x, verbose=0) for n in ("ada", "ensemble")]
np.save("out.npy", [bare, *whole])
"""


def test_saved_models_load_in_a_new_process(mlp, blobs, loss, tmp_path):
    model = fitted(mlp(), blobs, loss)
    saved = {
        "bare": model.network,
        "ada": model,
        "ensemble": ada.Ensemble([model, mlp()], "softmax"),
    }
    for name, each in saved.items():
        each.save(tmp_path / f"{name}.keras")
    np.save(tmp_path / "x.npy", blobs[0])
    subprocess.run([sys.executable, "-c", LOADER], cwd=tmp_path, check=True)
    expected = [each.predict(blobs[0], verbose=0) for each in saved.values()]
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), expected)


def test_ada_beats_erm_when_a_faint_shortcut_breaks(loss):
    """One feature gives the class away by a hair, and is flipped in the target."""
    random = np.random.default_rng(0)
    y = np.arange(600) % 2
    sign = 2.0 * y - 1
    x = np.stack([sign + random.normal(0, 0.8, 600), 0.1 * sign], axis=1)

    def target_accuracy(**options):
        keras.utils.set_random_seed(0)
        network = keras.Sequential([keras.Input((2,)), layers.Dense(64, "relu"), layers.Dense(2)])
        optimizer, fit = keras.optimizers.Adam(0.01), {"epochs": 20}
        fitted(network, (x, y), loss, optimizer, fit=fit, min_steps=60, **options)
        return np.mean(np.argmax(network(x * [1, -1]), 1) == y)

    assert target_accuracy(loss_rise=0.5, gamma=0.1) > target_accuracy(rounds=0) + 0.1

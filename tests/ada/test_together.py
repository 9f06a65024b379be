import keras
import numpy as np
import pytest
from keras import layers

import ada
from ada.ascent import Ascent
from ada.together import DivergedError
from feature_model import backend

needs_jax = pytest.mark.skipif(backend.NAME != "jax", reason="fit_together needs JAX")


def model(seed=0, rate=0.01, **settings):
    keras.utils.set_random_seed(seed)
    stack = [layers.Conv1D(4, 3, activation="tanh"), layers.Flatten(), layers.Dropout(0.2)]
    network = keras.Sequential([keras.Input((6, 1)), *stack, layers.Dense(3)])
    settings = {"min_steps": 45, "ascent_steps": 2, "step_size": 0.1, **settings}
    built = ada.ADA(network, seed=seed, **settings)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    built.compile(keras.optimizers.Adam(rate), loss, metrics=["accuracy"])
    return built


@pytest.fixture
def data(blobs):
    return blobs[0][..., None], blobs[1]


@needs_jax
def test_each_model_ends_as_its_own_fit_does_and_shared_rounds_run_once(data, jit, monkeypatch):
    sweep = [
        {"rounds": 0},
        {"rounds": 1},
        {"rounds": 3},
        {"rounds": 1, "gamma": 9.0},
        {"rounds": 1, "cost": "pixel", "min_steps": 100, "seed": 1},
    ]
    alone = [model(**settings) for settings in sweep]
    for each in alone:
        each.fit(*data, batch_size=8, steps_per_epoch=140, verbose=0)

    rounds, move = [], Ascent.move_in_chunks
    monkeypatch.setattr(Ascent, "move_in_chunks", lambda *args: rounds.append(1) or move(*args))
    together, done = [model(**settings) for settings in sweep], []
    ada.fit_together(together, *data, batch_size=8, steps=140, on_step=done.append)
    assert (len(rounds), done) == (5, [45, 90, 100, 135, 140])
    for ours, theirs in zip(together, alone, strict=True):
        for mapped, plain in zip(ours.get_weights(), theirs.get_weights(), strict=True):
            np.testing.assert_allclose(mapped, plain, atol=1e-5)
        assert int(ours.optimizer.iterations.numpy()) == 140
        for mapped, plain in zip(ours.reports, theirs.reports, strict=True):
            assert (mapped.step, mapped.rho) == (plain.step, pytest.approx(plain.rho, rel=1e-3))
            np.testing.assert_allclose(mapped.examples, plain.examples, atol=1e-5)
    kernels = {each.get_weights()[1].tobytes() for each in together}
    assert len(kernels) == len(sweep)


@needs_jax
def test_a_model_that_diverges_spares_the_others(data):
    models = [model(rounds=1, step_size=1e30, cost="pixel"), model(rounds=1)]
    with pytest.raises(DivergedError) as raised:
        ada.fit_together(models, *data, steps=100)
    assert raised.value.indices == [0]
    assert models[1].evaluate(*data, verbose=0)[1] > 0.7


@needs_jax
@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"rate": 0.1}, "learning_rate was 0.00999"),
        ({"step_size": None}, "calibrated step"),
        ({"min_steps": 200}, "too short"),
        (None, "share weights"),
    ],
)
def test_refusals(other, message, data):
    first = model(rounds=1)
    with pytest.raises(ValueError, match=message):
        ada.fit_together([first, model(**other) if other else first], *data, steps=150)


@needs_jax
def test_losses_that_differ_only_in_their_closure_are_refused(data):
    def loss_times(factor):
        return lambda y, logits: factor * keras.ops.mean(logits, -1)

    models = [model(rounds=0), model(rounds=0)]
    for factor, each in enumerate(models):
        each.compile(loss=loss_times(factor))
    with pytest.raises(ValueError, match="functions differ"):
        ada.fit_together(models, *data, steps=1)


@pytest.mark.skipif(backend.NAME == "jax", reason="JAX is what it needs")
def test_tensorflow_is_told_what_to_do(data):
    with pytest.raises(ValueError, match="KERAS_BACKEND=jax"):
        ada.fit_together([model()], *data, steps=1)

import keras
import numpy as np
import pytest

import ada
from ada import generalize, views
from feature_model import CosineAdam, FeatureModel, PixelCrossentropy


def strokes(count=128):
    """A bright stroke, upright or lying, at a random place."""
    random = np.random.default_rng(0)
    x, y = np.zeros((count, 10, 10, 1), "float32"), np.arange(count) % 2
    for image, lying, at in zip(x, y, random.integers(3, 7, count), strict=True):
        (image.swapaxes(0, 1) if lying else image)[2:8, at] = 1
    return x, y


def convnet():
    keras.utils.set_random_seed(0)
    layers = keras.layers
    centred = [keras.Input((10, 10, 1)), layers.LayerNormalization((1, 2, 3))]
    body = [layers.Conv2D(8, 3, activation="relu"), layers.GlobalMaxPooling2D()]
    return keras.Sequential([*centred, *body, layers.Dense(2)])


def test_views_teach_what_the_source_never_shows(loss):
    (x, y), losses = strokes(), []
    for given in (None, views.RandomPaint(seed=0)):
        model = ada.Generalize(convnet(), given)
        model.compile(CosineAdam(0.02), loss)
        model.fit(x, y, steps_per_epoch=150, verbose=0)
        losses.append(float(loss(y, model(1 - x))))
    assert losses[1] < min(0.1, losses[0] / 2)


def test_without_views_a_step_is_plain_training(blobs, mlp, loss, jit):
    penalty = keras.layers.ActivityRegularization
    models = [FeatureModel(mlp(penalty(l2=0.1))), ada.Generalize(mlp(penalty(l2=0.1)), None)]
    logs = []
    for model in models:
        model.compile(keras.optimizers.SGD(0.1), loss, metrics=["accuracy"], jit_compile=jit)
        logs.append(model.fit(*blobs, shuffle=False, class_weight={0: 3}, verbose=0).history)
    assert logs[1] == {name: pytest.approx(values, 1e-5) for name, values in logs[0].items()}
    for ours, plain in zip(*(model.network.get_weights() for model in models), strict=True):
        np.testing.assert_allclose(ours, plain, atol=1e-6)


def test_the_ascent_finds_harder_views_and_gamma_keeps_them_close(loss):
    x, y = strokes()

    def measured(ascent, gamma):
        model = ada.Generalize(convnet(), views.RandomWarp(seed=0), ascent=ascent, gamma=gamma)
        model.compile(loss=loss)
        plain, hard = (model.split.forward(each) for each in (x, model.hard_view(x, y)))
        return float(loss(y, hard.logits)), np.mean(np.square(hard.features - plain.features))

    random, hard, close = measured(1e-9, 0), measured(0.05, 0), measured(0.05, 1e4)
    assert hard[0] > random[0] + 0.005 and close[1] < 0.95 * random[1]


def test_the_divergence_between_views():
    p, q = np.array([[0.5, 0.5]]), np.array([[0.9, 0.1]])
    expected = (np.sum(p * np.log(p / q)) + np.sum(q * np.log(q / p))) / 2
    assert float(generalize.divergence(np.log(p), np.log(q))) == pytest.approx(expected, 1e-5)


def test_a_model_with_every_part_trains_and_is_saved(loss, jit, tmp_path):
    x, y = strokes(16)
    model = ada.Generalize(convnet(), views.RandomWarp(), ascent=0.1, consistency=2)
    model.compile(loss=loss, jit_compile=jit)
    before = np.array(model(x))
    model.fit(x, y, batch_size=8, verbose=0)
    model.save(tmp_path / "model.keras")
    copy = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(copy(x), model(x))
    assert (copy.ascent, copy.consistency) == (0.1, 2) and (before != np.array(model(x))).all()


def test_the_default_rate_warms_up_and_falls_along_a_cosine():
    network = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, use_bias=False)])
    model, kernels = ada.Generalize(network, None), []
    model.compile(CosineAdam(0.01, epsilon=1e-12), lambda y, prediction: prediction)

    class Watch(keras.callbacks.Callback):
        def on_train_batch_begin(self, batch, logs=None):
            kernels.append(self.model.get_weights()[0].item())

    model.fit(np.ones((50, 1)), np.zeros(50), 1, epochs=2, callbacks=[Watch()], verbose=0)
    step = np.arange(99)
    expected = 0.01 * np.minimum((step + 1) / 3, 1) * (1 + np.cos(np.pi * step / 100)) / 2
    np.testing.assert_allclose(-np.diff(kernels), expected, atol=2e-6)


@pytest.mark.parametrize("scale", [255, 1 / 255])
def test_another_pixel_range_is_named(loss, scale):
    x, y = strokes(8)
    model = ada.Generalize(convnet(), views.RandomPaint())
    model.compile(loss=loss)
    with pytest.raises(ValueError, match="value_range"):
        model.fit(scale * x, y, verbose=0)


def test_views_that_would_part_an_image_from_its_mask_are_refused():
    x, _ = strokes(8)
    network = keras.Sequential([keras.Input((10, 10, 1)), keras.layers.Conv2D(2, 1)])
    model = ada.Generalize(network, views.of_kind("figures"))
    model.compile(loss=PixelCrossentropy())
    with pytest.raises(ValueError, match="mask"):
        model.fit(x, x[..., 0], verbose=0)


def test_the_noise_control_moves_each_value_as_far_but_gains_nothing(blobs, mlp, loss):
    reports = []
    for direction in ("gradient", "random"):
        model = ada.ADA(mlp(), rounds=1, min_steps=1, step_size=0.01, direction=direction, seed=0)
        model.compile(loss=loss)
        model.fit(*blobs, verbose=0)
        reports.append(model.reports[0])
    climbed, noise = (report.examples[1] - report.examples[0] for report in reports)
    np.testing.assert_allclose(np.abs(noise), np.abs(climbed), atol=1e-6)
    assert 0.3 < np.mean(noise * climbed > 0) < 0.7
    assert abs(reports[1].loss_rise) < reports[0].loss_rise / 5

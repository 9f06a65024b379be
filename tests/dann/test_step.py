"""The update rule, against NumPy."""

import keras
import numpy as np
import pytest
from scipy.special import expit, softmax

import dann
from feature_model import FusedSGD, backend


def by_hand(weights, x, y, target, strength, own=1.0):
    """The gradients of `mlp` and a linear domain head, and the label and domain losses."""
    w, b, v, c, u, d = (np.float64(weight) for weight in weights)
    both, n = np.concatenate([x, target]), len(x)
    features = np.tanh(both @ w + b)
    p = softmax(features[:n] @ v + c, axis=1)
    by_logits = (p - np.eye(3)[y]) / n
    domain = np.repeat([0, 1], [n, len(target)])[:, None]
    share = 0.5 / np.where(domain, len(target), n)
    q = expit(features @ u + d)
    by_verdict = share * (q - domain)
    by_features = -strength * by_verdict @ u.T
    by_features[:n] += by_logits @ v.T
    by_hidden = by_features * (1 - features**2)
    gradients = [both.T @ by_hidden, by_hidden.sum(0), features[:n].T @ by_logits, by_logits.sum(0)]
    gradients += [own * features.T @ by_verdict, own * by_verdict.sum(0)]
    return gradients, {
        "label_loss": -np.log(p[np.arange(n), y]).mean(),
        "domain_loss": -(share * np.log(np.where(domain, q, 1 - q))).sum(),
        "domain_accuracy": (share * ((q > 0.5) == domain)).sum(),
    }


def weights_of(model):
    return model.network.get_weights() + model.domain_head.get_weights()


def assert_all_close(actual, expected, atol=2e-6):
    for a, e in zip(actual, expected, strict=True):
        np.testing.assert_allclose(a, e, atol=atol)


def one_step(model, loss, x, y, target, optimizer=None, **options):
    model.compile(optimizer or keras.optimizers.SGD(0.5), loss, **options)
    return model.fit(x, y, target=target, batch_size=len(x), verbose=0).history


@pytest.mark.parametrize("scale_head", [False, True])
def test_one_step_is_the_update_rule(mlp, linear_head, blobs, shifted, loss, jit, scale_head):
    model = dann.DANN(mlp(), 0.3, domain_head=linear_head(), scale_domain_head=scale_head)
    before = weights_of(model)
    history = one_step(model, loss, *blobs, shifted, jit_compile=jit)
    gradients, logs = by_hand(before, *blobs, shifted, 0.3, own=0.3 if scale_head else 1)
    assert min(np.abs(gradient).max() for gradient in gradients) > 1e-3
    assert_all_close(
        weights_of(model), [w - 0.5 * g for w, g in zip(before, gradients, strict=True)]
    )
    logs |= {"lambda": 0.3, "loss": logs["label_loss"] + logs["domain_loss"]}
    assert history == {name: [pytest.approx(value, rel=1e-5)] for name, value in logs.items()}


def paper_training(weights, x, y, target, steps):
    velocity = [0 * w for w in weights]
    for p in np.arange(steps) / steps:
        gradients, _ = by_hand(weights, x, y, target, 2 / (1 + np.exp(-10 * p)) - 1)
        clip = min(1, 2 / np.sqrt(sum(np.square(g).sum() for g in gradients)))
        rate = 0.01 / (1 + 10 * p) ** 0.75
        velocity = [0.9 * v - rate * clip * g for v, g in zip(velocity, gradients, strict=True)]
        weights = [w + v for w, v in zip(weights, velocity, strict=True)]
    return weights


@pytest.mark.parametrize("execution", [1, 3])
def test_the_defaults_follow_both_schedules(mlp, linear_head, blobs, shifted, loss, execution):
    x, y = 5 * blobs[0], blobs[1]  # large enough to be clipped
    model = dann.DANN(mlp(), domain_head=linear_head())
    expected = paper_training(weights_of(model), x, y, shifted, steps=8)
    model.compile(loss=loss, steps_per_execution=execution)
    model.fit(x, y, target=shifted, batch_size=101, epochs=2, steps_per_epoch=4, verbose=0)
    assert_all_close(weights_of(model), expected)


def test_the_schedules_survive_a_resume(mlp, linear_head, blobs, shifted, loss, tmp_path):
    schedule = lambda p: 2 / (1 + np.exp(-10 * p)) - 1  # noqa: E731
    model = dann.DANN(mlp(), schedule, domain_head=linear_head())
    expected = paper_training(weights_of(model), *blobs, shifted, steps=4)
    model.compile(loss=loss)
    options = {"target": shifted, "batch_size": 101, "epochs": 4, "verbose": 0}
    keep = keras.callbacks.ModelCheckpoint(str(tmp_path / "{epoch}.keras"))
    model.fit(*blobs, callbacks=[keep], **options)
    resumed = keras.saving.load_model(tmp_path / "2.keras")
    resumed.fit(*blobs, initial_epoch=2, **options)
    assert_all_close(weights_of(resumed), expected)
    assert resumed.fit(*blobs, **options).history["lambda"] == pytest.approx(
        schedule(np.arange(4) / 4), abs=1e-6
    )


def test_a_delayed_ramp_is_the_papers_over_the_rest():
    ramp = dann.Ramp(2, delay=0.5)
    assert [ramp(0.2), ramp(0.5), ramp(0.6)] == [0, 0, pytest.approx(4 / (1 + np.exp(-2)) - 2)]


def test_a_keras_schedule_counts_steps(mlp, blobs, shifted, loss):
    model = dann.DANN(mlp(), keras.optimizers.schedules.PolynomialDecay(0.0, 2, 1.0))
    copy = dann.DANN.from_config(model.get_config())
    assert [float(copy.step_inputs(None, step, 100)[1]) for step in range(4)] == [0, 0.5, 1, 1]


@pytest.mark.parametrize("head", [(1, "sigmoid"), (2, "softmax")])
def test_a_squashed_head_gives_the_same_gradient(mlp, linear_head, blobs, shifted, loss, head):
    model = dann.DANN(mlp(), 1.0, domain_head=linear_head(*head))
    *before, u, d = weights_of(model)
    if head[0] == 2:
        u, d = np.diff(u), np.diff(d)
    gradients, _ = by_hand([*before, u, d], *blobs, shifted, 1.0)
    one_step(model, loss, *blobs, shifted)
    assert_all_close(weights_of(model)[:1], [before[0] - 0.5 * gradients[0]])


def test_one_hot_labels_and_huge_logits(mlp, linear_head, blobs, shifted):
    model = dann.DANN(mlp(activation="softmax"), 1.0, domain_head=linear_head())
    model.domain_head.set_weights([np.zeros((32, 1)), np.array([1e4])])
    expected = by_hand([*weights_of(model)[:5], [0.0]], *blobs, shifted, 1)[1]["label_loss"]
    history = one_step(model, "categorical_crossentropy", blobs[0], np.eye(3)[blobs[1]], shifted)
    assert history["label_loss"] == [pytest.approx(expected, rel=1e-5)]
    assert history["domain_loss"] == [pytest.approx(5e3)]


def test_float16_is_loss_scaled(mlp, linear_head, blobs, shifted, loss):
    network = mlp(dtype="mixed_float16")
    model = dann.DANN(network, 1.0, domain_head=linear_head(), dtype="mixed_float16")
    before = weights_of(model)
    one_step(model, loss, *blobs, shifted)
    assert isinstance(model.optimizer, keras.optimizers.LossScaleOptimizer)
    gradients, _ = by_hand(before, *blobs, shifted, 1.0)
    expected = [w - 0.5 * g for w, g in zip(before, gradients, strict=True)]
    assert_all_close(weights_of(model), expected, atol=1e-3)


@pytest.mark.parametrize("compiled", [False, True])
def test_reversal_is_exact_inside_a_model(compiled):
    layer, x = dann.GradientReversal(0.5), keras.Input((2,))
    model = keras.Model(x, 3 * layer(x))

    def slope(x):
        return backend.gradient(lambda x: keras.ops.sum(model(x) ** 2), x)

    slope = backend.compiled(slope, model.variables, xla=True) if compiled else slope
    x = keras.ops.convert_to_tensor([[1.0, -2.0]])
    np.testing.assert_array_equal(model(x), [[3, -6]])
    np.testing.assert_array_equal(slope(x), [[-9, 18]])
    layer.strength.assign(2.0)
    np.testing.assert_array_equal(slope(x), [[-36, 72]])
    assert dann.GradientReversal.from_config(layer.get_config()).strength.numpy() == 2


@pytest.mark.parametrize("nesterov", [False, True])
def test_fused_sgd_is_sgd(nesterov):
    ends = []
    for kind in (FusedSGD, keras.optimizers.SGD):
        weight, optimizer = keras.Variable([1.0, 2.0]), kind(0.1, 0.9, nesterov)
        for _ in range(3):
            optimizer.apply([weight * 2], [weight])
        ends.append(weight.numpy())
    np.testing.assert_allclose(*ends, rtol=1e-6)


def test_one_adda_step(mlp, linear_head, blobs, shifted, loss):
    network = mlp()
    network.compile(keras.optimizers.SGD(1.0), loss)
    network.fit(*blobs, batch_size=101, epochs=5, verbose=0)
    model = dann.ADDA(network, domain_head=linear_head())
    w0, b0, *head, u, d = weights_of(model)
    source, w, b = np.tanh(blobs[0] @ w0 + b0), w0, b0
    for _ in range(2):  # the second step shows that the source's features stay as they were
        target = np.tanh(shifted @ w + b)
        of_source, of_target = expit(source @ u + d), expit(target @ u + d)
        by_hidden = of_target / 37 @ u.T * (1 - target**2)
        w, b = w - 0.5 * shifted.T @ by_hidden, b - 0.5 * by_hidden.sum(0)
        u = u - 0.25 * (source.T @ of_source / 101 + target.T @ (of_target - 1) / 37)
        d = d - 0.25 * (of_source.mean() + of_target.mean() - 1)
    one_step(model, loss, *blobs, shifted)
    model.fit(*blobs, target=shifted, batch_size=101, verbose=0)
    assert_all_close(weights_of(model), [w, b, *head, u, d])

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from scipy import sparse

import dann


def fitted(model, loss, x, y, target, optimizer=None, metrics=None, **options):
    model.compile(optimizer, loss, metrics=metrics)
    model.fit(x, y, target=target, verbose=0, **options)
    return model


def flat(model):
    return np.concatenate([weight.ravel() for weight in model.network.get_weights()])


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_it_beats_source_only(task, seasons):
    x, y, target = seasons
    loss = "mse" if task == "regression" else keras.losses.BinaryCrossentropy(from_logits=True)
    errors = []
    for strength in (0, 1):
        ones = {"kernel_initializer": "ones"}
        parts = {"features": layers.Dense(1, **ones), "head": layers.Dense(1, **ones)}
        model = dann.DANN(**parts, strength=strength, domain_head=layers.Dense(1, **ones), seed=0)
        fitted(model, loss, x, y, target, keras.optimizers.SGD(0.05), steps_per_epoch=600)
        answers = np.ravel(model(target))
        errors.append(np.mean((answers - y) ** 2 if task == "regression" else (answers > 0) != y))
    assert errors[0] > 0.25 and errors[1] < 0.05


def test_uneven_lengths_and_each_validation_row_once(mlp, blobs, shifted, loss, tmp_path):
    x, y = blobs
    model = dann.DANN(mlp())
    start = [weight.numpy() for weight in model.trainable_weights]
    options = {"validation_data": (x[:13], y[:13]), "validation_batch_size": 5, "epochs": 2}
    fitted(model, loss, x, y, shifted, keras.optimizers.Adam(), ["accuracy"], **options)
    assert all(
        (w.numpy() != old).any() for w, old in zip(model.trainable_weights, start, strict=True)
    )
    assert int(model.optimizer.iterations) == 8
    assert float(model.optimizer.learning_rate) == pytest.approx(1e-3)
    history = model.history.history
    assert {name for name in history if name.startswith("val_")} == {"val_loss", "val_accuracy"}
    expected = [
        float(loss(y[:13], model(x[:13]))),
        float(np.mean(np.argmax(model(x[:13]), 1) == y[:13])),
    ]
    assert [history["val_loss"][-1], history["val_accuracy"][-1]] == pytest.approx(expected)
    assert model.evaluate(x[:13], y[:13], verbose=0) == pytest.approx(expected)


def batched(*arrays):
    return tf.data.Dataset.from_tensor_slices(arrays if arrays[1:] else arrays[0]).batch(32)


def test_datasets_and_sparse_matrices_train_as_arrays_do(mlp, linear_head, blobs, loss):
    x, y, target = blobs[0][:96], blobs[1][:96], blobs[0][37:] + 1
    forms = [
        (x, y, target),
        (batched(x, y), None, batched(target).repeat()),
        (
            sparse.csr_matrix(x),
            y,
            batched(target, {"id": np.full(64, np.nan)}),
        ),  # labels are not read
        (x, y, sparse.coo_array(target)),
    ]
    models = [
        fitted(dann.DANN(mlp(), 1, domain_head=linear_head()), loss, *form, epochs=2, shuffle=False)
        for form in forms
    ]
    for model in models[1:]:
        np.testing.assert_allclose(flat(model), flat(models[0]), atol=1e-6)
    np.testing.assert_allclose(model.predict(sparse.csr_matrix(x), verbose=0), model(x), atol=1e-6)


def test_batch_norm_treats_each_domain_alone_and_keeps_the_targets(mlp, blobs, shifted, loss):
    def run(strength, target):
        norm = layers.BatchNormalization(momentum=0.5)
        model = dann.DANN(mlp(first=[norm]), strength)
        fitted(model, loss, *blobs, target, batch_size=101)
        return norm.moving_mean.numpy(), model.history.history

    kept, history = run(1, shifted)
    np.testing.assert_allclose(kept, shifted.mean(0) / 2, atol=1e-6)
    kept, baseline = run(0, np.full((5, 6), np.nan))  # source-only never reads its target
    np.testing.assert_allclose(kept, blobs[0].mean(0) / 2, atol=1e-6)
    assert history["label_loss"] == pytest.approx(baseline["loss"])


def test_token_sequences_of_other_lengths_and_feature_maps(loss):
    tokens = np.random.default_rng(0).integers(1, 9, size=(16, 5))
    network = keras.Sequential(
        [
            keras.Input((None,), dtype="int32"),
            layers.Embedding(20, 4, name="words"),
            layers.GlobalAveragePooling1D(),
            layers.Dense(2),
        ]
    )
    before = network.get_weights()[0]
    model = dann.DANN(network, 1, feature_layer="words")
    fitted(model, loss, tokens, tokens[:, 0] % 2, np.full((7, 3), 15))
    moved = np.flatnonzero((network.get_weights()[0] != before).any(axis=1))
    assert list(moved) == [*range(1, 9), 15]


@pytest.mark.parametrize("kind", [dann.DANN, dann.ADDA])
def test_a_saved_model_loads_whole(kind, small, seasons, loss, tmp_path):
    network = fitted(dann.DANN(small(), 0), loss, *seasons, "adam", epochs=5).network
    model = fitted(kind(network, domain_head=dann.domain_head(3)), loss, *seasons)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    for kept, own in zip(
        loaded.variables + loaded.optimizer.variables,
        model.variables + model.optimizer.variables,
        strict=True,
    ):
        np.testing.assert_array_equal(kept.numpy(), own.numpy())
    assert getattr(loaded, "strength", None) == getattr(model, "strength", None)


def test_adda_beats_source_only_and_needs_a_trained_network(small, seasons, loss):
    _, y, target = seasons
    with pytest.raises(ValueError, match="Fit it on the source first"):
        fitted(
            dann.ADDA(keras.Sequential([small(), layers.Dense(2, kernel_initializer="zeros")])),
            loss,
            *seasons,
        )
    network = fitted(dann.DANN(small(), 0), loss, *seasons, dann.AnnealedSGD(0.1), epochs=5).network
    before = np.mean(np.argmax(network(target), 1) == y)
    model = dann.ADDA(network, domain_head=dann.domain_head(32))
    fitted(model, loss, *seasons, keras.optimizers.Adam(5e-3, beta_1=0.5), epochs=25)
    assert np.mean(np.argmax(network(target), 1) == y) > before + 0.2


@pytest.fixture
def adda(mlp, blobs, loss):
    network = mlp()
    network.compile(keras.optimizers.SGD(1.0), loss)
    network.fit(*blobs, batch_size=101, epochs=5, verbose=0)
    model = dann.ADDA(network)
    model.compile(loss=loss)
    return model


def test_addas_default_moves_the_network_a_hundredth_as_far_as_the_head(adda, blobs):
    model = adda
    kernels = [model.network.layers[0].kernel, model.domain_head.layers[0].kernel]
    before = [kernel.numpy() for kernel in kernels]
    model.fit(*blobs, target=blobs[0] + 1, batch_size=101, verbose=0)
    # Adam's first step moves each weight by its rate.
    moved = [np.abs(now.numpy() - then).max() for now, then in zip(kernels, before, strict=True)]
    assert moved == pytest.approx([2e-6, 2e-4], rel=0.02)


def test_adda_stops_when_the_target_gets_one_class(adda, blobs):
    model = adda

    def saturate(epoch, logs):
        wreck.model.network.layers[0].bias.assign(np.full(32, 100.0 * epoch))

    wreck = keras.callbacks.LambdaCallback(on_epoch_begin=saturate)
    with pytest.raises(dann.CollapseError, match="epoch 2: 100% of the target gets one class"):
        model.fit(*blobs, target=blobs[0] + 0.3, epochs=5, callbacks=[wreck], verbose=0)


class Table(np.ndarray):
    columns = tuple("abcdef")


class Reordered(np.ndarray):
    columns = tuple("bacdef")


BAD_TARGETS = {
    "target is missing": lambda x: None,
    "target: The inputs are empty": lambda x: x[:0],
    "target: The dataset is empty": lambda x: batched(x[:0]),
    r"target: Received examples of shape \(5,\)": lambda x: x[:, :5],
    r"target: Received examples of shape \(\)": lambda x: batched(x).unbatch(),
    "target: .* NaN .* row 40": lambda x: batched(
        np.where(np.arange(101)[:, None] == 40, np.nan, x)
    ),
    "target: .* NaN .* row 0": lambda x: sparse.csr_matrix(x * np.inf),
    "target is a tuple": lambda x: (x, x),
    r"target's columns are \['b', 'a'": lambda x: x.view(Reordered),
}


@pytest.mark.parametrize("message", BAD_TARGETS)
def test_a_bad_target_is_named_before_step_1(message, mlp, blobs, loss):
    model = dann.DANN(mlp())
    with pytest.raises(ValueError, match=message):
        fitted(model, loss, blobs[0].view(Table), blobs[1], BAD_TARGETS[message](blobs[0]))
    assert int(model.optimizer.iterations) == 0


def test_every_tool_checks_the_order_of_columns(mlp, blobs, loss):
    x, y, other = blobs[0].view(Table), blobs[1], blobs[0].view(Reordered)
    for call in (
        lambda: dann.proxy_a_distance(x, other),
        lambda: dann.ReverseValidation(x, y, other),
        lambda: fitted(dann.DANN(mlp()), loss, x, y, x, validation_data=(other, y)),
    ):
        with pytest.raises(ValueError, match="columns are"):
            call()


BAD_SETTINGS = {
    "strength=-1": lambda: {"strength": -1},
    "strength=-0.001": lambda: {"strength": lambda p: -p},
    r"1 unit\(s\) with softmax": lambda: {"domain_head": layers.Dense(1, "softmax")},
    r"3 unit\(s\)": lambda: {"domain_head": layers.Dense(3)},
    "would undo": lambda: {
        "domain_head": keras.Sequential([dann.GradientReversal(), layers.Dense(1)])
    },
    r"not take features of shape \(None, 32\)": lambda: {
        "domain_head": keras.Sequential([keras.Input((5,)), layers.Dense(1)])
    },
}


@pytest.mark.filterwarnings("ignore:You are using a softmax")
@pytest.mark.parametrize("message", BAD_SETTINGS)
def test_bad_settings_are_named(message, mlp):
    with pytest.raises(ValueError, match=message):
        dann.DANN(mlp(), **BAD_SETTINGS[message]())


def test_a_dead_network_stops_before_its_checkpoint(mlp, blobs, shifted, loss, tmp_path):
    dead = layers.Dense(4, "relu", bias_initializer=keras.initializers.Constant(-100))
    alive = layers.Dense(8, bias_initializer="ones"), layers.Dropout(0.3)
    keep = keras.callbacks.ModelCheckpoint(str(tmp_path / "model.keras"))
    with pytest.raises(dann.CollapseError, match="step 300 of 1000: the network gives one answer"):
        fitted(
            dann.DANN(mlp(dead, *alive)),
            loss,
            *blobs,
            shifted,
            steps_per_epoch=1000,
            callbacks=[keep],
        )
    assert list(tmp_path.iterdir()) == []


def test_a_fall_to_chance_stops_but_a_task_never_learned_does_not(small, seasons, loss):
    x, y, target = seasons
    rows = np.arange(3200) % 400
    noise = np.random.default_rng(0).integers(2, size=3200)
    model = dann.DANN(small(), 0.1)
    fitted(model, loss, x[rows], noise, target, epochs=2)
    assert model.history.history["label_loss"][-1] == pytest.approx(np.log(2), abs=0.02)
    with pytest.raises(
        dann.CollapseError, match=r"step 200 of 200: the label loss is back at chance, from \d+%"
    ):
        model.fit(
            x[np.tile(rows, 2)], np.r_[y[rows], noise], target=target, shuffle=False, verbose=0
        )


def test_an_outlying_label_is_no_collapse(small, seasons):
    x, _, target = seasons
    x = x[np.arange(6400) % 400]
    y = np.where(np.arange(6400) == 6300, 1000, x[:, 0])
    model = fitted(dann.DANN(small(1), 0.01), "mse", x, y, target, shuffle=False)
    assert np.mean((np.ravel(model(x)) - x[:, 0]) ** 2) < 0.2


def test_a_frozen_extractor_is_named(mlp, blobs, shifted, loss):
    network = mlp()
    network.get_layer("hidden").trainable = False
    with pytest.raises(ValueError, match="nothing can adapt"):
        fitted(dann.DANN(network), loss, *blobs, shifted)


def test_a_diverged_fit_names_its_step(mlp, blobs, shifted, loss):
    with pytest.raises(FloatingPointError, match=r"stopped at step \d of 4"):
        fitted(dann.DANN(mlp(), 1), loss, *blobs, shifted, keras.optimizers.SGD(1e30))


def test_binomial_deviance_by_hand():
    # The one matching pair has cosine 0.6; the other pairs have 0 and 0.8.
    descriptors, labels = np.float32([[2, 0], [3, 4], [0, 5]]), np.array([7, 7, 9])
    expected = np.log1p(np.exp(-0.2)) + (np.log1p(np.exp(-2)) + np.log1p(np.exp(1.2))) / 2
    assert expected == pytest.approx(1.393244, abs=1e-6)
    deviance = dann.BinomialDeviance.from_config(dann.BinomialDeviance().get_config())
    assert float(deviance(labels, descriptors)) == pytest.approx(expected, rel=1e-6)
    assert float(deviance(labels[1:], descriptors[1:])) == pytest.approx(np.log1p(np.exp(1.2)))

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from feature_model import FeatureModel, examples, feeds
from feature_model.examples import Examples


def trained(model, loss, *data, execution=1, **options):
    model.compile(
        keras.optimizers.SGD(0.1), loss, metrics=["accuracy"], steps_per_execution=execution
    )
    history = model.fit(*data, epochs=2, shuffle=False, verbose=0, **options).history
    return history, np.concatenate([w.numpy().ravel() for w in model.weights])


class Batches(keras.utils.PyDataset):
    def __init__(self, x, y):
        super().__init__()
        self.x, self.y = x, y

    def __len__(self):
        return 4

    def __getitem__(self, index):
        rows = slice(32 * index, 32 * index + 32)
        return self.x[rows], self.y[rows]


def sliced(x, y):
    return tf.data.Dataset.from_tensor_slices((x, y))


CASES = {
    "arrays": lambda x, y: ((x[:96], y[:96]), {"validation_data": (x[:13], y[:13])}),
    "sample weights": lambda x, y: ((x[:96], y[:96]), {"sample_weight": np.arange(96) / 50}),
    "class weights": lambda x, y: ((x[:96], y[:96]), {"class_weight": {0: 3.0, 1: 0.5, 2: 1.0}}),
    "validation split": lambda x, y: ((x[:80], y[:80]), {"validation_split": 0.2}),
    "several steps at once": lambda x, y: ((x[:96], y[:96]), {"execution": 2}),
    "tf.data": lambda x, y: ((sliced(x, y).batch(32),), {}),
    "endless tf.data": lambda x, y: ((sliced(x, y).repeat().batch(32),), {"steps_per_epoch": 5}),
    "PyDataset": lambda x, y: ((Batches(x, y),), {}),
}


@pytest.mark.parametrize("case", CASES)
def test_fit_means_what_it_means_in_keras(case, mlp, blobs, loss):
    data, options = CASES[case](*blobs)
    penalised = lambda: mlp(keras.layers.ActivityRegularization(l2=1e-3))  # noqa: E731
    history, weights = trained(FeatureModel(penalised()), loss, *data, **options)
    plain_history, plain_weights = trained(penalised(), loss, *data, **options)
    np.testing.assert_allclose(weights, plain_weights, atol=1e-6)
    assert history == {name: pytest.approx(v, rel=1e-5) for name, v in plain_history.items()}


def test_a_short_last_batch_within_one_execution(mlp, blobs, loss):
    dataset = sliced(*blobs).batch(32)
    _, at_once = trained(FeatureModel(mlp()), loss, dataset, execution=4)
    _, in_turn = trained(FeatureModel(mlp()), loss, dataset)
    np.testing.assert_allclose(at_once, in_turn, atol=1e-6)


@given(st.integers(1, 40), st.integers(1, 50), st.integers(0, 2**32))
def test_a_pool_serves_every_example_equally_often(size, batch_size, seed):
    source = Examples(np.arange(size, dtype="float32"), np.arange(size))
    pool = feeds.Pool(source, batch_size, copies=2, shuffle=True, seed=seed)
    pool.next_batch()
    pool.append(Examples(source.x + size, source.y + size))
    batches = [pool.next_batch() for _ in range(2 * size)]
    x, y = (np.concatenate([batch[part] for batch in batches]) for part in (0, 1))
    np.testing.assert_array_equal(x, y)
    np.testing.assert_array_equal(np.bincount(y), [min(batch_size, size)] * 2 * size)
    assert len(set(pool.sample(size).y)) == size


def spoiled(array, index, value):
    array = array.astype("float32")
    array[index] = value
    return array


BAD = {
    "inputs are empty": lambda x, y: (x[:0], y[:0]),
    "inputs hold NaN or infinity in 1 row.*row 7": lambda x, y: (spoiled(x, (7, 2), np.nan), y),
    "labels hold NaN": lambda x, y: (x, spoiled(y, 3, np.nan)),
    "label 3, but the network has 3 classes": lambda x, y: (x, y + 1),
    "label -1": lambda x, y: (x, y - 1),
    "label 0.5": lambda x, y: (x, y / 2),
    r"shape \(5,\).*expects \(6,\)": lambda x, y: (x[:, :5], y),
    "101 inputs but 100 labels": lambda x, y: (x, y[1:]),
    r"labels of shape \(101, 3\).*one-hot": lambda x, y: (x, np.eye(3)[y]),
    "real numbers": lambda x, y: (x, y.astype(str)),
    "one array of labels": lambda x, y: (x,),
    "first in row 100": lambda x, y: (sliced(spoiled(x, 100, np.inf), y).batch(32),),
    r"use `\.batch`": lambda x, y: (sliced(x, y),),
    "dataset is empty": lambda x, y: (sliced(x, y).batch(8).take(0),),
    "steps_per_epoch": lambda x, y: (sliced(x, y).batch(8).repeat(),),
    "generator": lambda x, y: (iter([(x, y)]),),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_input_is_named_before_step_one(message, mlp, blobs, loss):
    model = FeatureModel(mlp())
    model.compile(loss=loss)
    with pytest.raises(ValueError, match=message):
        model.fit(*BAD[message](*blobs), verbose=0)
    assert int(model.optimizer.iterations) == 0


def test_bad_validation_data_and_losses_are_named(mlp, blobs, loss):
    x, y = blobs
    model = FeatureModel(mlp())
    model.compile(loss=loss)
    with pytest.raises(ValueError, match="In the validation data: Received the label 3"):
        model.fit(x, y, validation_data=(x, y + 1))
    model.compile(loss="sparse_categorical_crossentropy")
    with pytest.raises(ValueError, match="expects probabilities, but the network gives logits"):
        model.fit(x, y)
    model.compile(loss=keras.losses.CategoricalCrossentropy(from_logits=True))
    with pytest.raises(ValueError, match="use SparseCategoricalCrossentropy"):
        model.fit(x, y)


def test_a_loss_that_is_not_finite_stops_the_fit_before_any_checkpoint(mlp, blobs, tmp_path):
    model = FeatureModel(mlp())
    model.compile(keras.optimizers.SGD(1e30), "mse")
    checkpoint = keras.callbacks.ModelCheckpoint(tmp_path / "model.keras")
    with pytest.raises(FloatingPointError, match="step 2 of 8: the loss is inf"):
        model.fit(blobs[0], np.eye(3)[blobs[1]], epochs=2, callbacks=[checkpoint], verbose=0)
    assert not list(tmp_path.iterdir())


def test_a_last_step_that_ruins_the_weights_is_caught(mlp, blobs):
    model = FeatureModel(mlp())
    model.compile(keras.optimizers.SGD(1e38), "mse")
    with pytest.raises(FloatingPointError, match=r"step 1 of 1: the weight .* holds NaN"):
        model.fit(blobs[0], 1e4 * np.eye(3)[blobs[1]], batch_size=101, verbose=0)


def test_a_streamed_pydataset_is_shuffled(mlp, blobs, loss):
    read = []

    class Noted(Batches):
        def __getitem__(self, index):
            read.append(index)
            return super().__getitem__(index)

    model = FeatureModel(mlp(), seed=0)
    model.compile(loss=loss)
    model.fit(Noted(*blobs), epochs=3, verbose=0)
    epochs = np.reshape(read[-12:], (3, 4))
    np.testing.assert_array_equal(np.sort(epochs), [range(4)] * 3)
    assert len(np.unique(epochs, axis=0)) > 1


def test_every_validation_batch_is_checked(mlp, blobs, loss):
    model = FeatureModel(mlp())
    model.compile(loss=loss)
    late = sliced(blobs[0], spoiled(blobs[1], 100, 7)).batch(32)
    with pytest.raises(ValueError, match="In the validation data: Received the label 7"):
        model.fit(*blobs, validation_data=late)


def test_float16_gets_loss_scaling_as_in_keras(mlp, loss):
    keras.config.set_dtype_policy("mixed_float16")
    try:
        model = FeatureModel(mlp())
    finally:
        keras.config.set_dtype_policy("float32")
    model.compile(optimizer := keras.optimizers.SGD(), loss)
    assert isinstance(model.optimizer, keras.optimizers.LossScaleOptimizer)
    assert model.optimizer.inner_optimizer is optimizer


def test_a_named_output_keeps_its_name(mlp, blobs, loss):
    x = keras.Input((6,))
    model = FeatureModel(keras.Model(x, {"digit": mlp()(x)}))
    _, weights = trained(model, {"digit": loss}, *blobs, batch_size=101)
    np.testing.assert_allclose(weights, trained(mlp(), loss, *blobs, batch_size=101)[1], atol=1e-6)
    assert list(model(blobs[0])) == ["digit"]


def test_class_weights_apply_to_each_pixel():
    masks = Examples(np.zeros((1, 2, 2, 1)), np.array([[[0, 1], [1, 2]]]))
    weighed = examples.weigh_classes(masks, {1: 5.0}, class_numbers=True)
    np.testing.assert_array_equal(weighed.weight, [[[1, 5], [5, 1]]])


def test_inputs_are_predicted_a_batch_at_a_time(blobs, mlp, capsys):
    from feature_model.examples import LazyRows

    x, read = blobs[0], []
    model = FeatureModel(mlp())
    lazy = LazyRows(x.shape, lambda rows: read.append(len(x[rows])) or x[rows])
    np.testing.assert_allclose(model.predict(lazy, 40, verbose=0), model(x), atol=1e-6)
    assert set(read) == {40, 21}
    np.testing.assert_allclose(model.predict(x.astype("float64"), 40), model(x), atol=1e-6)
    assert f"{len(read)}/{len(read)}" in capsys.readouterr().out
    seen = []
    note = keras.callbacks.LambdaCallback(on_predict_batch_end=lambda at, logs: seen.append(at))
    first = model.predict(x, 10, verbose=0, steps=2, callbacks=[note])
    np.testing.assert_allclose(first, model(x[:20]), atol=1e-6)
    assert seen == [0, 1]

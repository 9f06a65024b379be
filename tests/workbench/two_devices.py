"""Run by test_distribute.py in its own process, as devices are set before TensorFlow starts."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

import ada
import dann

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
MIRRORED = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
RANDOM = np.random.default_rng(0)
Y = np.arange(48) % 3
X = (RANDOM.normal(size=(48, 6)) + 3 * np.eye(3, 6)[Y]).astype("float32")
TARGET = (RANDOM.normal(size=(40, 6)) + 1).astype("float32")
LOSS = keras.losses.SparseCategoricalCrossentropy(from_logits=True)


def network(*middle):
    keras.utils.set_random_seed(0)
    hidden = layers.Dense(8, "tanh", kernel_regularizer=keras.regularizers.L2(0.01))
    return keras.Sequential([keras.Input((6,)), hidden, *middle, layers.Dense(3)])


def trained():
    plain = network()
    plain.layers[0].kernel.assign(np.eye(6, 8))
    plain.layers[1].kernel.assign(2 * np.eye(8, 3))
    return plain


def sgd():
    return keras.optimizers.SGD(0.3)


CASES = {
    "pooled": (lambda: ada.ADA(network(), rounds=1, min_steps=1, ascent_steps=2), sgd),
    "online": (lambda: ada.ADA(network(), mode="online", ascent_steps=2), sgd),
    "dann": (lambda: dann.DANN(network(), 0.7), sgd),
    "clipped": (lambda: dann.DANN(network()), lambda: dann.AnnealedSGD(0.3, global_clipnorm=0.1)),
    "adda": (lambda: dann.ADDA(trained()), sgd),
}


@pytest.mark.parametrize("name", CASES)
def test_steps_equal_the_single_devices(name):
    make, optimizer = CASES[name]
    results = []
    for strategy in (tf.distribute.get_strategy(), MIRRORED):
        with strategy.scope():
            model = make()
            model.compile(optimizer(), LOSS, metrics=["accuracy"])
        start = model.network.get_weights()[0]
        target = {} if isinstance(model, ada.ADA) else {"target": TARGET}
        logs = model.fit(X, Y, 16, validation_data=(X, Y), verbose=0, **target).history
        assert np.abs(model.network.get_weights()[0] - start).max() > 1e-3
        results.append(([weight.numpy() for weight in model.trainable_weights], logs))
    (single, single_logs), (shared, shared_logs) = results
    for one, two in zip(single, shared, strict=True):
        np.testing.assert_allclose(two, one, atol=2e-6)
    assert shared_logs == {k: pytest.approx(v, abs=1e-5) for k, v in single_logs.items()}


def test_each_device_gets_half_and_batch_normalisation_keeps_the_targets_statistics():
    sizes = set()
    with MIRRORED.scope():
        norm = layers.BatchNormalization(momentum=0.5)
        spy = layers.Lambda(lambda x: sizes.add(x.shape[0]) or x, output_shape=(8,))
        model = dann.DANN(network(spy, norm))
        model.compile(loss=LOSS)
    # As in Keras, the statistics are the first replica's.
    expected = 0.5 * np.mean(model.network.layers[0](TARGET[:20]), axis=0)
    model.fit(X, Y, 40, shuffle=False, steps_per_epoch=1, target=TARGET, verbose=0)
    assert 20 in sizes and 40 not in sizes
    assert norm.momentum == 0.5
    np.testing.assert_allclose(norm.moving_mean.numpy(), expected, atol=1e-6)


def test_a_short_last_batch_trains_and_an_odd_batch_size_is_refused():
    with MIRRORED.scope():
        model = dann.DANN(network())
        model.compile(loss=LOSS)
    batches = tf.data.Dataset.from_tensor_slices((X[:17], Y[:17])).batch(16)
    model.fit(batches, target=TARGET, verbose=0)
    assert model.optimizer.iterations.numpy() == 2
    with pytest.raises(ValueError, match="multiple of the strategy's 2 replicas"):
        model.fit(X, Y, 15, target=TARGET)

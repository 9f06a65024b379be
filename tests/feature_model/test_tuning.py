import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as limits
from hypothesis import strategies as st
from keras import layers, ops

from domainshift.networks import digits_convnet
from feature_model import FeatureModel, FusedAdam, Split, backend, spectral


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def direct_convolution(x, kernel):
    windows = np.lib.stride_tricks.sliding_window_view(x, kernel.shape[:2], axis=(1, 2))
    return np.einsum("bhwcij,ijco->bhwo", windows.astype("float64"), kernel, optimize=True)


@limits(max_examples=12)
@given(*[st.integers(1, 5)] * 2, *[st.integers(0, 6)] * 2, st.integers(1, 3))
def test_spectral_convolution_is_the_direct_sum(rows, columns, taller, wider, batch):
    x, kernel = (
        normal(batch, rows + taller, columns + wider, 2),
        normal(rows, columns, 2, 3, seed=1),
    )
    result = spectral.convolve(ops.convert_to_tensor(x), ops.convert_to_tensor(kernel))
    np.testing.assert_allclose(result, direct_convolution(x, kernel), atol=2e-5)


@pytest.mark.parametrize(("dtype", "limit"), [("float32", 1e-6), ("bfloat16", 1e-2)])
def test_spectral_rounding(dtype, limit):
    x, kernel = np.abs(normal(2, 14, 14, 64)), normal(5, 5, 64, 32, seed=1)
    exact = direct_convolution(x, kernel)
    result = spectral.convolve(ops.cast(x, dtype), ops.cast(kernel, dtype))
    error = ops.convert_to_numpy(ops.cast(result, "float32")) - exact
    assert np.linalg.norm(error) / np.linalg.norm(exact) < limit


def stack(*middle, shape=(12, 12, 3)):
    return keras.Sequential([keras.Input(shape), *middle, layers.Flatten(), layers.Dense(4)])


def with_skip():
    x = keras.Input((8, 8, 3))
    convolved = layers.Conv2D(4, 3, activation="relu")(x)
    both = [layers.Flatten()(layers.MaxPooling2D()(convolved)), layers.Flatten()(convolved) * 2]
    return keras.Model(x, layers.Dense(4)(layers.Concatenate()(both)))


def normalised(trainable, **options):
    norm = layers.BatchNormalization(trainable=trainable, **options)
    return [layers.Conv2D(4, 3, use_bias=bool(options)), norm, layers.Activation("tanh")]


NETWORKS = {
    "digits": digits_convnet,
    "same padding, even kernel": lambda: stack(
        layers.Conv2D(32, (2, 4), padding="same", activation="relu"),
        layers.Conv2D(32, 6, padding="same", use_bias=False),
        layers.MaxPooling2D(3, 2, padding="same"),
    ),
    "strides, dilation, and an activation that reorders": lambda: stack(
        layers.Conv2D(4, 3, dilation_rate=2, activation="gelu"),
        layers.MaxPooling2D(),
        layers.Conv2D(4, 2, strides=2, activation="relu"),
    ),
    "frozen batch normalisation": lambda: stack(
        *normalised(False), *normalised(False, center=False, scale=False)
    ),
    "learning batch normalisation": lambda: stack(*normalised(True)),
    "depthwise and separable, before batch normalisation": lambda: stack(
        layers.DepthwiseConv2D(3, 2, "same", depth_multiplier=2, use_bias=False),
        layers.BatchNormalization(momentum=0.5, epsilon=0.1, scale=False),
        layers.ReLU(),
        layers.SeparableConv2D(5, 2, dilation_rate=2),
        layers.BatchNormalization(trainable=False),
        layers.ReLU(),
        layers.SeparableConv2D(3, 1, use_bias=False),
        layers.BatchNormalization(center=False),
    ),
    "batch renormalisation": lambda: stack(
        layers.Conv2D(4, 3, use_bias=False), layers.BatchNormalization(renorm=True)
    ),
    "a kernel that outweighs its maps": lambda: stack(
        layers.Conv2D(24, 1), layers.Conv2D(5, 3, padding="same"), shape=(2, 3, 3)
    ),
    "upsampling": lambda: stack(
        layers.Conv2D(2, 1), layers.UpSampling2D((2, 3), interpolation="bilinear"), shape=(3, 4, 3)
    ),
    "a convolution that is pooled and also used": with_skip,
}


@pytest.mark.parametrize("name", NETWORKS)
def test_rewritten_network_has_the_plain_values_and_gradients(name, loss):
    keras.utils.set_random_seed(0)
    network = NETWORKS[name]()
    network.set_weights([w + 0.01 * normal(*w.shape) for w in network.get_weights()])
    x, y = ops.convert_to_tensor(normal(4, *network.input_shape[1:])), np.arange(4)
    runner = Split(network).runner(for_input_gradient=True)
    np.testing.assert_allclose(runner(x).prediction, network(x), rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(
        backend.gradient(lambda x: loss(y, runner(x).logits), x),
        backend.gradient(lambda x: loss(y, network(x)), x),
        atol=1e-6,
    )

    start, after = network.get_weights(), []
    for model in (FeatureModel(network), network):
        network.set_weights(start)
        model.compile(keras.optimizers.SGD(1.0), loss)
        model.train_on_batch(x, y)
        after.append(network.get_weights())
    for tuned, plain, before in zip(*after, start, strict=True):
        assert np.linalg.norm(tuned - plain) <= 1e-4 * np.linalg.norm(plain - before)


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 1, 1), (5, 3, 4)])
@pytest.mark.parametrize("policy", ["float32", "mixed_bfloat16"])
def test_batch_normalisation_keeps_keras_statistics(shape, policy, loss, jit):
    convolution = layers.Conv2D(4, 1, dtype=policy)
    norm = layers.BatchNormalization(momentum=0, dtype=policy)
    network = stack(convolution, norm, layers.ReLU(dtype=policy), shape=(*shape[1:], 3))
    model, x = FeatureModel(network), 5 + normal(*shape, 3)
    maps = ops.convert_to_numpy(ops.cast(convolution(x), "float32")).reshape(-1, 4)
    model.compile("sgd", loss, jit_compile=jit)
    model.train_on_batch(x, np.zeros(len(x), int))
    limit = 1e-4 if policy == "float32" else 0.05
    np.testing.assert_allclose(norm.moving_mean, maps.mean(0), limit, limit)
    np.testing.assert_allclose(norm.moving_variance, maps.var(0), limit, limit)


def test_a_network_quantised_after_the_wrapping_gives_its_own_values():
    network = keras.Sequential([keras.Input((512,)), layers.Dense(512), layers.Dense(2)])
    model, x = FeatureModel(network), normal(2, 512)
    network.quantize("int8")
    np.testing.assert_allclose(model(x), network(x), rtol=1e-5)


def test_batch_normalisation_thawed_after_the_wrapping_learns(loss):
    network = stack(*normalised(False))
    model, norm = FeatureModel(network), network.layers[1]
    norm.trainable = True
    model.compile("sgd", loss)
    x = 3 + normal(4, 12, 12, 3)
    expected = 0.01 * np.mean(network.layers[0](x), axis=(0, 1, 2))
    model.train_on_batch(x, np.arange(4))
    np.testing.assert_allclose(norm.moving_mean, expected, rtol=1e-4)


@pytest.mark.parametrize(
    "options", [{}, {"epsilon": 1e-2, "weight_decay": 0.1, "clipnorm": 0.5}, {"amsgrad": True}]
)
def test_fused_adam_is_adam(options, mlp, blobs, loss, jit):
    weights = []
    for kind in (FusedAdam, keras.optimizers.Adam):
        network = mlp()
        rate = keras.optimizers.schedules.CosineDecay(0.05, 8)
        network.compile(kind(rate, **options), loss, jit_compile=jit)
        network.fit(*blobs, epochs=2, shuffle=False, verbose=0)
        weights.append(network.get_weights())
    for fused, plain in zip(*weights, strict=True):
        np.testing.assert_allclose(fused, plain, atol=2e-5)

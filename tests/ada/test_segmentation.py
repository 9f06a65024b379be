import keras
import numpy as np
import pytest
from keras import ops
from pixels import LOSSES, accuracy, scenes, segmenter

import ada
from feature_model import backend


@pytest.mark.parametrize("name", LOSSES)
def test_the_ascent_on_maps_by_hand(name):
    (x, y), network = scenes(3), segmenter()
    maps, one_hot = network.get_layer("maps"), (y[..., None] == np.arange(3)).astype("float32")

    def objective(z):
        loss = -ops.sum(one_hot * ops.log_softmax(network(z))) / (8 * 12)
        return loss - 5 * ops.sum(ops.square(maps(z) - maps(x))) / (4 * 6 * 8)

    expected = ops.convert_to_tensor(x)
    for _ in range(3):
        expected += 4 * backend.gradient(objective, expected)
    moved = ada.perturb(network, x, y, gamma=5, step_size=4, steps=3, loss=LOSSES[name])
    assert np.abs(moved - x).mean() > 0.01
    np.testing.assert_allclose(moved, expected, atol=1e-5)


def test_an_image_with_no_labelled_pixel_stays_where_it_is():
    x, y = scenes(2)
    y[0] = 255
    moved = ada.perturb(segmenter(), x, y, step_size=4, steps=2, loss=LOSSES["ours"])
    assert (moved != x).any(axis=(1, 2, 3)).tolist() == [False, True]


@pytest.mark.parametrize("mode", ["pooled", "online"])
def test_ada_learns_pixels_with_a_calibrated_step(mode, jit):
    model = ada.ADA(segmenter(), rounds=1, min_steps=20, ascent_steps=2, mode=mode)
    model.compile(keras.optimizers.Adam(0.05), LOSSES["ours"], jit_compile=jit)
    model.fit(*scenes(), batch_size=4, steps_per_epoch=33, verbose=0)
    assert model.reports[0].loss_rise == pytest.approx(0.07, rel=0.05)
    assert accuracy(model.network, *scenes(seed=1)) > 0.95


def test_an_unknown_class_is_refused():
    x, y = scenes()
    y[5, 3, 3] = 3
    model = ada.ADA(segmenter())
    model.compile(loss=LOSSES["ours"])
    with pytest.raises(ValueError, match="label 3, but the network has 3 classes"):
        model.fit(x, y)

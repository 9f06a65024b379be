import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pixels import LOSSES, scenes, segmenter

import ada
import dann
from feature_model import crop_and_mirror
from feature_model.examples import Examples
from feature_model.feeds import Pool


@given(st.integers(0, 2**32), st.integers(2, 20), st.integers(2, 20))
def test_each_pixel_keeps_its_label_and_weight(seed, height, width):
    y = np.arange(3 * height * width).reshape(3, height, width)
    x, weight = np.stack([y, -y], -1).astype("float32"), np.arange(3.0)
    views, masks, same = crop_and_mirror((x, y, weight), np.random.default_rng(seed))
    np.testing.assert_array_equal(views, np.stack([masks, -masks], -1))
    np.testing.assert_array_equal(same, weight)
    assert all(set(new.flat) <= set(old.flat) for new, old in zip(masks, y, strict=True))
    assert x[..., 0].ravel().tolist() == list(range(y.size))  # the given arrays are untouched


def test_half_the_views_are_mirrored_and_none_is_upside_down():
    rows, columns = np.tile(np.mgrid[:20, :20][:, None], (1, 400, 1, 1))
    rows, columns = crop_and_mirror((rows, columns), np.random.default_rng(0))
    assert (rows[:, 14, 0] > rows[:, 5, 0]).all()
    assert np.mean(columns[:, 0, 14] < columns[:, 0, 5]) == pytest.approx(0.5, abs=0.06)


def marked(arrays, random):
    return arrays[0] + 100, *arrays[1:]


def test_a_pool_augments_the_source_and_leaves_added_rows_alone():
    pool = Pool(Examples(np.arange(2.0), np.zeros(2)), 2, 2, False, 0, augment=marked)
    pool.append(Examples(np.array([7.0, 8.0]), np.zeros(2)))
    assert pool.rows(np.array([0, 2, 1, 3])).x.tolist() == [100, 7, 101, 8]


def test_a_round_starts_from_augmented_views():
    model = ada.ADA(segmenter(), rounds=1, min_steps=1, ascent_steps=1, step_size=1.0)
    model.compile(loss=LOSSES["ours"])
    with pytest.warns(UserWarning, match="like plain training"):  # the marks saturate the network
        model.fit(*scenes(), batch_size=8, augment=lambda a, _: (a[0] + 1e4, a[1]), verbose=0)
    assert model.reports[0].examples[0].min() >= 1e4


def test_both_domains_are_augmented_alike():
    (x, y), (target, _) = scenes(), scenes(seed=1)
    weights = []
    for shift, augment in ((0, marked), (100, None)):
        network = keras.Sequential([keras.layers.Rescaling(1, -100), segmenter()])
        model = dann.DANN(network, 1.0)
        model.compile("sgd", LOSSES["ours"])
        model.fit(x + shift, y, 8, target=target + shift, augment=augment, verbose=0)
        weights.append(network.get_weights())
    for ours, expected in zip(*weights, strict=True):
        np.testing.assert_array_equal(ours, expected)


@pytest.mark.parametrize(
    "augment", [lambda a, _: a[:2], lambda a, _: a[0], lambda a, _: (a[0][:, :4], *a[1:])]
)
def test_what_augment_returns_is_checked(augment):
    pool = Pool(Examples(*scenes(), np.ones(16)), 4, 1, True, 0, augment=augment)
    with pytest.raises(ValueError, match="expected a tuple of the same shapes"):
        pool.next_batch()


def test_augmented_inputs_stay_float32():
    pool = Pool(Examples(*scenes()), 4, 1, True, 0, augment=lambda a, r: (r.normal(a[0]), a[1]))
    assert pool.next_batch().x.dtype == "float32"


def test_a_mask_of_another_size_is_refused():
    x, y = scenes()
    with pytest.raises(ValueError, match="maps of the same height and width"):
        crop_and_mirror((x, y[:, ::2, ::2]), np.random.default_rng(0))


def test_a_kept_checkpoint_leads_to_the_same_end_with_the_same_views(tmp_path):
    weights, steps = [], []
    count = keras.callbacks.LambdaCallback(on_train_batch_end=lambda step, logs: steps.append(step))
    for _ in range(2):
        model = ada.ADA(segmenter(), rounds=1, min_steps=2, ascent_steps=1, step_size=1.0)
        model.compile(loss=LOSSES["ours"])
        kept = {"checkpoint_dir": tmp_path, "keep_checkpoint": True, "callbacks": [count]}
        model.fit(*scenes(), batch_size=4, augment=crop_and_mirror, verbose=0, **kept)
        weights.append(model.get_weights())
    assert steps == [0, 1, 2, 3, 2, 3]
    for first, second in zip(*weights, strict=True):
        np.testing.assert_array_equal(first, second)

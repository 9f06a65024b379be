import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from ada import views
from ada.views import appearance

LAYERS = [getattr(views, name) for name in views.__all__ if name.startswith("Random")]
STILL = {"degrees": 0, "shear": 0, "zoom": (1, 1), "stretch": (1, 1), "shift": 0, "bend": 0}


def images(*shape, seed=0):
    return np.random.default_rng(seed).random(shape, "float32")


def view(layer, x, settings=None):
    return np.asarray(layer(x, training=True) if settings is None else layer.view(x, settings))


def drawn(layer, x):
    return keras.tree.map_structure(np.array, layer.draw(x))


@pytest.mark.parametrize("kind", LAYERS)
def test_a_layer_changes_each_image_in_its_own_way_and_only_in_training(kind):
    x = np.repeat(images(1, 12, 16, 3), 4, 0)
    layer = kind(seed=0)
    first = view(layer, x)
    assert first.shape == x.shape and first.min() >= -1e-6 and first.max() <= 1 + 1e-6
    assert len({image.tobytes() for image in first}) == 4
    assert not np.array_equal(first, view(layer, x))
    np.testing.assert_array_equal(layer(x), x)
    np.testing.assert_array_equal(view(kind.from_config(layer.get_config()), x), first)


def test_the_rate_is_the_share_of_images_that_change():
    x = images(2000, 8, 8, 1)
    changed = (view(views.RandomPaint(0.3, seed=0), x) != x).any((1, 2, 3))
    assert changed.mean() == pytest.approx(0.3, abs=0.03)


def test_the_range_and_a_missing_channel_axis_change_nothing_else():
    x = images(3, 10, 10, 1)
    plain = view(views.of_kind("figures", seed=1), x)
    wide = view(views.of_kind("figures", seed=1, value_range=(-128, 127)), 255 * x[..., 0] - 128)
    np.testing.assert_allclose((wide + 128) / 255, plain[..., 0], atol=1e-4)


@settings(max_examples=8)
@given(down=st.floats(-1, 1), across=st.floats(-1, 1))
def test_a_shift_is_bilinear_with_repeated_edges(down, across):
    x, layer = images(2, 10, 20, 3), views.RandomWarp(**STILL | {"shift": 0.3})
    chance, affine, bend = drawn(layer, x)
    affine[:, 4:6] = down, across
    expected = ndimage.shift(x, (0, -3 * down, -6 * across, 0), order=1, mode="nearest")
    np.testing.assert_allclose(view(layer, x, [chance, affine, bend]), expected, atol=1e-4)


def test_a_turn_and_a_mirror_are_exact():
    x = images(2, 9, 9, 2)
    layer = views.RandomWarp(**STILL | {"degrees": 90}, mirror=True)
    chance, affine, bend = drawn(layer, x)
    affine[:, [0, 6]] = [[1, 1], [0, -1]]
    expected = [np.rot90(x[0]), x[1, :, ::-1]]
    np.testing.assert_allclose(view(layer, x, [chance, affine, bend]), expected, atol=1e-4)


def test_each_image_is_convolved_by_its_own_kernel():
    planes, kernel = (
        images(2, 3, 6, 7),
        images(2, 3, 3, 3, 3, seed=1),
    )  # row, filter, column, channel
    expected = [
        [ndimage.correlate(x, k[:, f].transpose(2, 0, 1), mode="nearest")[1] for f in range(3)]
        for x, k in zip(planes, kernel, strict=True)
    ]
    result = appearance._convolved(planes, kernel.reshape(2, 9, 9))
    np.testing.assert_allclose(result, expected, rtol=1e-5)


def test_thickness_at_its_greatest_is_a_dilation():
    x = images(1, 8, 8, 1)
    result = view(views.RandomThickness(), x, [np.ones((1, 1), "float32")] * 2)
    np.testing.assert_allclose(result, ndimage.maximum_filter(x, (1, 3, 3, 1)), atol=1e-6)


def test_views_work_and_are_saved_inside_any_model(tmp_path):
    layers = [keras.Input((8, 8, 3)), views.of_kind("shapes"), keras.layers.Flatten()]
    model = keras.Sequential([*layers, keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    x = images(10, 8, 8, 3)
    assert np.isfinite(model.fit(x, np.zeros(10), batch_size=4, verbose=0).history["loss"][0])
    model.save(tmp_path / "model.keras")
    copy = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(copy(x), model(x))
    assert copy.layers[0].transformations[2].zoom == (0.7, 1.25)


def bars(count=400, side=16):
    """A white bar on black, upright or lying: only its shape tells the class."""
    x, y = np.zeros((count, side, side, 3), "float32"), np.arange(count) % 2
    x[y == 0, 4:12, 7:9] = x[y == 1, 7:9, 4:12] = 1
    return x, y


def test_the_kind_follows_what_tells_the_class():
    x, y = bars()
    ground = images(*x.shape) / 2
    assert views.kind_of(x, y) == ("figures", "figures")
    assert views.kind_of(x, np.eye(2)[y], x / 2 + ground) == ("figures", "clutter")
    assert views.kind_of(x / 2 + ground, y, x) == ("shapes", "figures")
    red_or_blue = np.eye(3, dtype="float32")[2 * y][:, None, None]
    assert views.kind_of(x * red_or_blue / 2 + ground, y)[0] == "pictures"
    assert views.kind_of(ground + y[:, None, None, None] / 4, y)[0] == "tones"
    assert views.kind_of(images(20, 72, 72, 3), y[:20])[0] == "photos"
    assert views.kind_of(x, np.zeros(x.shape[:3], int))[0] == "scenes"


@pytest.mark.parametrize("shape", [(50, 30), (50, 100, 3), (50, 3, 32, 32)])
def test_tables_and_series_get_no_views(shape):
    assert views.for_data(images(*shape), np.arange(50) % 2) is None


@pytest.mark.parametrize("ends", [(0, 1), (0, 255), (-1, 1), (-2, 3)])
def test_the_views_take_the_pixel_range_of_the_data(ends):
    x, y = bars(40)
    assert views.for_data(ends[0] + x * (ends[1] - ends[0]), y).value_range == ends
    assert views.for_data(1.01 * x - 0.004, y).value_range == (0, 1)


def test_the_kinds_of_the_real_digits(shared):
    def read(name):
        with np.load(shared / f"data/digits/{name}_train.npz") as arrays:
            return arrays["image"][:3000], arrays["label"][:3000]

    kinds = [views.kind_of(*read(name))[0] for name in ("mnist", "usps", "mnistm", "svhn")]
    # MNIST-M's strokes invert the photo under them, so the colours tell a little.
    assert kinds == ["figures", "figures", "pictures", "shapes"]
    assert views.kind_of(*read("mnist"), read("mnistm")[0]) == ("figures", "clutter")

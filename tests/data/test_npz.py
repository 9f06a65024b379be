import io
import zipfile

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from domainshift.data import load_source
from domainshift.errors import MissingDataError, UserError

GREY = np.random.default_rng(0).integers(256, size=(6, 28, 28), dtype=np.uint8)
RGB = np.stack([GREY] * 3, axis=-1)
LABELS = np.array([2, 0, 1, 3, 3, 0])
quick = settings(
    max_examples=40,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def changed(array, index, value):
    array = array.astype(np.result_type(array, np.asarray(value)))
    array[index] = value
    return array


@quick
@given(height=st.integers(5, 48), width=st.integers(5, 48), channels_first=st.booleans())
def test_any_size_is_resized_as_pillow_resizes_it(save_npz, height, width, channels_first):
    images = np.random.default_rng(0).integers(256, size=(2, height, width, 3), dtype=np.uint8)
    saved = images.transpose(0, 3, 1, 2) if channels_first else images
    expected = [Image.fromarray(x).resize((32, 32), Image.Resampling.LANCZOS) for x in images]
    source = load_source(save_npz(saved, [0, 1]))
    np.testing.assert_array_equal(source.values, np.stack(expected), strict=True)


def test_a_file_describes_itself(save_npz):
    path = save_npz(GREY, LABELS, "shop signs.npz")
    source = load_source(path)
    assert (source.name, source.title, source.note) == (str(path), "shop signs", "")
    assert (source.classes, len(source)) == (4, 6)
    np.testing.assert_array_equal(source.labels, LABELS.astype(np.int32), strict=True)


IMAGE_FORMS = {
    "one channel": GREY[..., None],
    "rgb": RGB,
    "rgba": np.concatenate([RGB, np.full_like(GREY, 255)[..., None]], axis=-1),
    "one channel first": GREY[:, None],
    "rgb first": RGB.transpose(0, 3, 1, 2),
    "fortran order": np.asfortranarray(RGB),
    "int64": GREY.astype(np.int64),
    "uint16 to 255": GREY.astype(np.uint16),
    "uint16 to 65535": GREY.astype(np.uint16) * 257,
    "big-endian uint16": (GREY.astype(np.uint16) * 257).astype(">u2"),
    "float16 to 1": (GREY / 255).astype(np.float16),
    "float32 to 1": GREY.astype(np.float32) / 255,
    "float32 widened": (GREY.astype(np.float32) * np.float32(1 / 255)).astype(np.float64),
    "float64 to 1": GREY / 255,
    "float to 255": GREY.astype(np.float32),
}
LABEL_FORMS = {
    "column": LABELS[:, None],
    "uint8": LABELS.astype(np.uint8),
    "whole floats": LABELS.astype(np.float32),
    "one-hot": np.eye(4)[LABELS],
    "one-hot bool": np.eye(4, dtype=bool)[LABELS],
}


@pytest.mark.parametrize("form", [*IMAGE_FORMS, *LABEL_FORMS])
def test_every_form_equals_the_clean_one(save_npz, form):
    source = load_source(save_npz(IMAGE_FORMS.get(form, GREY), LABEL_FORMS.get(form, LABELS)))
    clean = load_source(save_npz(GREY, LABELS))
    np.testing.assert_array_equal(source.values, clean.values, strict=True)
    assert source.fingerprint == clean.fingerprint


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32])
def test_binary_images_are_black_and_white(save_npz, dtype):
    ink = np.random.default_rng(0).random((6, 32, 32, 3)) < 0.5
    np.testing.assert_array_equal(
        load_source(save_npz(ink.astype(dtype), LABELS)).values, ink * 255
    )


def test_a_change_under_one_grey_level_survives(save_npz):
    images = np.full((2000, 32, 32, 1), 100 / 255, np.float32)
    images[-1, 3, 4] += 1e-4
    source = load_source(save_npz(images, np.zeros(2000)))
    np.testing.assert_array_equal(source.inputs(), images.repeat(3, axis=-1), strict=True)


def test_fine_values_are_resized_like_grey_levels(save_npz):
    smooth = GREY // 4 + 96  # so that no pass of the resizing clips
    fine = load_source(save_npz((smooth + 0.3) / 255, LABELS))
    coarse = load_source(save_npz(smooth, LABELS))
    assert fine.values.dtype == np.float32
    np.testing.assert_allclose(fine.inputs(), coarse.inputs() + 0.3 / 255, atol=1.5 / 255)


def test_resized_fine_values_stay_in_range(save_npz):
    images = load_source(save_npz((GREY > 127) * 0.999, LABELS)).inputs()
    assert (images.min(), images.max()) == (0, 1)


BAD_ARRAYS = {
    "holds no images": (GREY[:0], LABELS[:0]),
    "NaN or infinite pixels in 1 of its images, first in image 4": (
        changed(GREY, (4, 2, 2), np.nan),
        LABELS,
    ),
    "NaN or infinite pixels in 1 of its images, first in image 0": (
        changed(GREY, 0, np.inf),
        LABELS,
    ),
    "from -1 to 1, expected 0–1 or 0–255": (GREY / 127.5 - 1, LABELS),
    "from 0 to 16, expected": (GREY / 255 * 16, LABELS),
    "from 0 to 1.02, expected": (GREY / 250, LABELS),
    "from 0 to 4080, expected": (GREY.astype(np.uint16) * 16, LABELS),
    "from -128 to 127, expected": (GREY.astype(np.int8), LABELS),
    "shape (6, 784)": (GREY.reshape(6, -1), LABELS),
    "shape (6, 28, 28, 2)": (RGB[..., :2], LABELS),
    "shape (28, 28, 3)": (RGB[0], LABELS),
    "shape (28, 28, 3, 6)": (RGB.transpose(1, 2, 3, 0), LABELS),
    "shape ()": (np.uint8(3), LABELS),
    "pixels have type complex128": (GREY * 1j, LABELS),
    "fourth channel varies from 0 to 255": (np.stack([GREY] * 4, axis=-1), LABELS),
    "6 images and 5 labels": (GREY, LABELS[:5]),
    "image 2 has the label -1,": (GREY, changed(LABELS, 2, -1)),
    "image 2 has the label 1.5,": (GREY, changed(LABELS, 2, 1.5)),
    "image 2 has the label nan,": (GREY, changed(LABELS, 2, np.nan)),
    "image 2 has the label 4294967297,": (GREY, changed(LABELS, 2, 2**32 + 1)),
    "labels have shape (6, 4)": (GREY, np.full((6, 4), 0.25)),
    "labels have type complex128": (GREY, LABELS * 1j),
}


@pytest.mark.parametrize("message", BAD_ARRAYS)
def test_bad_arrays_are_named(save_npz, message):
    path = save_npz(*BAD_ARRAYS[message])
    with pytest.raises(UserError) as error:
        load_source(path)
    assert str(error.value).startswith(f"{path}: ")
    assert message in str(error.value)


def test_wrong_keys_are_listed(tmp_path):
    np.savez(tmp_path / "data.npz", x=GREY, y=LABELS)
    with pytest.raises(UserError, match=r"\['x', 'y'\], expected 'image' and 'label'"):
        load_source(tmp_path / "data.npz")


def test_a_mistyped_path_is_not_skipped_like_a_missing_benchmark(tmp_path):
    with pytest.raises(UserError, match="no such file") as error:
        load_source(tmp_path / "data.npz")
    assert not isinstance(error.value, MissingDataError)


def test_objects_are_never_unpickled(save_npz, tmp_path):
    class TouchesWhenLoaded:
        def __reduce__(self):
            return (tmp_path / "loaded").touch, ()

    with pytest.raises(UserError, match="'label' holds pickled Python objects"):
        load_source(save_npz(GREY, np.array([TouchesWhenLoaded()] * 6)))
    assert not (tmp_path / "loaded").exists()


@pytest.mark.parametrize("shape", [(500_001, 8, 8), (1000, 1024, 1024, 3)])
def test_the_size_limit_needs_only_the_header(tmp_path, shape):
    header = io.BytesIO()
    description = {"descr": "|u1", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, description)
    with zipfile.ZipFile(tmp_path / "data.npz", "w") as archive:
        archive.writestr("image.npy", header.getvalue())
        archive.writestr("label.npy", b"")
    with pytest.raises(UserError, match="the limit is 500,000 images and 2 GiB"):
        load_source(tmp_path / "data.npz")


@quick
@given(place=st.floats(0, 1, exclude_max=True))
def test_a_cut_off_file_is_refused(save_npz, place):
    path = save_npz(GREY, LABELS)
    path.write_bytes(path.read_bytes()[: int(place * path.stat().st_size)])
    with pytest.raises(UserError, match="cut off"):
        load_source(path)


@quick
@given(place=st.floats(0, 1, exclude_max=True))
def test_a_changed_byte_never_changes_the_data(save_npz, place):
    path = save_npz(GREY, LABELS)
    clean = load_source(path)
    data = bytearray(path.read_bytes())
    data[int(place * len(data))] ^= 0x10
    path.write_bytes(data)
    try:
        assert load_source(path).fingerprint == clean.fingerprint
    except UserError as error:
        assert str(path) in str(error)

import shutil
import unicodedata

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image
from scenes import COLOURS, save, save_16_bit, write_scene_folder

from domainshift.data import IGNORED, load_scenes, load_unlabelled_scenes, masks
from domainshift.errors import UserError

SIZE = (2, 3)
MASK = np.uint8([[0, 1, 2], [2, 2, 1]])
IMAGE = np.arange(18, dtype=np.uint8).reshape(*SIZE, 3) * 10
OPAQUE = np.full(SIZE, 255, np.uint8)


@pytest.fixture
def folder(tmp_path):
    """Holds the pair `a`, and the image `b` that waits for its mask."""
    save(tmp_path / "images/a.png", IMAGE)
    save(tmp_path / "masks/a.png", MASK)
    save(tmp_path / "images/b.png", IMAGE)
    return tmp_path


def load(folder, split="train", **options):
    return load_scenes(folder, split, size=SIZE, **options)


def load_values(folder, values, split="train", dtype=np.uint8, **options):
    """Loads one pair whose mask holds those values."""
    save(folder / "images/a.png", IMAGE)
    save(folder / "masks/a.tif", np.resize(np.array(values, dtype), SIZE))
    return load(folder, split, **options)


def with_palette(mask):
    image = Image.fromarray(mask)
    image.putpalette([9, 200, 30, 250, 0, 0, 3, 3, 3])
    return image


def turned(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


def test_images_and_masks_stay_aligned_when_resized(tmp_path):
    write_scene_folder(tmp_path, 5, (90, 130), classes=4)
    scenes = load_scenes(tmp_path, "train", size=(30, 26))
    nearest = np.linalg.norm(scenes.values[..., None, :] - COLOURS, axis=-1).argmin(-1)
    assert scenes.as_target().score(nearest) > 0.99
    assert scenes.class_names == ("class 0", "class 1", "class 2", "class 3")
    assert (scenes.values.dtype, scenes.labels.dtype) == (np.uint8, np.uint8)


@given(*[st.integers(1, 60)] * 4)
def test_a_resized_mask_takes_the_value_under_each_centre(rows, columns, height, width):
    small = masks.resized(np.arange(rows * columns).reshape(rows, columns), height, width)
    row, column = np.divmod(small, columns)
    assert np.abs(row + 0.5 - (np.arange(height)[:, None] + 0.5) * rows / height).max() < 0.5001
    assert np.abs(column + 0.5 - (np.arange(width) + 0.5) * columns / width).max() < 0.5001


@pytest.mark.parametrize(
    ("name", "mask"),
    [
        ("b.PNG", MASK),
        ("b.png", MASK.astype(np.uint16)),
        ("b.png", with_palette(MASK)),
        ("b.png", np.dstack([MASK] * 3)),
        ("b.png", np.dstack([MASK, OPAQUE])),
        ("b.png", np.dstack([MASK, MASK, MASK, OPAQUE])),
        ("b.bmp", with_palette(MASK)),
        ("b.gif", with_palette(MASK)),
        ("b.pgm", MASK.astype(np.uint16)),
        ("b.tif", MASK.astype(">u2")),
        ("b.tiff", MASK.astype(np.int32)),
    ],
)
def test_grey_and_palette_masks_are_read_exactly(folder, name, mask):
    save(folder / "masks" / name, mask)
    assert np.array_equal(load(folder).labels, [MASK, MASK])


@pytest.mark.parametrize("name", ["b.png", "b.tif"])
def test_three_equal_16_bit_channels_are_grey(folder, name):
    imagecodecs.imwrite(folder / "masks" / name, np.dstack([MASK] * 3).astype(np.uint16))
    assert np.array_equal(load(folder).labels[1], MASK)


def test_a_1_bit_mask_holds_0_and_1(folder):
    save(folder / "masks/b.png", MASK == 2)
    assert load(folder).labels[1].tolist() == [[0, 0, 1], [1, 1, 0]]


@pytest.mark.parametrize(
    ("name", "mask", "message"),
    [
        ("b.png", IMAGE, "is a colour picture"),
        ("b.png", np.dstack([0 * MASK, MASK]), "is partly transparent"),
        ("b.jpg", MASK, "is a JPEG file"),
        ("b.tif", MASK.astype(np.float32), "holds floating-point"),
        ("b.png", MASK[:1], r"is 3 wide and 1 high; expected 3 wide and 2 high, as .*b\.png"),
        ("b.png", MASK + 1, "holds the unknown class 3, expected 0 to 2, or 255"),
        ("b.png", MASK + np.uint16(256), "holds the unknown class 256"),
        ("b.tif", MASK - np.int32(1), "holds the unknown class -1"),
    ],
)
def test_a_bad_mask_is_named(folder, name, mask, message):
    save(folder / "masks" / name, mask)
    with pytest.raises(UserError, match=f"masks/{name}: {message}"):
        load(folder, classes=3)


def test_disguised_masks_are_refused(folder):
    save(folder / "masks/b.png", MASK, format="jpeg")
    with pytest.raises(UserError, match=r"b\.png: is a JPEG file"):
        load(folder)
    save_16_bit(folder / "masks/b.png", IMAGE)  # all black to Pillow
    with pytest.raises(UserError, match=r"b\.png: is a colour picture"):
        load(folder)


def test_a_pixel_that_resizing_would_drop_is_checked(folder):
    save(folder / "masks/b.png", np.uint8([[9, 0, 0], [0, 0, 0]]))
    with pytest.raises(UserError, match=r"b\.png: holds the unknown class 9"):
        load_scenes(folder, "test", classes=3, size=(1, 1))


def test_unpaired_files_are_named(folder):
    with pytest.raises(UserError, match=r"images/b\.png: has no mask, expected .*masks/b\.png"):
        load(folder)
    save(folder / "masks/b.png", MASK)
    save(folder / "masks/c.png", MASK)
    with pytest.raises(UserError, match=r"masks/c\.png: has no image"):
        load(folder)
    save(folder / "images/a.jpg", IMAGE)
    with pytest.raises(UserError, match=r"a\.jpg and .*a\.png have the same name"):
        load(folder)


@pytest.mark.parametrize("name", ["images/b.png", "masks/b.png"])
def test_a_cut_off_file_is_named(folder, name):
    save(folder / "masks/b.png", MASK)
    (folder / name).write_bytes((folder / name).read_bytes()[:45])
    with pytest.raises(UserError, match=f"{name}: cannot be read"):
        load(folder)


def test_files_pair_as_users_have_them(folder):
    save(folder / "masks/b.png", MASK)
    name = "Zürich/café 1.5"
    save(folder / "images" / f"{unicodedata.normalize('NFD', name)}.JPG", IMAGE.repeat(4, 0))
    save(folder / "masks" / f"{name}.png", MASK[::-1].repeat(4, 0))
    for clutter in ("images/.DS_Store", "images/._a.png", "masks/Thumbs.db", "masks/.old/a.png"):
        (folder / clutter).parent.mkdir(exist_ok=True)
        (folder / clutter).write_text("clutter")
    assert np.array_equal(load(folder).labels, [MASK[::-1], MASK, MASK])


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (IMAGE[..., 0], IMAGE[..., [0, 0, 0]]),
        (IMAGE[..., 0] * np.uint16(257), IMAGE[..., [0, 0, 0]]),
        (np.dstack([IMAGE, MASK]), IMAGE),
    ],
)
def test_images_become_8_bit_rgb(tmp_path, image, expected):
    save(tmp_path / "a.png", image)
    assert np.array_equal(load_unlabelled_scenes(tmp_path, size=SIZE).values, [expected])


def test_a_floating_point_image_is_refused(tmp_path):
    save(tmp_path / "a.tif", MASK / np.float32(2))
    with pytest.raises(UserError, match=r"a\.tif: .*white level is unknown"):
        load_unlabelled_scenes(tmp_path)


@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_a_photo_is_turned_upright_to_meet_its_mask(folder, orientation, turns):
    save(folder / "images/b.png", np.rot90(IMAGE, turns), exif=turned(orientation))
    save(folder / "masks/b.png", MASK)
    assert np.array_equal(load(folder).values[1], IMAGE)
    save(folder / "masks/b.png", np.rot90(MASK, turns), exif=turned(orientation))
    assert np.array_equal(load(folder).labels[1], MASK)


def test_a_mask_drawn_on_the_unturned_photo_is_refused(folder):
    save(folder / "images/b.png", IMAGE, exif=turned(6))
    save(folder / "masks/b.png", MASK)
    with pytest.raises(UserError, match=r"masks/b\.png: is 3 wide.*EXIF"):
        load(folder)


@pytest.mark.parametrize(
    ("values", "options", "classes", "labels"),
    [
        ([0, 1, 255], {}, 2, [0, 1, IGNORED]),
        ([0, 1, 2], {"ignore_label": 2}, 2, [0, 1, IGNORED]),
        ([0, 1, 2], {"ignore_label": 0}, 3, [IGNORED, 1, 2]),
        ([0, 1, -1], {"ignore_label": -1, "dtype": np.int32}, 2, [0, 1, IGNORED]),
        ([0, 1, 65535], {"ignore_label": 65535, "dtype": np.uint16}, 2, [0, 1, IGNORED]),
        ([0, 1, 254], {"classes": 255}, 255, [0, 1, 254]),
        ([0, 4, 4], {"split": "test"}, 5, [0, 4, 4]),
        ([0, 255, 0], {"split": "test", "classes": 3}, 3, [0, IGNORED, 0]),
    ],
)
def test_values_become_classes(tmp_path, values, options, classes, labels):
    scenes = load_values(tmp_path, values, **options)
    assert (scenes.classes, scenes.labels[0, 0].tolist(), scenes.note) == (classes, labels, "")


@pytest.mark.parametrize("classes", [None, 2, ["road", "crack"]])
def test_black_and_white_masks_are_two_classes(tmp_path, classes):
    scenes = load_values(tmp_path, [0, 255, 0], classes=classes)
    assert (scenes.classes, scenes.labels[0, 0].tolist()) == (2, [0, 1, 0])
    assert "255 is read as class 1" in scenes.note


def test_classes_take_the_given_names(tmp_path):
    scenes = load_values(tmp_path, [0, 1], classes=["road", "crack", "paint"])
    assert (scenes.classes, scenes.as_target().class_names) == (3, ("road", "crack", "paint"))


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([0, 1, 7], {}, r"a\.tif: holds the value 7, but no mask holds 2"),
        ([1, 2, 3], {}, r"a\.tif: holds the value 1, but no mask holds 0"),
        ([0, 1, 255], {"ignore_label": 11, "classes": 2}, r"a\.tif: holds the unknown class 255"),
        ([0, 255], {"ignore_label": 255}, r"values \[0, 255\], which leaves one class"),
        ([0], {"classes": 3}, "leaves one class"),
        ([255], {"split": "test", "classes": 3}, "leaves no class"),
        ([0, 1], {"classes": 1}, "classes: received 1"),
        ([0, 1], {"classes": 256}, "classes: received 256"),
        ([0, 1], {"classes": "road,sky"}, "classes: received 'road,sky'"),
        ([0, 1], {"classes": ["road", "road"]}, "the name 'road'"),
        ([0, 1], {"ignore_label": "11"}, "ignore_label: received '11'"),
        ([0, 1], {"split": "val"}, "split: received 'val'"),
    ],
)
def test_doubtful_classes_are_refused(tmp_path, values, options, message):
    with pytest.raises(UserError, match=message):
        load_values(tmp_path, values, **options)


def test_a_smoothed_mask_is_not_taken_for_255_classes(tmp_path):
    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16)
    save(tmp_path / "images/a.png", ramp)
    save(tmp_path / "masks/a.png", ramp)
    with pytest.raises(UserError, match=r"masks/a\.png: holds the value 254.*smoothing"):
        load(tmp_path)


def test_unlabelled_scenes_read_no_masks(tmp_path):
    expected = load_scenes(write_scene_folder(tmp_path, 3), "train").unlabelled
    (tmp_path / "masks/000.png").write_text("broken")
    assert load_unlabelled_scenes(tmp_path) == expected
    for image in list(tmp_path.glob("images/*")):
        shutil.move(image, tmp_path)
    (tmp_path / "images").rmdir()
    assert load_unlabelled_scenes(tmp_path) == expected


def test_a_wrong_place_or_size_is_explained(tmp_path):
    with pytest.raises(UserError, match=r"Unknown scenes 'camvid'.*camvid-day, camvid-dusk"):
        load("camvid")
    (tmp_path / "images").mkdir()
    with pytest.raises(UserError, match="has no folder masks"):
        load(tmp_path)
    (tmp_path / "masks").mkdir()
    with pytest.raises(UserError, match="holds no images"):
        load(tmp_path)
    with pytest.raises(UserError, match=r"size: received \(0, 5\)"):
        load_unlabelled_scenes(tmp_path, size=(0, 5))

import json
import pickle
import shutil
import struct
import subprocess
import sys
import unicodedata
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from domainshift import data, files
from domainshift.data import image_files, images, row_cache
from domainshift.errors import UserError

GREY = np.random.default_rng(0).integers(256, size=(4, 20, 28), dtype=np.uint8)
NAMES = ["café/1.png", "café/é.png", "dog/1.png", "dog/2.png"]


def write(folder, names=NAMES, pixels=GREY):
    for name, image in zip(names, pixels, strict=False):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / name, "PNG")
    return folder


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "pets")


@pytest.fixture
def streaming(monkeypatch, tmp_path):
    monkeypatch.setattr(images, "MEMORY_BYTES", 0)
    monkeypatch.setattr(files, "CACHE", tmp_path / "cache")


def test_a_folder_equals_the_same_arrays(folder, save_npz):
    source = data.load(folder)
    assert source == data.load_source(save_npz(GREY, [0, 0, 1, 1]))
    assert (source.title, source.class_names) == ("pets", ("café", "dog"))
    assert source.names == [str(folder / name) for name in NAMES]
    assert source.form == data.Form(shape=(32, 32, 3), class_names=("café", "dog"))
    assert data.Form.from_json(json.loads(json.dumps(source.form.as_json()))) == source.form


def palette(grey):
    image = Image.fromarray(255 - grey)
    image.putpalette([255 - index for index in range(256) for _ in range(3)])
    return image


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("2.PNG", lambda grey: Image.fromarray(grey).convert("RGB")),
        ("2.png", lambda grey: Image.fromarray(grey).convert("RGBA")),
        ("2.png", lambda grey: Image.fromarray(grey).convert("LA")),
        ("2.TIF", lambda grey: Image.fromarray(grey).convert("CMYK")),
        ("2.bmp", Image.fromarray),
        ("2.png", palette),
        ("2.gif", palette),
        ("2.png", lambda grey: Image.fromarray(grey.astype(np.uint16) * 257)),
        ("2.tiff", lambda grey: Image.fromarray((grey.astype(np.uint16) * 257).astype(">u2"))),
    ],
)
def test_every_kind_of_pixel_equals_the_clean_one(folder, name, make):
    clean = data.load(folder)
    (folder / "dog/2.png").unlink()
    make(GREY[3]).save(folder / "dog" / name)
    assert data.load(folder) == clean


@pytest.mark.parametrize("suffix", ["png", "tiff", "jpg"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_are_turned_as_their_tag_says(tmp_path, suffix, orientation):
    blocks = np.kron(GREY[0, :2, :3], np.ones((8, 8), np.uint8))  # which JPEG keeps exactly
    stored = {
        1: blocks,
        2: blocks[:, ::-1],
        3: blocks[::-1, ::-1],
        4: blocks[::-1],
        5: blocks.T,
        6: np.rot90(blocks),
        7: blocks[::-1, ::-1].T,
        8: np.rot90(blocks, -1),
    }[orientation]
    tags = Image.Exif()
    tags[0x0112] = orientation
    Image.fromarray(stored).save(tmp_path / f"a.{suffix}", exif=tags, quality=100)
    shown = data.load(tmp_path / f"a.{suffix}", size=(16, 24))
    np.testing.assert_array_equal(shown.values[0], np.dstack([blocks] * 3))


def test_a_cmyk_jpeg_keeps_its_colour(tmp_path):
    Image.new("RGB", (900, 700), (200, 40, 90)).convert("CMYK").save(tmp_path / "a.JPG")
    np.testing.assert_allclose(data.load(tmp_path).values[0, 9, 9], (200, 40, 90), atol=1)


def test_a_large_jpeg_is_close_to_its_full_decoding(tmp_path):
    photo = Image.fromarray(GREY[0]).resize((1900, 1000), Image.Resampling.BICUBIC)
    photo.save(tmp_path / "a.jpg", quality=95)
    full = ImageOps.grayscale(photo).resize((224, 224), Image.Resampling.LANCZOS)
    difference = data.load(tmp_path).values[0, ..., 0] - np.asarray(full, float)
    assert np.abs(difference).mean() < 1


def test_a_photo_shrinks_alike_from_a_file_and_from_an_array(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(1, 375, 500, 3), dtype=np.uint8)
    np.savez(tmp_path / "a.npz", image=pixels)
    from_file = data.load(write(tmp_path / "folder", ["a.png"], pixels))
    np.testing.assert_array_equal(from_file.values, data.load(tmp_path / "a.npz").values)


def test_what_is_transparent_is_white(tmp_path):
    pixels = np.zeros((32, 32, 4), np.uint8)
    pixels[:16] = (10, 20, 30, 255)
    shown = data.load(write(tmp_path, ["a.png"], [pixels])).values[0]
    assert (shown[0, 0].tolist(), shown[-1, 0].tolist()) == ([10, 20, 30], [255] * 3)


def test_an_untidy_folder_equals_the_clean_one(folder, tmp_path):
    names = [unicodedata.normalize("NFD", f"images/{name}") for name in NAMES]
    names[2:] = ["images/dog/1", "images/dog/more/2.png"]
    untidy = write(tmp_path / "untidy", names)
    write(untidy, ["images/.git/a.png", "__MACOSX/dog/a.png", "images/dog/@eaDir/a.png"])
    for stray in (".DS_Store", "images/dog/._1.png", "images/dog/Thumbs.db", "images/README.txt"):
        (untidy / stray).write_text("stray")
    (untidy / "images/empty").mkdir()
    (untidy / "images/dog/loop").symlink_to(untidy)
    shutil.move(untidy / "images/dog/more", tmp_path / "elsewhere")
    (untidy / "images/dog/more").symlink_to(tmp_path / "elsewhere")
    assert data.load(untidy) == data.load(folder)
    assert data.load(untidy).form == data.load(folder).form


@pytest.mark.parametrize(
    ("sides", "size", "shape"),
    [((9, 64, 300), None, (32, 32)), ((9, 65, 300), None, (224, 224)), ((9,), (6, 8), (6, 8))],
)
def test_the_typical_side_chooses_the_size(tmp_path, sides, size, shape):
    write(tmp_path, ["1.png", "2.png", "3.png"], [np.full((s, s), 7, np.uint8) for s in sides])
    flat = data.load(tmp_path, size=size)
    assert type(flat) is data.Domain
    np.testing.assert_array_equal(flat.values, np.full((len(sides), *shape, 3), 7))


def test_classes_match_by_name(tmp_path, save_npz):
    source = data.load_source(
        write(tmp_path / "a", ["10/a.png", "2/a.png", "x/a.png"]), size=(8, 9)
    )
    target = data.load_target(write(tmp_path / "b", ["10/a.png", "x/a.png"]), like=source.form)
    assert (target.class_names, target.shape) == (("2", "10", "x"), (8, 9, 3))
    assert target.confusion([1, 0]).tolist() == [[0, 0, 0], [0, 1, 0], [1, 0, 0]]
    assert data.load(save_npz(GREY, [2, 10, 2, 2]), like=source.form).labels.tolist() == [
        0,
        1,
        0,
        0,
    ]
    assert data.load(save_npz(GREY[:2], ["x", "2"]), like=source.form).labels.tolist() == [2, 0]

    write(tmp_path / "b", ["y/a.png"])
    with pytest.raises(UserError, match="classes 'y', which the source lacks; expected only '2', "):
        data.load_target(tmp_path / "b", like=source.form)
    assert len(data.load_unlabelled(tmp_path / "b", like=source.form)) == 3


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.png"], "no class folders"),
        (["cat/a.png", "b.png"], "'b.png' is in no class's folder"),
        (["train/a.png", "test/a.png"], "'test', 'train' look like whole data sets"),
        ([f"{d}/images/{c}/a.png" for d in "ab" for c in "xy"], "'a', 'b' look like whole"),
        ([".a.png"], "holds no images"),
    ],
)
def test_an_unclear_layout_is_refused(tmp_path, names, message):
    with pytest.raises(UserError, match=message):
        data.load_source(write(tmp_path, names))


def test_unreadable_images_are_all_named(folder):
    (folder / "dog/3.jpg").touch()
    (folder / "dog/4.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    (folder / "dog/5.png").symlink_to(folder / "gone.png")
    with pytest.raises(UserError, match=r"dog/3\.jpg: cannot be read.*4\.HEIC.*5\.png"):
        data.load_unlabelled(folder)


@pytest.mark.parametrize("memory", [0, 2**20])
def test_a_cut_off_image_is_named(folder, streaming, monkeypatch, memory):
    monkeypatch.setattr(images, "MEMORY_BYTES", memory)
    (folder / "dog/2.png").write_bytes((folder / "dog/2.png").read_bytes()[:300])
    with pytest.raises(UserError, match=r"dog/2\.png: cannot be read"):
        hash(data.load(folder))


def test_postscript_is_not_interpreted(tmp_path):
    Image.new("L", (9, 9)).save(tmp_path / "a.jpg", "EPS")
    with pytest.raises(UserError, match="cannot identify image file"):
        data.load(tmp_path)


@pytest.mark.parametrize("side", [9_000, 10_000, 50_000])
def test_the_size_limit_needs_only_the_header(folder, side):
    content = bytearray((folder / "dog/2.png").read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (folder / "dog/2.png").write_bytes(content)
    with pytest.raises(UserError, match=r"dog/2\.png: .*the limit is 80 megapixels"):
        data.load(folder)


def test_streamed_images_equal_those_in_memory(folder, request):
    held = data.load(folder)
    request.getfixturevalue("streaming")
    lazy = data.load(folder)
    assert (type(lazy.values), lazy.values.nbytes) == (images.LazyImages, 0)
    np.testing.assert_array_equal(lazy.values[-1], held.values[-1], strict=True)

    @given(st.lists(st.integers(-4, 3), min_size=1).map(np.array) | st.slices(4))
    def check(rows):
        np.testing.assert_array_equal(lazy.inputs(rows), held.inputs(rows), strict=True)
        some = pickle.loads(pickle.dumps(lazy.take(rows)))
        assert type(some.values) is images.LazyImages
        assert some == held.take(rows)
        assert some.labels.tolist() == held.labels[rows].tolist()
        assert list(some.names) == np.array(held.names)[rows].tolist()

    check()


@pytest.mark.parametrize(("disk", "decodings"), [("roomy", 4), ("full", 10), ("unwritable", 10)])
def test_streamed_images_are_decoded_once_if_there_is_room(
    folder, streaming, monkeypatch, disk, decodings
):
    if disk == "full":
        monkeypatch.setattr(row_cache, "SHARE_OF_FREE_DISK", 0)
    elif disk == "unwritable":
        files.CACHE.touch()
    decoded, decode = [], image_files.as_shown
    monkeypatch.setattr(image_files, "as_shown", lambda *a: decoded.append(a) or decode(*a))
    source = data.load(folder)
    assert not decoded
    first = source.inputs()
    np.testing.assert_array_equal(source.unlabelled.inputs(), first)
    np.testing.assert_array_equal(source.take([3, 0]).inputs(), first[[3, 0]])
    assert len(decoded) == decodings


def test_a_part_of_a_target_keeps_its_labels_and_row_numbers(save_npz):
    some = data.load_target(save_npz(GREY, [0, 1, 2, 1])).take(np.array([3, 2, 0])).take(slice(2))
    assert (some.names, some.accuracy([1, 2])) == (["3", "2"], 1)
    with pytest.raises(UserError, match="expected class numbers from 0"):
        some.confusion([1, -1])


def test_batches_cover_each_example_once_an_epoch(folder, streaming):
    source = data.load(folder)
    batches = source.batches(3, shuffle=True)
    orders = set()
    for _ in range(4):
        x, y = map(np.concatenate, zip(*batches, strict=True))
        rows = [int(np.abs(source.inputs() - image).sum(axis=(1, 2, 3)).argmin()) for image in x]
        assert (sorted(rows), y.tolist()) == ([0, 1, 2, 3], source.labels[rows].tolist())
        orders.add(tuple(rows))
        batches.on_epoch_end()
    assert len(orders) > 1
    (inputs,) = source.as_target().batches(9)[0]
    np.testing.assert_array_equal(inputs, source.lazy_inputs()[:])


def test_folders_and_csvs_need_only_numpy_and_pillow(folder):
    (folder / "list.csv").write_text("path\ndog/1.png\n")
    script = "import sys; from domainshift.data import load; *map(load, sys.argv[1:]),"
    command = [sys.executable, "-c", f"{script}; print(*sys.modules)", folder, folder / "list.csv"]
    loaded = set(subprocess.check_output(command, text=True).split())
    assert not loaded & {"keras", "tensorflow", "jax", "scipy", "pyarrow", "pandas"}

import shutil
import tracemalloc
from types import SimpleNamespace

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ada
from ada import ascent
from feature_model import examples, feeds, storage
from feature_model.examples import Examples, LazyRows


@pytest.fixture
def no_memory(monkeypatch, tmp_path):
    monkeypatch.setattr(storage, "MEMORY_BYTES", 0)
    monkeypatch.setenv("TMPDIR", str(tmp_path))


def leave_free(monkeypatch, size):
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: SimpleNamespace(free=size))


def scenes(start, size):
    rows = np.arange(start, start + size)
    pixels = rows[:, None, None] + np.arange(3).reshape(1, 3)
    return Examples(pixels[..., None].astype("float32"), pixels.astype("uint8"), rows / 7)


@given(st.integers(1, 9), st.lists(st.integers(1, 5), max_size=4), st.booleans(), st.integers(0, 9))
def test_a_pool_is_its_parts_joined(tmp_path_factory, size, added, on_disk, seed):
    source = scenes(0, size)
    lazy = source._replace(x=LazyRows(source.x.shape, source.x.__getitem__))
    folder = tmp_path_factory.mktemp("pool") if on_disk else None
    pool = feeds.Pool(lazy, 4, copies=21, shuffle=True, seed=seed, folder=folder)
    for count in added:
        pool.append(scenes(pool.size, count))
    expected = scenes(0, size + sum(added))
    rows = np.random.default_rng(seed).permutation(expected.size)[:6]
    for part, wanted in zip(pool.sample(6), expected.rows(rows), strict=True):
        np.testing.assert_array_equal(part, wanted, strict=True)


def test_a_dataset_too_large_for_memory_is_gathered_on_disk(no_memory, monkeypatch, tmp_path):
    monkeypatch.setattr(storage, "MEMORY_BYTES", 100)
    parts = [scenes(0, 3), scenes(3, 3), scenes(6, 2)]
    source, batch_size = feeds.gather(iter(parts), None)
    np.testing.assert_equal(tuple(source), tuple(examples.join(parts)))
    assert (batch_size, source.x.flags.writeable, list(tmp_path.iterdir())) == (3, False, [])


def test_too_little_disk_is_refused_before_step_one(no_memory, monkeypatch, mlp, blobs, loss):
    model = ada.ADA(mlp(), rounds=3, min_steps=1)
    model.compile(loss=loss)
    leave_free(monkeypatch, 3 * 101 * (6 * 4 + 8) - 1)
    with pytest.raises(OSError, match=r"free; expected .* for the pool\. Free some space"):
        model.fit(*blobs)
    assert int(model.optimizer.iterations) == 0


def test_checkpoints_need_room_too(monkeypatch, mlp, blobs, loss, tmp_path):
    model = ada.ADA(mlp(), rounds=0)
    model.compile(loss=loss)
    leave_free(monkeypatch, 1000)
    with pytest.raises(OSError, match="for checkpoints"):
        model.fit(*blobs, checkpoint_dir=tmp_path, verbose=0)
    assert int(model.optimizer.iterations) == 0


def test_a_disk_that_fills_up_later_is_an_error(no_memory, monkeypatch):
    pool = feeds.Pool(scenes(0, 4), 2, copies=3, shuffle=False, seed=0)
    pool.append(scenes(4, 4))
    leave_free(monkeypatch, 0)
    with pytest.raises(OSError, match="for the pool"):
        pool.append(scenes(8, 4))
    np.testing.assert_array_equal(pool.rows(np.arange(8)).x, scenes(0, 8).x)


def test_a_mapped_pool_gives_the_same_fit_and_holds_no_copy(monkeypatch, tmp_path, loss):
    images = np.random.default_rng(0).integers(0, 256, (500, 32, 32, 3), "uint8")
    x = LazyRows(images.shape, lambda rows: images[rows] / np.float32(255))
    y = (images[..., 0] > 127).astype("uint8")
    monkeypatch.setattr(ascent, "CHUNK_VALUES", 12 * 32 * 32 * 3)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    start = lambda batch, logs: batch == 1 and tracemalloc.start()  # noqa: E731

    def fitted():
        keras.utils.set_random_seed(0)
        layers = [keras.Input((32, 32, 3)), keras.layers.Conv2D(2, 1), keras.layers.Conv2D(2, 1)]
        model = ada.ADA(
            keras.Sequential(layers), rounds=2, min_steps=1, ascent_steps=1, step_size=99
        )
        model.compile(loss=loss)
        second_round = keras.callbacks.LambdaCallback(on_train_batch_end=start)
        model.fit(x, y, 4, steps_per_epoch=3, verbose=0, callbacks=[second_round])
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < x.nbytes / 2
        return [w.tolist() for w in model.get_weights()], list(model.reports)

    in_memory = fitted()
    monkeypatch.setattr(storage, "MEMORY_BYTES", 0)
    assert fitted() == in_memory
    assert list(tmp_path.iterdir()) == []

import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from keras import layers

import ada
import dann
from ada import ascent
from dann import collapse
from feature_model import FeatureModel, checkpoint_folder, storage
from feature_model.checkpoint_folder import CHECKPOINT, DRAFT, LOCK, POOL

Y = np.arange(37) % 2
X = (np.random.default_rng(0).normal(size=(37, 3)) + 2 * Y[:, None] - 1).astype("float32")
LOSS = keras.losses.SparseCategoricalCrossentropy(from_logits=True)


class KilledError(Exception):
    pass


def raise_killed(*args, **kwargs):
    raise KilledError


class Steps(keras.callbacks.Callback):
    """Notes each (epoch, batch) that it hears of, and calls `act` after the one at `at`."""

    def __init__(self, at=None, act=raise_killed):
        super().__init__()
        self.at, self.act, self.seen = at, act, []

    def on_epoch_begin(self, epoch, logs=None):
        self.epoch = epoch

    def on_train_batch_end(self, batch, logs=None):
        self.seen.append((self.epoch, batch))
        if self.seen[-1] == self.at:
            self.act()


class Batches(keras.utils.PyDataset):
    def __init__(self, x=X, noise=0.0):
        super().__init__()
        self.x, self.noise = x, noise

    def __len__(self):
        return 4

    def __getitem__(self, index):
        rows = slice(9 * index, 9 * index + 9)
        return self.x[rows] + self.noise * np.random.default_rng().random(), Y[rows]


def made(kind=FeatureModel, process=0, *middle, compiled=None, **settings):
    """Each `process` draws other first weights, dropout masks and seeds."""
    keras.utils.set_random_seed(process)
    network = keras.Sequential(
        [keras.Input((3,)), layers.Dense(4, "tanh"), *middle, layers.Dense(2)]
    )
    model = kind(network, **settings)
    model.compile(**{"loss": LOSS, **(compiled or {})})
    return model


def fit(model, folder=None, *callbacks, x=X, y=Y, **options):
    defaults = {"batch_size": 10, "epochs": 2, "verbose": 0, "checkpoint_seconds": 0}
    model.fit(x, y, callbacks=callbacks, checkpoint_dir=folder, **{**defaults, **options})
    return model


def kill(model, folder, at=(1, 1), **options):
    with pytest.raises(KilledError):
        fit(model, folder, Steps(at), **options)


def outcome(model):
    reports = getattr(model, "reports", [])
    values = [*model.variables, *model.optimizer.variables, *(r.examples for r in reports)]
    history = model.history
    return [np.asarray(v).tolist() for v in values], list(reports), history.epoch, history.history


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != LOCK}


def noisy(kind, process, execution=1, **settings):
    compiled = {"metrics": ["accuracy"], "steps_per_execution": execution}
    keras.utils.set_random_seed(process)
    if kind in (dann.DANN, dann.ADDA):
        settings["domain_head"] = dann.domain_head(2)
    return made(kind, process, layers.Dropout(0.3), compiled=compiled, **settings)


def pooled(process=0, **settings):
    settings = {"rounds": 2, "min_steps": 3, "ascent_steps": 1, "step_size": 0.5, **settings}
    return made(ada.ADA, process, **settings)


def adda(process):
    model = noisy(dann.ADDA, process)
    if process == 0:  # the resumed one must not need a trained network
        model.network.set_weights(
            [np.ones((3, 4)), np.zeros(4), [[-1, 1]] * np.ones((4, 2)), Y[:2]]
        )
    return model


CASES = {
    "pooled": (lambda p: noisy(ada.ADA, p, rounds=2, min_steps=3, ascent_steps=1), {}),
    "online": (lambda p: noisy(ada.ADA, p, mode="online", ascent_steps=1), {}),
    "dann": (lambda p: noisy(dann.DANN, p), {"target": X[:23]}),
    "adda": (adda, {"target": Batches()}),
    "stream": (lambda p: noisy(FeatureModel, p, execution=2), {"x": Batches(), "y": None}),
}


@pytest.mark.parametrize("case", CASES)
def test_a_fit_goes_on_from_mid_epoch_to_the_same_end(case, tmp_path):
    make, options = CASES[case]
    live, left = tmp_path / "live", tmp_path / "left"
    unbroken = fit(make(0), live, Steps((1, 3), lambda: shutil.copytree(live, left)), **options)
    (left / "notes.txt").write_text("mine")
    steps = Steps()
    assert outcome(fit(make(1), left, steps, **options)) == outcome(unbroken)
    assert steps.seen == [(1, 3)]
    assert contents(left) == {"notes.txt": b"mine"}


def test_kills_at_an_epochs_start_and_in_a_later_one_under_a_schedule(tmp_path):
    def run(process, folder=None, at=None):
        halve = keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate / 2)
        model = made(FeatureModel, process, layers.BatchNormalization())
        return fit(model, folder, halve, Steps(at), epochs=3, validation_split=0.25)

    for process, at in enumerate([(1, 0), (2, 1)]):
        with pytest.raises(KilledError):
            run(process, tmp_path, at)
    assert outcome(run(2, tmp_path)) == outcome(run(0))


def test_a_round_goes_on_from_its_last_chunk_and_rows_are_written_once(tmp_path, monkeypatch):
    monkeypatch.setattr(ascent, "CHUNK_VALUES", 30)
    unbroken = fit(pooled())
    append, written = storage.FileRows.append, []

    def dying_append(self, added):
        append(self, added)
        written.append(added.size)
        if len(written) == 7:
            raise KilledError

    monkeypatch.setattr(storage.FileRows, "append", dying_append)
    kill(pooled(), tmp_path, at=None)
    files = contents(tmp_path)
    for damaged in (files[POOL][:100], bytes(len(files[POOL]))):
        (tmp_path / POOL).write_bytes(damaged)
        with pytest.raises(ValueError, match="does not hold the 57 rows"):
            fit(pooled(), tmp_path)
    (tmp_path / POOL).write_bytes(files[POOL])
    assert outcome(fit(pooled(1), tmp_path)) == outcome(unbroken)
    assert written == [10, 10, 7, 10, 10, 10, 7, 7, 10]  # only the unsaved chunk comes twice


def test_the_collapse_guard_remembers_its_bad_windows(tmp_path, monkeypatch):
    monkeypatch.setattr(collapse, "WINDOW", 2)
    monkeypatch.setattr(collapse, "LEAST_WINDOW", 1)

    def dead():
        return made(dann.DANN, 0, layers.Rescaling(0), strength=0)

    kill(dead(), tmp_path, at=(1, 0))
    with pytest.raises(dann.CollapseError, match="by step 6 of 8"):
        fit(dead(), tmp_path)


def test_a_real_kill_goes_on_from_the_last_round(tmp_path):
    code = (
        f"import os, runpy; t = runpy.run_path({__file__!r})\n"
        f"die = t['Steps']((1, 1), lambda: os.kill(os.getpid(), {int(signal.SIGKILL)}))\n"
        "t['fit'](t['pooled'](), '.', die, checkpoint_seconds=1e6)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -signal.SIGKILL
    (tmp_path / DRAFT).write_bytes(b"half of the next checkpoint")
    steps = Steps()
    assert outcome(fit(pooled(1), tmp_path, steps)) == outcome(fit(pooled()))
    assert steps.seen[0] == (0, 3)
    assert contents(tmp_path) == {}


def test_another_fit_is_refused_and_the_checkpoint_kept(tmp_path):
    kill(made(), tmp_path)
    files = contents(tmp_path)
    faster = {"optimizer": type(made().optimizer)(0.5, epsilon=1e-8)}
    coarser = made()
    coarser.network.layers[0].dtype_policy = "mixed_bfloat16"
    for model, options, finding in [
        (made(), {"epochs": 3}, "epochs was 2, and is now 3"),
        (made(), {"batch_size": 11}, "batch_size was 10, and is now 11"),
        (made(), {"x": X[::-1]}, "the source holds other examples"),
        (made(), {"y": 1 - Y}, "the source holds other examples"),
        (made(), {"validation_data": (X, Y)}, "validation_data was None"),
        (made(seed=1), {}, "seed was None, and is now 1"),
        (made(compiled=faster), {}, r"optimizer.learning_rate was .*, and is now 0.5"),
        (made(FeatureModel, 0, layers.Dropout(0.1)), {}, "network.layers was"),
        (coarser, {}, "dtype was 'float32', and is now 'mixed_bfloat16'"),
        (pooled(), {}, "class was 'FeatureModel', and is now 'ADA'"),
    ]:
        with pytest.raises(ValueError, match=f"is from another fit: .*{finding}"):
            fit(model, tmp_path, **options)
        assert contents(tmp_path)[CHECKPOINT] == files[CHECKPOINT]


def test_a_dataset_is_recognised_unless_it_is_random(tmp_path):
    model = made()
    kill(model, tmp_path, x=Batches(), y=None)
    with pytest.raises(ValueError, match="the source holds other examples"):
        fit(made(), tmp_path, x=Batches(X + 1), y=None)
    steps = Steps()
    fit(model, tmp_path, steps, x=Batches(noise=0.1), y=None)
    assert steps.seen == [(1, 1), (1, 2), (1, 3)]


def test_a_full_disk_keeps_the_last_checkpoint(tmp_path, monkeypatch):
    def full(file, **arrays):
        file.write(b"PK")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    fill = Steps((0, 2), lambda: monkeypatch.setattr(np, "savez", full))
    with pytest.raises(OSError, match="No space"):
        fit(made(), tmp_path, fill)
    assert list(contents(tmp_path)) == [CHECKPOINT]
    assert checkpoint_folder.read(tmp_path)["batch"] == 2


def test_a_second_live_fit_is_refused(tmp_path):
    def second():
        with pytest.raises(BlockingIOError, match="Another fit is running"):
            fit(made(), tmp_path)
        raise KilledError

    with pytest.raises(KilledError):
        fit(made(), tmp_path, Steps((0, 2), second))
    assert checkpoint_folder.read(tmp_path)["batch"] == 2


def test_damage_pickles_and_later_versions_are_refused(tmp_path):
    checkpoint_folder.write(tmp_path, {"variables": [np.full(8, 7, "uint8")]})
    whole = (tmp_path / CHECKPOINT).read_bytes()
    for damaged in (b"", whole[:-30], whole.replace(bytes([7] * 8), bytes(8))):
        (tmp_path / CHECKPOINT).write_bytes(damaged)
        with pytest.raises(ValueError, match="is damaged"):
            checkpoint_folder.read(tmp_path)
    np.savez(tmp_path / CHECKPOINT, state=np.array([{}]))
    with pytest.raises(ValueError, match=r"is damaged.*allow_pickle"):
        checkpoint_folder.read(tmp_path)
    checkpoint_folder.write(tmp_path, {"format_version": 2})
    with pytest.raises(ValueError, match="format version 2; this release reads version 1"):
        checkpoint_folder.read(tmp_path)


LEAVES = st.none() | st.integers(0, 2**128) | st.floats() | arrays("float32", (2, 1))


@given(
    st.recursive(LEAVES, lambda t: st.lists(t) | st.dictionaries(st.text("ab"), t), max_leaves=6)
)
def test_any_state_is_read_as_it_was_written(tmp_path_factory, tree):
    folder = tmp_path_factory.mktemp("state")
    checkpoint_folder.write(folder, {"tree": tree})
    np.testing.assert_equal(checkpoint_folder.read(folder), {"tree": tree})


def toy():
    start = keras.initializers.Constant(0.5)
    network = keras.Sequential(
        [keras.Input((1,)), *(layers.Dense(1, kernel_initializer=start) for _ in range(2))]
    )
    model = ada.ADA(network, rounds=1, min_steps=1, ascent_steps=1, step_size=0.25, seed=0)
    model.compile(keras.optimizers.SGD(0.125, momentum=0.5), "mse")
    return model


TOY = {"x": np.array([[1.0], [2.0]]), "y": np.array([[0.0], [1.0]]), "batch_size": 1}


def test_a_stored_checkpoint_of_version_1_resumes(tmp_path):
    """The sample is what `kill(toy(), folder, **TOY)` left."""
    shutil.unpack_archive(Path(__file__).with_name("checkpoint_v1.zip"), tmp_path)
    steps = Steps()
    resumed, unbroken = fit(toy(), tmp_path, steps, **TOY), fit(toy(), **TOY)
    assert steps.seen == [(1, 1)]
    assert resumed.history.history["loss"] == pytest.approx(unbroken.history.history["loss"])
    assert resumed.reports[0].loss_rise == pytest.approx(unbroken.reports[0].loss_rise)
    for ours, theirs in zip(resumed.get_weights(), unbroken.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6)

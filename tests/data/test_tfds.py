"""`tfds:NAME`, on sets that are generated in a temporary folder."""

import pickle
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
import tensorflow_datasets as tfds

from domainshift import data, files
from domainshift.data import builder, images  # noqa: F401  (builder keeps the library offline)
from domainshift.errors import MissingDataError, UserError

PIXELS = np.random.default_rng(0).integers(256, size=(6, 12, 10, 3), dtype=np.uint8)
LABELS = [1, 0, 2, 1, 0, 0]
ROWS = {"train": range(4), "validation": range(4, 6)}


class ToyPets(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")
    inputs, values = tfds.features.Image(), PIXELS

    def _info(self):
        features = {"x": self.inputs, "y": tfds.features.ClassLabel(names=["dog", "cat", "eel"])}
        return tfds.core.DatasetInfo(
            builder=self,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("x", "y"),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager):
        splits = {name: self._generate_examples(rows) for name, rows in ROWS.items()}
        return splits | {"secret": iter([(0, {"x": self.values[0], "y": -1})])}

    def _generate_examples(self, rows):
        return ((row, {"x": self.values[row], "y": LABELS[row]}) for row in rows)


class ToyTable(ToyPets):
    inputs = tfds.features.Tensor(shape=(3,), dtype=np.float32)
    values = PIXELS[:, 0, 0].astype(np.float32)


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(socket, "socket", lambda *_, **__: pytest.fail("opened a socket"))


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    made = {name: tmp_path_factory.mktemp(name) for name in ("tfrecord", "array_record")}
    for name, folder in made.items():
        config = tfds.download.DownloadConfig(try_download_gcs=False)
        ToyPets(data_dir=folder, file_format=name).download_and_prepare(download_config=config)
    return made


@pytest.mark.parametrize("file_format", ["tfrecord", "array_record"])
def test_a_prepared_set_equals_its_arrays(folders, file_format, save_npz, monkeypatch, tmp_path):
    folder, expected = folders[file_format], data.load(save_npz(PIXELS, LABELS))
    source = data.load("tfds:toy_pets", folder)
    assert (source, source.class_names) == (expected.take(slice(4)), ("dog", "cat", "eel"))
    assert data.load_target("tfds:toy_pets", folder) == expected.take([4, 5]).as_target()

    monkeypatch.setattr(images, "MEMORY_BYTES", 0)
    monkeypatch.setattr(files, "CACHE", tmp_path)
    lazy = data.load("tfds:toy_pets:1.0.0:train[1:3]+validation", folder)
    assert pickle.loads(pickle.dumps(lazy)) == expected.take([1, 2, 4, 5])


def test_classes_match_by_name(folders):
    form = data.Form(shape=(8, 8, 3), class_names=("cat", "dog"))
    target = data.load_target("tfds:toy_pets", folders["tfrecord"], like=form)
    assert (target.shape, target.accuracy([1, 1])) == ((8, 8, 3), 1)


def test_withheld_labels_are_refused_unless_unread(folders):
    with pytest.raises(UserError, match="example 0 has the label -1"):
        data.load_target("tfds:toy_pets:secret", folders["tfrecord"])
    assert len(data.load_unlabelled("tfds:toy_pets:secret", folders["tfrecord"])) == 1


def test_a_set_is_prepared_when_first_used_unless_a_data_dir_is_given(tmp_path):
    with pytest.raises(MissingDataError, match="is not prepared in"):
        data.load("tfds:toy_table", tmp_path)
    np.testing.assert_array_equal(data.load("tfds:toy_table").values, ToyTable.values[:4])


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("tfds:", "expected tfds:NAME"),
        ("tfds:no_such_set", "not in the tensorflow-datasets catalogue"),
        ("tfds:toy_pets:tset", "tset"),
    ],
)
def test_a_wrong_name_is_refused(folders, spec, message):
    with pytest.raises(UserError, match=message):
        data.load(spec, folders["tfrecord"])


def test_a_cut_off_file_is_named(folders, tmp_path):
    shard = next(shutil.copytree(folders["tfrecord"], tmp_path / "copy").rglob("*-train.tfrecord*"))
    shard.write_bytes(shard.read_bytes()[:-9])
    with pytest.raises(UserError, match=f"{shard.name} holds 3 whole records, expected 4"):
        data.load("tfds:toy_pets", tmp_path / "copy")


def test_a_description_cannot_import_a_module(folders, tmp_path, monkeypatch):
    path = next(shutil.copytree(folders["tfrecord"], tmp_path / "copy").rglob("features.json"))
    path.write_text(path.read_text().replace("tensorflow_datasets.core.features.image_f", "own_f"))
    (tmp_path / "own_feature.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UserError, match=r"names the Python class 'own_feature\.Image'"):
        data.load("tfds:toy_pets", tmp_path / "copy")
    assert "own_feature" not in sys.modules


def test_reading_leaves_tensorflow_for_training_to_start(folders):
    script = "import sys; from domainshift.data import load; load('tfds:toy_pets', sys.argv[1])"
    command = [sys.executable, "-c", f"{script}; print(*sys.modules)", folders["tfrecord"]]
    assert "tensorflow" not in subprocess.check_output(command, text=True).split()

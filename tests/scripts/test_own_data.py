"""From a user's files to a deployed model."""

import csv
import json
import subprocess
import sys
import zipfile

import keras
import numpy as np
import pytest
from keras import layers
from scenes import write_scene_folder

import ada
from domainshift import data, networks
from domainshift.model_file import ModelFile
from domainshift.runs import pretrained, training

TABLE = "train --source=source.csv --eval=target.csv"
# Saves what each export answers, in a process that cannot import this package.
STRANGER = """
import sys
sys.modules.update(dict.fromkeys(["ada", "dann", "domainshift", "feature_model"]))
import keras, numpy as np, tensorflow as tf
for name in sys.argv[1:]:
    x = np.load(f"{name}.npy")
    plain = keras.saving.load_model(f"{name}/model.keras")(x)
    loaded = tf.saved_model.load(f"{name}/saved_model")
    np.save(f"{name}-answers.npy", [plain, loaded.serve(x)])
"""


def result(folder):
    return json.loads((folder / "result.json").read_text())


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    "method",
    ["erm", "ada --K=1", "dann --target=target.csv", "adda --target=target.csv --adapt_steps=20"],
)
def test_every_method_learns_a_table(method, script, tables, tmp_path):
    script(f"{TABLE} --method={method} --steps=100 --out=run")
    record = result(tmp_path / "run")
    assert record["accuracy"] == {"target.csv": 1.0}
    assert record["measures"]["validation"] == {"accuracy": 1.0, "size": 9}
    first, *later = record["measures"]["curves"]
    assert first["step"] == list(range(10, 101, 10))
    assert first["validation_accuracy"][-1] == 1.0
    assert [curve["step"][-1] for curve in later] == [20] * method.startswith("adda")


def test_the_one_file_is_enough_to_predict_and_evaluate(script, tables, tmp_path):
    script(f"{TABLE} --method=erm --steps=60 --out=run")
    (tmp_path / "run/model.keras").rename(tmp_path / "moved.keras")
    predict = "predict --model=moved.keras --input=target.csv"
    script(f"{predict} --out=new/answers.csv")
    answers = rows(tmp_path / "new/answers.csv")
    assert [row["class"] for row in answers] == [name.replace("=", "'=") for name in tables]
    x = data.load_source(tmp_path / "target.csv").inputs()
    expected = np.max(keras.ops.softmax(keras.saving.load_model("moved.keras")(x)), 1)
    np.testing.assert_allclose([float(row["confidence"]) for row in answers], expected, atol=6e-5)
    script("evaluate --model=moved.keras --eval=target.csv --out=scores")
    assert result(tmp_path / "scores")["accuracy"] == {"target.csv": 1.0}

    before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    assert "Replaced" in script(f"{predict} --out=new/answers.csv")
    assert "is the input" in script(f"{predict} --out=target.csv", fails=True)
    assert "holds no predictions" in script(f"{predict} --out=source.csv", fails=True)
    assert "ends in .csv" in script(f"{predict} --out=moved.keras", fails=True)
    assert "new or empty folder" in script("export --model=moved.keras --out=new", fails=True)
    assert {path: path.read_bytes() for path in before} == before


def test_renamed_classes_are_another_run(script, tables, tmp_path):
    line = "train --method=erm --source=source.csv --steps=2 --out=run"
    script(line)
    source = tmp_path / "source.csv"
    source.write_bytes(source.read_bytes().replace(b"plain", b"simple"))
    assert "another run's results" in script(line, fails=True)


def test_photos_go_on_from_half_their_features(script, photos, resnet18, tmp_path, monkeypatch):
    line = "train --source=photos --eval=photos --backbone=resnet18 --size=32,32 --steps=30"
    encoded, outputs = [], training.outputs

    def interrupted_once(network, domain, batch=None):
        if network.name == "resnet18":
            encoded.append(domain.names[0])
            if len(encoded) == 2:
                raise KeyboardInterrupt
        return outputs(network, domain, batch)

    monkeypatch.setattr(pretrained, "PART_IMAGES", 16)
    monkeypatch.setattr(training, "outputs", interrupted_once)
    assert script(f"{line} --method=erm --out=run", fails=True) == 130
    script(f"{line} --method=erm --out=run")
    source = data.load_source("photos", size=(32, 32))
    assert encoded == [source.names[row] for row in (0, 16, 16)]
    (kept,) = (tmp_path / "run/features").glob("*.npy")
    model = ModelFile.read("run").network
    backbone = model.get_layer("encoder").get_layer("resnet18")
    np.testing.assert_array_equal(np.load(kept), outputs(backbone, source, 8))
    assert result(tmp_path / "run")["accuracy"] == {"photos": 1.0}

    script("predict --model=run --input=photos --out=answers.csv")
    answers = {row["file"]: row["class"] for row in rows(tmp_path / "answers.csv")}
    assert answers == {name: name.split("/")[-2] for name in source.names}


def test_a_users_grey_network_sets_the_size_and_gets_a_head(script, photos, tmp_path):
    keras.utils.set_random_seed(0)
    stack = [keras.Input((16, 12, 1)), layers.Flatten(), layers.Dense(32, "relu")]
    keras.Sequential([*stack, layers.Dense(5, "softmax")]).save("mine.keras")
    line = "train --method=dann --source=photos --target=photos --eval=photos --network=mine.keras"
    script(f"{line} --steps=100 --learning_rate=3e-3 --out=run")
    model, record = ModelFile.read("run"), result(tmp_path / "run")
    assert model.form == data.Form(shape=(16, 12, 3), class_names=("level", "upright"))
    assert record["accuracy"] == {"photos": 1.0}
    assert record["recipe"]["network_file"] == ModelFile.read("mine.keras").sha256[:16]
    assert "takes (16, 12, 1)" in script(f"{line} --size=32,32 --out=other", fails=True)


@pytest.mark.parametrize("function", ["a lambda", "a named function"])
def test_no_command_runs_a_lambda_layer(function, script, tables, tmp_path):
    def leaves_a_mark():
        return lambda x: (open("mark", "w").close(), x)[1]  # noqa: PTH123

    layer = layers.Lambda(leaves_a_mark() if function == "a lambda" else keras.activations.relu)
    keras.Sequential([keras.Input((4,)), layer, layers.Dense(3)]).save("bad.keras")
    (tmp_path / "mark").unlink(missing_ok=True)
    for line in (
        "train --source=source.csv --network=bad.keras --out=out",
        "evaluate --model=bad.keras --eval=target.csv --out=out",
        "predict --model=bad.keras --input=target.csv --out=out.csv",
        "export --model=bad.keras --out=out",
    ):
        assert "bad.keras holds a Lambda layer" in script(line, fails=True)
    assert not (tmp_path / "mark").exists()


def check_exports(script, inputs, tolerance=1e-5):
    for name, x in inputs.items():
        np.save(f"{name}.npy", x)
        script(f"export --model={name}.keras --out={name}")
    subprocess.run([sys.executable, "-c", STRANGER, *inputs], check=True, capture_output=True)
    for name, x in inputs.items():
        expected = keras.saving.load_model(f"{name}.keras")(x)
        np.testing.assert_allclose(np.load(f"{name}-answers.npy"), [expected] * 2, atol=tolerance)


def test_a_segmentation_trained_in_bfloat16_exports_alike(script, tmp_path, resnet18):
    write_scene_folder(tmp_path / "day", 4, (32, 64), seed=0)
    script(
        "train --task=segmentation --source=day --backbone=resnet18 --size=32,64 --steps=2 "
        "--batch_size=2 --precision=bfloat16 --out=run"
    )
    (tmp_path / "run/model.keras").rename("scenes.keras")
    x = data.load_scenes("day", "test", size=(32, 64)).inputs()
    check_exports(script, {"scenes": x}, tolerance=1e-3)


@pytest.mark.parametrize("method", ["generalize", "ada --gamma=1,0.1 --K=1 --eta=1"])
def test_a_model_trained_in_bfloat16_is_saved_in_float32(script, tables, tmp_path, method):
    script(f"{TABLE} --method={method} --steps=20 --precision=bfloat16 --out=run")
    assert b"bfloat16" not in zipfile.ZipFile("run/model.keras").read("config.json")
    target = data.load_target("target.csv")
    accuracy = target.score(ModelFile.read("run").network.predict(target.inputs(), verbose=0))
    assert result(tmp_path / "run")["accuracy"] == {"target.csv": accuracy}
    assert accuracy > 0.9


def test_exports_load_without_this_package_and_answer_alike(script, tables, tmp_path):
    script(
        f"{TABLE} --method=ada --gamma=1,0.1 --K=1 --eta=1 --ascent_steps=1 --steps=20 --out=run"
    )
    (tmp_path / "run/model.keras").rename("table.keras")
    pixels = [keras.Sequential([keras.Input((4, 4, 3)), layers.Conv2D(3, 1)]) for _ in range(2)]
    ada.Ensemble(pixels).save("pixels.keras")
    inputs = {
        "table": data.load_source("target.csv").inputs(),
        "pixels": np.random.default_rng(0).random((5, 4, 4, 3), "float32"),
    }
    check_exports(script, inputs)
    cards = [path.read_bytes() for path in (tmp_path / "table").rglob("domainshift.json")]
    cards.append(zipfile.ZipFile("table/model.keras").read("domainshift.json"))
    names = [json.loads(card)["form"]["class_names"] for card in cards]
    assert names == [["=1+1", "café", "plain"]] * 3
    message = script("predict --model=pixels.keras --input=pixels.npy --out=a.csv", fails=True)
    assert "a class for each pixel" in message


def test_a_fitting_softmax_head_keeps_what_it_has_learned():
    mine = keras.Sequential([keras.Input((4,)), layers.Dense(5), layers.Dense(3, "softmax")])
    mine.set_weights([np.cos(np.arange(w.size)).reshape(w.shape) for w in mine.get_weights()])
    fitted, x = networks.from_file(networks.saved.to_bytes(mine), 3, (4,)), np.eye(4)
    np.testing.assert_allclose(keras.ops.softmax(fitted(x)), mine(x), atol=1e-6)

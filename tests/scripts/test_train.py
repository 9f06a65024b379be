import json
import zipfile

import keras
import numpy as np
import pytest

TINY = "--method=ada --source=data/mnist_train.npz --steps=4 --ascent_steps=1 --K=1"


def result(folder):
    return json.loads((folder / "result.json").read_text())


def test_train_then_evaluate(command, digits, tmp_path):
    train = "train --method=erm --source=mnist --eval=USPS --data_dir=data --learning_rate=1e-3"
    command(f"{train} --steps=30 --out=run")
    trained = result(tmp_path / "run")
    network = keras.saving.load_model(tmp_path / "run/model.keras")
    accuracy = np.mean(np.argmax(network(digits[0] / 255), 1) == digits[1])
    assert trained["accuracy"] == {"USPS": accuracy}
    assert accuracy > 0.8

    command("evaluate --model=run/model.keras --eval=data/svhn_test.npz --out=run")
    merged = result(tmp_path / "run")
    assert merged["accuracy"] == {"USPS": accuracy, "data/svhn_test.npz": accuracy}
    assert merged["recipe"] == trained["recipe"]

    assert "already finished" in command(f"{train} --steps=30 --out=run")
    assert "another run's results" in command(f"{train} --steps=31 --out=run", fails=True)
    assert result(tmp_path / "run") == merged


def test_an_ensemble_trains_under_jax_with_nothing_else_installed(command, digits, tmp_path):
    absent = "tensorflow tensorflow_datasets filelock matplotlib sklearn PIL pyarrow requests"
    command(f"train {TINY} --gamma=1,0.1 --eta=1 --out=run", without=absent, KERAS_BACKEND="jax")
    record = result(tmp_path / "run")
    assert record["environment"]["backend"] == "jax"
    assert [(m["gamma"], m["seed"]) for m in record["recipe"]["members"]] == [(1, 0), (0.1, 1000)]
    model = keras.saving.load_model(tmp_path / "run/model.keras")
    members = [model.get_layer(f"member_{number}") for number in range(2)]
    x = digits[0] / 255
    top = np.max([member(x) for member in members], axis=(0, 2))
    np.testing.assert_allclose(np.max(model(x), 1), top, atol=1e-5)


@pytest.mark.parametrize("method", ["dann", "adda --adapt_steps=2 --learning_rate=1e-3"])
def test_adapting_needs_no_target_labels(method, command, digits, tmp_path):
    image, label = digits
    np.savez(tmp_path / "unlabelled.npz", image=image[:25] // 2)
    data = "--source=data/mnist_train.npz --target=unlabelled.npz --eval=data/usps_test.npz"
    command(f"train --method={method} {data} --steps=40 --out=run")
    record = result(tmp_path / "run")
    assert (record["recipe"]["method"], record["unlabelled"]["size"]) == (method[:4], 25)
    assert b"dann>" not in zipfile.ZipFile(tmp_path / "run/model.keras").read("config.json")
    network = keras.saving.load_model(tmp_path / "run/model.keras")
    accuracy = np.mean(np.argmax(network(image / 255), 1) == label)
    assert record["accuracy"] == {"data/usps_test.npz": accuracy}
    assert accuracy > 0.7


def test_a_diverged_run_writes_no_result(command, digits, tmp_path):
    message = command(f"train {TINY} --learning_rate=1e30 --eta=1 --out=run", fails=True)
    assert "Error: Training stopped at step" in message
    assert list((tmp_path / "run").iterdir()) == []


MISTAKES = {
    f"train {TINY} --gamma=1,-1 --out=run": "gamma=-1.0",
    f"train {TINY} --gamma=one --out=run": "expected numbers",
    f"train {TINY} --method=erm --out=run": "--K belongs to --method=ada",
    f"train {TINY} --out=cut.npz/run": "Cannot write to the folder cut.npz/run",
    f"train {TINY} --eval=syn --data_dir=data --out=run": "SYN",
    f"train {TINY} --eval=eleven.npz --out=run": "'10', which the source lacks",
    "train --source=cut.npz --out=run": "cut.npz",
    "train --source=nan.npz --out=run": "NaN",
    "evaluate --model=cut.npz --eval=data/svhn_test.npz --out=run": "not a .keras model",
    "predict --model=nowhere --input=nan.npz --out=a.csv": "There is no model at nowhere",
    f"train {TINY} --validation=0.9 --out=run": "validation=0.9; expected a share from 0 to 0.5",
    f"train {TINY} --network=table --out=run": "A table needs one of",
    f"train {TINY} --network=mnist --backbone=resnet18 --out=run": "expected only one",
    "fig1b --gamma=-1 --data=sample": "gamma=-1.0",
    "fig1b --data_dir=nowhere": "nowhere",
    "fig1b sample": "expected only flags",
    "train --method=dann --source=data/mnist_train.npz --out=run": "needs unlabelled data",
    "train --method=dann --source=data/mnist_train.npz --target=empty.npz --out=run": "no images",
    f"train {TINY} --target=nan.npz --out=run": "--target belongs to --method=adapt or dann",
    "moons --strength=-1": "strengths=(-1.0,)",
    "amazon --tasks=books-toys": "expected some of books-dvd",
    "reid --data_dir=data": "No task's data is available",
    "fig3": "there is no command 'fig3'",
}


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake_gets_one_message_before_a_backend_loads(line, command, digits, tmp_path):
    image, label = digits
    np.savez(tmp_path / "eleven.npz", image=image, label=label + 1)
    np.savez(tmp_path / "nan.npz", image=image * np.nan, label=label)
    np.savez(tmp_path / "empty.npz", image=image[:0])
    (tmp_path / "cut.npz").write_bytes((tmp_path / "nan.npz").read_bytes()[:5000])
    message = command(line, without="keras", fails=True)
    assert message.startswith("Error: ")
    assert MISTAKES[line] in message

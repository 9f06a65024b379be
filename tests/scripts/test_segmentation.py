"""The segmentation scripts, on generated scenes whose classes can be told by colour."""

import json

import keras
import numpy as np
import pytest
from PIL import Image
from scenes import write_scene_folder, write_synthia_tree
from sklearn.metrics import jaccard_score

from domainshift import data

SMALL = "--backbone=resnet18 --size=32,64"


def test_figure_2_on_a_tree_in_synthias_layout(command, table, tmp_path, resnet18):
    sequences = [("06", "SPRING"), ("02", "SPRING"), ("05", "DAWN"), ("05", "SPRING")]
    write_synthia_tree(tmp_path, sequences, frames=8, size=(32, 64))
    line = f"fig2 {SMALL} --sources=highway --steps=24 --ascent_steps=2 --data_dir=. --out=out"
    command(line)
    rows = [row for row in table("fig2") if row["mean"]]
    assert {(row["panel"], row["target"]) for row in rows} == {
        ("Highway → New York, tested on Dawn, Spring", "Spring")
    }
    assert [row["method"] for row in rows] == ["ERM", "ADA η=2", "ADA calibrated"]
    assert min(float(row["mean"]) for row in rows) > 50  # guessing gives 14

    per_target = [row for row in table("fig2_sheet") if row["method"] == "ERM"]
    assert [row["target"][13:] for row in per_target] == ["05-DAWN", "02-SPRING"]
    mean = np.mean([100 * float(row["miou"]) for row in per_target])
    assert float(rows[0]["mean"]) == pytest.approx(mean, abs=1e-3)
    fixed, calibrated = table("fig2_ascent")
    assert float(fixed["step_size"]) == 2 / 8
    # The round takes other views of the eight frames than the calibration did.
    assert 0.07 / 2 < float(calibrated["loss_rise"]) < 0.07 * 2
    assert "0 to train" in command(line, without="keras tensorflow jax")


def test_train_then_evaluate_on_folders(command, tmp_path, resnet18):
    for seed, (name, light) in enumerate([("day", "SPRING"), ("dawn", "DAWN"), ("fog", "FOG")]):
        write_scene_folder(tmp_path / name, 8, (40, 60), seed, condition=light, ignore_label=9)
    task = "--task=segmentation --out=run"
    method = (
        "--method=dann --source=day --target=dawn/images --classes=sky,road,car --ignore_label=9"
    )
    command(f"train {task} {SMALL} {method} --eval=dawn --steps=24 --batch_size=4")
    command(f"evaluate {task} --model=run --eval=fog")
    result = json.loads((tmp_path / "run/result.json").read_text())
    assert sorted(path.name for path in (tmp_path / "run").iterdir()) == [
        "model.keras",
        "result.json",
    ]
    assert list(result["measures"]["iou"]["fog"]) == ["sky", "road", "car"]
    assert result["miou"]["dawn"] > 0.5  # guessing gives 0.2

    network = keras.saving.load_model(tmp_path / "run/model.keras")
    for name in ("dawn", "fog"):
        scenes = data.load_scenes(tmp_path / name, "test", ignore_label=9, size=(32, 64))
        predicted, labelled = np.argmax(network(scenes.inputs()), -1), scenes.labels != 255
        expected = jaccard_score(scenes.labels[labelled], predicted[labelled], average="macro")
        assert result["miou"][name] == pytest.approx(expected, abs=1e-3)
    message = command("evaluate --model=run --eval=fog --out=run", fails=True)
    assert "needs --task=segmentation" in message
    write_scene_folder(tmp_path / "fog", 8, (40, 60), seed=7, ignore_label=9)
    assert "other images or labels" in command(
        f"evaluate {task} --model=run --eval=fog", fails=True
    )


@pytest.mark.parametrize("fault", ["missing", "size", "class"])
def test_a_bad_mask_is_named_before_any_backend_loads(fault, command, tmp_path):
    write_scene_folder(tmp_path / "good")
    mask = sorted((write_scene_folder(tmp_path / "bad") / "masks").iterdir())[3]
    mask.unlink()
    if fault != "missing":
        Image.new("L", (48, 32) if fault == "class" else (48, 33), 7 * (fault == "class")).save(
            mask
        )
    line = "train --task=segmentation --source=good --eval=bad --out=run"
    assert mask.stem in command(line, without="keras", fails=True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train --source=a --classes=3", "--classes belongs to --task=segmentation"),
        ("train --task=segmentation --source=a --method=adda", "erm, ada or dann"),
        ("train --task=segmentation --source=a --size=100,320", "multiples of 32"),
        ("train --task=segmentation --source=a --method=dann --strength=1,2", "one λ"),
        ("fig2 --data_dir=.", "Found 0 SYNTHIA sequences"),
        ("fig2 --data_dir=. --dataset=camvid", "CamVid"),
        ("fig2 --data_dir=. --sources=day", "highway,newyork"),
    ],
)
def test_mistakes(line, message, command):
    assert message in command(f"{line} --out=run", without="keras", fails=True)

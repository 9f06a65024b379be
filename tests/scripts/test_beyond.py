import json
import shutil

import keras
import numpy as np


def test_the_default_method_follows_the_target(script, digits, tmp_path):
    line = "train --source=data/mnist_train.npz --steps=4"
    script(f"{line} --out=alone")
    script(f"{line} --target=data/usps_test.npz --views=pictures --out=adapted")
    alone, adapted = (
        json.loads((tmp_path / name / "result.json").read_text())["recipe"]
        for name in ("alone", "adapted")
    )
    assert (alone["method"], alone["views"]) == ("generalize", "figures")
    assert (adapted["method"], adapted["target_views"]) == ("adapt", "pictures")
    saved = keras.saving.load_model(tmp_path / "adapted/model.keras")
    assert "ada>" not in saved.to_json()
    x = digits[0][:4] / 255
    np.testing.assert_allclose(saved(x), saved(0.2 + 0.7 * x), atol=0.01)  # it standardises


def test_the_leaderboard_names_what_it_lacks_and_trains_once(script, digits, tmp_path):
    shutil.copy(tmp_path / "data/usps_test.npz", tmp_path / "data/mnist_test.npz")
    line = "leaderboard --data_dir=data --tables=generalize,office --length=1e-4 --workers=1"
    printed = script(line)
    assert "The table office is left out" in printed and "3 to train" in printed
    assert "schedules × 0.0001" in printed
    records = [
        json.loads(path.read_text()) for path in tmp_path.glob("out/leaderboard/records/*.json")
    ]
    (whole,) = (r for r in records if r["recipe"]["views"] and not r["recipe"]["without"])
    table = (tmp_path / "out/leaderboard/generalize.csv").read_text("utf-8-sig")
    assert f"\ngeneralize,{100 * whole['accuracy']['svhn']:.1f}," in table
    assert "0 to train" in script(line)


def test_an_earlier_model_goes_on_only_with_its_own_columns(script, tables, tmp_path):
    script("train --source=source.csv --steps=4 --out=first")
    text = (tmp_path / "source.csv").read_text("utf-8")
    (tmp_path / "swapped.csv").write_text(text.replace("small,middle", "middle,small"), "utf-8")
    line = "train --source=swapped.csv --network=first/model.keras --steps=4 --out=second"
    assert "in that order" in script(line, fails=True)

"""Figure 2 on CamVid's grid, with a network of two layers in place of the FCN."""

import csv

import keras
import numpy as np
import pytest
from pixels import scenes, segmenter

import ada
from domainshift import data, networks, runs
from domainshift.data.scene_shifts import SEEN, UNSEEN, Cell, camvid_grid
from domainshift.figure2 import Figure2
from domainshift.recipes.segmentation import ADA, DANN, ERM
from domainshift.report.panels import BLUE, Bar
from feature_model import Split


def test_the_fcn_splits_at_its_feature_map():
    network = networks.fcn(5, "resnet18", (64, 96, 3), pretrained=False)
    assert network.output_shape == (None, 64, 96, 5)
    assert Split(network).feature_shape == (None, 16, 24, 64)
    with pytest.raises(ValueError, match="multiples of 32"):
        networks.fcn(5, "resnet18", (64, 100, 3))


def test_a_round_comes_while_the_rate_is_still_high():
    assert [ADA(steps=steps).min_steps for steps in (24, 501, 1000, 4000)] == [12, 250, 500, 500]


def test_class_weights_by_hand():
    masks = np.array([[[0] * 16 + [2] * 4 + [255] * 5]], "uint8")
    # Shares of 0.8 and 0.2 weigh 1 to 2, and 0.8 × 1 + 0.2 × 2 is 1.2.
    assert ERM().class_weight(masks) == pytest.approx({0: 1 / 1.2, 2: 2 / 1.2})
    assert ERM(balance=0).class_weight(masks) == {0: 1, 2: 1}


def test_only_dann_gets_the_other_conditions_training_images(shared):
    grid = camvid_grid(["dusk"], shared / "data", (32, 32))
    assert list(grid) == ["Dusk → day"]
    unseen, seen = (grid["Dusk → day"][column] for column in (UNSEEN, SEEN))
    assert (unseen.shown, seen.shown) == (["day"], ["dusk"])
    assert (len(unseen.source), len(unseen.unlabelled), len(unseen.targets["day"])) == (
        62,
        406,
        171,
    )
    benchmark = runs.Benchmark(unseen.source, unseen.targets, unseen.unlabelled)
    given = [runs.Run(recipe(), benchmark).unlabelled for recipe in (ERM, ADA, DANN)]
    assert given == [None, None, unseen.unlabelled] and type(given[2]) is data.Domain


def test_the_ensembles_are_those_of_the_stored_networks(tmp_path, monkeypatch):
    monkeypatch.setattr(networks, "fcn", lambda *_: segmenter())
    names = {
        "name": "",
        "title": "",
        "note": "",
        "classes": 3,
        "class_names": ("sky", "road", "car"),
    }
    source, test = (data.Scenes(values=x, labels=y, **names) for x, y in (scenes(), scenes(seed=1)))
    cell = Cell(source, {"test": test.as_target()}, ["test"])
    recipes = [ADA(steps=4, ascent_steps=1, learning_rate=rate) for rate in (0.02, 0.2)]
    bars = [Bar(str(index), recipe, BLUE) for index, recipe in enumerate(recipes)]
    Figure2({"row": {SEEN: cell}}, [SEEN], bars, 1, "", tmp_path / "figure").make(ensembles=True)

    with (tmp_path / "figure_ensemble.csv").open(encoding="utf-8") as file:
        shown = {row["method"]: float(row["mean"]) for row in csv.DictReader(file)}
    members = [keras.saving.load_model(path) for path in tmp_path.glob("records/*.keras")]

    def miou(model):
        return 100 * test.as_target().score(np.argmax(model(test.inputs()), -1))

    expected = {"one member": np.mean([miou(member) for member in members])} | {
        rule.replace("_", " "): miou(ada.Ensemble(members, rule)) for rule in ada.ensemble.RULES
    }
    assert len(members) == 2 and len(set(expected.values())) > 2
    assert shown == pytest.approx(expected, abs=1e-3)

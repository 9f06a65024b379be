"""The choice of a recipe, validation, curves and CSVs."""

import csv
import json
from pathlib import Path

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from domainshift import data, files, model_file, recipes, runs
from domainshift.deploy.prediction import predict
from domainshift.errors import UserError
from domainshift.recipes.choice import METHODS, recipe_for
from domainshift.recipes.training import curves_of
from domainshift.runs.curves import Curves
from feature_model import FeatureModel

HERE = Path(__file__).parent


def source_of(shape, labels=(0, 1), name="mine"):
    values = np.broadcast_to(np.float32(0), (len(labels), *shape))
    return data.Source(
        name=name, values=values, title=name, note="", classes=4, labels=np.array(labels)
    )


@pytest.mark.parametrize("method", ["erm", "ada", "dann", "adda"])
@pytest.mark.parametrize(
    ("source", "choices", "expected"),
    [
        (source_of((224, 224, 3)), {}, ("bottleneck", "resnet50")),
        (source_of((32, 32, 3)), {"backbone": "resnet18"}, ("bottleneck", "resnet18")),
        (source_of((224, 224, 3)), {"fine_tune": True}, ("resnet50", "raw")),
        (source_of((32, 32, 3)), {"network": "digits"}, ("digits", "raw")),
        (source_of((7,)), {}, ("table", "standardised")),
        (source_of((5000,), name="books"), {}, ("reviews", "raw")),
        (source_of((7,)), {"network": b"content"}, ("file", "raw")),
    ],
)
def test_a_method_and_its_baseline_share_a_fitting_network(method, source, choices, expected):
    recipe = recipe_for(method, source, seed=3, **choices)
    baseline = recipe.source_only()
    assert type(recipe) is METHODS[method]
    assert (recipe.network, recipe.encoding) == (baseline.network, baseline.encoding) == expected
    assert (baseline.steps, baseline.seed, baseline.uses_target) == (recipe.steps, 3, False)
    assert not isinstance(baseline, recipes.Ascending)


def test_the_papers_data_get_the_papers_recipes_and_a_large_source_more_steps():
    assert recipe_for("erm", source_of((32, 32, 3), name="mnist")) == recipes.ERM()
    assert recipe_for("dann", source_of((32, 32, 3), name="svhn")) == recipes.dann.SVHN
    assert recipe_for("erm", source_of((7,), [0] * 64_000)).steps == 10_000


def test_the_papers_settings_are_those_of_the_stored_records():
    stored = [json.loads(path.read_text()) for path in HERE.parent.parent.glob("results/**/*.json")]
    settings = [record["recipe"] for record in stored if "recipe" in record]
    for recipe in (recipes.ERM(), recipes.ADA(), recipes.dann.OFFICE_FROZEN):
        assert json.loads(json.dumps(recipe.settings())) in settings


@given(st.lists(st.integers(0, 3), min_size=1, max_size=60), st.floats(0, 0.5), st.integers(0, 9))
def test_validation_takes_its_share_of_each_class_and_never_the_last(labels, share, seed):
    source = source_of((1,), labels)
    held = runs.held_out_rows(source, share, seed)
    assert held == runs.held_out_rows(source, share, seed)
    benchmark = runs.Benchmark(source, {}, held_out=held)
    counts, left = (np.bincount(s.labels, minlength=4) for s in (source, benchmark.trained_on))
    assert (abs(counts - left - share * counts) <= 0.5 + 1e-9).all()
    assert ((left > 0) == (counts > 0)).all()
    kept = [*benchmark.trained_on.names, *(benchmark.validation.names if held else ())]
    assert sorted(map(int, kept)) == list(range(len(labels)))


def test_curves_are_means_between_points_across_epochs(mlp, blobs, loss):
    model, means = FeatureModel(mlp()), []
    model.compile("adam", loss)
    note = keras.callbacks.LambdaCallback(on_train_batch_end=lambda _, logs: means.append(logs))
    callbacks = [Curves(lambda network: len(means)), note]
    model.fit(*blobs, 1, epochs=4, steps_per_epoch=5, verbose=0, callbacks=callbacks)
    sums = np.reshape([float(logs["loss"]) for logs in means], (4, 5)) * np.arange(1, 6)
    (curve,) = curves_of(model)
    assert curve["step"] == list(range(2, 21, 2))
    assert curve["validation_accuracy"] == list(range(1, 20, 2))
    expected = np.diff(sums, prepend=0).reshape(10, 2).mean(1)
    np.testing.assert_allclose(curve["loss"], expected, atol=1e-4)


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    risky, safe = ["=1+1", "+a", "-1+1", "@x", "\tx", " =1"], ["-1", "a=b", -0.5, "é,\n"]
    files.write_csv(tmp_path / "a.csv", ["=A"], ({"=A": cell} for cell in risky + safe))
    with (tmp_path / "a.csv").open(encoding="utf-8", newline="") as file:
        cells = [cell for (cell,) in csv.reader(file)]
    assert cells == ["'=A", *(f"'{cell}" for cell in risky), *map(str, safe)]


def test_the_stored_model_of_version_1_gives_the_stored_predictions(tmp_path):
    """Its logits are its two columns, less (1, 10) and over (1, 2)."""
    (tmp_path / "rows.csv").write_text("weight,length\n10,3\n12,1\n")
    model = model_file.ModelFile.read(HERE / "model_v1.keras")
    assert model.card == json.loads((HERE / "domainshift_v1.json").read_text())
    predict(model, str(tmp_path / "rows.csv"), tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines == (HERE / "predictions_v1.csv").read_text().splitlines()
    assert lines[1:] == ["0,'=long,0.8808", "1,heavy,0.7311"]


def test_a_later_format_is_refused(tmp_path):
    empty_zip = b"PK\x05\x06" + bytes(18)
    (tmp_path / "model.keras").write_bytes(model_file.with_card(empty_zip, {"format_version": 2}))
    with pytest.raises(UserError, match="has format version 2; this release reads version 1"):
        model_file.ModelFile.read(tmp_path)

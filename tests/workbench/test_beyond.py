import numpy as np
import pytest

from domainshift import data, recipes, runs
from domainshift.errors import UserError
from domainshift.leaderboard import HELD_OUT, Board, Score
from domainshift.recipes import beyond
from domainshift.recipes.choice import recipe_for
from domainshift.runs.job import Result


def source_of(values):
    labels = np.arange(len(values), dtype="int32") % 2
    return data.Source(name="own", title="Own", note="", values=values, classes=2, labels=labels)


def noise(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype="uint8")


def test_help_lists_the_kinds_and_layers_that_exist():
    import ada

    assert tuple(ada.views.KINDS) == beyond.VIEW_KINDS
    left = ada.views.of_kind("figures", beyond.SUGGESTED).transformations
    assert len(left) == len(ada.views.of_kind("figures").transformations) - 3


def test_digits_get_views_by_each_domains_look():
    source, street = data.load_source("sample"), data.load_unlabelled("sample-street")
    assert recipe_for("generalize", source, steps=8000) == recipes.Generalize()
    adapt = recipe_for("adapt", source, target=street, steps=6000)
    assert adapt == recipes.Adapt(target_views="clutter")
    plain = adapt.source_only()
    assert (plain.views, plain.network, plain.steps, plain.uses_target) == (
        None,
        "compact",
        6000,
        False,
    )
    assert plain.source_only() == plain


def test_tables_and_frozen_features_get_no_views_and_tuned_photos_gentle_ones():
    table, photos = source_of(noise(40, 5).astype("float32")), source_of(noise(40, 96, 96, 3))
    for source in (table, photos):
        recipe = recipe_for("adapt", source, target=source.unlabelled)
        assert (recipe.views, recipe.target_views, recipe.standardise) == (None, None, False)
        with pytest.raises(UserError, match="fine_tune"):
            recipe_for("generalize", source, views="photos")
    tuned = recipe_for("generalize", photos, fine_tune=True)
    assert (tuned.views, tuned.standardise, tuned.learning_rate) == ("photos", False, 2e-4)


def test_on_a_frozen_backbone_adapt_drops_only_the_sources_features():
    photos, table = source_of(noise(40, 96, 96, 3)), source_of(noise(40, 5).astype("float32"))
    model = recipe_for("adapt", photos, target=photos.unlabelled).build(2, (2048,))
    x = np.ones((8, 2048), "float32")
    assert np.mean(model.views(x, training=True) == 0) == pytest.approx(0.8, abs=0.02)
    np.testing.assert_array_equal(model.target_views(x, training=True), x)
    assert recipe_for("adapt", table, target=table.unlabelled).dropout == 0


def test_brightness_that_tells_the_class_is_not_standardised_away():
    values = noise(300, 32, 32, 3) // 2
    values[1::2] += 100
    recipe = recipe_for("generalize", source_of(values))
    assert (recipe.views, recipe.standardise) == ("tones", False)


def test_a_board_shows_the_held_out_source(tmp_path):
    source, store = source_of(noise(4, 32, 32, 3)), runs.Store(tmp_path)
    run = runs.Run(recipes.ERM(), runs.Benchmark(source, {}, held_out=(0,)))
    about = {"targets": {}, "key": run.key, "seconds": 6, "environment": {}}
    record = runs.Record(accuracy={}, measures={"validation": {"accuracy": 0.75}}, **about)
    store.write(run, Result(record, {}))
    Board("Test.", {"ERM": {"Own": Score(run, HELD_OUT)}}).write(tmp_path / "board", store, 1, "")
    assert (tmp_path / "board.csv").read_text("utf-8-sig").splitlines()[1] == "ERM,75.0,0.1"


def test_a_board_averages_seed_by_seed_and_leaves_unfinished_cells_empty(tmp_path):
    source, store = source_of(noise(4, 32, 32, 3)), runs.Store(tmp_path)
    benchmark = runs.Benchmark(source, {"a": source.as_target(), "b": source.as_target()})
    done, half_done = runs.Run(recipes.ERM(), benchmark), runs.Run(recipes.ADA(), benchmark)
    for run, seed, a, b in ((done, 0, 0.5, 0.9), (done, 1, 0.7, 0.7), (half_done, 0, 1, 1)):
        run = run.with_seed(seed)
        about = {"targets": {}, "key": run.key, "seconds": 60 + 60 * seed, "environment": {}}
        store.write(run, Result(runs.Record(accuracy={"a": a, "b": b}, **about), {}))
    rows = {
        label: {name.upper(): Score(run, name) for name in "ab"}
        for label, run in (("ERM", done), ("ADA", half_done))
    }
    board = Board("Test.", rows, {"Theirs": {"A": 10, "B": 20}}, ["A", "B"])
    board.write(tmp_path / "board", store, 2, "")
    assert (tmp_path / "board.csv").read_text("utf-8-sig").splitlines() == [
        "Method,A,B,Mean,Minutes",
        '"Theirs, published",10.0,20.0,15.0,–',
        "ERM,60.0 ± 14.1,80.0 ± 14.1,70.0 ± 0.0,1.5",
        "ADA,–,–,–,–",
    ]
    assert len(set(board.needed(2))) == 4

import dataclasses

import keras
import numpy as np
import pytest

from domainshift.errors import UserError
from domainshift.recipes import ADA, DANN, ERM, Ensemble
from domainshift.runs import Run


def test_the_default_recipe_is_the_papers():
    model = ADA().build(classes=10)
    assert (ADA().steps, ADA().batch_size, ERM().steps) == (10_001, 32, 10_001)
    assert (model.step_size, model.min_steps, model.ascent_steps) == (1 / 32, 100, 15)
    assert float(model.optimizer.learning_rate) == pytest.approx(1e-4)
    assert model.optimizer.epsilon == 1e-8
    assert model.network.count_params() == 4_547_466


def test_step_sizes_and_shortened_rounds():
    assert ADA(scaling="paper").step_size == 1
    assert ADA(eta=2, batch_size=8).step_size == 0.25
    assert ADA(eta=None).step_size is None
    assert [ADA(steps=steps).min_steps for steps in (4, 300, 301)] == [1, 75, 100]


def test_one_seed_starts_every_method_from_the_same_weights():
    recipes = (ERM(), ERM(dropout=0.5), ADA(ridge=0.5), ERM(seed=1))
    erm, dropout, ridge, other = (recipe.build(10).network for recipe in recipes)
    for network in (dropout, ridge):
        for a, b in zip(erm.get_weights(), network.get_weights(), strict=True):
            np.testing.assert_array_equal(a, b)
    assert (other.get_weights()[0] != erm.get_weights()[0]).any()
    squares = sum(np.square(w, dtype="float64").sum() for w in erm.get_weights())
    assert float(sum(ridge.losses)) == pytest.approx(0.5 * squares, rel=1e-4)
    assert [layer.rate for layer in dropout.layers if hasattr(layer, "rate")] == [0.5, 0.5]


def test_ensembles_share_their_first_member_and_no_other():
    first, second = (Ensemble.of([ERM()] * 3, "logit").with_seed(seed) for seed in (0, 1))
    assert [m.seed for m in first.members + second.members] == [0, 1000, 2000, 1, 1001, 2001]


@pytest.mark.parametrize(
    "bad", [{"gamma": -1.0}, {"gamma": np.nan}, {"dropout": 1.0}, {"steps": 3}, {"eta": 0.0}]
)
def test_bad_settings_are_named(bad):
    ((name, value),) = bad.items()
    with pytest.raises(UserError, match=f"Received {name}={value}"):
        ADA(**bad)


def test_the_key_covers_every_setting_and_the_data(benchmark):
    others = {"precision": "bfloat16", "mode": "online", "cost": "pixel", "scaling": "paper"}
    others |= {"dropout": 0.5, "network": "mnist", "encoding": "resnet18", "direction": "random"}
    variants = [
        ADA(**{name: others[name] if name in others else value + 1})
        for name, value in dataclasses.asdict(ADA()).items()
        if name != "network_file"
    ]
    variants += [ADA(network="file", network_file=content) for content in (b"a", b"b")]
    keys = {Run(recipe, benchmark).key for recipe in (ERM(), ADA(), *variants)}
    assert len(keys) == 2 + len(variants)
    assert Run(ADA(gamma=1, eta=1), benchmark) == Run(ADA(), benchmark)
    darker = dataclasses.replace(benchmark.source, values=benchmark.source.values // 2)
    assert Run(ADA(), dataclasses.replace(benchmark, source=darker)).key not in keys
    assert Run(ADA(), dataclasses.replace(benchmark, targets={})).key not in keys
    adapted = (dataclasses.replace(benchmark, unlabelled=d) for d in (darker, benchmark.source))
    assert len({Run(DANN(), each) for each in adapted}) == 2


@pytest.mark.parametrize("recipe", [ERM(precision="bfloat16"), DANN(precision="bfloat16")], ids=str)
def test_a_precision_reaches_all_but_the_logits_and_no_other_model(recipe):
    *_, hidden, logits = recipe.build(10).network.layers
    assert (hidden.compute_dtype, logits.compute_dtype) == ("bfloat16", "float32")
    assert keras.layers.Dense(1).compute_dtype == "float32"

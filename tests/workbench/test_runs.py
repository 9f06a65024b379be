import dataclasses
import json

import numpy as np
import pytest

import ada
from domainshift import data, files, runs
from domainshift.data import msda
from domainshift.errors import UserError
from domainshift.recipes import ADA, DANN, ERM, Ensemble
from domainshift.runs import Run, training

SHORT = {"steps": 3, "batch_size": 8}
SHORT_ADA = {**SHORT, "rounds": 1, "ascent_steps": 1}


@pytest.fixture
def trained(monkeypatch):
    """The models trained during the test, with their recipes and data, in order."""
    calls, train = [], training.train

    def noted(recipe, data, *rest):
        result = train(recipe, data, *rest)
        calls.append((recipe, data, result.model))
        return result

    monkeypatch.setattr(training, "train", noted)
    return calls


def test_a_stopped_plan_goes_on_and_an_ensemble_reuses_its_runs(store, benchmark, trained):
    ensemble = Run(Ensemble.of([ERM(**SHORT), ADA(**SHORT_ADA)], "logit"), benchmark)
    plan = [Run(ERM(**SHORT), benchmark), ensemble, Run(ERM(**SHORT), benchmark)]

    def stop():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        runs.run_all(plan, store, redraw=stop)
    assert store.record(ensemble) is None
    runs.run_all(plan, store)
    runs.run_all(plan, store)
    recipes, _, models = zip(*trained, strict=True)
    assert recipes == ensemble.recipe.members
    assert [int(model.optimizer.iterations) for model in models] == [3, 3]

    target = benchmark.targets["tiny"]
    logits = ada.Ensemble(list(models))(target.inputs())
    assert store.record(ensemble).accuracy == {"tiny": target.accuracy(np.argmax(logits, 1))}
    (report,) = store.record(ensemble.members[1]).rounds
    assert (report["step"], report["step_size"]) == (1, 1 / 8)


def test_a_run_that_another_process_holds_is_left_for_last(store, benchmark, trained):
    first, second = (Run(ERM(**SHORT, seed=seed), benchmark) for seed in (0, 1))
    claim = store.claim(first)
    assert claim.__enter__()
    runs.run_all([first, second], store, redraw=lambda: claim.__exit__(None, None, None))
    assert [recipe for recipe, *_ in trained] == [second.recipe, first.recipe]


@pytest.mark.parametrize(
    "recipe", [ADA(**SHORT_ADA, dropout=0.5, eta=None), DANN(**SHORT)], ids=["ADA", "DANN"]
)
def test_the_same_seed_gives_the_same_weights(benchmark, recipe):
    data = dataclasses.replace(benchmark, unlabelled=benchmark.source.unlabelled)
    first, second = (training.train(recipe, data, print).model for _ in range(2))
    for a, b in zip(first.get_weights(), second.get_weights(), strict=True):
        np.testing.assert_array_equal(a, b)


def test_a_diverged_run_writes_nothing_and_holds_up_no_other(store, benchmark):
    bad, good = (Run(ERM(**SHORT, learning_rate=rate), benchmark) for rate in (1e30, 1e-4))
    with pytest.raises(FloatingPointError, match=r"learning_rate=1e\+30.*Training stopped at step"):
        runs.run_all([bad, good], store)
    assert {path.stem for path in store.folder.iterdir() if path.suffix != ".lock"} == {good.key}


def test_only_recipes_that_adapt_get_the_target_and_none_its_labels(store, trained):
    random = np.random.default_rng(0)
    source, target = (
        data.Source(
            name=name,
            values=random.poisson(2, (30, 4)).astype("uint16"),
            title=name,
            note="",
            classes=2,
            labels=np.arange(30) % 2,
        )
        for name in "ab"
    )
    benchmark = runs.Benchmark(source, {"b": target.as_target()}, target.unlabelled)
    chosen = DANN(network="msda", encoding="msda", strengths=(0.1, 1), **SHORT)
    plain = Run(DANN(network="reviews", **SHORT).at(0), benchmark)
    runs.run_all([plain, Run(chosen, benchmark)], store)

    (_, raw, _), (_, encoded, _) = trained
    assert raw.unlabelled is None and store.record(plain).unlabelled is None
    assert plain == Run(plain.recipe, dataclasses.replace(benchmark, unlabelled=None))
    assert type(encoded.unlabelled) is data.Domain
    _, expected = msda.fit(np.concatenate([source.inputs(), target.inputs()]))
    np.testing.assert_allclose(encoded.source.values, expected[:30], atol=1e-3)
    np.testing.assert_allclose(encoded.targets["b"].values, expected[30:], atol=1e-3)
    measures = store.record(Run(chosen, benchmark)).measures
    risks = measures["reverse_risk"]
    assert list(risks) == ["0.1", "1"] and risks[f"{measures['strength']:g}"] == min(risks.values())


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "result.json"
    files.write_json(path, [1])
    with pytest.raises(OSError, match="disk full"), files.atomic(path) as draft:
        draft.write_text("[2")
        raise OSError("disk full")
    assert json.loads(path.read_text()) == [1]
    assert list(tmp_path.iterdir()) == [path]


def test_records_of_every_released_format_open(request):
    path = request.path.with_name("record_v1.json")
    record = runs.Record.read(path)
    assert json.loads(path.read_text()).items() <= dataclasses.asdict(record).items()
    assert (record.recipe["gamma"], record.rounds[2]["step"]) == (1.0, 300)


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format_ver', "damaged"), ("[]", "damaged"), ('{"format_version": 2}', "Upgrade")],
)
def test_unreadable_records_are_named(text, message, tmp_path):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(UserError, match=rf"run\.json.*{message}"):
        runs.Record.read(tmp_path / "run.json")

import json

import numpy as np
import pytest

from domainshift import data, runs
from domainshift.recipes import ADA, DANN, ERM
from domainshift.runs import together


def test_only_runs_of_one_network_and_schedule_are_partners(digits):
    source = data.load_source("sample")
    benchmark = runs.Benchmark(source, {}, source.unlabelled)
    alike = [ADA(seed=1), ADA(gamma=0.1), ERM(), ADA(rounds=1)]
    apart = [ERM(dropout=0.5), ADA(steps=500), ADA(eta=None), ADA(mode="online"), DANN()]
    first, *others = (runs.Run(recipe, benchmark) for recipe in [ADA(), *apart, *alike])
    assert [run.recipe for run in together.partners(first, others)] == [
        ERM(),
        ADA(gamma=0.1),
        ADA(rounds=1),
        ADA(seed=1),
    ]
    assert together.partners(others[2], others) == []


@pytest.mark.parametrize(
    ("given", "backend", "accelerated", "size"),
    [
        (None, "jax", True, 16),
        (None, "jax", False, 1),
        (None, "tensorflow", True, 1),
        (4, "jax", False, 4),
    ],
)
def test_the_groups_size(given, backend, accelerated, size):
    assert together.group_size(given, backend, accelerated) == size


def test_a_figure_trained_together_equals_the_one_trained_run_by_run(command, digits, tmp_path):
    np.savez(tmp_path / "data/mnist_train.npz", image=digits[0][::10], label=digits[1][::10])
    line = "fig1b --K=1 --steps=2 --data_dir=data"
    assert "needs KERAS_BACKEND=jax" in command(f"{line} --together=2 --out=no", fails=True)
    for out, size in (("alone", 1), ("together", 8)):
        printed = command(f"{line} --together={size} --out={out}", KERAS_BACKEND="jax")
    # ERM and ADA start as one job. Dropout is another network.
    assert printed.index("[2/3] MNIST: ADA") < printed.index("svhn ")
    records = sorted(tmp_path.glob("alone/records/*.json"))
    assert len(records) == 3
    for path in records:
        other = tmp_path / "together/records" / path.name
        ours, theirs = (json.loads(each.read_text())["rounds"] for each in (other, path))
        assert ours == [pytest.approx(each, rel=1e-2) for each in theirs]
        ours, theirs = (np.load(each.with_suffix(".npz"))["logits/usps"] for each in (other, path))
        np.testing.assert_allclose(ours, theirs, atol=1e-4)

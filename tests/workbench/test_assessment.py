import dataclasses
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from domainshift import comparison, data, recipes, runs
from domainshift.assessment import sampling_error
from domainshift.assessment.advice import advice
from domainshift.assessment.overlap import Inputs
from domainshift.assessment.sampling_error import Estimate
from domainshift.assessment.scores import scored
from domainshift.assessment.signs import signs_of
from domainshift.assessment.verdict import verdict
from domainshift.report import confusion
from domainshift.runs import single


def labelled(labels, kind=data.Source):
    values = np.arange(len(labels), dtype="float32")[:, None]
    named = {"name": "set", "title": "set", "note": ""}
    return kind(**named, values=values, labels=labels, classes=2).as_target()


def wrong_on(rows, size=400):
    answers = np.arange(size) % 2
    answers[rows] ^= 1
    return answers


def result(wrong, baseline_wrong=None, size=400):
    baseline = baseline_wrong and wrong_on(baseline_wrong, size)
    return scored("set", labelled(np.arange(size) % 2), wrong_on(wrong, size), baseline)


def test_wilsons_interval_and_the_sign_test():
    assert sampling_error.share(8, 10) == pytest.approx((0.8, 0.4902, 0.9433), abs=1e-4)
    pairs = [(0, 0), (5, 0), (6, 0), (0, 6)]  # 2 / 2⁵ is above 5%, and 2 / 2⁶ below
    assert [sampling_error.lead(*pair) for pair in pairs] == [0, 0, 1, -1]


@given(st.floats(0, 2), st.integers(4, 2000), st.integers(4, 2000))
def test_a_distance_lies_in_its_interval(distance, source, target):
    _, low, high = sampling_error.of_a_distance(distance, source, target)
    assert 0 <= low <= distance <= high <= 2


def test_the_comparison_counts_what_only_one_model_gets_right():
    found = result(slice(0, 10), slice(6, 40))
    assert (found.score.value, found.baseline.score.value) == (390 / 400, 366 / 400)
    assert found.baseline[2:] == (1, 30, 6)
    assert found.confusion.tolist() == [[195, 5], [5, 195]]
    assert confusion.mistakes(np.array([[5, 1], [3, 1]])) == [(1, 0, 3, 0.75), (0, 1, 1, 1 / 6)]


@pytest.mark.parametrize(("frames", "lead"), [(4, 0), (8, 1)])
def test_a_segmentation_is_only_as_sure_as_its_frames_allow(frames, lead):
    masks = np.tile(np.eye(2, dtype="uint8"), (frames, 50, 50))
    found = scored("set", labelled(masks, data.Scenes), masks, 0 * masks)
    assert found.score == (1, lead, 1)
    assert (found.baseline.score.value, found.by_guessing) == (0.25, 0.25)
    assert found.baseline.lead == lead


@pytest.mark.parametrize(
    ("arguments", "level", "words"),
    [
        ((slice(20), slice(60)), "good", "Right 95% of the time on set, and better"),
        ((slice(20), slice(22)), "good", "no clear difference"),
        ((slice(60), slice(20)), "bad", "source-only is better on set"),
        ((slice(195),), "bad", "does not beat guessing"),
        ((slice(2), None, 10), "caution", "too small"),
        ((slice(4), None, 40), "caution", "Right 90% of the time on set."),
    ],
)
def test_verdicts(arguments, level, words):
    judged = verdict(None, [result(*arguments)], None)
    assert judged.level == level
    assert words in judged.headline


def test_a_score_on_the_training_data_proves_nothing():
    test = labelled(np.arange(400) % 2)
    seen = Inputs(test.take(slice(399, 99, -1))).count_in(test)
    judged = verdict(None, [dataclasses.replace(result(slice(0)), trained_on=seen)], None)
    assert judged.headline.startswith("Unproven")
    assert judged.warnings[0].startswith("300 of the 400 inputs of set are also in the labelled")


def test_a_collapse_shows_without_labels():
    labels = np.arange(400) % 2
    sure = 9.0 * np.eye(2)[labels]
    signs = signs_of(np.tile(np.log([3, 1]), (400, 1)), sure, sure, labels, 2)
    assert (signs.moved, signs.agreement, signs.confidence) == pytest.approx((0.5, 0.5, 0.75))
    assert len(verdict(result(slice(0)), [], signs).warnings) == 3
    assert verdict(result(slice(0)), [], signs_of(sure, sure, sure, labels, 2)).warnings == []


@given(st.text("a '\"$;*\\\n猫`", min_size=1))
def test_a_shell_reads_the_advised_command_back(name):
    advised = advice(Estimate(1.9, 1.8, 2), 0, 100, {"source": name, "target": name, "size": ""})
    assert shlex.split(advised.command)[2:] == [f"--source={name}", f"--target={name}"]


def test_a_benchmarks_cells():
    assert comparison.cell({0: 70, 1: 80, 2: 90}, 3) == "80.0 ± 10.0"
    assert [comparison.cell(scores, 2) for scores in ({1: 70}, {})] == ["70.0 (1 of 2)", "none"]
    assert comparison.over_tasks([{0: 10, 1: 20}, {1: 40}]) == {1: 30}


def test_stored_examples_of_version_1_open(benchmark, tmp_path):
    run = runs.Run(recipes.ADA(), benchmark)
    shutil.copy(Path(__file__).with_name("examples_v1.npz"), tmp_path / f"{run.key}.npz")
    expected = np.linspace(0, 1, 24, dtype="float32").reshape(2, 1, 2, 2, 3)
    np.testing.assert_array_equal(single.generated(run, tmp_path), expected)


def test_a_set_of_one_class_is_judged_against_chance_with_a_warning():
    only = np.zeros(200, int)
    judged = verdict(None, [scored("set", labelled(only), only, None)], None)
    assert (judged.level, judged.headline) == ("caution", "Right 100% of the time on set.")
    assert "only one class" in judged.warnings[0]

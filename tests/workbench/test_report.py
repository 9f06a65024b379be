import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from domainshift.recipes import ADA, ERM
from domainshift.report import bars, examples
from domainshift.report.panels import Bar, Panel, Results, paired_difference


@given(st.integers(0, 2**32), st.integers(2, 10))
def test_the_interval_is_the_paired_t_tests(seed, runs):
    a, b = np.random.default_rng(seed).normal(50, 5, size=(2, runs))
    interval = stats.ttest_rel(a, b).confidence_interval(0.95)
    difference = paired_difference(dict(enumerate(a)), dict(reversed(list(enumerate(b)))))
    assert difference == pytest.approx(((a - b).mean(), *interval))


@pytest.fixture
def shown():
    accuracy = {
        ERM(seed=0): 0.2,
        ERM(seed=1): 0.3,
        ERM(seed=2): 0.7,
        ADA(): 0.24,
        ADA(seed=1): 0.36,
    }

    def score_of(recipe, target, seed):
        return accuracy.get(recipe.with_seed(seed)) if target == "svhn" else None

    erm, ada = Bar("ERM", ERM(), "red"), Bar("ADA", ADA(), "blue", {"svhn": 35.5})
    columns = [bars.Column("svhn", "SVHN", "subset"), bars.Column("syn", "SYN", "absent", True)]
    return [Panel("top", "Top", erm, [erm, ada])], columns, Results(score_of, 3), "short"


def test_the_table_pairs_only_finished_seeds(shown):
    erm, ada, _, missing = bars.table(*shown)
    assert (erm["runs"], erm["mean"], erm["min"], erm["max"], erm["minus_erm"]) == (
        3,
        40,
        20,
        70,
        None,
    )
    # Differences of 4 and 6 have a standard error of 1, and t(0.975, 1) is 12.706.
    assert [ada[f"minus_erm{end}"] for end in ("", "_low", "_high")] == [5, -7.706, 17.706]
    assert (ada["published"], ada["seed_1"], ada["seed_2"]) == (35.5, 36, None)
    assert (missing["target"], missing["mean"], missing["note"]) == ("SYN", None, "absent")


def test_the_picture_shows_the_table(shown):
    svhn, syn = bars.draw("Title", *shown).axes
    assert [bar.get_height() for bar in svhn.patches] == pytest.approx([40, 30])
    assert [list(line.get_ydata()) for line in svhn.lines] == [[35.5]]
    assert svhn.get_title() == "SVHN\nsubset"
    assert svhn.get_xticklabels()[1].get_text() == "ADA\n+5.0\n[−7.7, 17.7]\n2 of 3 runs"
    assert (syn.get_title(), list(syn.patches), syn.texts[0].get_text()) == ("SYN", [], "absent")


def test_the_difference_is_amplified_around_grey():
    before = np.zeros((1, 2, 2, 3))
    after = before + np.array([[1e-3, -1e-3], [0, 5e-4]])[..., None]
    axes = examples.draw(before, after, "").axes[2]
    assert axes.get_xticklabels()[0].get_text() == "× 500\n0.16 levels"
    np.testing.assert_allclose(axes.images[0].get_array()[..., 0], [[1, 0], [0.5, 0.75]])
    assert examples.table(before, after)[0]["max_grey_levels"] == pytest.approx(0.255)

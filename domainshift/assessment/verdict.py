"""Says in plain words how far a model can be trusted."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from domainshift.assessment.sampling_error import Estimate
from domainshift.assessment.scores import MOST_BLOCKS, Scored
from domainshift.assessment.signs import Signs

GOOD, CAUTION, BAD = "good", "caution", "bad"
# A set counts as small if its score is less sure than this.
WIDE_MARGIN = 0.05
# A set with more than this share from the training data tests nothing new.
MOST_SEEN = 0.5
WEAK_SCORE = 0.5
NOTABLE_DROP = 0.1
NOTABLY_MOVED = 0.2
LOW_AGREEMENT = 0.8
NAMED_CLASSES = 3


class Verdict(NamedTuple):
    level: str
    headline: str
    facts: list[str]
    warnings: list[str]


def verdict(validation: Scored | None, tests: Sequence[Scored], signs: Signs | None) -> Verdict:
    new = [test for test in tests if test.trained_on <= MOST_SEEN * test.size]
    facts = [_score(test) for test in tests]
    warnings = [text for test in tests for text in _doubts(test, validation)]
    if validation:
        facts.append(
            f"On {validation.size:,} held-out source examples it is right "
            f"{_range(validation.score)}. That says nothing of other data."
        )
    if signs and not new:
        warnings += _signs(signs)
    if new:
        facts.append(
            "The scores hold for data like these sets. The ranges are 95% intervals for the luck "
            "of the sample; another seed adds its own spread."
        )
    else:
        facts.append(
            "To find out, label 100 target examples drawn at random, and score them with "
            "“domainshift evaluate”. That gives the accuracy to within 10 points."
        )
    level, headline = _headline(validation, new)
    return Verdict(CAUTION if level == GOOD and warnings else level, headline, facts, warnings)


def _headline(validation: Scored | None, tests: Sequence[Scored]) -> tuple[str, str]:
    judged = [*tests, validation] if validation and not tests else tests
    if failed := [test for test in judged if test.score.low <= test.by_guessing]:
        if any(test.score.value <= test.by_guessing for test in failed) or all(
            test.score.margin <= WIDE_MARGIN for test in failed
        ):
            return BAD, f"Do not rely on this model: on {_names(failed)} it does not beat guessing."
        if tests:
            return CAUTION, f"Unproven: {_names(failed)} is too small to tell it from guessing."
    if not tests:
        return (
            CAUTION,
            "Unproven: without new labelled examples, its accuracy on the target is unknown.",
        )
    if worse := [test for test in tests if test.baseline and test.baseline.lead < 0]:
        return BAD, f"The method did harm: source-only is better on {_names(worse)}."
    worst = min(tests, key=lambda test: test.score.value)
    score = f"{worst.score.value:.0%}"
    measured = f"{score} mIoU" if worst.segments else f"Right {score} of the time"
    measured += f" on {worst.name}" + (", its weakest set" if len(tests) > 1 else "")
    level = CAUTION if worst.score.value < WEAK_SCORE else GOOD
    if not worst.baseline:
        return level, f"{measured}."
    if worst.baseline.lead:
        return level, f"{measured}, and better there than source-only."
    return level, f"{measured}, with no clear difference from source-only."


def _score(test: Scored) -> str:
    if test.segments:
        text = f"On {test.size:,} frames of {test.name} its mIoU is {_range(test.score)}."
    else:
        text = f"On {test.size:,} examples of {test.name} it is right {_range(test.score)}."
    if not (baseline := test.baseline):
        return text
    gain = 100 * (test.score.value - baseline.score.value)
    text += f" Source-only gets {baseline.score.value:.1%}"
    if not gain:
        return f"{text} too."
    kind, luck = "gain" if gain > 0 else "loss", "more than" if baseline.lead else "within"
    return f"{text}: a {kind} of {abs(gain):.1f} points, which is {luck} the luck of the sample."


def _doubts(test: Scored, validation: Scored | None) -> Iterator[str]:
    if test.trained_on:
        yield (
            f"{test.trained_on:,} of the {test.size:,} inputs of {test.name} are also in the "
            "labelled training data, which flatters the score."
        )
    if test.confusion.any(1).sum() == 1:
        yield f"{test.name} holds only one class, so its score says nothing of the others."
    if test.adapted_to:
        yield (
            f"The training saw {test.adapted_to:,} of the {test.size:,} inputs of {test.name}, "
            "without their labels. The score holds for these, and may be lower on new ones."
        )
    if test.segments and test.size < MOST_BLOCKS:
        yield f"{test.name} has only {test.size} frames, so even the range of its score is unsure."
    elif test.score.margin > WIDE_MARGIN:
        yield (
            f"{test.name} is small: its score is sure only to about "
            f"{100 * test.score.margin:.0f} points. Four times as many examples would halve that."
        )
    if validation and validation.score.low > test.score.high:
        drop = validation.score.value - test.score.value
        if drop > NOTABLE_DROP:
            yield f"It does {100 * drop:.0f} points worse on {test.name} than on the source."
    weak = [c for c in test.classes if (c.interval.high if c.interval else c.value) < WEAK_SCORE]
    if weak:
        named = ", ".join(f"{c.name} ({c.value:.0%})" for c in weak[:NAMED_CLASSES])
        more = f" and {len(weak) - NAMED_CLASSES:,} more" if weak[NAMED_CLASSES:] else ""
        yield f"On {test.name}, these classes score under {WEAK_SCORE:.0%}: {named}{more}."


def _signs(signs: Signs) -> Iterator[str]:
    if signs.moved - signs.moved_by_chance > NOTABLY_MOVED:
        yield (
            f"Its answers on the target are spread over the classes unlike the source's labels: "
            f"{signs.moved:.0%} would have to change to match. Either the target has another "
            "balance, which misleads adaptation, or many answers are wrong."
        )
    if signs.confidence and signs.source_confidence:
        on_target, on_source = signs.confidence, signs.source_confidence
        if on_source - on_target > NOTABLE_DROP:
            yield f"Its confidence falls from {on_source:.0%} on the source to {on_target:.0%}."
    if signs.agreement is not None and signs.agreement < LOW_AGREEMENT:
        yield (
            f"It differs from source-only on {1 - signs.agreement:.0%} of the target, so at least "
            "one of the two is often wrong. Only labels can tell which."
        )


def _range(score: Estimate) -> str:
    return f"{score.value:.1%} ({score.low:.1%} to {score.high:.1%})"


def _names(tests: Sequence[Scored]) -> str:
    return " and ".join(test.name for test in tests)

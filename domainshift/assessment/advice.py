"""Says what to try, given how far apart two domains are."""

import shlex
from collections.abc import Mapping
from typing import NamedTuple

from domainshift.assessment.sampling_error import Estimate
from domainshift.assessment.verdict import BAD, CAUTION, GOOD

# A-distances: a linear classifier names the domain 62% and 88% of the time.
CLOSE, FAR = 0.5, 1.5
UNSURE_MARGIN = 0.5
LEAST_TO_ADAPT = 50
MOSTLY = 0.8


class Advice(NamedTuple):
    level: str
    headline: str
    steps: list[str]
    command: str


def advice(
    distance: Estimate, unfamiliar: float, target_size: int, flags: Mapping[str, object]
) -> Advice:
    """`flags` are those of `train`, with "target" among them. Any that is None is left out."""
    strange = unfamiliar > MOSTLY
    is_close = distance.value < CLOSE and distance.margin <= UNSURE_MARGIN and not strange
    if is_close:
        level, headline = GOOD, "The domains look alike."
    elif distance.low >= FAR or (distance.value >= FAR and distance.margin <= UNSURE_MARGIN):
        level, headline = BAD if strange else CAUTION, "The domains are far apart."
    elif distance.margin > UNSURE_MARGIN:
        level, headline = (
            CAUTION,
            "There are too few examples to tell how far apart the domains are.",
        )
    else:
        level, headline = CAUTION, "The domains differ."
    adapts = not is_close and target_size >= LEAST_TO_ADAPT
    if adapts:
        steps = ["Train with the unlabelled target. The report compares that with source-only."]
    elif is_close:
        steps = ["Adapting has little to gain here, so train on the source alone."]
    else:
        steps = [
            f"{target_size} target examples are too few to adapt to. Train on the source alone."
        ]
    if strange:
        steps.append(
            f"{unfamiliar:.0%} of the target is unlike anything in the source, so adapting may "
            "fail. Look at the least source-like examples for other units, a faulty conversion or "
            "new classes."
        )
    steps.append(
        "Label 100 target examples drawn at random, and add them as --eval. No distance can tell "
        "how accurate a model will be, or whether the classes still mean the same."
    )
    given = {**flags, "target": flags["target"] if adapts else None}
    words = [f"--{name}={shlex.quote(str(value))}" for name, value in given.items() if value]
    return Advice(level, headline, steps, " ".join(["domainshift train", *words]))

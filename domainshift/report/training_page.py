"""A training's report."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import hsv_to_rgb, to_hex

from domainshift.assessment.verdict import verdict
from domainshift.data import IGNORED
from domainshift.recipes import Ascending
from domainshift.report import confusion, curves, examples, features, page

if TYPE_CHECKING:
    from domainshift.assessment.findings import Findings

GOLDEN_TURN = 0.618


def write(path: Path, found: "Findings", no_baseline: str) -> str:
    """Returns the verdict's headline. `no_baseline` says why there is no source-only, if so."""
    judged = verdict(found.validation, found.tests, found.signs)
    source, signs = found.run.benchmark.source, found.signs
    colours = _class_colours(source.classes) if found.frames else None
    page.write(
        path,
        "training.html",
        found=found,
        verdict=judged,
        no_baseline=no_baseline,
        names=source.class_names,
        sets=[*found.tests, *filter(None, [found.validation])],
        share_order=signs and np.argsort(-abs(signs.shares - signs.source_shares), kind="stable"),
        curves=curves.draw(found.record, found.baseline),
        confusion=confusion,
        draw_embedding=features.draw_embedding,
        generated=_generated(found),
        colours=colours,
        to_hex=to_hex,
    )
    return judged.headline


def _generated(found: "Findings") -> dict[str, np.ndarray]:
    if found.generated is None:
        return {}
    before, after = found.generated
    strips = {"Source": before, "Generated": after}
    if isinstance(found.run.recipe.members[0], Ascending):  # ADA's changes are too small to see
        strips["Difference, amplified"] = examples.amplified(before, after)[0]
    return strips


def _class_colours(classes: int) -> np.ndarray:
    """For each value of a class map. Unlabelled pixels are black."""
    paired = colormaps["tab20"](np.r_[0:20:2, 1:20:2])[:, :3]
    more = hsv_to_rgb([(GOLDEN_TURN * number % 1, 0.7, 0.8) for number in range(IGNORED)])
    colours = np.zeros((IGNORED + 1, 3))
    colours[:classes] = np.concatenate([paired, more])[:classes]
    return colours

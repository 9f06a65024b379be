"""The peak memory of the paper's own settings. Each takes several minutes."""

from collections.abc import Iterator

from domainshift import data, recipes
from suite.bench import Bench
from suite.cases.figures import FEWEST_STEPS, figure_data
from suite.cases.growth import USUAL_FRAMES
from suite.cases.shared import PAPER
from suite.programs import OURS
from suite.rows import Row, bounded

ADA_GB, SEGMENTATION_GB = 3, 8
SEQUENCES = 15


def ada(bench: Bench) -> Iterator[Row]:
    _, targets, flags = figure_data(bench, bench.size(PAPER.steps, FEWEST_STEPS))
    flags |= {"method": "ada", "K": PAPER.rounds, "source": "mnist", "eval": ",".join(targets)}
    flags["report"] = False
    yield bounded("Memory", "`train`, a K = 3 run", bench.script("train", **flags), ADA_GB, "GB")


def segmentation(bench: Bench) -> Iterator[Row]:
    """The schedule and the ascent are cut short, which does not change the peak."""
    frames, size = bench.size((USUAL_FRAMES, data.SCENE_SIZE), (8, (32, 32)))
    recipe = recipes.segmentation.ADA(
        backbone=bench.size("resnet50", "resnet18"), steps=6, ascent_steps=1, learning_rate=1e-4
    )
    measured = bench.race(
        "run_among_sequences",
        [OURS],
        once=True,
        recipe=recipe,
        source=bench.inputs.scenes(frames, size),
        sequences=SEQUENCES,
        # Scoring is a batch at a time, so a small target shows its peak.
        target=bench.inputs.scenes(2 * recipe.batch_size, size),
        out=bench.inputs.new_folder(),
    )[OURS.name]
    assert measured
    work = f"ADA of {recipe.backbone} on {frames} frames, with {SEQUENCES} sequences loaded"
    yield bounded("Memory", work, measured, SEGMENTATION_GB, "GB")

"""Short runs of the scripts, from start to exit, beside the same work in PyTorch."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from domainshift import data, recipes
from suite.bench import Bench
from suite.cases.methods import plain_segmentation
from suite.cases.shared import SMALL_COUNT, USUAL_COUNT, at_its_best, beside_script
from suite.inputs import SCENE_CLASSES, Images
from suite.programs import TUNED, Program
from suite.rows import Row, compared

TABLE = "The scripts, from start to exit"


def scripts(bench: Bench) -> Iterator[Row]:
    inputs, peer = bench.inputs, at_its_best(bench)
    source, steps = inputs.digits(bench.size(128, 64)), bench.size(40, 4)
    ada: dict[str, Any] = {"method": "ada", "eta": 1, "source": inputs.as_npz(source)}

    recipe = recipes.ADA(steps=steps)
    yield from _train(bench, "ADA, K = 3", peer, [recipe], source, **ada)
    recipe = recipes.ADA(steps=steps // 4, mode="online")
    yield from _train(bench, "ADA online", peer, [recipe], source, **ada, mode="online")
    members = [recipes.ADA(steps=steps, rounds=1, gamma=gamma) for gamma in (1, 0.1)]
    yield from _train(bench, "two ADA members", peer, members, source, **ada, K=1, gamma="1,0.1")

    size = bench.size(data.SCENE_SIZE, (32, 32))
    source, fcn = inputs.scenes(16, size), plain_segmentation(steps=2, ascent_steps=1)
    flags: dict[str, Any] = {"task": "segmentation", "source": inputs.as_scene_folder(source)}
    flags |= {"size": f"{size[0]},{size[1]}", "backbone": fcn.backbone, "classes": SCENE_CLASSES}
    flags |= {"method": "ada", "eta": fcn.eta, "ascent_steps": fcn.ascent_steps}
    yield from _train(bench, "segmentation by ADA", TUNED, [fcn], source, **flags)

    dann = dataclasses.replace(recipes.dann.MNIST, steps=steps)
    for count in bench.size((SMALL_COUNT, 10 * USUAL_COUNT), (64,)):
        source, target = inputs.digits(count), inputs.shifted_digits(count)
        out, unseen = inputs.new_folder(), inputs.as_npz(target)
        flags = {"method": "dann", "source": inputs.as_npz(source), "target": unseen}
        yield from _train(bench, "DANN", peer, [dann], source, target, out, **flags)
        answers = out / "answers.csv"
        script = bench.script("predict", model=out / "model.keras", input=unseen, out=answers)
        race = beside_script(bench, script, peer, "predict", source=target, network=dann.network)
        yield from compared(TABLE, f"`predict`, {count:,} images", race)


def _train(
    bench: Bench,
    title: str,
    peer: Program,
    trainings: list[Any],
    source: Images,
    target: Images | None = None,
    out: Path | None = None,
    /,
    **flags: Any,
) -> Iterator[Row]:
    """`flags` make the script train what `trainings` say."""
    steps = trainings[0].steps
    if "task" not in flags:
        flags["validation"] = 0  # the peer trains on every example
    flags["report"] = False  # which would train source-only too
    script = bench.script("train", steps=steps, out=out or bench.inputs.new_folder(), **flags)
    work: dict[str, Any] = {"trainings": trainings, "source": source, "target": target}
    race = beside_script(bench, script, peer, "whole_runs", **work)
    yield from compared(TABLE, f"`train`, {title}, {steps} steps, {source.count:,} images", race)

"""Each method beside its peers, through the API."""

import dataclasses
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from domainshift import data, recipes
from suite.bench import Bench
from suite.cases.limits import limit_rows
from suite.cases.shared import SMALL_COUNT, USUAL_COUNT, at_its_best, k3_rows, step_and_round_rows
from suite.programs import ADAPT, OURS, SKADA, SKLEARN, TUNED, USUAL
from suite.rows import Row, compared

K3_TARGETS = {"float32": 2.0, "bfloat16": 1.5}
DANN_TARGETS = {ADAPT.name: 2.0, SKADA.name: 2.0}
SEGMENTATION_TARGETS = {TUNED.name: 1.0, USUAL.name: 2.0}
# The images of a timed round: one of the product's chunks.
ROUND_COUNT = 256
MEMBERS = 7


def ada(bench: Bench) -> Iterator[Row]:
    source, races = bench.inputs.digits(bench.size(ROUND_COUNT, 32)), {}
    for precision, target in K3_TARGETS.items():
        recipe = recipes.ADA(rounds=1, steps=bench.size(40, 2), precision=precision)
        programs = [OURS, at_its_best(bench, precision=precision)]
        races[precision] = bench.race("step_and_round", programs, recipe=recipe, source=source)
        yield from k3_rows("ADA", precision, races[precision], {TUNED.name: target})

    recipe = recipes.ADA(mode="online", steps=bench.size(5, 1))
    race = bench.race("step", [OURS, TUNED], recipe=recipe, source=source)
    yield from compared("ADA", "Online step, float32", race, itemgetter("step"), "ms")
    yield from limit_rows(bench, races)


def dann(bench: Bench) -> Iterator[Row]:
    recipe = dataclasses.replace(recipes.dann.MNIST, steps=bench.size(80, 4))
    count = recipe.steps * recipe.batch_size
    source, target = bench.inputs.digits(count), bench.inputs.shifted_digits(count)
    programs = [OURS, TUNED, ADAPT, SKADA]
    race = bench.race("fit", programs, recipe=recipe, source=source, target=target)
    work = "Step, MNIST → MNIST-M"
    yield from compared("DANN", work, race, lambda p: p["wall"] / recipe.steps, "ms", DANN_TARGETS)


def beyond(bench: Bench) -> Iterator[Row]:
    """No peer has these recipes. PyTorch does less: the same passes, but no views."""
    steps = bench.size(30, 4)
    for recipe in (recipes.Generalize(steps=steps), recipes.Adapt(steps=steps, delay=0)):
        count = steps * recipe.batch_size
        target = bench.inputs.shifted_digits(count) if recipe.uses_target else None
        inputs: dict[str, Any] = {"source": bench.inputs.digits(count), "target": target}
        race = bench.race("fit", [OURS, TUNED], recipe=recipe, **inputs)
        table, work = "The recipes, against PyTorch without views", f"Step, `{recipe.method}`"
        yield from compared(table, work, race, lambda parts: parts["wall"] / steps, "ms")


def plain_segmentation(**settings: Any) -> recipes.segmentation.ADA:
    """Without the crops and the class weights, which the peer does not have."""
    return recipes.segmentation.ADA(backbone="resnet18", crops=False, balance=0, **settings)


def segmentation(bench: Bench) -> Iterator[Row]:
    frames = recipes.segmentation.ADA.batch_size
    source = bench.inputs.scenes(frames, bench.size(data.SCENE_SIZE, (32, 32)))
    for precision in recipes.PRECISIONS:
        steps = bench.size(3, 1)
        recipe = plain_segmentation(rounds=0, steps=steps, ascent_steps=steps, precision=precision)
        programs = [OURS, TUNED, USUAL] if precision == "float32" else [OURS, TUNED]
        race = bench.race("step_and_ascent", programs, recipe=recipe, source=source)
        for part, title in (("step", "Training"), ("ascent", "Ascent")):
            work, figure = f"{title} step, {precision}", itemgetter(part)
            yield from compared("Segmentation", work, race, figure, "ms", SEGMENTATION_TARGETS)


def inference(bench: Bench) -> Iterator[Row]:
    table, count = "Prediction and the A-distance", bench.size(SMALL_COUNT, 32)
    programs, source = [OURS, at_its_best(bench)], bench.inputs.digits(count)
    for members in (1, bench.size(MEMBERS, 2)):
        race = bench.race("predict", programs, source=source, members=members)
        work = f"An ensemble of {members}" if members > 1 else "Prediction"
        yield from compared(table, f"{work}, {count:,} digits", race)
    for size in (count, bench.size(10 * USUAL_COUNT, 320)):
        race = bench.race("distance", [OURS, SKLEARN], count=size, most=2 * count)
        yield from compared(table, f"A-distance, {size:,} a domain", race)


def untuned(bench: Bench) -> Iterator[Row]:
    table, network, size = "A network that was not tuned for", "separable", (48, 48)
    programs = [OURS, at_its_best(bench, network=network, size=size)]
    recipe = recipes.ADA(rounds=1, steps=bench.size(20, 2))
    source = bench.inputs.digits(bench.size(ROUND_COUNT, 32), size)
    race = bench.race("step_and_round", programs, recipe=recipe, source=source, network=network)
    yield from step_and_round_rows(table, "ADA", race)
    source = bench.inputs.digits(bench.size(SMALL_COUNT, 32), size)
    race = bench.race("predict", programs, source=source, network=network)
    yield from compared(table, f"Prediction, {source.count:,} images", race)

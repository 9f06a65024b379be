"""Every feature at the usual size and at ten times that, timed whole."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from domainshift import recipes
from suite.bench import Bench
from suite.cases.shared import USUAL_COUNT, at_its_best
from suite.programs import OURS, Program
from suite.rows import Row, compared, grown

USUAL_FRAMES, FRAME_SIZE = 900, (64, 96)
READ_FRAMES = 90
# `max_examples`, unless it is given.
SAMPLED = 2000


class Feature(NamedTuple):
    """`settings` gives the work's arguments for a number of examples."""

    title: str
    work: str
    usual: int
    settings: Callable[[int], dict[str, Any]]
    peers: Sequence[Program] = ()
    # One turn, for what takes seconds.
    once: bool = False


def features(bench: Bench) -> list[Feature]:
    inputs, torch = bench.inputs, [at_its_best(bench, network="light")]
    digits, frames = bench.size((USUAL_COUNT, USUAL_FRAMES), (64, 16))
    sampled = bench.size(SAMPLED, 16)

    def light(count: int, **more: Any) -> dict[str, Any]:
        return {"source": inputs.digits(count), "network": "light", **more}

    def epoch(recipe: recipes.Training, count: int) -> recipes.Training:
        return dataclasses.replace(recipe, steps=count // recipe.batch_size)

    def training(title: str, recipe: recipes.Training) -> Feature:
        def settings(count: int) -> dict[str, Any]:
            target = inputs.shifted_digits(count) if recipe.uses_target else None
            return light(count, recipe=epoch(recipe, count), target=target)

        return Feature(f"{title}, an epoch", "fit", digits, settings, torch, once=True)

    def segmentation(count: int) -> dict[str, Any]:
        recipe, source = epoch(recipes.segmentation.ERM(), count), inputs.scenes(count, FRAME_SIZE)
        return {"recipe": recipe, "source": source, "network": "light_fcn"}

    def distances(title: str, name: str) -> list[Feature]:
        def settings(count: int, most: int) -> dict[str, Any]:
            return {"name": name, "count": count, "most": most}

        return [
            Feature(title, "distance", digits, lambda n: settings(n, sampled), once=True),
            Feature(
                f"{title}, unsampled", "distance", sampled, lambda n: settings(n, n), once=True
            ),
        ]

    def digit_file(count: int) -> dict[str, Any]:
        return {"path": inputs.as_npz(inputs.digits(count))}

    def scene_folder(count: int) -> dict[str, Any]:
        return {"path": inputs.as_scene_folder(inputs.scenes(count))}

    return [
        training("ERM", recipes.ERM()),
        training("ADA, K = 1", recipes.ADA(rounds=1, ascent_steps=1)),
        training("ADA online", recipes.ADA(mode="online", ascent_steps=1)),
        training("DANN", recipes.dann.MNIST),
        training("`generalize`", recipes.Generalize(views="tones"))._replace(peers=()),
        Feature("Prediction", "predict", digits, light, torch),
        Feature("An ensemble of 3", "predict", digits, lambda n: light(n, members=3), torch),
        *distances("A-distance", "proxy_a_distance"),
        *distances("H-divergence", "h_divergence"),
        Feature("Segmentation, an epoch", "fit", frames, segmentation, once=True),
        Feature("Reading an `.npz`", "read", digits, digit_file),
        Feature("Reading scenes", "read", bench.size(READ_FRAMES, 2), scene_folder, once=True),
    ]


def growth(bench: Bench) -> Iterator[Row]:
    for title, work, usual, settings, peers, once in features(bench):
        small = bench.race(work, [OURS], once, **settings(usual))[OURS.name]
        race = bench.race(work, [OURS, *peers], once, **settings(10 * usual))
        large = race[OURS.name]
        assert small and large
        yield grown(title, usual, small, large)
        if peers:
            yield from compared(f"A light network on {10 * usual:,} digits", title, race)

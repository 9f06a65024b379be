"""ada-dann's works. A `network` is a name in `keras_networks`; None is the recipe's own."""

import math
import time
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

import ada
import dann
from domainshift import data, recipes, runs
from domainshift.recipes.training import cross_entropy
from domainshift.runs import training
from feature_model import FeatureModel, FusedAdam, PixelCrossentropy
from suite.inputs import DIGIT_CLASSES, SCENE_CLASSES, Images, overlapping_features
from suite.programs import keras_networks, probes
from suite.worker import Parts, Turn, seconds

WARM_UP_STEPS = 4
PREDICTION_BATCH = 256


class _Clock(keras.callbacks.Callback):
    """ADA's own callback runs first, so a round lies between a step's end and the next's start."""

    def __init__(self) -> None:
        super().__init__()
        self.begun: list[float] = []
        self.ended: list[float] = []

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self.begun.append(time.perf_counter())

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.ended.append(time.perf_counter())

    def step(self, first: int, count: int) -> float:
        return (self.ended[first + count - 1] - self.begun[first]) / count


def fit(
    recipe: recipes.Training,
    source: Images,
    target: Images | None = None,
    network: str | None = None,
) -> Turn:
    """A whole `fit`, with its checks of the data."""
    (x, y), inputs = source.arrays(), {"target": target.arrays()[0]} if target else {}
    return partial(recipe.fit, _warm(recipe, network, x, y, **inputs), x, y, **inputs)


def step(recipe: recipes.Training, source: Images, network: str | None = None) -> Turn:
    """A "step" inside a real `fit`."""
    x, y = source.arrays()
    model = _warm(recipe, network, x, y)
    return lambda: Parts(step=_clocked(recipe, model, x, y, recipe.steps).step(0, recipe.steps))


def step_and_round(recipe: recipes.ADA, source: Images, network: str | None = None) -> Turn:
    """A "step", and a round's time for each "image". Both follow a first round, which compiles."""
    (x, y), steps = source.arrays(), recipe.steps
    model = _warm(recipe, network, x, y)
    model.rounds, model.min_steps = 2, steps

    def turn() -> Parts:
        clock = _clocked(recipe, model, x, y, 2 * steps + 1)
        second_round = clock.begun[-1] - clock.ended[-2]
        return Parts(step=clock.step(steps, steps), image=second_round / len(x))

    return turn


def step_and_ascent(recipe: recipes.segmentation.ADA, source: Images) -> Turn:
    """A training "step", and an "ascent" step on one batch."""
    (x, y), steps = source.arrays(), recipe.steps
    model = _warm(recipe, None, x, y)
    ascent = model.new_ascent().compile(xla=bool(model.jit_compile))

    def climb(count: int) -> None:
        ascent.steps = count
        ops.convert_to_numpy(ascent.climb(x, ops.convert_to_tensor(y), recipe.step_size))

    climb(1)
    return lambda: Parts(
        step=_clocked(recipe, model, x, y, steps).step(0, steps),
        ascent=seconds(climb, recipe.ascent_steps) / recipe.ascent_steps,
    )


def predict(source: Images, members: int = 1, network: str | None = None) -> Turn:
    x = source.arrays()[0]
    models = [_model(recipes.ERM(seed=seed), network, x.shape[1:]) for seed in range(members)]
    model = ada.Ensemble(models) if members > 1 else models[0]
    for _ in range(2):  # Keras traces again for a second batch size.
        model.predict(x[: PREDICTION_BATCH + 1], PREDICTION_BATCH, verbose=0)
    return partial(model.predict, x, PREDICTION_BATCH, verbose=0)


def distance(count: int, most: int, name: str = "proxy_a_distance") -> Turn:
    measure = partial(getattr(dann, name), *overlapping_features(count))
    measure(max_examples=dann.divergence.LEAST_EXAMPLES)
    return partial(measure, max_examples=most)


def read(path: Path) -> Turn:
    """An `.npz` of digits, or a folder of scenes."""
    if path.is_dir():
        return partial(data.load_scenes, path, "train", classes=SCENE_CLASSES)
    return partial(data.load_source, path)


def run_among_sequences(
    recipe: recipes.Training, source: Images, sequences: int, target: Images, out: Path
) -> Turn:
    """One of Figure 2's runs, while all its sequences are loaded."""

    def scenes(images: Images) -> data.Scenes:
        (x, y), names = images.stored(), tuple(map(str, range(SCENE_CLASSES)))
        about: dict[str, Any] = {"name": "frames", "title": "Frames", "note": ""}
        return data.Scenes(values=x, labels=y, classes=len(names), class_names=names, **about)

    loaded = [scenes(source) for _ in range(sequences)]
    targets: dict[str, data.Target] = {"frames": scenes(target).as_target()}
    return lambda: runs.run_all(
        [runs.Run(recipe, runs.Benchmark(loaded[0], targets))], runs.Store(out)
    )


def machine_limits(side: int) -> Turn:
    matrices = {name: ops.cast(probes.matrix(side), name) for name in recipes.PRECISIONS}
    products = {name: partial(ops.matmul, each, each) for name, each in matrices.items()}
    return lambda: probes.limits(side, products, np.asarray, np.add)


def digit_costs() -> Turn:
    """The operations of one digit's passes, with direct convolutions, and the weights."""
    network = recipes.ERM().build(DIGIT_CLASSES).network
    operations = [
        2 * math.prod(layer.kernel.shape) * math.prod(layer.output.shape[1:-1])
        for layer in network.layers
        if hasattr(layer, "kernel")
    ]
    # Training needs no gradient for the images, and the ascent none for the weights.
    step, ascent = 3 * sum(operations) - operations[0], 2 * sum(operations)
    return lambda: Parts(step=step, ascent=ascent, weights=network.count_params())


def _model(recipe: recipes.Training, network: str | None, shape: tuple[int, ...]) -> FeatureModel:
    segments = isinstance(recipe, recipes.segmentation.ERM)
    if network is None:
        training.start(recipe)
        return recipe.build(SCENE_CLASSES if segments else DIGIT_CLASSES, shape)
    # As a user would, with none of the scripts' settings for the process.
    keras.utils.set_random_seed(recipe.seed)
    own = getattr(keras_networks, network)(shape)
    if isinstance(recipe, recipes.DANN):
        model: FeatureModel = dann.DANN(own, domain_head=dann.domain_head(*recipe.domain_units))
    else:
        model = recipe.wrap(own)
    loss = PixelCrossentropy(data.IGNORED) if segments else cross_entropy()
    model.compile(FusedAdam(recipe.learning_rate), loss)
    return model


def _warm(
    recipe: recipes.Training, network: str | None, x: np.ndarray, y: np.ndarray, **inputs: Any
) -> Any:
    """A model after its first steps and rounds on one batch, which compile it."""
    model: Any = _model(recipe, network, x.shape[1:])
    rows = slice(recipe.batch_size)
    first = {name: array[rows] for name, array in inputs.items()}
    if isinstance(recipe, recipes.Ascending):
        model.min_steps = 1
    recipe.fit(model, x[rows], y[rows], steps_per_epoch=WARM_UP_STEPS, **first)
    if isinstance(recipe, recipes.Ascending):
        model.min_steps = recipe.min_steps
    return model


def _clocked(
    recipe: recipes.Training, model: FeatureModel, x: np.ndarray, y: np.ndarray, steps: int
) -> _Clock:
    recipe.fit(model, x, y, steps_per_epoch=steps, callbacks=[clock := _Clock()])
    return clock

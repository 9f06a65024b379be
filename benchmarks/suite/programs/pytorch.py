"""PyTorch's works. See `product` for what each is, and `Style` for the further arguments."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from domainshift import recipes
from suite.inputs import Images
from suite.programs import probes
from suite.programs.torch_trainer import Style, Trainer
from suite.worker import Parts, Turn, seconds

WARM_UP_STEPS = 2


def fit(
    recipe: recipes.Training,
    source: Images,
    target: Images | None = None,
    network: str | None = None,
    **style: Any,
) -> Turn:
    unlabelled = Style(**style).load(target)[0] if target else None
    trainer, x, y = _warm(recipe, source, network, style, unlabelled)
    return partial(trainer.fit, x, y, unlabelled)


def step(
    recipe: recipes.Training, source: Images, network: str | None = None, **style: Any
) -> Turn:
    trainer, x, y = _warm(recipe, source, network, style)
    return lambda: Parts(step=seconds(trainer.train, x, y, recipe.steps) / recipe.steps)


def step_and_round(recipe: Any, source: Images, network: str | None = None, **style: Any) -> Turn:
    warm = _warm(recipe, source, network, style)
    return partial(_train_and_move, *warm, "image", source.count)


def step_and_ascent(recipe: recipes.segmentation.ADA, source: Images, **style: Any) -> Turn:
    warm = _warm(recipe, source, None, style)
    return partial(_train_and_move, *warm, "ascent", recipe.ascent_steps)


def predict(source: Images, members: int = 1, network: str | None = None, **options: Any) -> Turn:
    style = Style(**options)
    trainers = [Trainer(recipes.ERM(seed=seed), network, style) for seed in range(members)]

    def answer(x: torch.Tensor) -> torch.Tensor:
        logits = torch.stack([trainer.predict(x) for trainer in trainers])
        if members == 1:
            return logits[0]
        return logits[logits.amax(-1).argmax(0), torch.arange(len(x))]

    x = style.load(source)[0]
    answer(x[: style.chunk or recipes.ERM.batch_size])
    return partial(answer, x)


def whole_runs(
    trainings: Sequence[recipes.Training],
    source: Images,
    target: Images | None = None,
    scored: Sequence[Images] = (),
    **options: Any,
) -> Turn:
    """What a script does, with no warm-up: reads the data, and trains and scores each model."""
    style = Style(**options)

    def turn() -> None:
        (x, y), unlabelled = style.load(source), style.load(target)[0] if target else None
        tests = [style.load(each)[0] for each in scored]
        for recipe in trainings:
            trainer = Trainer(recipe, None, style)
            trainer.fit(x, y, unlabelled)
            for test in tests:
                trainer.predict(test)

    return turn


def try_chunks(
    recipe: recipes.ADA, source: Images, network: str | None, chunks: Sequence[int], **style: Any
) -> Turn:
    """A short ascent's time in chunks of each size."""
    short = dataclasses.replace(recipe, ascent_steps=1)
    trainer, x, y = _warm(short, source, network, style)

    def timed(chunk: int) -> float:
        trainer.style = dataclasses.replace(trainer.style, chunk=chunk)
        return min(seconds(trainer.move, x, y) for _ in range(3))

    return lambda: Parts({str(chunk): timed(chunk) for chunk in chunks})


def machine_limits(side: int) -> Turn:
    matrix = torch.from_numpy(probes.matrix(side))
    matrices = {name: matrix.to(getattr(torch, name)) for name in recipes.PRECISIONS}
    products = {name: partial(torch.matmul, each, each) for name, each in matrices.items()}
    return lambda: probes.limits(side, products, torch.from_numpy, torch.add)


def _warm(
    recipe: recipes.Training,
    source: Images,
    network: str | None,
    options: dict[str, Any],
    target: torch.Tensor | None = None,
) -> tuple[Trainer, torch.Tensor, torch.Tensor]:
    style = Style(**options)
    trainer, (x, y) = Trainer(recipe, network, style), style.load(source)
    trainer.train(x, y, WARM_UP_STEPS, target)
    if isinstance(recipe, recipes.Ascending):
        rows = slice(style.chunk or recipe.batch_size)
        trainer.recipe = dataclasses.replace(recipe, ascent_steps=1)
        trainer.move(x[rows], y[rows])
        trainer.recipe = recipe
    return trainer, x, y


def _train_and_move(
    trainer: Trainer, x: torch.Tensor, y: torch.Tensor, part: str, shares: int
) -> Parts:
    steps = trainer.recipe.steps
    parts = Parts(step=seconds(trainer.train, x, y, steps) / steps)
    trainer.freeze()  # once in a whole round, so a short one should not bear it
    parts[part] = seconds(trainer.move, x, y) / shares
    return parts

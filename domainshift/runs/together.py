"""Trains digit runs in groups, as one stacked model each: see `ada.fit_together`."""

import dataclasses
from collections.abc import Callable, Hashable, Iterator, Sequence

from domainshift.errors import UserError
from domainshift.recipes import ADA, ERM, Trained
from domainshift.recipes.classifier import DIGITS
from domainshift.runs.progress import say
from domainshift.runs.run import Run

# The default on an accelerator.
GROUP_SIZE = 16
LARGEST_GROUP = 128


def kind(run: Run) -> Hashable | None:
    """Runs of one kind can train together. None is a run that trains alone."""
    recipe = run.recipe
    if (
        getattr(recipe, "network", None) != DIGITS
        or run.encoding != "raw"
        or run.benchmark.held_out
    ):
        return None
    if type(recipe) is not ERM and not (
        type(recipe) is ADA and recipe.mode == "pooled" and recipe.eta
    ):
        return None
    shared = (field.name for field in dataclasses.fields(ERM) if field.name != "seed")
    return run.benchmark.source, *(getattr(recipe, name) for name in shared)


def partners(run: Run, others: Sequence[Run]) -> list[Run]:
    """Those that can train with `run`. The ones that may share its rounds come first."""

    def distance(other: Run) -> tuple[bool, int, float]:
        seed = other.training.seed
        return seed != run.training.seed, seed, getattr(other.recipe, "gamma", 0)

    own = kind(run)
    return sorted((other for other in others if own and kind(other) == own), key=distance)


def group_size(given: int | None, backend_name: str, accelerated: bool) -> int:
    if given and given > 1 and backend_name != "jax":
        raise UserError(f"Received --together={given}, which needs KERAS_BACKEND=jax.")
    return given or (GROUP_SIZE if accelerated and backend_name == "jax" else 1)


def train(
    runs: Sequence[Run], on_step: Callable[[int], None]
) -> Iterator[tuple[Run, Trained | FloatingPointError]]:
    """Each model is valid until the next is asked for: they share one compiled prediction."""
    import ada
    from ada.together import DivergedError
    from domainshift.runs import training

    training.start()
    source, first, failed = runs[0].benchmark.source, runs[0].training, []
    models = [_as_ada(run).build(source.classes, source.shape) for run in runs]
    try:
        ada.fit_together(
            models,  # type: ignore[arg-type]
            source.lazy_inputs(),
            source.labels,
            steps=first.steps,
            batch_size=first.batch_size,
            on_step=on_step,
        )
    except DivergedError as error:
        failed = error.indices
    shown = models[0]
    for index, (run, model) in enumerate(zip(runs, models, strict=True)):
        shown.set_weights(model.get_weights())
        shown.reports = list(model.reports)
        for report in model.reports:
            say(f"    {report}")
        diverged = FloatingPointError("Training diverged to NaN or infinity.")
        yield run, diverged if index in failed else Trained(shown, {})


def _as_ada(run: Run) -> ADA:
    return ADA(**{"rounds": 0, **dataclasses.asdict(run.training)})

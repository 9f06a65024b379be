"""Turns a trained model into a record and the files beside it. Each function is a `Finish`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from domainshift.recipes import DANN, Trained
from domainshift.runs.encoding import as_layers
from domainshift.runs.job import Result
from domainshift.runs.run import Benchmark, Run

if TYPE_CHECKING:
    import keras

SHOWN_FRAMES = 4
SHOWN_EXAMPLES = 8
EXAMPLES = "examples"


def shown_rows(size: int, most: int = SHOWN_FRAMES) -> np.ndarray:
    """The rows that a picture shows: evenly spaced, so that none is picked by eye."""
    count = min(size, most)
    return (2 * np.arange(count) + 1) * size // (2 * count)


def for_figures(run: Run, data: Benchmark, trained: Trained, started: float) -> Result:
    """The record, and what ensembles and pictures are made from."""
    from domainshift.networks import saved
    from domainshift.runs import probes, training

    answers = training.predict(trained.model.network, data.targets)
    if run.segments:
        arrays = {f"shown/{name}": maps[shown_rows(len(maps))] for name, maps in answers.items()}
    else:
        arrays = {f"logits/{name}": logits for name, logits in answers.items()}
    if reports := getattr(trained.model, "reports", ()):
        arrays[EXAMPLES] = reports[0].examples
    if isinstance(run.recipe, DANN) and data.targets:
        target = next(iter(data.targets.values()))
        measures, drawn = probes.probe(trained.model, data.source, target, not run.recipe.seed)
        trained.measures.update(measures)
        arrays |= drawn
    fields = _validated(training.provenance(run, trained), data, trained.model.network)
    record = training.score(run.benchmark.targets, answers, started, **fields)
    return Result(record, arrays, saved.to_bytes(trained.model.network) if run.segments else None)


def for_export(run: Run, data: Benchmark, trained: Trained, started: float) -> Result:
    """The record and the whole model, which loads without this package."""
    from domainshift.runs import training

    result = whole(run, data, trained.model.network, started, training.provenance(run, trained))
    return result._replace(arrays=_generated(data, trained))


def for_ensemble(run: Run, data: Benchmark, trained: Trained, started: float) -> Result:
    """The record and the network alone, as an ensemble's members share one encoder."""
    from domainshift.networks import saved
    from domainshift.runs import training

    record = training.score({}, {}, started, **training.provenance(run, trained))
    return Result(record, _generated(data, trained), saved.to_bytes(trained.model.network))


def whole(
    run: Run, data: Benchmark, network: "keras.Model", started: float, fields: dict[str, Any]
) -> Result:
    """Scores a network on the encoded `data`, and saves it behind its encoder."""
    from domainshift.networks import assembly, saved
    from domainshift.runs import training

    # In bfloat16, each runtime rounds in its own way, and many processors are slow.
    if run.recipe.members[0].precision != "float32":
        network = saved.in_float32(network)
    fields = _validated(fields, data, network)
    answers = training.predict(network, data.targets)
    record = training.score(run.benchmark.targets, answers, started, **fields)
    return Result(record, {}, saved.to_bytes(assembly.behind(as_layers(run), network)))


def _generated(data: Benchmark, trained: Trained) -> dict[str, np.ndarray]:
    """Some images that the method made, under their originals. Features and rows show nothing."""
    import keras

    source = data.trained_on
    if len(source.shape) != 3:
        return {}
    if reports := getattr(trained.model, "reports", ()):
        return {EXAMPLES: np.asarray(reports[0].examples[:, :SHOWN_EXAMPLES], "float32")}
    if (views := getattr(trained.model, "views", None)) is None:
        return {}
    before = source.inputs(shown_rows(len(source), SHOWN_EXAMPLES))
    after = keras.ops.cast(views(before, training=True), "float32")
    return {EXAMPLES: np.stack([before, keras.ops.convert_to_numpy(after)])}


def _validated(fields: dict[str, Any], data: Benchmark, network: "keras.Model") -> dict[str, Any]:
    from domainshift.runs import training

    if not (held := data.validation):
        return fields
    validation = {"accuracy": training.accuracy(held, network), "size": len(held)}
    return fields | {"measures": fields["measures"] | {"validation": validation}}

"""Examines a finished run's saved model, beside source-only's. Nothing here changes either."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np

from domainshift.assessment import gap, overlap
from domainshift.assessment.naming import short_names
from domainshift.assessment.scores import Scored, scored
from domainshift.assessment.signs import Signs, classes_of, signs_of
from domainshift.data import Domain, SceneTarget, Target
from domainshift.model_file import ModelFile
from domainshift.runs import Benchmark, Record, Run, probes, results, single, training
from domainshift.runs.encoding import encoded

INPUTS, SOURCE_ONLY, MODEL = "The network's inputs", "Source-only", "This model"
# Without labels to score, a segmentation is looked at on this many frames.
PROBED_FRAMES = 60


class Frames(NamedTuple):
    """Some images of one set, and their class maps under each column's title."""

    name: str
    images: np.ndarray
    maps: dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Findings:
    """All that a training's report says.

    Attributes:
        baseline: source-only's record, if it was trained.
        tests: the labelled sets of `--eval`.
        signs: of the unlabelled target, if the training had one and no test scores all of it.
        target, gaps: the set that is compared with the source, and how far it is, by features.
        generated: see `runs.single.generated`.
    """

    run: Run
    record: Record
    baseline: Record | None
    validation: Scored | None
    tests: list[Scored]
    signs: Signs | None
    target: str | None
    gaps: dict[str, gap.Gap]
    generated: np.ndarray | None
    frames: list[Frames]


def examine(run: Run, folder: Path, baseline: Path | None, features: Path) -> Findings:
    """Takes the folders that `runs.single.train` filled for the run and for source-only."""
    training.start()
    data, raw = encoded(run, features), run.benchmark
    places = {SOURCE_ONLY: baseline, MODEL: folder}
    networks = {name: _network(run, place) for name, place in places.items() if place}
    trained_on, adapted_to = overlap.Inputs(raw.trained_on), overlap.Inputs(run.unlabelled)
    tests, frames, short = [], [], short_names(data.targets)
    for name, test in data.targets.items():
        answers, seen = _answers(networks, test), raw.targets[name]
        result = scored(short[name], test, answers[MODEL], answers.get(SOURCE_ONLY))
        tests.append(
            dataclasses.replace(
                result, trained_on=trained_on.count_in(seen), adapted_to=adapted_to.count_in(seen)
            )
        )
        if run.segments:
            frames.append(_frames(test, answers))
    target = data.unlabelled or next(iter(data.targets.values()), None)
    most = PROBED_FRAMES if run.segments else None
    signs = None
    if data.unlabelled and all(test.adapted_to < len(data.unlabelled) for test in tests):
        some = gap.sample(data.unlabelled, most)
        outputs = {name: training.outputs(network, some) for name, network in networks.items()}
        signs = _signs(outputs, networks[MODEL], data)
        if run.segments and not tests:
            frames.append(_frames(some, outputs))
    return Findings(
        run=run,
        record=Record.read(folder / single.RESULT),
        baseline=Record.read(baseline / single.RESULT) if baseline else None,
        validation=_validation(networks, data.validation) if data.validation else None,
        tests=tests,
        signs=signs,
        target=target.title if target else None,
        gaps=_gaps(networks, [gap.sample(d, most) for d in (data.source, target)])
        if target
        else {},
        generated=single.generated(run, folder),
        frames=frames,
    )


_Networks = dict[str, keras.Model]


def _network(run: Run, folder: Path) -> keras.Model:
    """The part behind the encoder, so that a backbone's features are not computed again."""
    whole = ModelFile.read(folder).network
    return whole if run.encoding == "raw" else whole.layers[-1]


def _answers(networks: _Networks, domain: Domain) -> dict[str, np.ndarray]:
    return {name: classes_of(training.outputs(each, domain)) for name, each in networks.items()}


def _validation(networks: _Networks, held_out: Target) -> Scored:
    answers = _answers(networks, held_out)
    return scored("Held-out source", held_out, answers[MODEL], answers.get(SOURCE_ONLY))


def _signs(outputs: dict[str, np.ndarray], network: keras.Model, data: Benchmark) -> Signs:
    source, on_source = data.source, None
    if outputs[MODEL].ndim == 2:
        on_source = training.outputs(network, gap.sample(data.validation or source))
    return signs_of(
        outputs[MODEL], outputs.get(SOURCE_ONLY), on_source, source.labels, source.classes
    )


def _gaps(networks: _Networks, domains: list[Domain]) -> dict[str, gap.Gap]:
    readers = {name: probes.feature_reader(n, domains[0].shape) for name, n in networks.items()}
    if SOURCE_ONLY not in readers and not gap.are_photos(domains[0]):
        readers = {INPUTS: gap.flat, **readers}
    gaps = {name: gap.between(*map(read, domains)) for name, read in readers.items()}
    return {name: found for name, found in gaps.items() if found}


def _frames(domain: Domain, answers: dict[str, np.ndarray]) -> Frames:
    rows = results.shown_rows(len(domain))
    truth = {"Truth": domain.masks(rows)} if isinstance(domain, SceneTarget) else {}
    maps = truth | {name: classes[rows] for name, classes in answers.items()}
    return Frames(domain.title, domain.inputs(rows), maps)

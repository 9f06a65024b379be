"""`generalize` and `adapt` beside the published methods, with ablations and the cost of each.

generalize           10,000 MNIST to the digit targets' test files
generalize_longer    the same, four times as long
generalize_ablation  its parts at a quarter of the length, on the targets' training files
adapt                four digit pairs
adapt_ablation       its parts on reviews and two digit pairs, on the training files
office               Office-31 on a frozen ResNet-50, with adapt's parts
office_source        the same pairs, scored on a fifth of the source that is held out
harm                 where a method could lose: reviews, and targets with a third of the classes
scenes               CamVid from day to dusk
control              ADA against random noise of the same size
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from absl import flags

from domainshift import cli, data, figure1, files, recipes, runs, transfers
from domainshift.data import office as office31
from domainshift.data import scene_shifts
from domainshift.errors import MissingDataError, UserError
from domainshift.leaderboard import HELD_OUT, Board, Score
from domainshift.recipes import beyond, choice, segmentation
from domainshift.runs.progress import say

TARGETS = {"svhn": "SVHN", "mnistm": "MNIST-M", "usps": "USPS"}
PAIRS = (("mnist", "mnistm"), ("mnist", "usps"), ("svhn", "mnist"), ("mnist", "svhn"))
QUARTER, DEVELOPMENT_ROWS = 0.25, 5000
PLAIN, UNSUGGESTED = "Source only", "without the suggested layers"
# The targets whose look suggested a view layer.
SUGGESTING = ("svhn", "mnistm")
# The same network and 10,000 digits. Some of these pick their checkpoint by target accuracy.
PUBLISHED = {
    "ERM": figure1.PUBLISHED_ERM,
    "ADA": figure1.PUBLISHED_ADA,
    "ME-ADA": {"svhn": 42.6, "mnistm": 63.3, "usps": 81.0},
    "RandConv": {"svhn": 57.6, "mnistm": 87.8, "usps": 84.4},
    "Pro-RandConv": {"svhn": 69.7, "mnistm": 82.3, "usps": 93.7},
}
ADAPT_PARTS: dict[str, dict[str, Any]] = {
    "adapt": {},
    "with DANN": {"strength": 0.3},
    "without self-training": {"self_training": 0},
    "without class confusion": {"confusion": 0},
    "without alignment": {"alignment": 0},
}
# As on a table.
NO_DROPOUT = {"without dropout": {"dropout": 0, "confusion": 1, "learning_rate": 1e-3}}

Changes = Mapping[str, Mapping[str, Any]]


@functools.cache
def train(name: str, whole: bool = True) -> data.Source:
    return data.load_source(name, DATA_DIR.value, whole=whole)


@functools.cache
def test(name: str) -> data.Target:
    return data.load_target(name, DATA_DIR.value)


@functools.cache
def photos(name: str) -> data.Source:
    return data.load_office(name, data.existing_folder(DATA_DIR.value))


def run_of(recipe: recipes.Training, benchmark: runs.Benchmark, length: float = 1) -> runs.Run:
    steps = max(4, round(LENGTH.value * length * recipe.steps))
    return runs.Run(dataclasses.replace(recipe, steps=steps), benchmark)


def ours(method: str, benchmark: runs.Benchmark, **changes: Any) -> recipes.Classifier:
    """What `train` would choose. Precision is of no use to the few weights above features."""
    if benchmark.source.shape == (32, 32, 3):
        changes = {"precision": PRECISION.value, **changes}
    return choice.recipe_for(method, benchmark.source, target=benchmark.unlabelled, **changes)


def compared(
    method: str, benchmark: runs.Benchmark, variants: Changes, length: float = 1
) -> dict[str, runs.Run]:
    listed = {label: ours(method, benchmark, **own) for label, own in variants.items()}
    baseline = {PLAIN: ours(method, benchmark).source_only()}
    return {label: run_of(each, benchmark, length) for label, each in (baseline | listed).items()}


def by_target(listed: Mapping[str, runs.Run]) -> dict[str, dict[str, Score]]:
    return {
        label: {data.title_of(name): Score(run, name) for name in run.benchmark.targets}
        for label, run in listed.items()
    }


def by_task(
    tasks: Mapping[str, Mapping[str, runs.Run]], scored: str = "target"
) -> dict[str, dict[str, Score]]:
    rows: dict[str, dict[str, Score]] = {}
    for task, listed in tasks.items():
        for label, run in listed.items():
            rows.setdefault(label, {})[task] = Score(run, scored)
    return rows


def from_mnist(*others: str) -> runs.Benchmark:
    return runs.Benchmark(train("mnist", False), {n: test(n) for n in (*TARGETS, *others)})


def transductive(source: data.Source, target: data.Source) -> runs.Benchmark:
    return runs.Benchmark(source, {"target": target.as_target()}, target.unlabelled)


def generalize() -> Board:
    variants = {"generalize": {}, UNSUGGESTED: {"without": beyond.SUGGESTED}}
    published = {
        label: {title: own[name] for name, title in TARGETS.items()}
        for label, own in PUBLISHED.items()
    }
    rows = by_target(compared("generalize", from_mnist("mnist"), variants))
    caption = "Accuracy on the test files, from 10,000 MNIST digits and ADA's network."
    return Board(caption, rows, published, list(TARGETS.values()))


def generalize_longer() -> Board:
    benchmark = from_mnist("mnist")
    rows = by_target({"generalize": run_of(ours("generalize", benchmark), benchmark, 4)})
    caption = "Accuracy on the test files, at four times the length."
    return Board(caption, rows, mean_of=list(TARGETS.values()))


def generalize_ablation() -> Board:
    targets = {name: train(name).take(slice(DEVELOPMENT_ROWS)).as_target() for name in TARGETS}
    variants: Changes = {
        "generalize": {},
        UNSUGGESTED: {"without": beyond.SUGGESTED},
        "without warps and thickness": {"without": ("RandomWarp", "RandomThickness")},
        "without paint, convolution and blur": {
            "without": ("RandomPaint", "RandomConvolution", "RandomBlur")
        },
        "without standardising": {"standardise": False},
        "with weight averaging": {"averaging": True},
        "with consistency, half the steps": {
            "consistency": 1,
            "steps": beyond.Generalize.steps // 2,
        },
        "with ascent, half the steps": {"ascent": 0.1, "steps": beyond.Generalize.steps // 2},
        "on adapt's network": {"network": beyond.COMPACT, "learning_rate": 2e-3},
    }
    listed = compared(
        "generalize", runs.Benchmark(train("mnist", False), targets), variants, QUARTER
    )
    caption = f"Accuracy on the first {DEVELOPMENT_ROWS:,} training images, at a quarter length."
    return Board(caption, by_target(listed), mean_of=list(TARGETS.values()))


def adapt() -> Board:
    mnist = transfers.without_twins(train("mnist"), train("mnistm"))
    every = {name: test(name) for name in (*TARGETS, "mnist")}
    rows: dict[str, dict[str, Score]] = {}
    for source, target in PAIRS:
        labelled = mnist if source == "mnist" else train(source)
        benchmark = runs.Benchmark(labelled, every, train(target).unlabelled)
        task = f"{data.title_of(source)} → {data.title_of(target)}"
        for label, run in compared("adapt", benchmark, {"adapt": {}}).items():
            rows.setdefault(label, {})[task] = Score(run, target)
            rows.setdefault(f"{label}, on the source's test file", {})[task] = Score(run, source)
        if target in SUGGESTING:
            run = run_of(ours("adapt", benchmark, without=beyond.SUGGESTED), benchmark)
            rows.setdefault(UNSUGGESTED, {})[task] = Score(run, target)
    published = {
        "DANN": {"MNIST → MNIST-M": 76.7, "SVHN → MNIST": 73.9},
        "ADDA": {"MNIST → USPS": 89.4, "SVHN → MNIST": 76.0},
        "About the best": dict(zip(rows[PLAIN], (99.5, 99.5, 99.5, 97.0), strict=True)),
    }
    return Board("Accuracy on the test files, adapting to the training files.", rows, published)


def adapt_ablation() -> Board:
    def parts(source: str, target: str, length: float) -> dict[str, runs.Run]:
        benchmark = transductive(train(source, source != "mnist"), train(target, target != "mnist"))
        return compared("adapt", benchmark, ADAPT_PARTS, length)

    tasks = {
        "Books → kitchen": parts("books", "kitchen", 1),
        "SVHN → MNIST": parts("svhn", "mnist", QUARTER),
        "MNIST → SVHN": parts("mnist", "svhn", QUARTER),
    }
    caption = "Accuracy on the unlabelled training files; 10,000 of MNIST, at a quarter length."
    return Board(caption, by_task(tasks))


def office_pairs() -> dict[str, tuple[data.Source, data.Source]]:
    pairs = itertools.permutations(office31.TITLES, 2)
    return {f"{a[0]} → {b[0]}".upper(): (photos(a), photos(b)) for a, b in pairs}


def office() -> Board:
    tasks = {
        task: compared("adapt", transductive(*pair), ADAPT_PARTS | NO_DROPOUT)
        for task, pair in office_pairs().items()
    }
    means = {"Source only, fine-tuned": 76.1, "DANN, fine-tuned": 82.2, "About the best": 91.4}
    published = {label: {"Mean": mean} for label, mean in means.items()}
    caption = "Accuracy on the unlabelled images of Amazon, DSLR and Webcam; frozen ResNet-50."
    return Board(caption, by_task(tasks), published, list(tasks))


def office_source() -> Board:
    def split(source: data.Source, target: data.Source) -> runs.Benchmark:
        return runs.Benchmark(source, {}, target.unlabelled, runs.held_out_rows(source, 0.2, 0))

    tasks = {
        t: compared("adapt", split(*p), {"adapt": {}} | NO_DROPOUT)
        for t, p in office_pairs().items()
    }
    caption = "Accuracy on a fifth of the source, held out."
    return Board(caption, by_task(tasks, HELD_OUT), mean_of=list(tasks))


def harm() -> Board:
    def third(domain: data.Source) -> data.Source:
        return domain.take(np.flatnonzero(domain.labels < domain.classes // 3))

    reviews = runs.Benchmark(
        train("books"), {"target": test("kitchen")}, train("kitchen").unlabelled
    )
    own = {"target": test("books")}
    benchmarks = {
        "Books → kitchen": reviews,
        "The same, on books": dataclasses.replace(reviews, targets=own),
        **{task: transductive(a, third(b)) for task, (a, b) in office_pairs().items()},
    }
    tasks = {
        task: compared("adapt", each, {"adapt": {}})
        | compared("generalize", each, {"generalize": {}})
        for task, each in benchmarks.items()
    }
    return Board("Accuracy. The Office-31 targets keep their first ten classes.", by_task(tasks))


def scenes() -> Board:
    folder = data.existing_folder(DATA_DIR.value)
    (cells,) = scene_shifts.camvid_grid(["day"], folder, data.SCENE_SIZE).values()
    cell = cells[scene_shifts.UNSEEN]
    benchmark = runs.Benchmark(cell.source, {**cell.targets})
    kinds = {PLAIN: segmentation.ERM, "generalize": segmentation.Generalize}
    rows = {}
    for label, kind in kinds.items():
        run = run_of(kind(backbone="resnet18", precision=PRECISION.value), benchmark, QUARTER)
        rows[label] = {light.title(): Score(run, light) for light in ("dusk", "day")}
    return Board("mIoU on CamVid, trained by day; ResNet-18 at a quarter length.", rows)


def control() -> Board:
    ascent = recipes.ADA(precision=PRECISION.value)
    listed = {
        "ERM": recipes.ERM(precision=PRECISION.value),
        "ADA": ascent,
        "Noise": dataclasses.replace(ascent, direction="random"),
    }
    rows = by_target({label: run_of(each, from_mnist()) for label, each in listed.items()})
    caption = "Accuracy on the test files. Noise gives ADA's changes random signs."
    return Board(caption, rows, mean_of=list(TARGETS.values()))


BOARDS: dict[str, Callable[[], Board]] = {
    board.__name__: board
    for board in (
        generalize,
        generalize_longer,
        generalize_ablation,
        adapt,
        adapt_ablation,
        office,
        office_source,
        harm,
        scenes,
        control,
    )
}
TABLES = flags.DEFINE_list("tables", list(BOARDS), "The tables to make.")
LENGTH = flags.DEFINE_float("length", 1, "Multiplies every schedule.", 1e-4, 100)
DATA_DIR = cli.data_dir_flag()
RUNS = cli.runs_flag()
OUT = cli.out_flag("out/leaderboard")
PRECISION = cli.precision_flag()
EXECUTOR = cli.executor_flags()


def main() -> None:
    chosen, executor = cli.some_of(TABLES, BOARDS), EXECUTOR()
    folder, boards = files.writable_folder(OUT.value), {}
    for name in chosen:
        try:
            boards[name] = BOARDS[name]()
        except MissingDataError as error:
            say(f"The table {name} is left out. {error}")
    if not boards:
        raise UserError("No table's data is available, so there is nothing to train.")
    store = runs.Store(folder / "records")
    note = f"images in {PRECISION.value}" + f"; schedules × {LENGTH.value:g}" * (LENGTH.value != 1)
    try:
        wanted = (run for board in boards.values() for run in board.needed(RUNS.value))
        runs.run_all(wanted, store, executor=executor)
    finally:
        for name, board in boards.items():
            print(board.write(folder / name, store, RUNS.value, note))


if __name__ == "__main__":
    cli.run(main)

"""Trains one model, and writes model.keras, result.json and report.html to --out.

DATA is a folder of class folders, a CSV, an .npz, tfds:NAME or a benchmark's name (mnist, svhn,
mnistm, syn, usps, sample, books, …); a --target needs no labels. With --task=segmentation it is
camvid-day, camvid-dusk, a SYNTHIA sequence, or a folder with images/ and masks/.

Unset flags follow the method and the data. A stopped command goes on from its last checkpoint.
"""

import functools
from collections.abc import Callable
from typing import Any

from absl import flags

from domainshift import cli, data, recipes, reporting, runs
from domainshift.data_flags import DataFlags
from domainshift.errors import UserError
from domainshift.recipes.beyond import VIEW_KINDS
from domainshift.recipes.choice import METHODS

TASK = cli.task_flag()
METHOD: flags.FlagHolder[Any] = flags.DEFINE_enum(
    "method", None, list(METHODS), "Unset, generalize; with a --target, adapt, or dann on pixels."
)
SOURCE = flags.DEFINE_string("source", None, "The labelled DATA to train on.", required=True)
TARGET = flags.DEFINE_string("target", None, "The unlabelled DATA to adapt to.")
EVAL = flags.DEFINE_list("eval", [], "DATA,DATA to score the finished model on.")
OUT = flags.DEFINE_string("out", None, "A folder for this run.", required=True)
DATA = DataFlags()
FEATURES_DIR = cli.features_dir_flag()
GAMMA = flags.DEFINE_list("gamma", ["1"], "ADA: the price of moving. a,b,c trains an ensemble.")
RULE = flags.DEFINE_enum(
    "rule", None, recipes.Ensemble.rules, "ADA: how an ensemble answers: logit, or mean on pixels."
)
VIEWS = flags.DEFINE_enum(
    "views",
    None,
    [*VIEW_KINDS, "none"],
    "Generalize, adapt: what may change. Unset, the data tells.",
)
STRENGTH = cli.strength_flag()
EXECUTOR = cli.executor_flags()
EXTRAS = [
    flags.DEFINE_bool("report", True, "Write report.html once the model is saved."),
    flags.DEFINE_bool("source_only", True, "Also train source-only, for the report to compare."),
    flags.DEFINE_bool("tensorboard", False, "Log the curves to tensorboard/ in --out."),
]

Flags = dict[str, flags.FlagHolder[Any]]
SHARED: Flags = {
    "steps": cli.steps_flag("the method's own, or 800 on the sample"),
    "precision": cli.precision_flag(),
    "seed": flags.DEFINE_integer("seed", 0, "Seed of the weights, batches and validation."),
    "batch_size": flags.DEFINE_integer("batch_size", None, "Examples per domain and step."),
    "learning_rate": flags.DEFINE_float("learning_rate", None, "The optimiser's rate."),
}
DIGIT_NETWORK: Flags = {
    "dropout": flags.DEFINE_float("dropout", None, "Digit network: the rate on its hidden layers."),
    "ridge": flags.DEFINE_float("ridge", None, "Digit network: weight of its kernels' squares."),
}
ADA: Flags = {
    "rounds": flags.DEFINE_integer("K", None, "ADA: rounds of augmentation: 3; segmentation 1."),
    "eta": flags.DEFINE_float("eta", None, "ADA: η; the paper's is 1. Unset, it is calibrated."),
    "ascent_steps": flags.DEFINE_integer(
        "ascent_steps", None, "ADA: steps of each ascent: 15; segmentation 50."
    ),
    "mode": flags.DEFINE_enum(
        "mode", recipes.ADA.mode, ["pooled", "online"], "ADA: grow a pool, or move every batch."
    ),
    "cost": flags.DEFINE_enum(
        "cost", recipes.ADA.cost, ["semantic", "pixel"], "ADA: what the cost compares."
    ),
    "scaling": flags.DEFINE_enum(
        "scaling", recipes.ADA.scaling, ["code", "paper"], "ADA: the released code's or the text's."
    ),
    "entropy": flags.DEFINE_float("entropy", recipes.ADA.entropy, "ADA: 10 gives ME-ADA."),
}
ADDA: Flags = {
    "adapt_steps": flags.DEFINE_integer(
        "adapt_steps", recipes.ADDA.adapt_steps, "ADDA: adversarial steps, after --steps of ERM."
    ),
    "adapt_rate": flags.DEFINE_float("adapt_rate", recipes.ADDA.adapt_rate, "ADDA: their rate."),
}
CLASSES = cli.classes_flag("the source's masks tell")
IGNORE_LABEL = cli.ignore_label_flag("255")

FLAGS_OF_TASK: dict[str, list[flags.FlagHolder[Any]]] = {
    "classification": [
        *DIGIT_NETWORK.values(),
        *ADDA.values(),
        VIEWS,
        DATA.network,
        DATA.fine_tune,
        DATA.label_column,
        DATA.validation,
        FEATURES_DIR,
    ],
    "segmentation": [CLASSES, IGNORE_LABEL],
}
FLAGS_OF_METHOD: dict[str, list[flags.FlagHolder[Any]]] = {
    "generalize": [VIEWS],
    "adapt": [TARGET, VIEWS],
    "erm": [*DIGIT_NETWORK.values()],
    "ada": [*DIGIT_NETWORK.values(), GAMMA, RULE, *ADA.values()],
    "dann": [TARGET, STRENGTH],
    "adda": [TARGET, *DIGIT_NETWORK.values(), *ADDA.values()],
}


def given(*groups: Flags) -> dict[str, Any]:
    values = {name: flag.value for group in (SHARED, *groups) for name, flag in group.items()}
    return {name: value for name, value in values.items() if value is not None}


def ada_recipe(member: Callable[..., recipes.Training], rule: str) -> recipes.Recipe:
    members = [member(gamma=gamma, **given(ADA)) for gamma in cli.numbers(GAMMA)]
    if RULE.present and len(members) == 1:
        raise UserError("--rule belongs to an ensemble; give several values as --gamma=a,b,c.")
    return members[0] if len(members) == 1 else recipes.Ensemble.of(members, RULE.value or rule)


def classifier(benchmark: runs.Benchmark) -> recipes.Recipe:
    recipe = functools.partial(DATA.recipe, METHOD.value, benchmark.source, **given(DIGIT_NETWORK))
    if METHOD.value in ("generalize", "adapt"):
        return recipe(target=benchmark.unlabelled, views=VIEWS.value)
    if METHOD.value == "ada":
        return ada_recipe(recipe, "logit")
    if METHOD.value == "adda":
        return recipe(**given(ADDA))
    return recipe(strengths=tuple(cli.numbers(STRENGTH))) if STRENGTH.present else recipe()


def segmenter() -> recipes.Recipe:
    settings = given({"backbone": DATA.backbone})
    if METHOD.value in ("adapt", "adda"):
        raise UserError(
            f"Received --method={METHOD.value}; segmentation takes generalize, erm, ada or dann."
        )
    if METHOD.value == "generalize":
        return recipes.segmentation.Generalize(**settings)
    if METHOD.value == "ada":
        return ada_recipe(functools.partial(recipes.segmentation.ADA, eta=None, **settings), "mean")
    if METHOD.value == "erm":
        return recipes.segmentation.ERM(**settings)
    if STRENGTH.present:
        settings["strength"], *others = cli.numbers(STRENGTH)
        if others:
            raise UserError(f"Received --strength={STRENGTH.value}; segmentation takes one λ.")
    return recipes.segmentation.DANN(**settings)


def classification() -> runs.Run:
    source = DATA.source(SOURCE.value)
    benchmark = DATA.benchmark(source, TARGET.value, EVAL.value, SHARED["seed"].value)
    return runs.Run(classifier(benchmark), benchmark)


def segmentation() -> runs.Run:
    recipe, unlabelled = segmenter(), None
    size = cli.size(DATA.size) if DATA.size.value else data.SCENE_SIZE
    load = functools.partial(
        data.load_scenes, data_dir=DATA.data_dir.value, ignore_label=IGNORE_LABEL.value, size=size
    )
    source = load(SOURCE.value, "train", classes=cli.classes(CLASSES))
    if TARGET.value:
        unlabelled = data.load_unlabelled_scenes(TARGET.value, DATA.data_dir.value, size=size)
    targets: dict[str, data.Target] = {
        name: load(name, "test", classes=source.class_names).as_target() for name in EVAL.value
    }
    return runs.Run(recipe, runs.Benchmark(source, targets, unlabelled))


def main() -> None:
    with_target = "dann" if TASK.value == "segmentation" else "adapt"
    flags.set_default(METHOD, with_target if TARGET.value else "generalize")
    cli.require_own_flags(TASK, FLAGS_OF_TASK)
    cli.require_own_flags(METHOD, FLAGS_OF_METHOD)
    executor = EXECUTOR()
    run = segmentation() if TASK.value == "segmentation" else classification()
    extras = {flag.name: flag.value for flag in EXTRAS}
    reporting.train(run, OUT.value, executor, FEATURES_DIR.value, **extras)


if __name__ == "__main__":
    cli.run(main)

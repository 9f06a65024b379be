"""Digits and traffic signs (Ganin et al., 2016).

Draws the accuracies, the proxy A-distance, and t-SNE pictures before and after adaptation.
With --data=sample, built-in stand-ins take the place of the digit sets.
"""

import dataclasses
import functools

from domainshift import cli, data, recipes, transfers
from domainshift.errors import MissingDataError
from domainshift.transfers import ADAPTED, SOURCE_ONLY, Table, Transfer

RECIPES = {
    "mnist-mnistm": recipes.dann.MNIST,
    "svhn-mnist": recipes.dann.SVHN,
    "mnist-usps": recipes.dann.SVHN,
    "syn-svhn": recipes.dann.SYN,
    "synsigns-gtsrb": recipes.dann.SIGNS,
}
PUBLISHED = {
    SOURCE_ONLY: {"mnist-mnistm": 52.3, "svhn-mnist": 54.9, "syn-svhn": 86.7, "synsigns-gtsrb": 79},
    ADAPTED: {"mnist-mnistm": 76.7, "svhn-mnist": 73.9, "syn-svhn": 91.1, "synsigns-gtsrb": 88.7},
}
STAND_INS = dict(
    zip(data.DIGIT_TARGETS, data.SAMPLE_TARGETS, strict=True), mnist=data.SAMPLE_SOURCE
)

DATA = cli.data_flag()
DATA_DIR = cli.data_dir_flag()
TASKS = {task: " → ".join(map(data.title_of, task.split("-"))) for task in RECIPES}
COMMAND = transfers.Command("digits", TASKS)


def spec(name: str) -> str:
    if DATA.value == "sample" and name not in STAND_INS:
        raise MissingDataError("The sample has no traffic signs.")
    return STAND_INS[name] if DATA.value == "sample" else name


@functools.cache
def train(name: str) -> data.Source:
    return data.load_source(spec(name), cli.data_dir_unless_sample(DATA, DATA_DIR), whole=True)


def load(task: str) -> Transfer:
    source, target = task.split("-")
    transfer = Transfer(
        train(source), data.load_target(spec(target), DATA_DIR.value), train(target)
    )
    if task == "mnist-mnistm":
        return transfer._replace(source=transfers.without_twins(train(source), train(target)))
    return transfer


def main() -> None:
    on_sample = DATA.value == "sample"
    short = {t: dataclasses.replace(r, steps=recipes.SAMPLE_STEPS) for t, r in RECIPES.items()}
    table = (
        Table("digits", "Stand-ins", short)
        if on_sample
        else Table("digits", "Digits and signs", RECIPES, PUBLISHED)
    )
    COMMAND.make("DANN: accuracy on the target", [table], load)

    from domainshift.report import features

    finished = {method: COMMAND.finished(table, method) for method in (SOURCE_ONLY, ADAPTED)}
    pictures = {
        f"{task}: {method}": functools.partial(COMMAND.store.array, finished[method][task][0])
        for task in finished[ADAPTED]
        for method in finished
    }
    COMMAND.save("_tsne", features.draw_embeddings(pictures), features.table(pictures))


if __name__ == "__main__":
    cli.run(main)

"""Two moons (Ganin et al., 2016): the target is the source, rotated.

Draws the accuracies, and each network's label boundary, features, domain classifier and units.
"""

import functools
import math

from absl import flags

from domainshift import cli, data, recipes, transfers
from domainshift.errors import UserError
from domainshift.transfers import ADAPTED, SOURCE_ONLY, Table, Transfer

DEGREES = flags.DEFINE_float("degrees", 35, "The target's rotation.")
TASK = "moons-rotated"
COMMAND = transfers.Command("moons", {TASK: "Moons → rotated moons"})

SIZE, TEST_SIZE = 150, 2000


def load(task: str) -> Transfer:
    if not math.isfinite(DEGREES.value):
        raise UserError(f"Received --degrees={DEGREES.value}; expected a finite angle.")
    return Transfer(
        data.make_moons(SIZE, 0, seed=1),
        data.make_moons(TEST_SIZE, DEGREES.value, seed=4).as_target(),
        data.make_moons(SIZE, DEGREES.value, seed=2),
    )


def main() -> None:
    table = Table("moons", f"Rotated by {DEGREES.value:g}°", {TASK: recipes.dann.MOONS})
    COMMAND.make("Two moons: accuracy on the target", [table], load)

    from domainshift.report import features

    models = {
        method: functools.partial(COMMAND.store.array, seeds[0])
        for method in (SOURCE_ONLY, ADAPTED)
        for seeds in COMMAND.finished(table, method).values()
    }
    COMMAND.save("_plane", features.draw_plane(models), features.table(models))


if __name__ == "__main__":
    cli.run(main)

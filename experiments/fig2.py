"""Figure 2 of Volpi et al. (2018): segmentation of street scenes in unseen places and light.

  synthia  Highway and New York to the other places, for each training condition
  camvid   day to dusk and dusk to day, with DANN and the ensemble rules as well

Also draws a sheet of frames and what the ascent did. A stopped command goes on where it was.
"""

from typing import Any

from absl import flags

from domainshift import cli, data, files
from domainshift.data import scene_shifts as shifts
from domainshift.figure2 import Figure2
from domainshift.recipes.segmentation import ADA, DANN, ERM
from domainshift.report.panels import BLUE, GREEN, RED, YELLOW, Bar

DATASET = flags.DEFINE_enum("dataset", "synthia", ["synthia", "camvid"], "The scenes.")
DATA_DIR = flags.DEFINE_string("data_dir", None, "The folder that holds them.", required=True)
SOURCES = flags.DEFINE_list("sources", None, "What to train on: highway,newyork or day,dusk.")
RUNS = cli.runs_flag()
OUT = cli.out_flag("out/figure2")
BACKBONE = cli.backbone_flag()
SIZE = cli.size_flag()
STEPS = cli.steps_flag(f"{ERM.steps:,}")
ASCENT_STEPS = flags.DEFINE_integer("ascent_steps", ADA.ascent_steps, "Steps of the ascent.")
PRECISION = cli.precision_flag()
EXECUTOR = cli.executor_flags()


def main() -> None:
    steps, size, on_camvid = STEPS.value or ERM.steps, cli.size(SIZE), DATASET.value == "camvid"
    executor = EXECUTOR()
    shared: dict[str, Any] = {
        "backbone": BACKBONE.value,
        "steps": steps,
        "precision": PRECISION.value,
    }
    ascent = {"ascent_steps": ASCENT_STEPS.value, **shared}
    bars = [
        Bar("ERM", ERM(**shared), RED),
        Bar(f"ADA\nη={ADA.eta:g}", ADA(**ascent), YELLOW),
        Bar("ADA\ncalibrated", ADA(eta=None, **ascent), BLUE),
    ]
    folder, data_dir = files.writable_folder(OUT.value), data.existing_folder(DATA_DIR.value)
    if on_camvid:
        bars.append(Bar("DANN", DANN(**shared), GREEN))
        grid = shifts.camvid_grid(cli.some_of(SOURCES, shifts.CAMVID_SHIFTS), data_dir, size)
    else:
        grid = shifts.synthia_grid(cli.some_of(SOURCES, shifts.SYNTHIA_SOURCES), data_dir, size)
        print(f"Rows with data: {'; '.join(grid)}.")
    notes = sorted({cell.source.note for row in grid.values() for cell in row.values()} - {""})
    setting = (
        f"{'CamVid' if on_camvid else 'SYNTHIA'} at {size[0]}×{size[1]}, {BACKBONE.value}, "
        f"{steps:,} steps, {ASCENT_STEPS.value} ascent steps (the paper: resnet50, "
        f"{ADA.ascent_steps}), {PRECISION.value}, {RUNS.value} run{'s' * (RUNS.value > 1)}"
    )
    columns = [shifts.UNSEEN, shifts.SEEN] if on_camvid else shifts.CONDITIONS
    stem = folder / ("fig2_camvid" if on_camvid else "fig2")
    setting = "\n".join([setting, *notes])
    Figure2(grid, columns, bars, RUNS.value, setting, stem, executor).make(on_camvid)


if __name__ == "__main__":
    cli.run(main)

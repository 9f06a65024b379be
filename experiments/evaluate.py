"""Scores a saved model, and writes result.json to --out.

DATA is a folder of class folders, a CSV, an .npz, tfds:NAME or a benchmark's name, and is read as
the model's training data was. With --task=segmentation it is camvid-day, camvid-dusk, a SYNTHIA
sequence, or a folder with images/ and masks/.
In the model's own folder, the scores are added to the training's result.
"""

import functools

from absl import flags

from domainshift import cli, data
from domainshift.deploy.evaluation import evaluate
from domainshift.errors import UserError
from domainshift.model_file import ModelFile

MODEL = cli.model_flag()
EVAL = flags.DEFINE_list("eval", None, "DATA,DATA to score the model on.", required=True)
OUT = flags.DEFINE_string("out", None, "A folder for result.json.", required=True)
DATA_DIR = cli.data_dir_flag()
TASK = cli.task_flag()
CLASSES = cli.classes_flag("the training's")
IGNORE_LABEL = cli.ignore_label_flag("the training's")


def target(model: ModelFile, name: str) -> data.Target:
    if model.segments != (TASK.value == "segmentation"):
        task = "segmentation" if model.segments else "classification"
        raise UserError(f"Received --task={TASK.value}, but the model needs --task={task}.")
    if not model.segments:
        return data.load_target(name, DATA_DIR.value, like=model.form)
    height, width, _ = model.form.shape
    scenes = data.load_scenes(
        name,
        "test",
        DATA_DIR.value,
        classes=cli.classes(CLASSES) or (model.form.class_names if model.card else model.classes),
        ignore_label=IGNORE_LABEL.value if IGNORE_LABEL.present else model.card.get("ignore_label"),
        size=(height, width),
    )
    return scenes.as_target()


def main() -> None:
    if not EVAL.value:
        raise UserError("--eval is empty; expected DATA,DATA.")
    cli.require_own_flags(TASK, {"segmentation": [CLASSES, IGNORE_LABEL]})
    model = ModelFile.read(MODEL.value)
    evaluate(model, EVAL.value, functools.partial(target, model), OUT.value)


if __name__ == "__main__":
    cli.run(main)

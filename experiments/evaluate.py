"""Scores a saved model, and writes result.json to --out.

DATA is mnist, svhn, mnistm, syn, usps, sample, or an .npz with `image` and `label`. With
--task=segmentation it is camvid-day, camvid-dusk, a SYNTHIA sequence, or a folder with images/ and
masks/, resized to the model's input.
In the model's own folder, the scores are added to the training's result.
"""

from absl import flags

from domainshift import cli, data
from domainshift.errors import UserError
from domainshift.runs import single

MODEL = flags.DEFINE_string("model", None, "A model.keras from `train`.", required=True)
EVAL = flags.DEFINE_list("eval", None, "DATA,DATA to score the model on.", required=True)
OUT = flags.DEFINE_string("out", None, "A folder for result.json.", required=True)
DATA_DIR = cli.data_dir_flag()
TASK = cli.task_flag()
CLASSES = cli.classes_flag("the training's")
IGNORE_LABEL = cli.ignore_label_flag("the training's")


def target(name: str, model: single.Signature) -> data.Target:
    if model.segments != (TASK.value == "segmentation"):
        task = "segmentation" if model.segments else "classification"
        raise UserError(f"Received --task={TASK.value}, but the model needs --task={task}.")
    if not model.segments:
        return data.load_target(name, DATA_DIR.value)
    scenes = data.load_scenes(
        name,
        "test",
        DATA_DIR.value,
        classes=cli.classes(CLASSES) or model.source.get("class_names", model.classes),
        ignore_label=IGNORE_LABEL.value
        if IGNORE_LABEL.present
        else model.source.get("ignore_label"),
        size=(model.input[0] or data.SCENE_SIZE[0], model.input[1] or data.SCENE_SIZE[1]),
    )
    return scenes.as_target()


def main() -> None:
    if not EVAL.value:
        raise UserError("--eval is empty; expected DATA,DATA.")
    cli.require_own_flags(TASK, {"segmentation": [CLASSES, IGNORE_LABEL]})
    single.evaluate(MODEL.value, EVAL.value, target, OUT.value)


if __name__ == "__main__":
    cli.run(main)

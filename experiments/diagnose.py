"""Says how far apart two domains are, and what to try.

Writes diagnosis.html and target_examples.csv to --out. DATA is as for `train`, and the --target
needs no labels. It compares a --model's features, or else a frozen backbone's for photos, the
pixels of small images and the columns of a table.
"""

from pathlib import Path

from absl import flags

from domainshift import cli, data, files
from domainshift.assessment.advice import advice
from domainshift.data.images import PHOTO_SIDE
from domainshift.errors import UserError
from domainshift.model_file import ModelFile
from domainshift.recipes import BACKBONES
from domainshift.report import diagnosis_page, page
from domainshift.runs import single
from domainshift.runs.progress import say

SOURCE = flags.DEFINE_string("source", None, "The labelled DATA to train on.", required=True)
TARGET = flags.DEFINE_string("target", None, "The DATA that the model will meet.", required=True)
OUT = flags.DEFINE_string("out", None, "A folder for the diagnosis.", required=True)
MODEL = flags.DEFINE_string("model", None, "Compare the features of this model from `train`.")
BACKBONE = flags.DEFINE_enum("backbone", None, BACKBONES, "Compare this network's features.")
SIZE = flags.DEFINE_list("size", None, "HEIGHT,WIDTH to resize images to. Unset, as in `train`.")
LABEL_COLUMN = flags.DEFINE_string("label_column", None, "As in `train`.")
SAMPLE = flags.DEFINE_integer(
    "sample", None, "Examples to draw from each domain: 1,000, or 300 photos.", lower_bound=10
)
DATA_DIR = cli.data_dir_flag()
FEATURES_DIR = cli.features_dir_flag()


def as_the_model_reads(model: ModelFile) -> data.Domain:
    for flag in (BACKBONE, SIZE, LABEL_COLUMN):
        if flag.present:
            raise UserError(f"Received --model with --{flag.name}; the model decides that itself.")
    if model.segments:
        raise UserError(
            f"{model.path} gives a class for each pixel; `diagnose` expects a classifier. Its "
            "training's report compares the domains."
        )
    source = data.load_unlabelled(SOURCE.value, DATA_DIR.value, like=model.form)
    model.require_fit(source.inputs(slice(2)))
    return source


def as_train_reads() -> data.Source:
    size = (PHOTO_SIDE, PHOTO_SIDE) if BACKBONE.value else None
    source = data.load_source(
        SOURCE.value,
        DATA_DIR.value,
        size=cli.size(SIZE, step=1) if SIZE.value else size,
        label_column=LABEL_COLUMN.value,
    )
    if BACKBONE.value and len(source.shape) == 1:
        raise UserError(f"{source.name} is a table; a backbone reads images. Leave out --backbone.")
    return source


def train_flags(form: data.Form, features: Path) -> dict[str, object]:
    same = SOURCE, TARGET, DATA_DIR, BACKBONE
    return {flag.name: flag.value for flag in same} | {
        "size": ",".join(SIZE.value or ()),
        "label_column": form.label_column,
        "features_dir": features.is_dir() and features,
        "out": Path(OUT.value, "run"),
    }


def main() -> None:
    if missing := page.missing_libraries():
        raise UserError(f"`diagnose` needs more libraries. Run: pip install {' '.join(missing)}")
    folder = files.writable_folder(OUT.value)
    diagnosis_page.require_free(folder)
    if model := ModelFile.read(MODEL.value) if MODEL.value else None:
        source, form = as_the_model_reads(model), model.form
    else:
        source = labelled = as_train_reads()
        form = labelled.form
    target = data.load_unlabelled(TARGET.value, DATA_DIR.value, like=form)
    features = single.features_folder(folder, FEATURES_DIR.value)

    from domainshift.assessment.diagnosis import diagnose

    found = diagnose(
        source, target, features, model=model, backbone=BACKBONE.value, most=SAMPLE.value
    )
    distance = found.gap.a_distance
    advised = advice(distance, found.unfamiliar, len(target), train_flags(form, features))
    verb = "Replaced" if (folder / diagnosis_page.PAGE).exists() else "Wrote"
    diagnosis_page.write(folder, found, advised)
    say(f"{advised.headline} In {found.lens.name}, the A-distance is {distance.value:.2f} of 2.")
    say("\n".join([*(f"- {step}" for step in advised.steps), "", f"  {advised.command}", ""]))
    say(f"{verb} {folder / diagnosis_page.PAGE} and {folder / diagnosis_page.SHEET}.")


if __name__ == "__main__":
    cli.run(main)

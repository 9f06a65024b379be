"""Writes a CSV of each example's file, class and confidence.

DATA is a folder of images, one image, a CSV, an .npz, tfds:NAME or a benchmark's name. It needs no
labels, and is read as the model's training data was.
"""

from absl import flags

from domainshift import cli
from domainshift.deploy.prediction import predict
from domainshift.model_file import ModelFile

MODEL = cli.model_flag()
INPUT = flags.DEFINE_string("input", None, "The DATA to classify.", required=True)
OUT = flags.DEFINE_string("out", None, "A .csv file: new, or earlier predictions.", required=True)
DATA_DIR = cli.data_dir_flag()


def main() -> None:
    predict(ModelFile.read(MODEL.value), INPUT.value, OUT.value, DATA_DIR.value)


if __name__ == "__main__":
    cli.run(main)

"""Writes a plain model.keras and a SavedModel, which load without this package.

domainshift.json beside them has the input's shape and the class names.
"""

from absl import flags

from domainshift import cli
from domainshift.deploy.export import export
from domainshift.model_file import ModelFile

MODEL = cli.model_flag()
OUT = flags.DEFINE_string("out", None, "A new or empty folder.", required=True)


def main() -> None:
    export(ModelFile.read(MODEL.value), OUT.value)


if __name__ == "__main__":
    cli.run(main)

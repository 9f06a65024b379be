"""The flags that say how to read any DATA and which network to train on it, and what they load."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from absl import flags

from domainshift import cli, data, runs
from domainshift.data.benchmarks import BENCHMARKS
from domainshift.data.images import PHOTO_SIDE
from domainshift.data.preparation import SIDE
from domainshift.data.sample import SAMPLES
from domainshift.errors import UserError
from domainshift.model_file import ModelFile
from domainshift.recipes import BACKBONES, Classifier, choice

# `--help` then lists the flags below under the script that asks for them.
flags.disclaim_key_flags()

VALIDATION = 0.1


class DataFlags:
    """Making one defines the flags. Its methods read them, once they are parsed."""

    def __init__(self) -> None:
        self.data_dir = cli.data_dir_flag()
        self.label_column = flags.DEFINE_string(
            "label_column", None, "A CSV's column of classes, unless its name is a usual one."
        )
        self.size = flags.DEFINE_list(
            "size",
            None,
            "HEIGHT,WIDTH to resize images to. Unset, 32,32 for small ones, 224,224 for photos "
            "and 192,320 for segmentation.",
        )
        self.network = flags.DEFINE_string(
            "network",
            None,
            f"Your own .keras file, or one of {', '.join(choice.NETWORKS)}. Unset, it follows the "
            "source.",
        )
        self.backbone = flags.DEFINE_enum(
            "backbone", None, BACKBONES, f"The pretrained network. Photos get {choice.BACKBONE}."
        )
        self.fine_tune = flags.DEFINE_bool(
            "fine_tune", False, "Train the backbone too, which takes hours without a GPU."
        )
        self.validation = flags.DEFINE_float(
            "validation",
            None,
            f"The share of each class to hold out and report on. Unset, {VALIDATION}, but 0 for a "
            "benchmark's name.",
        )

    def source(self, spec: str) -> data.Source:
        """At the size that the network takes."""
        return data.load_source(
            spec, self.data_dir.value, size=self._size(), label_column=self.label_column.value
        )

    def benchmark(
        self,
        source: data.Source,
        target: str | None = None,
        evaluated: Sequence[str] = (),
        seed: int = 0,
    ) -> runs.Benchmark:
        """The other DATA is read as the source was. `seed` draws the validation examples."""
        share, folder, form = self.validation.value, self.data_dir.value, source.form
        if share is None:
            share = 0 if source.name in {*BENCHMARKS, *SAMPLES} else VALIDATION
        held_out = runs.held_out_rows(source, share, seed)
        unlabelled = data.load_unlabelled(target, folder, like=form) if target else None
        targets = {name: data.load_target(name, folder, like=form) for name in evaluated}
        return runs.Benchmark(source, targets, unlabelled, held_out)

    def recipe(self, method: str, source: data.Source, **settings: Any) -> Classifier:
        """See `recipes.choice.recipe_for`."""
        if self._file:
            from domainshift.networks import own

            own.require_fit(self._file.network, source.shape, str(self._file.path))
            if (columns := self._file.form.columns) and columns != source.columns:
                raise UserError(
                    f"{source.name} has the columns {list(source.columns)}; {self._file.path} "
                    f"was trained on {list(columns)}. Give those, in that order."
                )
        return choice.recipe_for(
            method,
            source,
            network=self._file.content if self._file else self.network.value,
            backbone=self.backbone.value,
            fine_tune=self.fine_tune.value,
            **settings,
        )

    @cached_property
    def _file(self) -> ModelFile | None:
        given = self.network.value
        return ModelFile.read(given) if given and Path(given).suffix == ".keras" else None

    def _size(self) -> tuple[int, int] | None:
        if self.size.value:
            return cli.size(self.size, step=1)
        if self._file:
            from domainshift.networks import own

            height, width, *_ = (*own.input_shape(self._file.network, str(self._file.path)), None)
            return (height, width) if height and width else None
        if self.backbone.value or self.fine_tune.value:
            return PHOTO_SIDE, PHOTO_SIDE
        return (SIDE, SIDE) if self.network.value in choice.FOR_IMAGES else None

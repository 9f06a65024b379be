"""What every script shares: its start, its errors and its common flags."""

import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NoReturn

from absl import app, flags

from domainshift import runs
from domainshift.data import SCENE_SIZE
from domainshift.errors import UserError
from domainshift.recipes import PAPER_STEPS, PRECISIONS, SAMPLE_STEPS, segmentation
from domainshift.runs.progress import quiet_backend
from domainshift.runs.resources import collect_garbage_rarely
from domainshift.runs.together import GROUP_SIZE, LARGEST_GROUP

# `--help` then lists the flags below under the script that asks for them.
flags.disclaim_key_flags()


def run(main: Callable[[], None]) -> NoReturn:
    """Parses the flags and runs `main`. What a user can mend ends in one message."""
    quiet_backend()
    collect_garbage_rarely()

    def guarded(arguments: list[str]) -> None:
        try:
            if arguments[1:]:
                raise UserError(f"Received {arguments[1:]}; expected only flags, as --name=value.")
            main()
        except (UserError, FloatingPointError, OSError) as error:
            sys.exit(f"Error: {error}")
        except KeyboardInterrupt:
            print("Stopped.", file=sys.stderr)
            sys.exit(130)

    app.run(guarded)


def executor_flags() -> Callable[[], runs.Executor]:
    """Defines the flags that say where to train. Gives the function that reads them."""
    kind = flags.DEFINE_enum(
        "executor", "local", ["local", "ray"], "Train on this machine, or on a Ray cluster."
    )
    address = flags.DEFINE_string("address", "", "Ray: the HOST:PORT of the cluster's head.")
    workers = flags.DEFINE_integer(
        "workers",
        None,
        "Runs to train side by side. Unset, as many as the cores and the memory have room for.",
        lower_bound=1,
    )
    together = flags.DEFINE_integer(
        "together",
        None,
        f"JAX: digit runs that a worker trains as one stack. Unset, {GROUP_SIZE} on a GPU, else 1.",
        lower_bound=1,
        upper_bound=LARGEST_GROUP,
    )

    def executor() -> runs.Executor:
        require_own_flags(kind, {"ray": [address]})
        if kind.value == "ray":
            return runs.Cluster(address.value, workers.value, together.value)
        return runs.Local(workers.value, together.value)

    return executor


def data_dir_flag() -> flags.FlagHolder[str | None]:
    return flags.DEFINE_string(
        "data_dir",
        None,
        "A folder that holds the data sets. Without it, what can be is downloaded.",
    )


def model_flag() -> flags.FlagHolder[str]:
    text = "A model.keras from `train`, or its folder."
    return flags.DEFINE_string("model", None, text, required=True)


def features_dir_flag() -> flags.FlagHolder[str | None]:
    text = "Keeps a frozen backbone's features, for runs to share. Unset, features/ in --out."
    return flags.DEFINE_string("features_dir", None, text)


def precision_flag() -> flags.FlagHolder[str]:
    return flags.DEFINE_enum(
        "precision", "float32", list(PRECISIONS), "bfloat16 is faster, and changes the results."
    )


def steps_flag(
    default: str = f"{PAPER_STEPS:,}, or {SAMPLE_STEPS} on the sample",
) -> flags.FlagHolder[int | None]:
    return flags.DEFINE_integer(
        "steps", None, f"Training steps per model: {default}.", lower_bound=1
    )


def runs_flag(paper: int | None = None) -> flags.FlagHolder[int]:
    text = f"Seeds per bar; the paper has {paper}." if paper else "Seeds per bar."
    return flags.DEFINE_integer("runs", 1, text, lower_bound=1, upper_bound=1000)


def out_flag(default: str) -> flags.FlagHolder[str]:
    return flags.DEFINE_string("out", default, "Folder for figures and records.")


def data_flag() -> flags.FlagHolder[str]:
    return flags.DEFINE_enum(
        "data", "real", ["real", "sample"], "The benchmarks, or the built-in offline sample."
    )


def data_dir_unless_sample(
    data: flags.FlagHolder[str], data_dir: flags.FlagHolder[str | None]
) -> str | None:
    if data.value == "sample" and data_dir.value:
        raise UserError("Received both --data=sample and --data_dir; expected one of them.")
    return data_dir.value


def strength_flag() -> flags.FlagHolder[Any]:
    return flags.DEFINE_list(
        "strength", None, "DANN's λ. Reverse validation chooses among a,b,c; 0 is source-only."
    )


def numbers(flag: flags.FlagHolder[Any]) -> list[float]:
    """The values of a list flag."""
    try:
        return [float(value) for value in flag.value or [""]]
    except ValueError:
        raise UserError(
            f"Received --{flag.name}={flag.value}; expected numbers, as 1,0.1."
        ) from None


def some_of(flag: flags.FlagHolder[Any], known: Collection[str]) -> list[str]:
    """The values of a list flag, each once. Unset, all that are known."""
    chosen = list(dict.fromkeys(known if flag.value is None else flag.value))
    if not chosen or not set(chosen) <= set(known):
        raise UserError(f"Received --{flag.name}={chosen}; expected some of {','.join(known)}.")
    return chosen


def task_flag() -> flags.FlagHolder[str]:
    return flags.DEFINE_enum(
        "task",
        "classification",
        ["classification", "segmentation"],
        "A class per example or pixel.",
    )


def classes_flag(unset: str) -> flags.FlagHolder[Any]:
    return flags.DEFINE_list(
        "classes", None, f"Segmentation: their count or names. Unset, {unset}."
    )


def classes(flag: flags.FlagHolder[Any]) -> int | list[str] | None:
    names = flag.value
    return int(names[0]) if names and len(names) == 1 and names[0].isdecimal() else names


def ignore_label_flag(unset: str) -> flags.FlagHolder[int | None]:
    return flags.DEFINE_integer(
        "ignore_label", None, f"Segmentation: unlabelled pixels' value in masks/. Unset, {unset}."
    )


def require_own_flags(
    choice: flags.FlagHolder[str], flags_of: Mapping[str, Sequence[flags.FlagHolder[Any]]]
) -> None:
    """Refuses a flag that the chosen method or task would ignore."""
    for flag in (flag for own in flags_of.values() for flag in own if flag.present):
        owners = [name for name, own in flags_of.items() if any(f is flag for f in own)]
        if choice.value not in owners:
            raise UserError(
                f"--{flag.name} belongs to --{choice.name}={' or '.join(owners)}; received "
                f"--{choice.name}={choice.value}."
            )


def backbone_flag() -> flags.FlagHolder[str]:
    default = segmentation.ERM.backbone
    return flags.DEFINE_enum(
        "backbone", default, list(segmentation.BACKBONES), "Segmentation: the pretrained network."
    )


def size_flag() -> flags.FlagHolder[Any]:
    default = [str(side) for side in SCENE_SIZE]
    return flags.DEFINE_list("size", default, "Segmentation: HEIGHT,WIDTH to resize frames to.")


def size(flag: flags.FlagHolder[Any], step: int = segmentation.SIDE_STEP) -> tuple[int, int]:
    sides, most = numbers(flag), segmentation.LARGEST_SIDE
    if len(sides) != 2 or not all(0 < side <= most and side % step == 0 for side in sides):
        raise UserError(
            f"Received --size={','.join(flag.value)}; expected HEIGHT,WIDTH in multiples of "
            f"{step}, up to {most:,}."
        )
    return int(sides[0]), int(sides[1])

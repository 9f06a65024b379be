"""Kills `train` at random moments, and checks that it ends as an unbroken run does.

After each kill, every file under its final name must be whole, and no finished record may change.
"""

import os
import random
import shlex
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from absl import app, flags

from domainshift.model_file import ModelFile
from domainshift.runs import Record
from feature_model import checkpoint_folder

KILLS = flags.DEFINE_integer("kills", 20, "How often to kill.")
SEED = flags.DEFINE_integer("seed", 0, "Seed of the moments.")
DATA = flags.DEFINE_enum("data", "table", ["table", "photos"], "Generated. Photos get ResNet-18.")
TRAIN = flags.DEFINE_string(
    "train", "--method=ada --steps=1500 --noreport", "More flags for `train`."
)
CHECKPOINT_SECONDS = "0.2"


def write_data(folder: Path) -> list[str]:
    generator, label = np.random.default_rng(0), np.arange(900) % 3
    if DATA.value == "photos":
        image = (
            generator.integers(200, size=(900, 32, 32, 3))
            + 20 * np.eye(3, dtype=int)[label, None, None]
        )
        np.savez(path := folder / "source.npz", image=image.astype("uint8"), label=label)
        return [f"--source={path}", f"--eval={path}", "--backbone=resnet18", "--size=96,96"]
    rows = np.column_stack([generator.normal(size=(900, 3)) + np.eye(3)[label], label])
    np.savetxt(path := folder / "source.csv", rows, "%g", ",", header="a,b,c,label", comments="")
    return [f"--source={path}", f"--eval={path}"]


def finishes(arguments: list[str], out: Path, seconds: float | None = None) -> bool:
    """False if it had to be killed."""
    command = [sys.executable, "-m", "domainshift_experiments", "train", *arguments, f"--out={out}"]
    environment = os.environ | {"ADA_DANN_CHECKPOINT_SECONDS": CHECKPOINT_SECONDS}
    try:
        done = subprocess.run(command, env=environment, timeout=seconds, capture_output=True)
    except subprocess.TimeoutExpired:
        return False
    require(done.returncode == 0, done.stderr.decode())
    return True


def require(holds: bool, failure: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {failure}")


def require_whole(out: Path) -> None:
    for path in out.glob(f"*.checkpoints/*/{checkpoint_folder.CHECKPOINT}"):
        checkpoint_folder.read(path.parent)
    for path in (*out.glob("features/*.npy"), *out.glob("features/*.parts/*.npy")):
        np.load(path)
    if (out / "model.keras").exists():
        with zipfile.ZipFile(out / "model.keras") as archive:
            require(archive.testzip() is None, f"{out} has a damaged model")
    if (out / "result.json").exists():
        named = Record.read(out / "result.json").model_sha256
        require(named == ModelFile.read(out).sha256, f"{out} has the record of another model")


def outcome(out: Path) -> list[Any]:
    record, weights = Record.read(out / "result.json"), ModelFile.read(out).network.get_weights()
    return [
        record.key,
        record.accuracy,
        record.measures,
        record.rounds,
        *map(np.ndarray.tobytes, weights),
    ]


def main(_: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, moments = Path(name), random.Random(SEED.value)
        arguments, started = write_data(folder) + shlex.split(TRAIN.value), time.monotonic()
        finishes(arguments, folder / "unbroken")
        seconds, kills, outs = time.monotonic() - started, 0, [folder / "0"]
        while kills < KILLS.value:
            out, moment = outs[-1], moments.uniform(0, seconds)
            record = out / "result.json"
            before = record.read_bytes() if record.exists() else None
            if finishes(arguments, out, moment):
                outs.append(folder / str(len(outs)))
            else:
                kills += 1
                left = sorted(path.suffix or path.name for path in out.glob("*"))
                print(
                    f"Kill {kills} after {moment:.1f} of {seconds:.1f} s left {left}.", flush=True
                )
            require_whole(out)
            require(before is None or record.read_bytes() == before, f"{record} changed")
        finishes(arguments, outs[-1])
        expected = outcome(folder / "unbroken")
        for out in outs:
            require(outcome(out) == expected, f"{out} differs from the unbroken run")
        print(f"After {kills} kills, all {len(outs)} runs equal the unbroken one, bit for bit.")


if __name__ == "__main__":
    app.run(main)

"""Runs a whole K=3 training through `train.py`, and checks its peak memory."""

import resource
import subprocess
import sys
import tempfile
import time

from absl import flags
from timing import peak_bytes

from domainshift import cli

SEED = flags.DEFINE_integer("seed", 0, "The run's seed.")
OUT = flags.DEFINE_string("out", None, "A new folder to keep the run in.")
DATA_DIR = cli.data_dir_flag()
STEPS = cli.steps_flag()

TARGET_BYTES = 3e9


def main() -> None:
    command = [sys.executable, "-m", "domainshift_experiments", "train", "--K=3"]
    command += ["--source=mnist", "--eval=svhn,mnistm,usps"]
    command += [f"--{flag.name}={flag.value}" for flag in (DATA_DIR, STEPS, SEED) if flag.value]
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([*command, f"--out={OUT.value or scratch}"], check=True)
    peak = peak_bytes(resource.RUSAGE_CHILDREN)
    print(f"{time.perf_counter() - started:.0f} s, peak memory {peak / 1e9:.2f} GB")
    if peak >= TARGET_BYTES:
        sys.exit(f"Missed the target of {TARGET_BYTES / 1e9:g} GB.")


if __name__ == "__main__":
    cli.run(main)

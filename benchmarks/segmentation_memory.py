"""Checks the peak memory of the paper's setting: ResNet-50, batch 8, a round over 900 frames.

CamVid's frames, repeated, stand in for SYNTHIA's. As in Figure 2, 15 sequences stay loaded. The
schedule and the ascent are cut short, which does not change the peak.
"""

import dataclasses
import sys
import tempfile
from pathlib import Path

import numpy as np
from absl import flags
from timing import peak_bytes

from domainshift import cli, data, runs
from domainshift.recipes.segmentation import ADA

DATA_DIR = cli.data_dir_flag()
PRECISION = cli.precision_flag()
SEQUENCES = flags.DEFINE_integer("sequences", 15, "Sequences to keep loaded.", lower_bound=1)

FRAMES, TARGET_BYTES = 900, 8e9


def main() -> None:
    day = data.load_scenes("camvid-day", "train", DATA_DIR.value)
    rows = np.arange(FRAMES) % len(day)
    sequences = [
        dataclasses.replace(day, values=day.values[rows], labels=day.labels[rows])
        for _ in range(SEQUENCES.value)
    ]
    # Scoring is a batch at a time, so a small target shows its peak.
    target = data.load_scenes("camvid-dusk", "test", DATA_DIR.value).as_target()
    recipe = ADA(steps=6, ascent_steps=1, learning_rate=1e-4, precision=PRECISION.value)
    with tempfile.TemporaryDirectory(dir=".") as folder:
        run = runs.Run(recipe, runs.Benchmark(sequences[0], {"dusk": target}))
        runs.run_all([run], runs.Store(Path(folder)))
    print(f"Peak memory {peak_bytes() / 1e9:.2f} GB")
    if peak_bytes() >= TARGET_BYTES:
        sys.exit(f"Missed the target of {TARGET_BYTES / 1e9:g} GB.")


if __name__ == "__main__":
    cli.run(main)

import csv
import os
import subprocess
import sys

import numpy as np
import pytest

from domainshift import data
from domainshift.errors import MissingDataError
from domainshift.networks.resnet import weights_file

# Runs the console command with some imports made to fail.
LAUNCHER = """
import sys
sys.modules.update(dict.fromkeys(sys.argv.pop(1).split()))
from domainshift_experiments.__main__ import main
main()
"""


@pytest.fixture
def command(tmp_path):
    def run(line, without="", fails=False, **environment):
        done = subprocess.run(
            [sys.executable, "-c", LAUNCHER, without, *line.split()],
            cwd=tmp_path,
            # One usable core keeps the runs in one process, which loads the backend once.
            env={**os.environ, "LOKY_MAX_CPU_COUNT": "1", **environment},
            capture_output=True,
            text=True,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert (done.returncode != 0) == fails, done.stderr
        return done.stderr if fails else done.stdout

    return run


@pytest.fixture
def digits(tmp_path):
    """A `--data_dir` with 40 real digits under each name but SYN's."""
    source = data.load_source("sample")
    rows = np.argsort(source.labels, kind="stable")[::25]
    (tmp_path / "data").mkdir()
    for name in ("mnist_train", "svhn_test", "mnistm_test", "usps_test"):
        np.savez(
            tmp_path / f"data/{name}.npz", image=source.values[rows], label=source.labels[rows]
        )
    return source.values[rows], source.labels[rows]


@pytest.fixture
def table(tmp_path):
    def read(name):
        assert (tmp_path / f"out/{name}.png").read_bytes().startswith(b"\x89PNG")
        with (tmp_path / f"out/{name}.csv").open(encoding="utf-8") as file:
            return list(csv.DictReader(file))

    return read


@pytest.fixture
def resnet18():
    try:
        weights_file("resnet18")
    except MissingDataError:
        pytest.skip("needs the weights from huggingface.co")

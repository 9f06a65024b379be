import csv
import os
import runpy
import subprocess
import sys

import numpy as np
import pytest
from absl import flags
from PIL import Image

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


def words(line):
    """A report and its baseline take seconds, so only a test that says --report gets them."""
    given = line.split()
    return given + ["--noreport"] * (given[0] == "train" and "--report" not in given)


@pytest.fixture
def command(tmp_path):
    def run(line, without="", fails=False, **environment):
        done = subprocess.run(
            [sys.executable, "-c", LAUNCHER, without, *words(line)],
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
def script(tmp_path, monkeypatch, capsys):
    """As `command`, but in this process, which has its backend loaded already."""
    monkeypatch.chdir(tmp_path)

    def run(line, fails=False):
        name, *arguments = words(line)
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        try:
            with pytest.raises(SystemExit) as ended:
                runpy.run_module(f"domainshift_experiments.{name}", run_name="__main__")
        finally:
            for flag in flags.FLAGS.get_flags_for_module(name):
                if flag.name in flags.FLAGS:
                    delattr(flags.FLAGS, flag.name)
        assert bool(ended.value.code) == fails, ended.value.code
        return ended.value.code if fails else capsys.readouterr().out

    return run


@pytest.fixture
def tables(tmp_path):
    """source.csv and a shifted target.csv, whose columns differ in scale by a factor of 10⁹."""
    random, classes = np.random.default_rng(0), ["=1+1", "café", "plain"]
    for name, shift in (("source", 0), ("target", 0.3)):
        labels = np.arange(90) % 3
        values = (random.normal(shift, 0.5, (90, 3)) + 4 * np.eye(3)[labels]) * [1e-6, 1, 1e3]
        with (tmp_path / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(["small", "middle", "large", "fixed", "label"])
            writer.writerows([*row, 7, classes[c]] for row, c in zip(values, labels, strict=True))
    return [classes[label] for label in labels]


@pytest.fixture
def photos(tmp_path):
    """photos/ with twelve pictures each of upright and of level stripes."""
    random = np.random.default_rng(0)
    for name in ("level", "upright"):
        (folder := tmp_path / "photos" / name).mkdir(parents=True)
        for number in range(12):
            stripes = np.arange(80)[:, None, None] // 10 % 2 * 150
            pixels = (stripes + random.integers(100, size=(80, 80, 3))).astype("uint8")
            pixels = pixels if name == "level" else pixels.swapaxes(0, 1)
            Image.fromarray(pixels).save(folder / f"{number}.png")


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

"""`train`, killed or out of disk."""

import json
import resource
import signal
import subprocess
import sys

import numpy as np

from domainshift.model_file import ModelFile
from domainshift.runs import single

LINE = "train --method=ada --source=source.csv --eval=target.csv --K=1 --ascent_steps=2 --steps=40"
# Dies without warning at step 26: after ADA's round, and between two curve points.
DOOMED = """
import os, signal
from domainshift_experiments.__main__ import main
from feature_model import checkpoint_folder

write = checkpoint_folder.write
def fatal_write(folder, state):
    write(folder, state)
    if state["batch"] == 26:
        os.kill(os.getpid(), signal.SIGKILL)
checkpoint_folder.write = fatal_write
main()
"""


def outcome(folder):
    record = json.loads((folder / "result.json").read_text())
    weights = np.concatenate([w.ravel() for w in ModelFile.read(folder).network.get_weights()])
    return [record[name] for name in ("key", "accuracy", "measures", "rounds")], weights.tolist()


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_killed_run_goes_on_to_the_unbroken_result(script, tables, tmp_path, monkeypatch):
    monkeypatch.setenv("ADA_DANN_CHECKPOINT_SECONDS", "0")
    killed = subprocess.run([sys.executable, "-c", DOOMED, *LINE.split(), "--out=broken"])
    monkeypatch.delenv("ADA_DANN_CHECKPOINT_SECONDS")
    assert killed.returncode == -signal.SIGKILL
    assert [path.suffix for path in (tmp_path / "broken").iterdir()] == [".checkpoints"]
    script(f"{LINE} --out=broken")
    script(f"{LINE} --out=whole")
    assert outcome(tmp_path / "broken") == outcome(tmp_path / "whole")
    assert names(tmp_path / "broken") == ["model.keras", "result.json"]


def test_a_full_disk_leaves_no_part_of_a_file(script, tables, tmp_path, monkeypatch):
    line, write = "train --method=erm --source=source.csv --steps=2 --out=run", single._write
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def on_a_full_disk(*arguments):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        try:
            return write(*arguments)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    with monkeypatch.context() as patch:
        patch.setattr(single, "_write", on_a_full_disk)
        assert "File too large" in script(line, fails=True)
    assert [path.suffix for path in (tmp_path / "run").iterdir()] == [".checkpoints"]

    script(line)
    whole = outcome(tmp_path / "run")
    (tmp_path / "run/result.json").unlink()  # as after a kill between the two files
    assert "another run's results" in script(f"{line} --seed=1", fails=True)
    script(line)
    assert outcome(tmp_path / "run") == whole

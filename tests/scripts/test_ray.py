import hashlib
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import sweeps

from domainshift import runs
from domainshift.errors import UserError
from domainshift.runs import cluster, resources

GB = 10**9


@pytest.fixture(scope="module")
def ray():
    """The flags and the environment for a driver of a cluster on loopback."""
    # Not under `tmp_path`, as a socket's path has to be short.
    with tempfile.TemporaryDirectory(prefix="ray") as home:
        # Without this file Ray asks the clouds' metadata services where it runs, even with its
        # usage statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        environment = {
            **sweeps.ENVIRONMENT,
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_AUTH_MODE": "token",
            "RAY_USAGE_STATS_ENABLED": "0",
            # Ray reports even that they are off, unless this is no URL.
            "RAY_USAGE_STATS_REPORT_URL": "off",
            # Binds to loopback, and skips the search for this machine's outside address.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        with subprocess.Popen(
            [sys.executable, "-m", "two_nodes"],
            cwd=home,
            env={**os.environ, **environment, "KERAS_BACKEND": "tensorflow"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as nodes:
            address = nodes.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            yield ["--executor=ray", f"--address={address}"], environment


def test_a_sweep_survives_a_killed_worker_and_a_killed_node_and_agrees_with_local(ray, tmp_path):
    flags, environment = ray
    fates = ["dies", "dies", "diverges"]
    driver = sweeps.start(tmp_path, fates, *flags, **environment)
    printed, error = driver.communicate()
    *good, bad = sweeps.plan(fates)
    assert "2 at a time, 1 CPU each" in printed, error
    assert len(re.findall(r"Ray worker \d+ on \S+ was lost .* Trying again", printed)) == 2
    assert driver.returncode == 1 and "Traceback" not in error
    assert f"Error: {bad}: Training stopped at step" in error
    assert [seed for seed, _ in sweeps.attempts(tmp_path)] == [1, 1, 2, 2, 3]
    assert {path.read_text().split()[0] for path in tmp_path.glob("notes/*")} == {"1"}
    written = [path.name for path in tmp_path.glob("records/*") if path.suffix != ".lock"]
    assert sorted(written) == sorted(run.key + end for run in good for end in (".json", ".npz"))

    sweeps.start(tmp_path / "local", [""]).communicate()
    there, here = (runs.Store(folder / "records") for folder in (tmp_path, tmp_path / "local"))
    assert there.record(good[0]).environment["backend"] == "jax"  # the driver's, not the node's
    assert there.record(good[0]).accuracy == here.record(good[0]).accuracy
    logits = [store.array(good[0], "logits/target") for store in (there, here)]
    np.testing.assert_allclose(*logits, atol=1e-5)


def test_train_brings_the_model_back_to_a_driver_with_no_backend(ray, command, tmp_path):
    import keras

    flags, environment = ray
    image = np.random.default_rng(0).integers(256, size=(8, 32, 32, 3), dtype="uint8")
    np.savez(tmp_path / "x.npz", image=image, label=(label := np.arange(8) % 2))
    line = "train --method=dann --source=x.npz --target=x.npz --eval=x.npz --steps=1 --out=run"
    command(f"{line} {' '.join(flags)}", without="keras tensorflow jax", **environment)
    model, result = tmp_path / "run/model.keras", tmp_path / "run/result.json"
    record = json.loads(result.read_text())
    assert record["model_sha256"] == hashlib.sha256(model.read_bytes()).hexdigest()
    logits = keras.saving.load_model(model)(image / 255)
    assert record["accuracy"] == {"x.npz": np.mean(np.argmax(logits, 1) == label)}


def test_a_users_error_on_a_worker_comes_back_as_one_message(ray, tmp_path):
    flags, environment = ray
    _, error = sweeps.start(tmp_path, ["refuses"], *flags, **environment).communicate()
    assert error == "Error: The pool does not fit on the disk.\n"


def test_a_worker_with_another_version_is_refused(ray, command, tmp_path):
    flags, environment = ray
    (installed := tmp_path / "site/ada_dann-99.dist-info").mkdir(parents=True)
    (installed / "METADATA").write_text("Name: ada-dann\nVersion: 99\n")
    environment = environment | {"PYTHONPATH": str(installed.parent)}
    message = command(f"moons {' '.join(flags)}", fails=True, **environment)
    assert re.fullmatch(r"Error: Ray worker .* reports ada-dann [\d.]+; expected 99, .*\n", message)


def test_an_unreachable_address_is_an_error_and_starts_no_cluster(command):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        message = command(f"moons --executor=ray --address={address}", "keras", fails=True)
    assert message.startswith(f"Error: Cannot join a Ray cluster at {address} (")


def test_a_port_that_is_not_rays_is_an_error(monkeypatch):
    monkeypatch.setattr(cluster, "ANSWER_SECONDS", 2)
    monkeypatch.setenv("RAY_AUTH_MODE", "disabled")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    for name in (*resources.SHARING_A_GPU, "RAY_USAGE_STATS_ENABLED"):
        monkeypatch.setenv(name, "0")  # so that what the driver sets is undone
    with socket.create_server(("127.0.0.1", 0)) as other:
        executor = runs.Cluster(f"127.0.0.1:{other.getsockname()[1]}")
        with pytest.raises(UserError, match="is not Ray's"), executor.crew(sweeps.plan([""])):
            pass


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--executor=ray --address=127.0.0.1:1", "pip install 'ada-dann[ray]'"),
        ("--executor=ray", "expected the HOST:PORT"),
        ("--executor=ray --address=local", "expected the HOST:PORT"),
        ("--address=127.0.0.1:1", "--address belongs to --executor=ray"),
    ],
)
def test_mistaken_flags_get_one_message(flags, message, command):
    assert message in command(f"moons {flags}", without="ray keras", fails=True)


def test_what_a_worker_asks_for():
    plain, with_gpus = {"CPU": 16, "memory": 20 * GB}, {"CPU": 12, "GPU": 2, "memory": 64 * GB}

    def ask(nodes, count, peak=2 * GB):
        wanted = cluster.request(nodes, count, peak)
        return wanted["CPU"], wanted.get("GPU"), cluster.room(nodes, wanted)

    assert ask([plain], 1) == (8, None, 2)
    assert ask([plain], 4) == (4, None, 4)
    assert ask([plain] * 2, 300, GB) == (1, None, 32)
    assert ask([plain], 300, 6 * GB) == (5, None, 3)
    assert ask([plain], 300, 30 * GB) == (8, None, 1)
    assert ask([plain, with_gpus], 300) == (6, 1, 2)
    with pytest.raises(UserError, match="No node of the cluster has a CPU"):
        ask([{"memory": GB}], 1)

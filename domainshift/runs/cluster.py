"""Workers on a Ray cluster, which need share no file system with the driver."""

import contextlib
import logging
import os
import re
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec

from domainshift.errors import UserError
from domainshift.runs import resources, together
from domainshift.runs.job import Crew
from domainshift.runs.progress import say
from domainshift.runs.run import Run

CONNECT_SECONDS, ANSWER_SECONDS = 5, 20
# One run gains little from more, and would wait for a whole node of a busy cluster.
MOST_CPUS = 8

Resources = dict[str, float]


@dataclass(frozen=True)
class Cluster:
    """The Ray cluster whose head is at HOST:PORT. `workers` caps the jobs at a time."""

    address: str
    workers: int | None = None
    together: int | None = None

    def __post_init__(self) -> None:
        match = re.fullmatch(r"[^/\s]+:(\d+)", self.address)
        if not match or int(match[1]) >= 2**16:
            raise UserError(
                f"Received --address={self.address}; expected the HOST:PORT of a Ray cluster's "
                "head, which `ray start --head` prints."
            )
        if not find_spec("ray"):
            raise UserError("--executor=ray needs Ray. Install it: pip install 'ada-dann[ray]'.")

    @contextlib.contextmanager
    def crew(self, runs: Sequence[Run]) -> Iterator[Crew]:
        with self._connected():
            from domainshift.runs import ray_worker

            most = min(self.workers or len(runs), len(runs))
            nodes = ray_worker.nodes()
            ask = request(nodes, most, max(map(resources.peak_bytes, runs)))
            each = f"{ask['CPU']:g} CPU" + " and a GPU" * ("GPU" in ask)
            say(
                f"Training on {self.address}: {min(most, room(nodes, ask))} at a time, {each} each."
            )
            environment = {
                **resources.thread_limits(int(ask["CPU"])),
                "KERAS_BACKEND": os.environ.get("KERAS_BACKEND") or _default_backend(),
            }
            parcels = ray_worker.Parcels()
            yield Crew(
                # Nodes come and go. With none left, one worker waits for the next.
                lambda: max(1, min(most, room(ray_worker.nodes(), ask))),
                lambda place: ray_worker.RayWorker(ask, environment, parcels),
                together.group_size(self.together, environment["KERAS_BACKEND"], "GPU" in ask),
            )

    @contextlib.contextmanager
    def _connected(self) -> Iterator[None]:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        # The driver scores ensembles, perhaps on a GPU that a worker has.
        for name, value in resources.SHARING_A_GPU.items():
            os.environ.setdefault(name, value)
        self._require_an_answer()
        import ray

        try:
            ray.init(self.address, logging_level=logging.ERROR, log_to_driver=False)
        except (OSError, RuntimeError, ray.exceptions.RayError) as error:
            raise self._unreachable(error) from None
        try:
            yield
        finally:
            ray.shutdown()

    def _require_an_answer(self) -> None:
        """`ray.init` would try for minutes, both at a closed port and at another program's."""
        host, port = self.address.rsplit(":", 1)
        check = [sys.executable, "-m", "ray.scripts.scripts", "health-check", "--address"]
        try:
            socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
            subprocess.run(
                [*check, self.address], capture_output=True, check=True, timeout=ANSWER_SECONDS
            )
        except OSError as error:
            raise self._unreachable(error) from None
        except subprocess.SubprocessError:
            raise self._unreachable(
                "the port is open, but is not Ray's or refuses this machine's Ray version or token"
            ) from None

    def _unreachable(self, error: object) -> UserError:
        return UserError(
            f"Cannot join a Ray cluster at {self.address} ({error}). Give the address that "
            "`ray start --head` printed, and run this command on one of the cluster's nodes."
        )


def request(nodes: Sequence[Resources], runs: int, peak_bytes: int) -> Resources:
    """What each worker asks for: a GPU if there are any, and the CPUs that keep no run waiting."""
    gpu = {"GPU": 1.0} if any(node.get("GPU") for node in nodes) else {}
    able = [node for node in nodes if room([node], {"CPU": 1, **gpu})]
    if not able:
        raise UserError(
            "No node of the cluster has a CPU to train with. Add one with `ray start --address`."
        )
    memory = min(peak_bytes, max(node["memory"] for node in able))
    asks = [{"CPU": cpus, "memory": memory, **gpu} for cpus in range(MOST_CPUS, 0, -1)]
    return max(asks, key=lambda ask: min(runs, room(nodes, ask)))


def room(nodes: Sequence[Resources], ask: Resources) -> int:
    return sum(int(min(node.get(name, 0) // ask[name] for name in ask)) for node in nodes)


def _default_backend() -> str:
    import keras

    return keras.backend.backend()

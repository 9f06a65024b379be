"""The driver's end of a Ray actor, and the way that data reaches it."""

import dataclasses
import io
import pickle
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import ray
from ray import cloudpickle
from ray.exceptions import RayError, RayTaskError

from domainshift.errors import UserError
from domainshift.runs import ray_actor
from domainshift.runs.job import Ended, Job, Tell, WorkerDiedError

cloudpickle.register_pickle_by_value(ray_actor)


def nodes() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


class Parcels:
    """Puts each array in the object store once, however many jobs hold it."""

    def __init__(self) -> None:
        # The array is kept too, so that no other gets its id.
        self._sent: dict[int, tuple[np.ndarray, Any]] = {}
        self._lock = threading.Lock()

    def pack(self, job: Job) -> tuple[bytes, list[Any]]:
        """Returns the job without its arrays, and the references to them."""
        references: list[Any] = []
        sent = self._sent

        class Packer(pickle.Pickler):
            def persistent_id(self, value: Any) -> int | None:
                if not isinstance(value, np.ndarray):
                    return None
                if id(value) not in sent:
                    sent[id(value)] = value, ray.put(np.asarray(value))
                references.append(sent[id(value)][1])
                return len(references) - 1

        with self._lock:
            Packer(packed := io.BytesIO()).dump(job)
        return packed.getvalue(), references


def unpack(packed: bytes, arrays: Sequence[np.ndarray]) -> Job:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, index: int) -> np.ndarray:
            return arrays[index]

    return Unpacker(io.BytesIO(packed)).load()


class RayWorker:
    def __init__(
        self, ask: Mapping[str, float], environment: dict[str, str], parcels: Parcels
    ) -> None:
        self._parcels = parcels
        self._actor: Any = (
            ray.remote(ray_actor.Trainer)
            .options(
                num_cpus=ask["CPU"],
                num_gpus=ask.get("GPU", 0),
                memory=ask["memory"],
                runtime_env={"env_vars": environment},
            )
            .remote()
        )

    def do(self, job: Job, tell: Tell) -> None:
        name = "A Ray worker"
        try:
            name, version = ray.get(self._actor.identify.remote())
            _, expected = ray_actor.Trainer().identify()
            if version != expected:
                raise UserError(
                    f"{name} reports ada-dann {version}; expected {expected}, as here. Install "
                    "the same version on every node."
                )
            packed, arrays = self._parcels.pack(dataclasses.replace(job, folder=None))
            messages = self._actor.do.remote(packed, *arrays)
            while not isinstance(message := ray.get(next(messages)), Ended):
                tell(message)
        except RayTaskError:
            raise
        except RayError as error:
            raise WorkerDiedError(f"{name} was lost ({type(error).__name__})") from None
        tell(message)

    def stop(self) -> None:
        ray.kill(self._actor)

"""The Ray actor. It travels by value, so that a node without this package can still say so."""

import os
import platform
import queue
import threading
from collections.abc import Iterator
from importlib import metadata
from typing import Any


class Trainer:
    def identify(self) -> tuple[str, str]:
        """This process's name, and its version of the package."""
        versions = (each.version for each in metadata.distributions(name="ada-dann"))
        return f"Ray worker {os.getpid()} on {platform.node()}", next(versions, "not installed")

    def do(self, packed_job: bytes, *arrays: Any) -> Iterator[Any]:
        from domainshift.runs import job, ray_worker, work

        messages: queue.SimpleQueue[job.Message] = queue.SimpleQueue()
        # In a thread, as a callback inside `fit` cannot yield.
        arguments = (ray_worker.unpack(packed_job, arrays), messages.put)
        threading.Thread(target=work.do_for_driver, args=arguments, daemon=True).start()
        while not isinstance(message := messages.get(), job.Ended):
            yield message
        yield message

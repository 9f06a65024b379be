"""The product and its peers. No peer is a dependency, so only its own process imports it.

A program is a module of works. A work is a function that has the same name and arguments in each
program that does it. It builds and warms up, and returns the function that does one turn.
"""

import dataclasses
import shutil
import subprocess
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any


@dataclass(frozen=True)
class Program:
    """`options` are further arguments for each of its works."""

    name: str
    module: str
    needs: str
    options: dict[str, Any] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=lambda: {"CUDA_VISIBLE_DEVICES": ""})

    @property
    def installed(self) -> bool:
        return find_spec(self.needs) is not None

    def using(self, **options: Any) -> "Program":
        return dataclasses.replace(self, options=self.options | options)


OURS = Program("ada-dann", "suite.programs.product", "keras")
TUNED = Program("PyTorch, tuned", "suite.programs.pytorch", "torch")
USUAL = Program("PyTorch, usual", TUNED.module, "torch", {"tuned": False})
ADAPT = Program("ADAPT", "suite.programs.adapt_dann", "adapt")
SKADA = Program("skada", "suite.programs.skada_dann", "skada")
SKLEARN = Program("scikit-learn", "suite.programs.sklearn_distance", "sklearn")

_JAX = {"KERAS_BACKEND": "jax", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
OURS_GPU = Program("ada-dann, JAX", OURS.module, "jax", environment=_JAX)
EAGER = Program("PyTorch, eager", TUNED.module, "torch", {"device": "cuda"}, {})
GRAPHS = Program(
    "PyTorch, CUDA graphs", TUNED.module, "torch", EAGER.using(graphs=True).options, {}
)


def gpu_name() -> str | None:
    if not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    return None if answer.returncode else answer.stdout.partition("\n")[0] or None

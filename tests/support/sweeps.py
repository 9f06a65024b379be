"""A driver for a sweep of tiny runs, some of which kill or hold up their own process."""

import dataclasses
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import psutil

from domainshift import cli, data, runs
from domainshift.recipes import DANN, dann

if "SWEEP_PROCESS" in os.environ:
    sys.modules["tensorflow"] = None  # Keras would spend seconds loading it beside JAX

ENVIRONMENT = {
    "SWEEP_PROCESS": "1",
    "KERAS_BACKEND": "jax",
    "PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")]),
}
MOONS = dataclasses.asdict(dann.MOONS) | {"steps": 20}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Fated(DANN):
    """Meets its `fate` at the tenth step. Each attempt leaves a file in `notes`."""

    fate: str = ""
    notes: str = ""

    def settings(self):
        """Those of the plain recipe, so that both have one key."""
        return {k: v for k, v in super().settings().items() if k not in ("fate", "notes")}

    def fit(self, model, x, y, callbacks, **arguments):
        import keras

        is_first = not list(Path(self.notes).glob(f"{self.seed}-*"))
        cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
        note = f"{os.environ.get('OMP_NUM_THREADS')} {cores}"
        Path(self.notes, f"{self.seed}-{os.getpid()}").write_text(note)

        def meet_fate(batch, logs):
            if int(model.optimizer.iterations) < 10:
                return
            if self.fate == "hangs":
                print("hanging")
                threading.Event().wait()
            if self.fate == "refuses":
                raise ValueError("The pool does not fit on the disk.")
            if self.fate == "dies" and is_first:
                if "EXPENDABLE_NODE" in os.environ:
                    os.kill(os.getppid(), signal.SIGKILL)  # the node's raylet
                os.kill(os.getpid(), signal.SIGKILL)

        fate = keras.callbacks.LambdaCallback(on_epoch_end=meet_fate)
        return super().fit(model, x, y, callbacks=[*callbacks, fate], **arguments)


def plan(fates, notes=""):
    points = np.random.default_rng(0).normal(size=(2, 16, 2)).astype("float32")
    source, target = (
        data.Source(
            name=n, values=x, title=n, note="", classes=2, labels=(x[:, 0] > 0).astype("i4")
        )
        # Three examples are too few for an A-distance, which would load scikit-learn.
        for n, x in (("source", points[0]), ("target", points[1, :3]))
    )
    benchmark = runs.Benchmark(source, {"target": target.as_target()}, target.unlabelled)
    recipes = (
        Fated(**MOONS | {"seed": seed}, fate=fate, notes=notes)
        for seed, fate in enumerate(fates, start=1)
    )
    diverging = {"learning_rate": 1e38}
    return [
        runs.Run(dataclasses.replace(r, **diverging) if r.fate == "diverges" else r, benchmark)
        for r in recipes
    ]


def start(folder, fates, *flags, **environment):
    """Starts a driver on `folder`, in a process group of its own, as a shell would."""
    (folder / "notes").mkdir(parents=True, exist_ok=True)
    return psutil.Popen(
        [sys.executable, "-c", "import sweeps; sweeps.main()", *flags],
        cwd=folder,
        env={**os.environ, **ENVIRONMENT, "FATES": ",".join(fates), **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def attempts(folder):
    """The seed and the process of each training that began."""
    return sorted(tuple(map(int, path.name.split("-"))) for path in (folder / "notes").iterdir())


def main():
    executor = cli.executor_flags()
    wanted = plan(os.environ["FATES"].split(","), str(Path("notes").absolute()))
    cli.run(lambda: runs.run_all(wanted, runs.Store(Path("records")), executor=executor()))

"""Times the paper's K=3 run beside PyTorch, and checks the speed targets. Needs `torch`.

Each contender runs in its own process, in turn, on a few hundred steps and part of a round. The
whole run's time is projected from those. Start-up and compiling are left out of it, and shown.
"""

import sys
import time
from typing import Any, NamedTuple

from absl import flags
from timing import medians, seconds

from domainshift import cli, data, recipes

DATA_DIR = cli.data_dir_flag()
SOURCE = flags.DEFINE_string("source", "sample", "The digits to time on.")
STEPS = flags.DEFINE_integer("steps", 300, "Training steps to time.", lower_bound=1)
IMAGES = flags.DEFINE_integer("images", 768, "Images of a round to time.", lower_bound=1)
REPEATS = flags.DEFINE_integer("repeats", 3, "Turns each; the median counts.", lower_bound=1)

TARGETS = {"float32": 1.5, "bfloat16": 1.0}
PAPER, PAPER_IMAGES, WARM_UP_STEPS = recipes.ADA(), 10_000, 20
PEER_CHUNKS = (32, 64, 128, 256)


class Timing(NamedTuple):
    start_up: float
    step: float
    image: float

    @property
    def projected(self) -> float:
        return PAPER.steps * self.step + PAPER.rounds * PAPER_IMAGES * self.image


def time_ours(source: data.Source, precision: str, steps: int, images: int) -> Timing:
    """Times a real `fit`, whose second round, of `images` images, follows `steps` steps."""
    started = time.perf_counter()
    import keras

    from domainshift.runs import training

    training.start(PAPER)
    model = recipes.ADA(rounds=2, precision=precision).build(source.classes)
    model.min_steps = steps
    begun, ended = {}, {}
    clock = keras.callbacks.LambdaCallback(
        on_train_batch_begin=lambda step, logs: begun.update({step: time.perf_counter()}),
        on_train_batch_end=lambda step, logs: ended.update({step: time.perf_counter()}),
    )
    x, y = source.inputs(slice(images)), source.labels[:images]
    model.fit(x, y, steps_per_epoch=2 * steps + 1, callbacks=[clock], verbose=0)
    first_round, second_round = (begun[at] - ended[at - 1] for at in (steps, 2 * steps))
    step = (ended[2 * steps - 1] - begun[steps]) / steps
    return Timing(
        ended[0] - started + max(first_round - second_round, 0), step, second_round / len(x)
    )


def time_peer(source: data.Source, precision: str, steps: int, images: int, tuned: bool) -> Timing:
    started = time.perf_counter()
    from torch_ada import Peer

    x, y = source.inputs(slice(images)), source.labels[:images]
    peer = Peer(x, y, precision, tuned)
    peer.train(1)
    start_up = time.perf_counter() - started
    peer.train(WARM_UP_STEPS)
    step = seconds(peer.train, steps) / steps
    # The peer gets whichever chunk size suits it best.
    chunks = PEER_CHUNKS if tuned else PEER_CHUNKS[:1]
    chunk = min(chunks, key=lambda chunk: seconds(peer.ascend, max(chunks), chunk))
    return Timing(start_up, step, seconds(peer.ascend, len(x), chunk) / len(x))


def main() -> None:
    source, missed = data.load_source(SOURCE.value, DATA_DIR.value), False
    print(
        "| Precision | Program | Start-up, s | Step, ms | Round, ms/image | Projected, s | Ratio |"
    )
    print("|---" * 7 + "|")
    for precision, target in TARGETS.items():
        job = (source, precision, STEPS.value, IMAGES.value)
        contenders: dict[str, Any] = {
            "ada-dann": (time_ours, *job),
            "PyTorch, tuned": (time_peer, *job, True),
        }
        if precision == "float32":
            contenders["PyTorch, usual"] = (time_peer, *job, False)
        timings = {n: Timing(*own) for n, own in medians(contenders, REPEATS.value).items()}
        ours = timings["ada-dann"].projected
        for name, timing in timings.items():
            print(
                f"| {precision} | {name} | {timing.start_up:.1f} | {1e3 * timing.step:.1f} | "
                f"{1e3 * timing.image:.2f} | {timing.projected:.0f} | "
                f"{timing.projected / ours:.2f} |",
                flush=True,
            )
        missed |= timings["PyTorch, tuned"].projected < target * ours
    if missed:
        sys.exit(f"Missed a target against tuned PyTorch: {TARGETS}")


if __name__ == "__main__":
    cli.run(main)

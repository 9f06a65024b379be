"""The machine's limits, and how near the digit network comes to them."""

from collections.abc import Iterator, Mapping

from suite.bench import Bench, Race
from suite.cases.shared import PAPER
from suite.programs import OURS, TUNED
from suite.rows import Row

# Adam reads a weight, its gradient and two moments, and writes three of them, in float32.
ADAM_BYTES = 7 * 4


def limit_rows(bench: Bench, races: Mapping[str, Race]) -> Iterator[Row]:
    """`races` has a race of `step_and_round` for each precision."""
    probed = bench.race("machine_limits", [OURS, TUNED], once=True, side=bench.size(2048, 128))
    best = {
        name: max(each.parts[name] for each in probed.values() if each)
        for name in [*races, "bytes"]
    }
    for name, rate in best.items():
        work = "Memory, GB/s" if name == "bytes" else f"Matrix product, {name}, GFLOP/s"
        yield {"Table": "The machine's limits", "Work": work, "Best": rate / 1e9}

    costs = bench.race("digit_costs", [OURS], once=True)[OURS.name]
    for precision, race in races.items():
        ours, batch = race[OURS.name], PAPER.batch_size
        assert ours and costs
        for work, taken, moved in (
            ("step", ours.parts["step"], ADAM_BYTES * costs.parts["weights"]),
            ("ascent", batch * ours.parts["image"] / PAPER.ascent_steps, 0.0),
        ):
            operations = batch * costs.parts[work]
            least = operations / best[precision] + moved / best["bytes"]
            yield {
                "Table": "Distance to the limits",
                "Work": f"{'Training' if work == 'step' else 'Ascent'} step, {precision}",
                "GFLOP": operations / 1e9,
                "Adam's traffic, MB": moved / 1e6 or None,
                "At the limits, ms": 1e3 * least,
                "ada-dann, ms": 1e3 * taken,
                "Ratio": taken / least,
            }

"""Times ada-dann beside its peers, and checks the targets for speed, memory and growth.

It ends with status 1 if a target is missed or a case fails. docs/speed.md has the method.
"""

import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from pathlib import Path

from absl import flags
from suite import report
from suite.bench import Bench
from suite.cases import CASES, SLOW_CASES
from suite.inputs import Inputs
from suite.rows import FAILED, MET, MISSED, NOT_JUDGED, Row

from domainshift import cli, files
from domainshift.errors import UserError

EVERY_CASE = CASES | SLOW_CASES
ONLY = flags.DEFINE_list(
    "only", list(CASES), f"The cases to run. Also, only by name: {', '.join(SLOW_CASES)}."
)
OUT = flags.DEFINE_string("out", "out/speed", "Folder for speed.md and speed.json.")
DATA_DIR = flags.DEFINE_string(
    "data_dir", None, "A folder with MNIST, MNIST-M and CamVid. Without it, stand-ins are used."
)
TURNS = flags.DEFINE_integer("turns", 3, "Turns of each program; the median counts.", lower_bound=1)
SMOKE = flags.DEFINE_bool("smoke", False, "Only check that the cases run, at tiny sizes.")


def rows_of(name: str, inputs: Inputs) -> Iterator[Row]:
    try:
        with Bench(inputs, TURNS.value, SMOKE.value) as bench:
            for row in EVERY_CASE[name](bench):
                judged = row.get("Verdict") in (MET, MISSED)
                yield row | {"Verdict": NOT_JUDGED} if SMOKE.value and judged else row
    except Exception as error:  # The other cases are still worth their time.
        traceback.print_exc()
        yield {"Table": "Failures", "Work": name, "Error": type(error).__name__, "Verdict": FAILED}


def main() -> None:
    if not ONLY.value or set(ONLY.value) - set(EVERY_CASE):
        raise UserError(f"Received --only={ONLY.value}; expected some of {', '.join(EVERY_CASE)}.")
    out, setting = files.writable_folder(OUT.value), report.setting(DATA_DIR.value)
    rows: list[Row] = []
    # Not in the system's temporary folder, which may be held in memory.
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        inputs = Inputs(Path(scratch).resolve(), DATA_DIR.value)
        for name in ONLY.value:
            started = time.perf_counter()
            rows += rows_of(name, inputs)
            print(f"{name} took {time.perf_counter() - started:.0f} s.", file=sys.stderr)
            report.write(out, setting, rows)
    print(report.markdown(setting, rows))
    if bad := [row["Work"] for row in rows if row.get("Verdict") in (MISSED, FAILED)]:
        sys.exit(f"Missed or failed: {'; '.join(dict.fromkeys(bad))}.")


if __name__ == "__main__":
    cli.run(main)

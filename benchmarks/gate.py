"""Score the gate's statistic on real series: python -m benchmarks.gate FOLDER

The folder holds cudajl.jsonl.gz and atom.jsonl.gz. Each point, as it is and slowed, is a request against
those before it.
"""

import sys
from pathlib import Path

from benchmarks.detector import load
from kernelwatch.gate import HISTORY_RUNS
from kernelwatch.monitors.comparing.history import against_usual

RATIOS = 1, 1.05, 1.1, 1.25, 2
FIRST_REQUEST = 8
MIN_CHANGE = 0.03


def main(folder: Path) -> None:
    for name in ("cudajl", "atom"):
        series = [list(filter(None, own["values"])) for own in load(folder / f"{name}.jsonl.gz")]
        cases = [
            (values[:at][-HISTORY_RUNS:], values[at])
            for values in series
            for at in range(FIRST_REQUEST, len(values))
        ]
        gate = dict.fromkeys(RATIOS, 0)
        last_run = dict.fromkeys(RATIOS, 0)
        for history, value in cases:
            for ratio in RATIOS:
                gate[ratio] += against_usual([history, [value * ratio]], MIN_CHANGE)[0] == "slower"
                last_run[ratio] += value * ratio >= history[-1] * (1 + MIN_CHANGE)
        for rule, failed in (("gate", gate), ("3% above the last run", last_run)):
            shares = ", ".join(f"{ratio}×: {count / len(cases):.1%}" for ratio, count in failed.items())
            print(f"{name}, {len(cases):,} requests, {rule}: {shares}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

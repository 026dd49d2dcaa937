"""How often simulated steps in noisy figures give exactly the right incidents: one_cause.py [SEED]"""

import random
import sys
import tempfile
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

import kernelwatch

NIGHTS, TRIALS = 30, 20


class Case(NamedTuple):
    noise: float
    steps: list[tuple[int, float, int]]  # how many figures, their ratio, and its first night
    in_one_benchmark: bool = False


CASES = {
    "suite": Case(0.012, [(34, 1.07, 20), (54, 1, 0)], in_one_benchmark=True),
    "thirty": Case(0.02, [(30, 1.08, 20)]),
    "four": Case(0.02, [(4, 1.08, 20)]),
    "two clear": Case(0.01, [(5, 1.1, 20), (1, 1.1, 21)]),
    "two small": Case(0.02, [(5, 1.08, 20), (5, 1.08, 21)]),
    "two lone": Case(0.02, [(1, 1.08, 20), (1, 1.08, 21)]),
}


def rows(case: Case, trial: int, chance: random.Random) -> Iterator[str]:
    figures = [(ratio, first) for count, ratio, first in case.steps for _ in range(count)]
    for night in range(NIGHTS):
        day = date.today() - timedelta(days=NIGHTS - night)
        for number, (ratio, first) in enumerate(figures):
            benchmark = f"b{trial}-{0 if case.in_one_benchmark else number}"
            value = (ratio if night >= first else 1) * chance.gauss(10, 10 * case.noise)
            yield f"{day},{trial}-{night},{benchmark},m{number},{value:.4f},ms"


def right_trials(case: Case, chance: random.Random) -> int:
    with tempfile.TemporaryDirectory() as folder:
        sheet, store = Path(folder, "history.csv"), kernelwatch.Store(Path(folder, "store"))
        lines = [line for trial in range(TRIALS) for line in rows(case, trial, chance)]
        sheet.write_text("\n".join(["time,revision,benchmark,metric,value,unit", *lines]))
        store.import_csv(sheet)
        starts = [own["first_bad_revision"].split("-") for own in store.incidents(closed=True)]
    wanted = sorted(first for _, ratio, first in case.steps if ratio > 1)
    found = [sorted(int(night) for own, night in starts if int(own) == trial) for trial in range(TRIALS)]
    return found.count(wanted)


if __name__ == "__main__":
    chance = random.Random(int(sys.argv[1]) if sys.argv[1:] else 1)
    for name, case in CASES.items():
        print(f"{name}: {right_trials(case, chance)} of {TRIALS}", flush=True)

"""Importing a wide and two narrow histories, and the commands that follow.

Run as `python benchmarks/import_csv.py [--rows N] [--metrics N]...`.
"""

import argparse
import random
import resource
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

from measure import measure

ROWS_A_SECOND_TARGET = 10_000
RUNS_OF_A_GROUP = 1000  # some three years of nights
HEADER = "Time;Revision;Benchmark;Metric;Value;Unit;Runner\r\n"


def write_sheet(path: Path, runs: int, metrics: int) -> None:
    """As a German Excel saves it, with 1% of noise. No two runs have the same time."""
    chance = random.Random(0)
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        file.write(HEADER)
        for run in range(runs):
            group, night = divmod(run, RUNS_OF_A_GROUP)
            time = datetime(2022, 1, 1) + timedelta(days=night, minutes=group)
            names = f"{time:%d.%m.%Y %H:%M};{random.Random(night).getrandbits(40):010x};benchmark {group}"
            for metric in range(metrics):
                value = f"{(500 + 30 * metric) * chance.gauss(1, 0.01):_.2f}".replace(".", ",").replace(
                    "_", "."
                )
                file.write(f"{names};metric {metric};{value};ms;h100\r\n")


def timed(what: str, store: Path, *arguments: str | Path) -> float:
    def cpu_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    # `check` exits 1 if the noise happens to make a finding.
    command = [
        "sh",
        "-c",
        '"$@"; [ $? -le 1 ]',
        "sh",
        Path(sys.executable).with_name("kernelwatch"),
        *arguments,
    ]
    before = cpu_seconds()
    seconds, peak = measure([*command, "--store", store])
    print(f"  {what:<28}{seconds:7.2f} s{cpu_seconds() - before:7.2f} s CPU{peak / 1e6:7.0f} MB", flush=True)
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--metrics", type=int, action="append", help="of a run; by default 100, 4 and 1")
    arguments, rates = parser.parse_args(), []
    for metrics in arguments.metrics or (100, 4, 1):
        runs = arguments.rows // metrics
        with tempfile.TemporaryDirectory() as folder:
            sheet, store = Path(folder, "history.csv"), Path(folder, "store")
            write_sheet(sheet, runs, metrics)
            print(f"{runs:,} runs of {metrics} metrics")
            rates.append(runs * metrics / timed("import", store, "import", sheet))
            timed("import again", store, "import", sheet)
            timed("first check", store, "check")
            timed("check", store, "check")
            timed("runs", store, "runs")
            with sheet.open("a") as file:
                file.writelines(
                    f"01.01.2025;new;benchmark 0;metric {n};{500 + 30 * n};ms;h100\n" for n in range(metrics)
                )
            timed("import with one more run", store, "import", sheet)
            timed("check after that", store, "check")
            print(f"  {rates[-1]:,.0f} rows a second (target: {ROWS_A_SECOND_TARGET:,})")
    return int(min(rates) < ROWS_A_SECOND_TARGET)


if __name__ == "__main__":
    sys.exit(main())

"""Time `kernelwatch ingest` against `nsys stats` on a large nsys export.

python benchmarks/ingest_nsys.py SEED.sqlite --launches 5000000
"""

import argparse
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from measure import Measurement, measure

KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL"
TARGET_RATIO = 1.25


def generate(seed: Path, target: Path, launches: int) -> None:
    """Repeat the seed's launches, each round after the last in time."""
    shutil.copyfile(seed, target)
    with closing(sqlite3.connect(target)) as database, database:
        database.execute("PRAGMA journal_mode = OFF")
        database.execute(f"CREATE TEMP TABLE seed AS SELECT * FROM {KERNELS}")
        rows, span = database.execute("SELECT count(*), max(end) - min(start) + 1000 FROM seed").fetchone()
        if not rows:
            raise SystemExit(f"{seed} has no launches to repeat")
        names = [column[1] for column in database.execute(f"PRAGMA table_info({KERNELS})")]
        values = ", ".join(f"{name} + :shift" if name in ("start", "end") else name for name in names)
        database.execute(f"DELETE FROM {KERNELS}")
        for done in range(0, launches, rows):
            database.execute(
                f"INSERT INTO {KERNELS} SELECT {values} FROM seed LIMIT :left",
                {"shift": done // rows * span, "left": launches - done},
            )


def best(label: str, runs: list[Measurement]) -> Measurement:
    result = Measurement(min(run.seconds for run in runs), max(run.peak_bytes for run in runs))
    print(f"{label:20} {result.seconds:7.2f} s {result.peak_bytes / 1e6:7.0f} MB")
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description="Time kernelwatch ingest against nsys stats.")
    parser.add_argument("seed", type=Path, help="an nsys SQLite export whose launches are repeated")
    parser.add_argument("--launches", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=3, help="the fastest counts")
    parser.add_argument("--nsys", default="nsys", help="the program to compare with")
    options = parser.parse_args()
    kernelwatch = Path(sys.executable).with_name("kernelwatch")
    nsys = shutil.which(options.nsys)
    if nsys is None:
        parser.error(f"{options.nsys} was not found; give its path with --nsys")
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        trace, store = Path(folder, "large.sqlite"), Path(folder, "store")
        generate(options.seed, trace, options.launches)
        print(f"{options.launches:,} launches, {trace.stat().st_size / 1e6:.0f} MB")
        for _ in range(options.repeats):
            ours.append(measure([kernelwatch, "ingest", trace, "--benchmark", "b", "--store", store]))
            shutil.rmtree(store)
            theirs.append(measure([nsys, "stats", "-q", "-r", "cuda_gpu_kern_sum", trace]))
    ingest, stats = best("kernelwatch ingest", ours), best("nsys stats", theirs)
    ratio = ingest.seconds / stats.seconds
    print(f"ratio {ratio:.2f} (target at 5 million launches: {TARGET_RATIO} or less, under 1 GB)")


if __name__ == "__main__":
    main()

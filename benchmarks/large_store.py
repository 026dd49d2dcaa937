"""Time the commands on stores of 1,000 and 10,000 runs, of 200 kernels each, over 20 benchmark and runner pairs.

python benchmarks/large_store.py FOLDER

The stores are kept in FOLDER, and reused by a later call.
"""

import argparse
import random
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
from measure import measure

from kernelwatch.ingest.run import Group, Provenance
from kernelwatch.workspace import Workspace

KERNELWATCH = Path(sys.executable).with_name("kernelwatch")
KERNELS = 200
GROUPS = [Group(f"benchmark{number // 2}", f"runner{number % 2}", "default") for number in range(20)]
NOISE = 0.01
CHANGES_PER_POINT = 1 / 20_000
HEADER = (
    "Kind,Agent_Id,Queue_Id,Kernel_Name,Start_Timestamp,End_Timestamp,LDS_Block_Size,Scratch_Size,VGPR_Count,"
    "Accum_VGPR_Count,SGPR_Count,Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,Grid_Size_X,Grid_Size_Y,Grid_Size_Z"
)


def write_trace(path: Path, chance: random.Random, noise: float = NOISE) -> Path:
    """An ordinary run: twelve launches of each kernel, and every tenth kernel in three shapes."""
    lines, clock = [HEADER], 10**12
    for kernel in range(KERNELS):
        level = 2e6 / (1 + kernel / 4) * chance.lognormvariate(0, noise)
        name = f'"void solver::stage{kernel}<double, {kernel % 7}>(double const*, double*, int)"'
        for launch in range(12):
            size = 1 + launch % 3 if kernel % 10 == 0 else 1
            end = clock + round(level * size)
            lines.append(f"KERNEL_DISPATCH,1,1,{name},{clock},{end},0,0,64,0,32,256,1,1,{25600 * size},1,1")
            clock = end + 2000
    path.write_text("\n".join(lines) + "\n")
    return path


def fill(store: Path, runs: int) -> None:
    """Each run is one real reading with its kernels' times scaled, which is much quicker than reading each."""
    workspace, chance = Workspace.load(store, None), random.Random(1)
    template = workspace.read([write_trace(store.with_suffix(".csv"), chance, noise=0)])
    levels = {group: [1.0] * KERNELS for group in GROUPS}
    for number in range(runs):
        group, night = GROUPS[number % len(GROUPS)], number // len(GROUPS)
        for kernel, level in enumerate(levels[group]):
            if chance.random() < CHANGES_PER_POINT * (1 if level == 1 else 500):
                levels[group][kernel] = chance.choice([1.1, 2]) if level == 1 else 1
        factors = pl.Series([level * chance.lognormvariate(0, NOISE) for level in levels[group]])

        def scaled(frame: pl.DataFrame, factors: pl.Series = factors) -> pl.DataFrame:
            times = [name for name in frame.columns if name.endswith("_ns")]
            own = factors.gather(frame["kernel_index"])
            return frame.with_columns((frame[name] * own).cast(frame[name].dtype) for name in times)

        run = replace(template, kernels=scaled(template.kernels), shapes=scaled(template.shapes))
        started = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=night)
        workspace.add(run, Provenance(group, {"llvm": f"{night:040x}"}, time=started))


def timed(*arguments: object) -> float:
    """A regression's exit status is no failure here."""
    began = time.perf_counter()
    done = subprocess.run([KERNELWATCH, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise SystemExit(done.stderr)
    return time.perf_counter() - began


def one_more_run(store: Path) -> float:
    trace = write_trace(store.with_suffix(".csv"), random.Random())
    names = [
        "--benchmark",
        GROUPS[0].benchmark,
        "--runner",
        GROUPS[0].runner,
        "--revision",
        f"llvm={time.time()}",
    ]
    return timed("ingest", trace, *names, "--store", store) + timed("check", "--store", store)


def served_url(log: Iterable[str]) -> str:
    return next(line.split()[-1] for line in log if line.startswith("Serving"))


def scrape(store: Path) -> float:
    command = [KERNELWATCH, "serve", "--listen", "127.0.0.1:0", "--store", store]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as service:
        try:
            url = served_url(service.stderr or ())
            times = []
            for _ in range(10):
                began = time.perf_counter()
                with urllib.request.urlopen(f"{url}/metrics") as response:
                    response.read()
                times.append(time.perf_counter() - began)
            return max(times)
        finally:
            service.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(exist_ok=True)
    print(f"--help: {min(timed('--help') for _ in range(5)):.2f} s")
    history = """SELECT revision, total_ns FROM kernel_stats JOIN runs USING (run_id)
        WHERE benchmark = 'benchmark3' AND kernel LIKE 'solver::stage17<%' ORDER BY started_at"""
    for runs in (1000, 10_000):
        store = folder / f"runs{runs}"
        if not store.exists():
            fill(store, runs)
        (store / "kernelwatch.duckdb").unlink(missing_ok=True)
        afresh = measure([KERNELWATCH, "sql", "SELECT 1", "--store", store])
        print(f"{runs:,} runs")
        print(f"  evaluating all from nothing: {afresh.seconds:.1f} s, {afresh.peak_bytes / 1e6:.0f} MB")
        print(
            f"  one more run, then check: {sorted(one_more_run(store) for _ in range(5))[2]:.2f} s (median of 5)"
        )
        print(f"  one kernel's history through sql: {timed('sql', history, '--store', store):.2f} s")
        print(f"  a scrape: {scrape(store):.3f} s (slowest of 10)")
        print(f"  the report: {timed('report', '--output', folder / 'report.html', '--store', store):.1f} s")
        print(
            f"  kernelwatch.duckdb: {(store / 'kernelwatch.duckdb').stat().st_size / 1e6:.0f} MB", flush=True
        )


if __name__ == "__main__":
    main()

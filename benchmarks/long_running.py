"""Check that loading old runs is linear in their number, and that `serve` does not grow as it collects.

python benchmarks/long_running.py --runs 1000 --collections 1000
"""

import argparse
import random
import subprocess
import tempfile
import threading
import time
import urllib.request
from pathlib import Path

from large_store import KERNELWATCH, served_url, timed, write_trace

from kernelwatch.collection.collector import Collector
from kernelwatch.workspace import Workspace

ROUND = 20
STAND_IN = """#!/bin/sh
case $1 in --version | --help) exit 0 ;; esac
while [ "$1" != -- ]; do [ "$1" != -d ] || out=$2; shift; done
shift
"$@" && cp "{folder}/$(shuf -i 0-19 -n 1).csv" "$out/1_kernel_trace.csv"
"""
CONFIGURATION = """
[runners.gpu]
profiler = "rocprofv3"
profiler_path = "{folder}/rocprofv3"

[jobs.bench]
runners = ["gpu"]
command = "true"
repeats = {repeats}
confirm = 0
"""


def load_old_runs(folder: Path, runs: int) -> None:
    chance = random.Random(1)
    traces = [write_trace(folder / f"{number}.csv", chance) for number in range(max(runs, ROUND))]
    for count in (runs // 4, runs // 2, runs) if runs else ():
        seconds = timed(
            "ingest", *traces[:count], "--each", "--benchmark", "b", "--store", folder / f"each{count}"
        )
        print(f"--each, {count:,} runs: {seconds:.1f} s, {1000 * seconds / count:.0f} ms a run", flush=True)


def collect_in_a_service(folder: Path, collections: int) -> None:
    (folder / "rocprofv3").write_text(STAND_IN.format(folder=folder))
    (folder / "rocprofv3").chmod(0o755)
    config = folder / "kernelwatch.toml"
    config.write_text(CONFIGURATION.format(folder=folder, repeats=ROUND))
    collector, log = Collector(Workspace.load(None, config), threading.Event()), folder / "serve.log"
    command = [KERNELWATCH, "serve", "--listen", "127.0.0.1:0", "--config", config]
    with log.open("w") as output, subprocess.Popen(command, stderr=output) as service:
        try:
            while "Serving" not in log.read_text() and service.poll() is None:
                time.sleep(0.1)
            url = served_url(log.read_text().splitlines())
            for done in range(ROUND, collections + 1, ROUND):
                collector.ledger.submit(collector.plan("bench", ["gpu"], f"round {done}", {}))
                while collector.ledger.tasks.names() and service.poll() is None:
                    time.sleep(0.2)
                for route in ("/metrics", "/"):
                    urllib.request.urlopen(url + route).close()
                if done % max(collections // 10, ROUND) == 0:
                    print(f"serve, {done:,} collections: {footprint(service.pid)}", flush=True)
        finally:
            service.terminate()
    print(f"{len(collector.workspace.record.run_ids()):,} runs stored")


def footprint(pid: int) -> str:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    descriptors = len(list(Path(f"/proc/{pid}/fd").iterdir()))
    return f"{int(status['VmRSS'].split()[0]) / 1000:.0f} MB, {status['Threads'].strip()} threads, {descriptors} files"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--collections", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        load_old_runs(Path(folder), options.runs)
        if options.collections:
            collect_in_a_service(Path(folder), options.collections)


if __name__ == "__main__":
    main()

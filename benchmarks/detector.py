"""Score and time the detector: detector.py SERIES_FOLDER [SEEDS]

The folder holds score.py and the replay and cudajl sets.
"""

import gzip
import json
import random
import runpy
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from kernelwatch.monitors import scan
from kernelwatch.monitors.detector import Detector

RATIOS = (1.05, 1.1, 1.25, 2)
LENGTH = 160
NEIGHBOURS = 10

Series = dict[str, Any]


def load(path: Path) -> list[Series]:
    with gzip.open(path) as lines:
        return [json.loads(line) for line in lines]


def slowdowns(series: Series) -> list[tuple[int, int]]:
    return [(change.index, change.raised_at) for change in scan(series["values"]) if change.ratio > 1]


def reshuffled(real: list[Series], seed: int) -> Iterator[Series]:
    """Each real series' noise around the median of its neighbours, shuffled, with and without a planted step."""
    chance = random.Random(seed)
    for series in real:
        values = series["values"]
        noise = [
            value
            / statistics.median(values[max(index - NEIGHBOURS, 0) : index] + values[index + 1 :][:NEIGHBOURS])
            for index, value in enumerate(values)
        ]
        for ratio in (1, 1, *RATIOS):
            at = chance.randrange(50, 130)
            points = [x * (ratio if i >= at else 1) for i, x in enumerate(chance.sample(noise, LENGTH))]
            yield {"ratio": ratio, "step_at": at if ratio > 1 else None, "values": points}


def figures(score: dict[str, Any]) -> dict[str, float]:
    steps = {ratio: score[f"x{ratio}"] for ratio in RATIOS}
    return {
        "false alerts per 1000": score["false_per_1000"],
        "caught of 212": sum(step["caught"] for step in steps.values()),
        **{f"caught at {ratio}x": step["caught"] for ratio, step in steps.items()},
        **{f"median runs at {ratio}x": step["median_runs"] for ratio, step in steps.items()},
    }


def reshuffled_figures(folder: Path, seeds: int) -> dict[str, list[float]]:
    """Each figure of the score, with its value for each seed."""
    score = runpy.run_path(str(folder / "score.py"))["score"]
    real = load(folder / "cudajl.jsonl.gz")
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "replay.jsonl.gz")
        for seed in range(seeds):
            lines = b"\n".join(map(msgspec.json.encode, reshuffled(real, seed)))
            path.write_bytes(gzip.compress(lines, compresslevel=0))
            results.append(figures(score(slowdowns, path)))
    return {name: [result[name] for result in results] for name in results[0]}


def report_scores(folder: Path, seeds: int) -> None:
    score = runpy.run_path(str(folder / "score.py"))["score"]
    others = reshuffled_figures(folder, seeds)
    print(f"{'':24}{'shipped':>8}   mean (range) of {seeds} other seeds")
    for name, shipped in figures(score(slowdowns, folder / "replay.jsonl.gz")).items():
        values = others[name]
        print(f"{name:24}{shipped:8g}   {statistics.mean(values):.2f} ({min(values):g} to {max(values):g})")


def report_cost(folder: Path) -> None:
    chance = random.Random(0)
    sets = {
        "0.5% noise": [[chance.gauss(1e6, 5e3) for _ in range(1000)] for _ in range(200)],
        "replay set": [series["values"] for series in load(folder / "replay.jsonl.gz")],
    }
    for name, all_values in sets.items():
        started = time.process_time()
        for values in all_values:
            scan(values)
        microseconds = 1e6 * (time.process_time() - started) / sum(map(len, all_values))
        size = statistics.mean(map(state_bytes, all_values))
        print(f"{name}: {microseconds:.1f} µs a point, {size:.0f} bytes of state a series")


def state_bytes(values: list[float]) -> int:
    detector = Detector()
    for at, value in enumerate(values):
        detector.step(value, at)
    return len(msgspec.msgpack.encode(detector))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    report_scores(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 20)
    report_cost(Path(sys.argv[1]))

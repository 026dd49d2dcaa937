"""Score judging on histories in their real order, without a store: python -m benchmarks.real_order FOLDER

The folder holds score.py and its sets. That script drives the whole product, and takes ten times as long. This one
also scores each set alone, all sets backwards, the same series in groups of ten, and as figures without a trace.
"""

import random
import runpy
import sys
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from benchmarks.detector import RATIOS, load
from kernelwatch.ingest.gpu import Gpu
from kernelwatch.ingest.run import Group
from kernelwatch.monitors.judging.judge import Judge
from kernelwatch.monitors.judging.state import GroupState
from kernelwatch.monitors.measuring.meter import Meter
from kernelwatch.monitors.measuring.observation import Figure, KernelTimes, Observation
from kernelwatch.monitors.settings import DetectionSettings

SMALL_GROUP = 10

Values = dict[str, list[float | None]]
History = dict[str, Any]


def alerts(series: Values, *, is_traced: bool = True) -> list[tuple[str, int, int]]:
    """What the scorer's `product` gives: a kernel of 10 ms for each series, and the findings that it counts."""
    scales = {name: 0.01 / next(filter(None, values)) for name, values in series.items()}
    state = GroupState()
    judge = Judge(Meter(Group("real"), DetectionSettings(min_share=0)), state)
    for at, values in enumerate(zip(*series.values(), strict=True)):
        times = {name: value * scales[name] for name, value in zip(series, values, strict=True) if value}
        kernels = {name: KernelTimes(0, [(0, 0, 1, own, None, None)]) for name, own in times.items()}
        when = {"revisions": {"run": str(at)}, "started_at": datetime(2026, 1, 1) + timedelta(days=at)}
        run: Any = SimpleNamespace(run_id=str(at), gpu=Gpu(), timing="trace", is_regular=True, **when)
        printed = [Figure("metric", name, own, "s") for name, own in times.items()]
        traced, untraced = Observation(len(kernels), 0, False, kernels), Observation(0, 0, False, {}, printed)
        judge.step(at, run, traced if is_traced else untraced)
    return [
        (name, own.first_bad, own.raised)
        for own in state.findings()
        if own.severity != "info" and own.kind != "total" and own.change in ("step", "drift", "widespread")
        for name in ([own.subject] if own.subject in series else series)
    ]


def figures(folder: Path, groups: Iterable[History], *, is_traced: bool = True) -> dict[str, float]:
    score = runpy.run_path(str(folder / "score.py"))["score"](partial(alerts, is_traced=is_traced), groups)
    planted = [score[f"x{ratio}"] for ratio in RATIOS]
    caught = {"planted": planted, "evident": [score["evident"]], "broad": [score["broad"]]}
    return {
        "false per 1000": score["false_per_1000"],
        "false pages per 100": score["false_pages_per_100"],
        **{
            f"{name} %": round(100 * sum(own["caught"] for own in steps) / sum(own["of"] for own in steps), 1)
            for name, steps in caught.items()
        },
        **{f"runs at {ratio}x": own["median_runs"] for ratio, own in zip(RATIOS, planted, strict=True)},
    }


def load_sets(folder: Path) -> dict[str, list[History]]:
    return {path.name.split(".")[0]: load(path) for path in sorted(folder.glob("*.jsonl.gz"))}


def backwards(group: History) -> History:
    return group | {"series": {name: values[::-1] for name, values in group["series"].items()}}


def small_groups(group: History) -> Iterator[History]:
    names = random.Random(1).sample(list(group["series"]), len(group["series"]))
    for first in range(0, len(names) - SMALL_GROUP + 1, SMALL_GROUP):
        chosen = names[first : first + SMALL_GROUP]
        runs = filter(any, zip(*(group["series"][name] for name in chosen), strict=True))
        series = dict(zip(chosen, zip(*runs, strict=True), strict=True))
        yield {"name": f"{group['name']}{first}", "series": series}


def main(folder: Path) -> None:
    sets = load_sets(folder)
    groups = [group for own in sets.values() for group in own]
    tens = [small for group in groups for small in small_groups(group)]
    for name, own in {"all": groups, **sets, "backwards": list(map(backwards, groups)), "tens": tens}.items():
        show(name, figures(folder, own))
    show("no trace", figures(folder, groups, is_traced=False))


def show(name: str, scores: dict[str, float]) -> None:
    print(f"{name:10}", ", ".join(f"{key} {value:g}" for key, value in scores.items()))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))

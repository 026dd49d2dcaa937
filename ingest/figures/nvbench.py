"""NVBench's JSON: one time for each benchmark, device and combination of axis values."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from kernelwatch.ingest.figures.figure import Printed
from kernelwatch.ingest.gpu import Gpu

# The first that a state has. Each has its tag, and the label that it had before version 1.0.0 of the format.
_TIMES = {
    "time": ("nv/cold/time/gpu/mean", "Average GPU Time (Cold)"),
    "batch time": ("nv/batch/time/gpu/mean", "Average GPU Time (Batch)", "Average GPU Time (Hot)"),
    "CPU time": ("nv/cpu_only/time/cpu/mean",),
}
_UNEXPECTED = "Unexpected error"  # how NVBench begins the reason for a state that threw


def is_nvbench(document: Any) -> bool:
    benchmarks = document.get("benchmarks") if isinstance(document, dict) else None
    if not isinstance(benchmarks, list):
        return False
    return any(isinstance(own, dict) and "states" in own for own in benchmarks)


def figures(document: dict[str, Any]) -> Iterator[Printed | str]:
    """The figures, and warnings. A state that the benchmark itself skips is no cause for one."""
    for name, state in _states(document):
        if state.get("is_skipped"):
            if (reason := str(state.get("skip_reason"))).startswith(_UNEXPECTED):
                yield f"NVBench did not measure {name}: {reason[:200]}"
        elif time := next(_times(name, state), None):
            yield time
        else:
            yield f"NVBench gives no time for {name}."


def gpus(document: dict[str, Any]) -> list[Gpu]:
    """Those that measured something. The file lists all of the machine's."""
    used = {state.get("device") for _, state in _states(document) if not state.get("is_skipped")}
    return [_gpu(device) for device in document.get("devices") or () if device.get("id") in used]


def _gpu(device: dict[str, Any]) -> Gpu:
    name, version, units = (device.get(key) for key in ("name", "sm_version", "number_of_sms"))
    return Gpu(name and str(name), version and f"sm_{int(version) // 10}", units and int(units))


def _states(document: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each with its name. Only their order tells namesakes apart, so all but the first are numbered."""
    seen: Counter[str] = Counter()
    for benchmark in document["benchmarks"]:
        for own, state in _pairs(benchmark.get("states"), "name"):
            name = f"{benchmark['name']} {own}".strip()
            seen[name] += 1
            yield name if seen[name] == 1 else f"{name} #{seen[name]}", state


def _times(name: str, state: dict[str, Any]) -> Iterator[Printed]:
    summaries = dict(_pairs(state.get("summaries"), "tag"))
    for figure, labels in _TIMES.items():
        for summary in (summaries[label] for label in labels if label in summaries):
            seconds = dict(_pairs(summary.get("data", summary), "name"))["value"]["value"]
            yield Printed(f"{name} {figure}", str(seconds), "s", "lower", exact=True)


def _pairs(items: Any, key: str) -> list[tuple[str, Any]]:
    """What is a list now was a map before version 1.0.0. An empty one is null."""
    return list(items.items()) if isinstance(items, dict) else [(item[key], item) for item in items or ()]

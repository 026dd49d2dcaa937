"""The page's addresses. They hold names and not positions, so that a link still works tomorrow."""

from urllib.parse import urlencode

from kernelwatch.ingest.run import DEFAULT_NAME, Group
from kernelwatch.monitors.measuring.kinds import Kind


def history_address(group: Group, kind: Kind, name: str) -> str:
    variant = {} if group.variant == DEFAULT_NAME else {"variant": group.variant}
    return _address(
        "history", benchmark=group.benchmark, runner=group.runner, **variant, kind=kind, name=name
    )


def benchmark_address(benchmark: str) -> str:
    return _address("benchmarks", benchmark=benchmark)


def _address(place: str, **parameters: str) -> str:
    return f"#{place}?{urlencode(parameters)}"

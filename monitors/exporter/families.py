"""Names, labels and units that the exposition and the backfill share."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from kernelwatch.ingest.store.checkpoints import digest
from kernelwatch.monitors.evidence.formatting import one_line
from kernelwatch.monitors.measuring.kinds import Kind

GROUP = ("benchmark", "runner", "variant")
LAST_RUN = "last_run_timestamp_seconds", "When the latest run started."
MOST_WITH_FINDINGS = 500  # bounds the labels when one cause slows every kernel

_LABEL_LENGTH = 100  # about what a legend in Grafana can show
_BASE_UNITS = {"GB/s": ("bytes/s", 1e9), "GB": ("bytes", 1e9)}

Family = GaugeMetricFamily | CounterMetricFamily
Samples = Iterable[Sequence[object]]
"""Each the label values, then the value. A value of None is left out."""


class SeriesFamilies(NamedTuple):
    """The metrics of one kind of subject: its value, baseline and ratio."""

    prefix: str
    suffixes: tuple[str, str]
    labels: tuple[str, ...]
    what: str

    def names_and_help(self) -> dict[str, tuple[str, str]]:
        """By the column of `history` that each shows."""
        value, baseline, ratio = (f"{self.prefix}_{suffix}" for suffix in (*self.suffixes, "slowdown_ratio"))
        return {
            "value": (value, f"{self.what} in the latest undisturbed run."),
            "baseline": (baseline, f"{self.what} to expect, had no open finding happened."),
            "ratio": (ratio, f"{self.what} against its baseline. Above 1 is worse."),
        }

    def sample(self, row: Mapping[str, Any], column: str) -> tuple[Any, ...]:
        """The values of its own labels, and then the column's value in a base unit."""
        unit, scale = _BASE_UNITS.get(row["unit"], (row["unit"], 1))
        return *(row["subject"], unit)[: len(self.labels)], row[column] * (1 if column == "ratio" else scale)


_TIMES = ("time_seconds", "baseline_seconds")
SERIES: dict[Kind, SeriesFamilies] = {
    "total": SeriesFamilies("run_kernel", ("seconds", "baseline_seconds"), (), "A run's kernel time"),
    "range": SeriesFamilies("range", _TIMES, ("range",), "The kernel time in a range"),
    "operator": SeriesFamilies("operator", _TIMES, ("operator",), "The kernel time in an operator"),
    "kernel": SeriesFamilies("kernel", _TIMES, ("kernel",), "A kernel's time on its slowest rank"),
    "transfer": SeriesFamilies("transfer", _TIMES, ("direction",), "Time spent on transfers"),
    "idle": SeriesFamilies("idle", _TIMES, (), "Time for which the GPU idled"),
    "metric": SeriesFamilies("figure", ("value", "baseline"), ("figure", "unit"), "A printed figure's value"),
}


def label(value: object, length: int = _LABEL_LENGTH) -> str:
    """Short and on one line, yet different for different values."""
    text = str(value)
    if len(text) <= length and text == one_line(text):
        return text
    return f"{one_line(text)[: length - 8]}…~{digest([text])[:6]}"


def seconds(time: datetime) -> float:
    """Since the epoch, of a time from the catalog."""
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def _family(
    kind: type[Family],
    name: str,
    help: str,
    labels: Sequence[str],
    samples: Samples,
    length: int = _LABEL_LENGTH,
) -> Metric:
    family = kind(f"kernelwatch_{name}", help, labels=labels)
    for *values, value in samples:
        if isinstance(value, int | float):
            family.add_metric([label(text, length) for text in values], float(value))
    return family


gauge, counter = partial(_family, GaugeMetricFamily), partial(_family, CounterMetricFamily)


def exposition(*families: Metric) -> bytes:
    """The text that Prometheus scrapes."""
    return generate_latest(SimpleNamespace(collect=lambda: families))

"""Names, labels and units that the exposition and the backfill share."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from kernelwatch.ingest.store.checkpoints import digest
from kernelwatch.monitors.evidence.formatting import one_line
from kernelwatch.monitors.measuring.kinds import Kind

GROUP = ("benchmark", "runner", "variant")
LAST_RUN = "last_run_timestamp_seconds", "When the latest run started."

_LABEL_LENGTH = 100  # about what a legend in Grafana can show
_BASE_UNITS = {"GB/s": ("bytes/s", 1e9), "GB": ("bytes", 1e9)}

Samples = Iterable[Sequence[object]]
"""Each the label values, then the value. A value of None is left out."""


class SeriesFamilies(NamedTuple):
    """The metrics of one kind of subject: its value, baseline and ratio."""

    prefix: str
    suffixes: tuple[str, str]
    labels: tuple[str, ...]
    what: str

    def names_and_help(self) -> list[tuple[str, str]]:
        return [
            (f"{self.prefix}_{self.suffixes[0]}", f"{self.what} in the latest undisturbed run."),
            (f"{self.prefix}_{self.suffixes[1]}", f"{self.what} to expect, had no open finding happened."),
            (f"{self.prefix}_slowdown_ratio", f"{self.what} against its baseline. Above 1 is worse."),
        ]

    def label_values(self, subject: str, unit: str) -> tuple[str, ...]:
        return (subject, base_unit(unit)[0])[: len(self.labels)]


_TIMES = ("time_seconds", "baseline_seconds")
SERIES: dict[Kind, SeriesFamilies] = {
    "kernel": SeriesFamilies("kernel", _TIMES, ("kernel",), "A kernel's time on its slowest rank"),
    "transfer": SeriesFamilies("transfer", _TIMES, ("direction",), "Time spent on transfers"),
    "idle": SeriesFamilies("idle", _TIMES, (), "Time for which the GPU idled"),
    "metric": SeriesFamilies("figure", ("value", "baseline"), ("figure", "unit"), "A printed figure's value"),
}


def base_unit(unit: str) -> tuple[str, float]:
    return _BASE_UNITS.get(unit, (unit, 1))


def label(value: object) -> str:
    """Short and on one line, yet different for different values."""
    text = str(value)
    if len(text) <= _LABEL_LENGTH and text == one_line(text):
        return text
    return f"{one_line(text)[: _LABEL_LENGTH - 8]}…~{digest([text])[:6]}"


def gauge(name: str, help: str, labels: Sequence[str], samples: Samples) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"kernelwatch_{name}", help, labels=labels)
    _fill(family, samples)
    return family


def counter(name: str, help: str, labels: Sequence[str], samples: Samples) -> CounterMetricFamily:
    family = CounterMetricFamily(f"kernelwatch_{name}", help, labels=labels)
    _fill(family, samples)
    return family


def _fill(family: GaugeMetricFamily | CounterMetricFamily, samples: Samples) -> None:
    for *labels, value in samples:
        if isinstance(value, int | float):
            family.add_metric([label(text) for text in labels], float(value))

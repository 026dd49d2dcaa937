"""The Prometheus exposition."""

from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from kernelwatch.ingest.store.database import Database

_GROUP = ["benchmark", "runner", "variant"]


class _StoreCollector(Collector):
    def __init__(self, db: Database) -> None:
        self._db = db

    def collect(self) -> Iterable[Metric]:
        ratio = GaugeMetricFamily(
            "kernelwatch_kernel_slowdown_ratio", "Latest time over baseline.", labels=[*_GROUP, "kernel"]
        )
        for *labels, value in self._db.rows(
            "SELECT benchmark, runner, variant, subject, ratio FROM series WHERE kind = 'kernel'"
        ):
            ratio.add_metric(labels, value)
        last_run = GaugeMetricFamily(
            "kernelwatch_last_run_timestamp_seconds", "When the latest run started.", labels=_GROUP
        )
        for *labels, value in self._db.rows(
            "SELECT benchmark, runner, variant, epoch(max(started_at)) FROM runs GROUP BY ALL"
        ):
            last_run.add_metric(labels, value)
        return [ratio, last_run]


def exposition(db: Database) -> bytes:
    registry = CollectorRegistry()
    registry.register(_StoreCollector(db))
    return generate_latest(registry)

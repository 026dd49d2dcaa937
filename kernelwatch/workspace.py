"""A store together with its configuration: what the commands, the service and the public API work on."""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from kernelwatch.config import Config, load_config
from kernelwatch.ingest.collecting.schedule import Timetable
from kernelwatch.ingest.collecting.table import Collections
from kernelwatch.ingest.collecting.tasks import Ledger
from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.catalog import Catalog
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.health.arrivals import Expectation, Streak, expectations, failure_streaks
from kernelwatch.monitors.pipeline.update import Pipeline
from kernelwatch.monitors.settings import MonitorSettings

if TYPE_CHECKING:
    from kernelwatch.ingest.readers.source import Progress
    from kernelwatch.ingest.run import Provenance, Run

log = logging.getLogger("kernelwatch")


class Workspace:
    def __init__(self, config: Config, store: Path | None = None) -> None:
        self.config = config
        self.record = Record(store or config.store)
        pipeline = Pipeline(self.record, MonitorSettings(config.detection, config.pair, config.repositories))
        self.catalog = Catalog(
            self.record, config.alias, [pipeline, Collections(Ledger(self.record))], log.warning
        )

    @classmethod
    def load(cls, store: Path | None, config_file: Path | None) -> "Workspace":
        return cls(load_config(config_file), store)

    def open(self) -> AbstractContextManager[Database]:
        return self.catalog.open()

    def refresh(self) -> None:
        with self.open():
            pass

    def expectations(self, db: Database, now: datetime) -> list[Expectation]:
        timetable = Timetable(self.record, self.config)
        return list(expectations(db, self.config, timetable, self.config.notify.stale_after, now))

    def failure_streaks(self, db: Database) -> list[Streak]:
        """Of the jobs that are still configured, since a retired one would seem to fail for ever."""
        jobs = self.config.jobs
        live = {
            Group(self.config.benchmark_of(name), runner, variant)
            for name, job in jobs.items()
            for runner in job.runners
            for variant in job.on_runner(runner).variants()
        }
        return [streak for streak in failure_streaks(db) if streak.group in live]

    def read(
        self,
        paths: Sequence[Path],
        benchmark: str = "",
        logs: Sequence[Path] = (),
        code: Sequence[Path] = (),
        progress: "Progress | None" = None,
    ) -> "Run":
        # Imported here, since commands that read no trace need not wait for polars.
        from kernelwatch.ingest.merging import read_run
        from kernelwatch.ingest.readers.source import no_progress

        run = read_run(
            paths,
            logs=logs,
            code=code,
            benchmark=benchmark,
            figure_rules=self.config.figure,
            progress=progress or no_progress,
        )
        for warning in run.warnings:
            log.warning(warning)
        return run

    def add(self, run: "Run", provenance: "Provenance") -> tuple[str, bool]:
        """The run's id, and whether it is new. The catalog catches up when it is next opened."""
        from kernelwatch.ingest.store.run_tables import identify, run_tables

        run_id = identify(run, provenance)
        return run_id, self.record.add(run_id, run_tables(run, provenance, datetime.now(UTC)))

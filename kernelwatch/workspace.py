"""A store together with its configuration: what the commands, the service and the public API work on."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from kernelwatch.config import DEFAULT_FILE, Config, StoreSettings, load_config
from kernelwatch.ingest.collecting.schedule import Timetable
from kernelwatch.ingest.collecting.table import Collections
from kernelwatch.ingest.collecting.tasks import Ledger
from kernelwatch.ingest.errors import InputError, StoreError
from kernelwatch.ingest.run import Group, in_utc
from kernelwatch.ingest.store.attachments import Attachments
from kernelwatch.ingest.store.catalog import Catalog
from kernelwatch.ingest.store.checkpoints import runs_by_group
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.dates import doubt_about
from kernelwatch.ingest.store.location import path_option, store_option
from kernelwatch.ingest.store.record import Record
from kernelwatch.ingest.store.repairs import Repairs
from kernelwatch.job_owners import JobOwners
from kernelwatch.monitors.health.arrivals import (
    RETIRED_AFTER,
    Expectation,
    Streak,
    expectations,
    failure_streaks,
    last_collected,
)
from kernelwatch.monitors.measuring.runs import IS_TRIAL
from kernelwatch.monitors.pipeline.update import Pipeline
from kernelwatch.monitors.settings import MonitorSettings

if TYPE_CHECKING:
    from kernelwatch.ingest.readers.source import Progress
    from kernelwatch.ingest.run import Provenance, Run

log = logging.getLogger("kernelwatch")


class Workspace:
    def __init__(
        self, config: Config | None, store: Path | None = None, config_file: Path | None = None
    ) -> None:
        """Without a configuration, the settings that the store was last given apply."""
        self.config = config or Config.model_validate({})
        self.record = Record(store or self.config.store)
        own = {key: getattr(self.config, key) for key in StoreSettings.model_fields}
        self._given = StoreSettings(**own) if config else None
        self._remembered = self.record.journal("settings", dict[str, Any])
        self._arrivals: dict[str, datetime] = {}
        self._config_file = config_file
        self._job_owners = JobOwners(self.record, config_file or DEFAULT_FILE)

    @classmethod
    def load(cls, store: Path | None, config_file: Path | None) -> "Workspace":
        return cls(
            load_config(config_file) if config_file or DEFAULT_FILE.exists() else None, store, config_file
        )

    def complete_command(self, command: str) -> str:
        """With the options that it needs when it is pasted in another folder.

        Only `doctor` needs the configuration, which those who read an alert may not be allowed to open.
        """
        if self._config_file and command == "kernelwatch doctor":
            command += path_option("--config", self._config_file)
        return f"{self.config.notify.command_prefix} {command}{store_option(self.record.root)}".lstrip()

    @property
    def settings(self) -> StoreSettings:
        try:
            return self._given or StoreSettings.model_validate(self._remembered.get("last") or {})
        except ValidationError as error:
            path = self.record.root / "settings/last.json"
            remedy = "give a --config to replace it"
            raise StoreError(f"{path}: damaged, or from a newer release; {remedy}") from error

    @property
    def catalog(self) -> Catalog:
        own = self.settings
        pipeline = Pipeline(self.record, MonitorSettings(own.detection, own.pair, own.repositories))
        derivations = pipeline, Collections(Ledger(self.record))
        return Catalog(self.record, own.alias, derivations, dict(self._arrivals))

    @contextmanager
    def open(self) -> Iterator[Database]:
        self.record.require()
        self._remember_settings()
        self._job_owners.claim(self.collected_groups())
        arrived = list(self._arrivals)
        with self.catalog.open() as db:
            for run_id in arrived:
                self._arrivals.pop(run_id, None)
            yield db

    def _remember_settings(self) -> None:
        if self._given is None:
            return
        given, remembered = self._given.model_dump(mode="json", exclude_unset=True), None
        with suppress(StoreError, ValidationError):
            remembered = self._remembered.get("last") or {}
            # An earlier release may have written the same settings in another way.
            remembered = StoreSettings.model_validate(remembered).model_dump(mode="json", exclude_unset=True)
        # Someone who may only read the store gets tables of their own, and changes nothing for others.
        if given != remembered:
            with suppress(StoreError), self.record.writing():
                self._remembered.put("last", given)
                if remembered:
                    log.warning(f"{self.record.root}: this configuration replaces the settings that it had")

    def refresh(self) -> None:
        with self.open():
            pass

    def expectations(self, db: Database, now: datetime) -> list[Expectation]:
        timetable, repaired = Timetable(self.record, self.config), Repairs(self.record).groups()
        expected = expectations(db, self.config, timetable, self.config.notify.stale_after, now, repaired)
        dropped = self.dropped_groups(db)
        return [own for own in expected if own.group not in dropped]

    def dropped_groups(self, db: Database) -> set[Group]:
        """Those whose job has left this configuration, and that nothing else has taken over."""
        if self._given is None:
            return set()
        return self._job_owners.own(last_collected(db) - self.collected_groups().keys())

    def failure_streaks(self, db: Database, *, of_others_too: bool = False) -> list[Streak]:
        """Of the jobs that are still live, since a retired one would seem to fail for ever.

        The jobs of other configurations, and all jobs if there is none, are live if they were tried of late.
        """
        live = set(self.collected_groups())
        if self._given is None or of_others_too:
            query = f"""SELECT DISTINCT benchmark, runner, variant FROM collections
                WHERE finished_at > ? AND NOT {IS_TRIAL}"""
            tried = {Group(*row) for row in db.rows(query, in_utc(datetime.now(UTC)) - RETIRED_AFTER)}
            live |= tried if self._given is None else self._job_owners.of_others(tried)
        return [streak for streak in failure_streaks(db) if streak.group in live]

    def collected_groups(self) -> dict[Group, str]:
        """Each with a job that is configured to collect it."""
        return {
            Group(self.config.benchmark_of(name), runner, variant): name
            for name, job in self.config.jobs.items()
            for runner in job.runners
            for variant in job.on_runner(runner).variants()
        }

    def groups_ever(self, db: Database) -> set[Group]:
        """Those that have runs, and those that had some before they were removed or amended."""
        return {*runs_by_group(db), *Repairs(self.record).groups()}

    def read(
        self,
        paths: Sequence[Path],
        benchmark: str = "",
        logs: Sequence[Path] = (),
        code: Sequence[Path] = (),
        progress: "Progress | None" = None,
        *,
        counters: Sequence[Path] = (),
        telemetry: Sequence[Path] = (),
    ) -> "Run":
        # Imported here, since commands that read no trace need not wait for polars.
        from kernelwatch.ingest.bundle.manifest import is_bundle
        from kernelwatch.ingest.merging import read_run
        from kernelwatch.ingest.readers.source import no_progress

        for path in filter(is_bundle, paths):
            raise InputError(path, "is a bundle, which only `ingest` and `gate` take, each by itself")
        run = read_run(
            paths,
            logs=logs,
            code=code,
            counters=counters,
            telemetry=telemetry,
            benchmark=benchmark,
            figure_rules=self.settings.figure,
            progress=progress or no_progress,
        )
        for warning in run.warnings:
            log.warning(warning)
        return run

    def add(self, run: "Run", provenance: "Provenance") -> tuple[str, bool]:
        """The run's id, and whether it is new. The catalog catches up when it is next opened.

        A run that is there already gains whatever code, counters and telemetry came with it this time.
        """
        from kernelwatch.ingest.store.run_tables import amended_as, identify, run_tables

        run_ids, now = identify(run, provenance), datetime.now(UTC)
        run_id = next((own for own in reversed(run_ids) if self.record.run_folder(own).exists()), run_ids[0])
        states = Repairs(self.record).in_force() if self.record.exists() else {}
        amended = amended_as(run, provenance, states.values())
        if amended and self.record.run_folder(amended).exists():
            self._attach(amended, run)
            return amended, False
        # First, so that the run is never judged without its telemetry.
        self._attach(run_id, run)
        if state := states.get(run_id):
            done, command = ("removed", "remove") if state.removal else ("amended", "amend")
            log.warning(
                f"{run_id} was {done}, and stays so; `kernelwatch {command} {run_id} --undo` takes that back"
            )
        if is_new := self.record.add(run_id, run_tables(run, provenance, now)):
            self._arrivals[run_id] = in_utc(now)
            if doubt := doubt_about(in_utc(provenance.time or run.started_at or now), in_utc(now)):
                log.warning(f"{run_id} is {doubt}; `kernelwatch amend {run_id} --time` gives it another")
        return run_id, is_new

    def _attach(self, run_id: str, run: "Run") -> None:
        if Attachments(self.record).add(run_id, run.attachment) and self.record.run_folder(run_id).exists():
            log.info(f"{run_id} now has the {run.attachment} given with it")

"""Which jobs are due. It is kept in the store, so a schedule that was missed runs once, and only once."""

from collections.abc import Iterator
from datetime import datetime

import msgspec

from kernelwatch.ingest.collecting.cron import Cron
from kernelwatch.ingest.collecting.settings import CollectionSettings
from kernelwatch.ingest.store.record import Record


class Served(msgspec.Struct, frozen=True):
    until: datetime
    since: dict[str, datetime]  # when each of the job's runners and variants was first on its schedule


class Timetable:
    def __init__(self, record: Record, settings: CollectionSettings) -> None:
        self._record = record
        self._settings = settings
        self._served = record.journal("schedules", Served)

    def next_after(self, job: str, time: datetime) -> datetime:
        return Cron(self._settings.jobs[job].schedule or "").next_after(time, self._settings.zone_of(job))

    def scheduled_jobs(self) -> list[str]:
        return [name for name, job in self._settings.jobs.items() if job.schedule]

    def first_seen(self, job: str, runner: str, variant: str) -> datetime | None:
        served = self._served.get(job)
        return served.since.get(f"{runner} {variant}") if served else None

    def due(self, now: datetime) -> Iterator[tuple[str, datetime]]:
        """Each job that is due, with the first time that it should have fired."""
        for job in self.scheduled_jobs():
            if (served := self._served.get(job)) is None:
                self.mark_served(job, now)
            elif (fire_time := self.next_after(job, served.until)) <= now:
                yield job, fire_time

    def mark_served(self, job: str, now: datetime) -> None:
        settings = self._settings.jobs[job]
        since = {
            f"{runner} {variant}": self.first_seen(job, runner, variant) or now
            for runner in settings.runners
            for variant in settings.on_runner(runner).variants()
        }
        with self._record.writing():
            self._served.put(job, Served(now, since))

"""Which jobs are due. It is kept in the store, so a schedule that was missed runs once, and only once."""

import logging
from collections.abc import Iterator
from datetime import datetime, timedelta

import msgspec

from kernelwatch.ingest.collecting.cron import Cron
from kernelwatch.ingest.collecting.settings import CollectionSettings
from kernelwatch.ingest.store.record import Record

_CLOCK_SKEW = timedelta(minutes=10)  # a clock that is set back by less must not repeat a firing


class Served(msgspec.Struct, frozen=True):
    until: datetime
    since: dict[str, datetime]  # when each of the job's runners and variants was first on its schedule
    setbacks: int = 0  # how often the clock was found to have been ahead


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
            elif max([served.until, *served.since.values()]) > now + _CLOCK_SKEW:
                self._set_back(job, served, now)
            elif (fire_time := self.next_after(job, served.until)) <= now:
                yield job, fire_time

    def origin(self, job: str, fire_time: datetime) -> str:
        """The name of a firing. One that a wrong clock brought forward must not stand for the real one."""
        name, setbacks = f"schedule {fire_time:%Y-%m-%dT%H:%MZ}", self._setbacks(job)
        return f"{name} #{setbacks + 1}" if setbacks else name

    def _setbacks(self, job: str) -> int:
        served = self._served.get(job)
        return served.setbacks if served else 0

    def _set_back(self, job: str, served: Served, now: datetime) -> None:
        logging.getLogger("kernelwatch").warning(
            f"{job}: the clock was ahead, so its schedule goes on from now"
        )
        since = {key: min(time, now) for key, time in served.since.items()}
        with self._record.writing():
            self._served.put(job, Served(min(served.until, now), since, served.setbacks + 1))

    def mark_served(self, job: str, now: datetime) -> None:
        settings = self._settings.jobs[job]
        since = {
            f"{runner} {variant}": self.first_seen(job, runner, variant) or now
            for runner in settings.runners
            for variant in settings.on_runner(runner).variants()
        }
        with self._record.writing():
            self._served.put(job, Served(now, since, self._setbacks(job)))

"""Whether the jobs are being run, and each into a history of its own."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from kernelwatch.doctor.check import Check
from kernelwatch.ingest.collecting.schedule import Timetable
from kernelwatch.ingest.collecting.shared_histories import REMEDY, shared_histories
from kernelwatch.service.lease import last_service
from kernelwatch.workspace import Workspace

_LATE = timedelta(hours=1)  # leaves room for a crontab that calls `tick` only hourly
_START = "Run `kernelwatch tick` from cron, or `kernelwatch serve`. If you do already, read its log."


def check_jobs(workspace: Workspace) -> Iterator[Check]:
    for jobs, fault in shared_histories(workspace.config):
        yield Check(jobs, fault, REMEDY, is_warning=True)
    if workspace.config.jobs:
        yield _check_schedule(workspace, datetime.now(UTC))


def _check_schedule(workspace: Workspace, now: datetime) -> Check:
    config, timetable = workspace.config, Timetable(workspace.record, workspace.config)
    scheduled, last = timetable.scheduled_jobs(), last_service(workspace.record)
    ran = f"last ran at {last.at:%Y-%m-%d %H:%M} UTC on {last.host}" if last else "has not run yet"
    facts = [f"`tick` or `serve` {ran}"]
    if scheduled:
        job = min(scheduled, key=lambda name: timetable.next_after(name, now))
        due = timetable.next_after(job, now).astimezone(config.zone_of(job))
        facts.append(f"next is {job} at {due:%Y-%m-%d %H:%M %Z}")
    if by_hand := [name for name in config.jobs if name not in scheduled]:
        facts.append(f"without a `schedule`, only `collect` runs {', '.join(by_hand)}")
    is_idle = any(not last or timetable.next_after(name, last.at) + _LATE < now for name in scheduled)
    return Check("schedule", "; ".join(facts), _START if is_idle else None, is_warning=is_idle)

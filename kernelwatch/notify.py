"""Turning the store's state into alerts, and delivering them."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from kernelwatch import blind_spots
from kernelwatch.collection.reruns import groups_awaiting_runs, outstanding
from kernelwatch.config import Config
from kernelwatch.ingest.collecting.cron import Cron
from kernelwatch.ingest.collecting.tasks import Ledger, Task
from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.database import Database
from kernelwatch.monitors.evidence.formatting import counted
from kernelwatch.monitors.notifiers import alerts
from kernelwatch.monitors.notifiers.audience import Audience
from kernelwatch.monitors.notifiers.digest import make_digest
from kernelwatch.monitors.notifiers.health import Health
from kernelwatch.monitors.notifiers.incident_alerts import IncidentAlerts
from kernelwatch.monitors.notifiers.nights import Nights
from kernelwatch.monitors.notifiers.outbox import ChannelState, Outbox
from kernelwatch.workspace import Workspace, log

_FIRST_DIGEST_LATE = timedelta(days=1)  # a store that has sent none still sends today's, but not last week's


class State(NamedTuple):
    db: Database
    tasks: list[Task]  # the collections that had no outcome when `db` was opened
    awaiting: set[Group]  # the groups whose warnings wait for repeats or reruns


@contextmanager
def open_state(workspace: Workspace) -> Iterator[State]:
    """Yields a snapshot of the store. One process has it at a time."""
    with workspace.record.writing(), workspace.record.files.lock("news"):
        tasks = outstanding(Ledger(workspace.record))
        with workspace.open() as db:
            yield State(db, tasks, groups_awaiting_runs(db, tasks))


def post_alerts(workspace: Workspace, state: State | None = None) -> None:
    """Put what each channel has yet to hear into the outbox.

    The service gives its `state`, and looks again soon. Anyone else may not, so no first message waits for them.
    """
    with nullcontext(state) if state else open_state(workspace) as opened:
        if workspace.config.notify.channels:
            _post(workspace, opened, is_repeated=state is not None)


def _post(workspace: Workspace, state: State, *, is_repeated: bool) -> None:
    db, settings, outbox = state.db, workspace.config.notify, Outbox(workspace.record)
    now, wait = datetime.now(UTC), timedelta(seconds=settings.wait_for_runs)
    streaks = [streak for streak in workspace.failure_streaks(db) if streak.failures]
    nights = Nights(db, now, wait, {streak.group for streak in streaks})
    config = workspace.config
    bisected = {
        group
        for group, job in workspace.collected_groups().items()
        if config.jobs[job].on_runner(group.runner).bisect
    }
    incidents = IncidentAlerts(
        db, workspace.record, nights, state.awaiting, bisected, is_repeated=is_repeated
    )

    health = Health(db, workspace.record.root, state.tasks, now, wait)
    failing = list(health.collection_alerts(streaks, settings.failures))
    builds = list(health.build_alerts(_benchmarks_by_build(workspace.config)))
    unbuilt = {group[:2] for alert in builds for group in alert.groups}
    explained = {group for alert in failing for group in alert.groups}
    explained |= {streak.group for streak in streaks if streak.group[:2] in unbuilt}
    stale = health.stale_alerts(workspace.expectations(db, now), explained)
    others = [*health.baseline_alerts(nights), *builds, *failing, *stale, *health.judging_alerts()]
    others += health.counter_alerts()
    others += health.blind_spot_alerts(blind_spots.in_what_is_stored(workspace, db, now), nights)

    envelopes = outbox.envelopes()
    for channel in settings.channels:
        audience = Audience(channel, outbox, envelopes, settings.url, workspace.complete_command)
        incidents.post(audience)
        alerts.post_alerts(others, audience, now, wait, is_repeated=is_repeated)
        _post_digest(workspace.config, db, audience, now)


def _post_digest(config: Config, db: Database, audience: Audience, now: datetime) -> None:
    settings = config.notify.digest
    if settings is None or not settings.goes_to(audience.channel):
        return
    last = audience.last_told("digest")
    after = datetime.fromtimestamp(last, UTC) if last else now - _FIRST_DIGEST_LATE
    due = Cron(settings.schedule).next_after(after, ZoneInfo(config.timezone))
    if due <= now:
        digest = make_digest(db, now, timedelta(seconds=settings.since), audience.channel.covers)
        audience.tell(digest.message(), [f"digest {due}"])


def _benchmarks_by_build(config: Config) -> dict[str, list[str]]:
    users: dict[str, list[str]] = {}
    for name, job in config.jobs.items():
        own = [build for runner in job.runners for build in job.on_runner(runner).builds]
        for build in config.build_order(own):
            users.setdefault(build, []).append(config.benchmark_of(name))
    return users


def deliver(workspace: Workspace, *, back_off: bool) -> dict[str, ChannelState]:
    """Send the alerts that wait in the outbox. Returns what came of it, by channel."""
    outbox = Outbox(workspace.record)
    states = outbox.deliver(workspace.config.notify.channels, back_off=back_off)
    for channel, state in states.items():
        if state.sent:
            log.info(f"{channel}: sent {counted(state.sent, 'message')}")
        retried = state.waiting - state.set_aside
        for error in state.errors:
            kept = f"; {counted(retried, 'message')} kept for the next try" if retried else ""
            log.warning(f"{channel}: {error}{kept}")
        # The service comes by every second, and so says this only with a new refusal.
        if state.set_aside > 1 and (state.errors or not back_off):
            refused = len(outbox.refused_in_a_row(channel))
            if refused > 1:
                remedy = "see `kernelwatch notify test`, then `kernelwatch notify retry`"
                log.warning(
                    f"{channel}: has refused its last {refused} messages, and may be broken; {remedy}"
                )
    return states

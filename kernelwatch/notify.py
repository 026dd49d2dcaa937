"""Turning the store's state into alerts, and delivering them."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime

from kernelwatch.collection.reruns import groups_awaiting_runs, outstanding
from kernelwatch.config import Config
from kernelwatch.ingest.collecting.tasks import Ledger
from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.database import Database
from kernelwatch.monitors.evidence.formatting import counted
from kernelwatch.monitors.notifiers import alerts, health
from kernelwatch.monitors.notifiers.outbox import ChannelState, Outbox
from kernelwatch.workspace import Workspace, log


@contextmanager
def open_state(workspace: Workspace) -> Iterator[tuple[Database, set[Group]]]:
    """Yields a snapshot of the store, and the groups whose warnings wait for runs. One process has it at a time."""
    with workspace.record.writing(), workspace.record.files.lock("news"):
        tasks = outstanding(Ledger(workspace.record))
        with workspace.open() as db:
            yield db, groups_awaiting_runs(db, tasks)


def post_alerts(workspace: Workspace, state: tuple[Database, set[Group]] | None = None) -> None:
    """Put the alerts that a channel has yet to get into the outbox, from an open `state` or else the present one."""
    with nullcontext(state) if state else open_state(workspace) as (db, awaiting):
        if workspace.config.notify.channels:
            _post(workspace, db, awaiting)


def _post(workspace: Workspace, db: Database, awaiting: set[Group]) -> None:
    settings, outbox = workspace.config.notify, Outbox(workspace.record)
    now, store = datetime.now(UTC), workspace.record.root
    alerts.post_findings(db, outbox, settings, awaiting)
    others = [
        *alerts.conclusion_alerts(db, workspace.record),
        *alerts.baseline_alerts(db),
        *health.build_alerts(db, store, _benchmarks_by_build(workspace.config)),
        *health.collection_alerts(workspace.failure_streaks(db), store, settings.failures),
        *health.stale_alerts(workspace.expectations(db, now), now),
        *health.judging_alerts(db),
    ]
    alerts.post_once(others, outbox, settings)


def _benchmarks_by_build(config: Config) -> dict[str, list[str]]:
    users: dict[str, list[str]] = {}
    for name, job in config.jobs.items():
        own = [build for runner in job.runners for build in job.on_runner(runner).builds]
        for build in config.build_order(own):
            users.setdefault(build, []).append(config.benchmark_of(name))
    return users


def deliver(workspace: Workspace, *, back_off: bool) -> dict[str, ChannelState]:
    """Send the alerts that wait in the outbox. Returns what came of it, by channel."""
    states = Outbox(workspace.record).deliver(workspace.config.notify.channels, back_off=back_off)
    for channel, state in states.items():
        if state.sent:
            log.info(f"{channel}: sent {counted(state.sent, 'message')}")
        for error in state.errors:
            kept = f"; {counted(state.waiting, 'message')} kept for the next try" if state.waiting else ""
            log.warning(f"{channel}: {error}{kept}")
    return states

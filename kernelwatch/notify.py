"""From the store's state to messages sent."""

from datetime import UTC, datetime

from kernelwatch.collection.collector import Collector
from kernelwatch.collection.follow_up import follow_up
from kernelwatch.collection.reruns import outstanding, unsettled_groups
from kernelwatch.config import Config
from kernelwatch.ingest.collecting.tasks import Ledger
from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.database import Database
from kernelwatch.monitors.evidence.formatting import counted
from kernelwatch.monitors.notifiers.alerts import (
    baseline_notices,
    conclusion_notices,
    post_findings,
    post_notices,
)
from kernelwatch.monitors.notifiers.health import build_notices, collection_notices, stale_notices
from kernelwatch.monitors.notifiers.outbox import ChannelState, Outbox
from kernelwatch.workspace import Workspace, log


def post_news(workspace: Workspace, collector: Collector | None = None) -> None:
    """Put into the outbox whatever a channel has yet to hear. A collector first follows up on doubtful runs."""
    with workspace.record.writing(), workspace.record.files.lock("news"):
        tasks = outstanding(Ledger(workspace.record))
        with workspace.open() as db:
            unsettled = unsettled_groups(db, tasks)
            try:
                if collector:
                    unsettled = follow_up(collector, db, unsettled)
            finally:
                if workspace.config.notify.channels:
                    _post(workspace, db, unsettled)


def _post(workspace: Workspace, db: Database, unsettled: set[Group]) -> None:
    settings, outbox = workspace.config.notify, Outbox(workspace.record)
    now, store = datetime.now(UTC), workspace.record.root
    post_findings(db, outbox, settings, unsettled)
    notices = [
        *conclusion_notices(db, workspace.record, settings.url),
        *baseline_notices(db, settings.url),
        *build_notices(db, store, settings, _benchmarks_by_build(workspace.config)),
        *collection_notices(workspace.failure_streaks(db), store, settings),
        *stale_notices(workspace.expectations(db, now), settings, now),
    ]
    post_notices(notices, outbox, settings)


def _benchmarks_by_build(config: Config) -> dict[str, list[str]]:
    users: dict[str, list[str]] = {}
    for name, job in config.jobs.items():
        for build in config.build_order(
            build for runner in job.runners for build in job.on_runner(runner).builds
        ):
            users.setdefault(build, []).append(config.benchmark_of(name))
    return users


def deliver(workspace: Workspace, *, back_off: bool) -> dict[str, ChannelState]:
    states = Outbox(workspace.record).deliver(workspace.config.notify.channels, back_off=back_off)
    for channel, state in states.items():
        if state.sent:
            log.info(f"{channel}: sent {counted(state.sent, 'message')}")
        for error in state.errors:
            kept = f"; {counted(state.waiting, 'message')} kept for the next try" if state.waiting else ""
            log.warning(f"{channel}: {error}{kept}")
    return states

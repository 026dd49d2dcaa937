"""Metrics of the measuring itself: runs, collections and notifications."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import get_args

from prometheus_client import Metric

from kernelwatch.ingest.collecting.table import OUTCOMES
from kernelwatch.ingest.collecting.tasks import Status, Task
from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.checkpoints import failures
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.schema import RUN_ORDER
from kernelwatch.monitors.exporter.families import GROUP, LAST_RUN, counter, gauge
from kernelwatch.monitors.health.arrivals import Expectation, Streak
from kernelwatch.monitors.health.blind_spots import BlindSpot
from kernelwatch.monitors.measuring.runs import IS_CURRENT
from kernelwatch.monitors.notifiers.channels.channel import Channel
from kernelwatch.monitors.notifiers.outbox import ChannelState

GPU_INFO, GPU_LABELS = ("gpu_info", "The GPU of the latest run that names one."), (*GROUP, "gpu", "vendor")
_COMMAND_LENGTH = 500  # a path that is cut leads nowhere


def run_families(db: Database, expectations: Sequence[Expectation]) -> Iterator[Metric]:
    rows = db.rows(
        f"""SELECT benchmark, runner, variant, epoch(max(started_at)), count(*), last(disturbed ORDER BY {RUN_ORDER}),
            last(gpu ORDER BY {RUN_ORDER}) FILTER (gpu IS NOT NULL),
            last(concat_ws(' ', gpu_arch, formats) ORDER BY {RUN_ORDER})
        FROM runs WHERE {IS_CURRENT} AND NOT wrong_result GROUP BY ALL ORDER BY ALL"""
    )
    yield gauge(*LAST_RUN, GROUP, [row[:4] for row in rows])
    yield gauge("runs", "Stored runs.", GROUP, [(*row[:3], row[4]) for row in rows])
    disturbed = [(*row[:3], row[5]) for row in rows]
    yield gauge("last_run_disturbed", "1 if the latest run was disturbed.", GROUP, disturbed)
    unjudged = failures(db)
    failed = [(*row[:3], row[:3] in unjudged) for row in rows]
    yield gauge("judging_failed", "1 if an error keeps its runs from being judged.", GROUP, failed)
    yield gauge(*GPU_INFO, GPU_LABELS, [(*row[:3], *gpu_labels(*row[6:]), 1) for row in rows])
    deadlines = [(*expectation.group, expectation.stale_at.timestamp()) for expectation in expectations]
    yield gauge("stale_timestamp_seconds", "When it counts as stale, unless a run arrives.", GROUP, deadlines)


def blind_spot_families(spots: Iterable[BlindSpot]) -> Iterator[Metric]:
    lasting = sorted({(*spot.group, spot.cause, 1) for spot in spots if spot.onset})
    yield gauge("blind_spot", "1 while something that was watched is not.", (*GROUP, "cause"), lasting)


def collection_families(
    db: Database, streaks: Sequence[Streak], runners: Collection[str], queued: Sequence[Task]
) -> Iterator[Metric]:
    # Prometheus takes a counter that falls for one that was reset, so a repair changes none that stays.
    query = f"""SELECT kind, name, runner, status, count(*) FROM {OUTCOMES.name}
        SEMI JOIN collections USING (kind, name, runner) WHERE {IS_CURRENT} GROUP BY ALL"""
    counts = Counter({row[:4]: row[4] for row in db.rows(query)})
    keys = sorted({(*key[:3], status) for key in counts for status in get_args(Status)})
    help = "Collections and builds that have ended, apart from those of bisections and trials."
    yield counter("collections", help, ("kind", "name", "runner", "status"), [(*k, counts[k]) for k in keys])
    failed = [(*streak.group, len({row["origin"] for row in streak.failures})) for streak in streaks]
    help = "Times that collecting has failed since it last worked. One night's repeats count once."
    yield gauge("collection_consecutive_failures", help, GROUP, failed)
    waiting = Counter(task.order.runner for task in queued)
    yield gauge("queued_tasks", "Tasks waiting or running.", ("runner",), [(r, waiting[r]) for r in runners])


def notification_families(states: Mapping[str, ChannelState]) -> Iterator[Metric]:
    def samples(field: str) -> list[tuple[str, int]]:
        return [(channel, getattr(state, field)) for channel, state in states.items()]

    yield counter("notifications_sent", "Messages delivered.", ("channel",), samples("sent"))
    yield counter("notification_failures", "Failed deliveries.", ("channel",), samples("failed_attempts"))
    yield gauge("notifications_waiting", "Messages not yet delivered.", ("channel",), samples("waiting"))


def alerting_families(
    channels: Sequence[Channel], groups: Collection[Group], complete_command: Callable[[str], str]
) -> Iterator[Metric]:
    """What the alerting rules need to know of Kernelwatch's own alerts."""
    replacing = [own for own in channels if own.replaces_alertmanager]
    is_covered = all(any(own.carries(group, "warning") for own in replacing) for group in groups)
    help = "1 if the channels that replace Alertmanager carry every group's warnings."
    yield gauge("sends_alerts", help, (), [(bool(replacing) and is_covered,)])
    pattern = complete_command("kernelwatch \0").replace("%", "%%").replace("\0", "%s")
    help = "How to run a command on this store, with %s for its arguments, and how to run doctor."
    commands = [(pattern, complete_command("kernelwatch doctor"), 1)]
    yield gauge("command_info", help, ("pattern", "doctor"), commands, _COMMAND_LENGTH)


def gpu_labels(gpu: str | None, hints: str) -> tuple[str, str]:
    """The GPU and its vendor. `hints` has the run's architecture and formats."""
    description = f"{gpu} {hints}"
    words = {"amd": ("amd", "gfx", "roc", "rpd"), "nvidia": ("nvidia", "tesla", "sm_", "nsys", "nsight")}
    named = (vendor for vendor, own in words.items() if any(word in description.lower() for word in own))
    return gpu or "unknown", next(named, "unknown")

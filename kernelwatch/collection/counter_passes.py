"""One counter pass for each confirmed incident: on its worst kernels, in the last good and the first bad build."""

from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from kernelwatch.collection.bisecting.spans import NoSpanError, span_to_bisect
from kernelwatch.collection.collector import Collector
from kernelwatch.collection.pairs import usual_seconds
from kernelwatch.collection.reruns import is_built, outstanding
from kernelwatch.ingest.collecting.counting import launches_to_count
from kernelwatch.ingest.collecting.table import OUTCOMES
from kernelwatch.ingest.collecting.tasks import Order, Task, distinct
from kernelwatch.ingest.run import Group, in_utc
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.monitors.diagnosis.losses import kernel_losses
from kernelwatch.monitors.findings.finding import Finding, load_findings
from kernelwatch.monitors.findings.incidents import by_incident
from kernelwatch.monitors.health.counters import denials, origin_of_pass
from kernelwatch.monitors.measuring.kinds import KINDS
from kernelwatch.monitors.measuring.loading import IS_COLLECTIVE, load_observations
from kernelwatch.monitors.measuring.observation import KernelTimes

_MOST_KERNELS = 8  # as many as a message shows
_WORTH_COUNTING = 0.02  # of the worst kernel's loss: less is noise
_STILL_RECENT = timedelta(days=7)  # an upgrade must not spend GPU time on every old finding
_RETRIED_AFTER = timedelta(days=7)  # a denial lasts until an administrator has acted
# The tool stops at every launch, and replays those that it counts. One that hangs must not hold up the night.
_TIMES_THE_USUAL, _MORE_SECONDS = 10, 300


def plan_counter_passes(
    collector: Collector, db: Database, awaiting: set[Group], by_hand: Collection[str] = ()
) -> list[Task]:
    """For the incidents outside `awaiting` that have had none. With `by_hand`, only for runs of those origins."""
    now = in_utc(datetime.now(UTC))
    made = set(db.column(f"SELECT DISTINCT origin FROM {OUTCOMES.name} WHERE purpose = 'counters'"))
    made |= {task.order.origin for task in outstanding(collector.ledger)}
    denied = {row["runner"] for row in denials(db) if now - row["finished_at"] < _RETRIED_AFTER}
    own_runs = set(db.column(f"SELECT run_id FROM collections WHERE origin IN {listed(by_hand)}"))
    tasks: list[Task] = []
    for incident, members in by_incident(load_findings(db)).items():
        if not incident or any(own.group in awaiting or origin_of_pass(own) in made for own in members):
            continue
        wanted = [
            own
            for own in sorted(members, key=lambda own: -(own.time_lost_s or 0))
            if _is_worth_counting(own) and now - own.raised_at < _STILL_RECENT and own.runner not in denied
            if not by_hand or own.raised_run in own_runs
        ]
        tasks += next(_passes(collector, db, wanted), [])
    return distinct(tasks)


def _is_worth_counting(finding: Finding) -> bool:
    is_slower = KINDS[finding.kind].is_kernel_time and finding.change not in ("launches", "vanished", "new")
    is_the_machine = finding.cause == "machine" or finding.is_down_to_the_clock
    return finding.needs_attention and is_slower and not is_the_machine


def _passes(collector: Collector, db: Database, findings: Sequence[Finding]) -> Iterator[list[Task]]:
    """One for each finding whose two builds are still there, and whose runner had the tool."""
    planner, ledger = collector.planner, collector.ledger
    for finding in findings:
        try:
            job, *commits = span_to_bisect(db, planner, finding)
        except NoSpanError:
            continue
        collected = db.column("SELECT id FROM collections WHERE run_id = ?", finding.telling_run)
        outcome = ledger.outcomes.get(collected[0]) if collected else None
        if not (
            outcome and outcome.can_count and planner.settings.jobs[job].on_runner(finding.runner).counters
        ):
            continue
        run_ids = finding.last_good_run or "", finding.telling_run
        alike = [own for own in findings if (own.last_good_run, own.telling_run) == run_ids]
        kernels = _worst_kernels(collector, db, run_ids, alike)
        origin = origin_of_pass(finding)
        orders = [
            _counting(
                db,
                planner.order(job, finding.runner, finding.variant, origin, side, "counters"),
                run_id,
                kernels,
            )
            for run_id, side in zip(run_ids, commits, strict=True)
        ]
        if all(order.counted_kernels and is_built(planner, ledger, order) for order in orders):
            limit = _TIMES_THE_USUAL * usual_seconds(db, job, finding.runner, finding.variant) + _MORE_SECONDS
            yield planner.back_to_back(orders, 0, limit / 2, limit)


def _worst_kernels(
    collector: Collector, db: Database, run_ids: tuple[str, str], findings: Sequence[Finding]
) -> list[str]:
    """Kernels with findings of their own come first. For each that is new, the good build counts one that is gone."""
    observed = load_observations(db, collector.workspace.record, run_ids)
    losses: dict[str, float] = {}
    for own in findings:
        if KINDS[own.kind].is_parent or own.change == "widespread":
            losses |= kernel_losses(observed[run_ids[0]], observed[run_ids[1]], own.kind, own.subject)
    named = [own.subject for own in findings if own.subject in observed[run_ids[1]].kernels]
    least = _WORTH_COUNTING * max(losses.values(), default=0)
    within = sorted((name for name in losses if losses[name] >= least), key=lambda name: -losses[name])
    worst = list(dict.fromkeys([*named, *within]))[:_MOST_KERNELS]
    earlier, later = (observed[run_id].kernels for run_id in run_ids)
    gone = sorted(earlier.keys() - later.keys(), key=lambda name: (-_seconds(earlier[name]), name))
    return worst + gone[: len(set(worst) - earlier.keys())]


def _seconds(times: KernelTimes) -> float:
    return sum(calls * steady for _, _, calls, steady, *_ in times.shapes)


def _counting(db: Database, order: Order, run_id: str, kernels: Sequence[str]) -> Order:
    """Without collectives: a replayed one would wait for its peers for ever."""
    is_chosen = f"kernel IN {listed(kernels)} AND NOT {IS_COLLECTIVE}"
    query = f"SELECT raw_name, ceil(calls / ranks)::BIGINT, {is_chosen} FROM kernel_stats WHERE run_id = ?"
    rows = db.rows(f"{query} ORDER BY kernel_index", run_id)
    chosen = [name for name, _, is_wanted in rows if is_wanted]
    launches = launches_to_count(chosen, {name: calls for name, calls, _ in rows})
    return replace(order, counted_run=run_id, counted_kernels=chosen, counted_launches=launches)

"""Following up on a doubtful run: reruns, then a bisection."""

from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from kernelwatch.collection.bisecting.bisector import Bisector
from kernelwatch.collection.bisecting.search import Answer
from kernelwatch.collection.collector import Collector
from kernelwatch.collection.reruns import groups_awaiting_runs, outstanding, plan_reruns
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.database import Database
from kernelwatch.monitors.findings.finding import Finding, load_findings
from kernelwatch.workspace import log

_STILL_RECENT = timedelta(days=7)  # turning `bisect` on must not spend GPU time on every old finding


def rerun_doubtful(collector: Collector, origins: Collection[str]) -> None:
    """Rerun the doubtful runs that have these origins, and wait for the reruns."""
    tasks = outstanding(collector.ledger)
    with collector.workspace.open() as db:
        awaiting = groups_awaiting_runs(db, tasks)
        reruns = plan_reruns(collector.planner, collector.ledger, db, awaiting, origins)
    collector.run_to_the_end(reruns)


def queue_reruns(collector: Collector, db: Database, awaiting: set[Group]) -> set[Group]:
    """Queue the reruns of doubtful runs outside `awaiting`. Returns the groups that wait for them."""
    reruns = plan_reruns(collector.planner, collector.ledger, db, awaiting)
    collector.ledger.submit(reruns)
    return groups_awaiting_runs(db, [task for task in reruns if task.order.kind == "collection"])


def advance_bisections(collector: Collector) -> bool:
    """Take each running bisection one step further. True if one reached its conclusion."""
    bisector, concluded = Bisector(collector), False
    for bisection in bisector.running():
        step = bisector.advance(bisection)
        concluded |= step.conclusion is not None
        for line in step.conclusion.sentences[:1] if step.conclusion else step.progress[-1:]:
            log.info(f"bisecting {bisection.anchor.finding_id}: {line}")
    return concluded


def start_bisections(collector: Collector, db: Database, awaiting: set[Group]) -> None:
    """Start a bisection for each recent finding outside `awaiting` whose job asks for one."""
    config, bisector = collector.workspace.config, Bisector(collector)
    recent = (datetime.now(UTC) - _STILL_RECENT).replace(tzinfo=None)
    findings = load_findings(db)
    wanted = [
        finding
        for finding in findings
        if finding.needs_attention and finding.raised_at > recent
        if finding.group not in awaiting
        for job in db.column("SELECT name FROM collections WHERE run_id = ?", finding.first_bad_run)
        if job in config.jobs and (asked := config.jobs[job].on_runner(finding.runner).bisect)
        if asked == "warning" or finding.severity == "critical"
    ]
    known = bisector.known(db, findings) if wanted else {}
    # What one run broke, and what one night broke in a benchmark's other variants, most likely has one cause.
    taken = {_stretch(finding) for finding in findings if finding.id in known}
    for finding in wanted:
        if _stretch(finding) in taken:
            continue
        with suppress(KernelwatchError):
            bisection = bisector.prepare(db, finding)
            taken.add(_stretch(finding))
            if finding.cause == "machine":
                sentence = "Not bisected, since the machine changed and not the code."
                bisector.conclude(bisection, Answer("machine", sentence))
            else:
                bisector.save(bisection)
                log.info(f"bisecting {finding.id}: {finding.subject} in {finding.group}")


def _stretch(finding: Finding) -> tuple[object, ...]:
    revisions = finding.last_good_revision, finding.first_bad_revision
    return finding.benchmark, finding.runner, revisions, finding.raised_at.date()

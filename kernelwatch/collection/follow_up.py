"""What the service does about a run by itself: reruns, then a bisection."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from kernelwatch.collection.bisecting.bisector import Bisector
from kernelwatch.collection.bisecting.search import Answer
from kernelwatch.collection.collector import Collector
from kernelwatch.collection.reruns import groups_awaiting_runs, plan_reruns
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.database import Database
from kernelwatch.monitors.findings.finding import Finding, load_findings
from kernelwatch.workspace import log

_STILL_NEWS = timedelta(days=7)


def follow_up(collector: Collector, db: Database, awaiting: set[Group]) -> set[Group]:
    """Queue reruns and start bisections. Returns the groups that now wait for reruns."""
    reruns = plan_reruns(collector, db, awaiting, of_critical=True)
    collector.ledger.submit(reruns)
    awaiting = awaiting | groups_awaiting_runs(
        db, [task for task in reruns if task.order.kind == "collection"]
    )
    _start_bisections(collector, db, awaiting)
    return awaiting


def advance_bisections(collector: Collector) -> None:
    bisector = Bisector(collector)
    for bisection in bisector.running():
        step = bisector.advance(bisection)
        for line in step.conclusion.sentences[:1] if step.conclusion else step.progress[-1:]:
            log.info(f"bisecting {bisection.anchor.finding_id}: {line}")


def _start_bisections(collector: Collector, db: Database, awaiting: set[Group]) -> None:
    config, bisector = collector.workspace.config, Bisector(collector)
    recent = (datetime.now(UTC) - _STILL_NEWS).replace(tzinfo=None)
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
                bisector.conclude(
                    bisection, Answer("machine", "Not bisected, since the machine changed and not the code.")
                )
            else:
                bisector.save(bisection)
                log.info(f"bisecting {finding.id}: {finding.subject} in {finding.group}")


def _stretch(finding: Finding) -> tuple[object, ...]:
    return (
        finding.benchmark,
        finding.runner,
        finding.last_good_revision,
        finding.first_bad_revision,
        finding.raised_at.date(),
    )

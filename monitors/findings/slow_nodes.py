"""The finding that a node has become slow. It is filed under the group that showed it first."""

from collections.abc import Iterator, Sequence
from math import exp

from kernelwatch.ingest.store.checkpoints import digest
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.monitors.evidence.facts import Remark, SlowNode
from kernelwatch.monitors.findings.builder import Unworded
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.measuring.runs import load_runs
from kernelwatch.monitors.nodes.state import Slowdown
from kernelwatch.monitors.settings import DetectionSettings


def build_node_findings(
    db: Database, slowdowns: Sequence[Slowdown], settings: DetectionSettings
) -> Iterator[Unworded]:
    """They name no revision and no last good run, as there is nothing to bisect."""
    if not slowdowns:
        return
    ends = {run_id for own in slowdowns for run_id in (own.first_bad, own.raised, own.resolved) if run_id}
    chosen = f"run_id IN {listed(ends)}"
    runs = {run.run_id: run for run in load_runs(db, chosen)}
    seconds: dict[str, float] = dict(db.rows(f"SELECT run_id, kernel_ns / 1e9 FROM runs WHERE {chosen}"))
    for own in slowdowns:
        ratio, after, subject = round(exp(own.size), 4), seconds[own.first_bad], f"node {own.node}"
        finding = Finding(
            id="f" + digest([own.first_bad, subject])[:7],
            **runs[own.first_bad].group._asdict(),
            subject=subject,
            raw_name=subject,
            kind="total",
            change="node",
            cause="machine",
            status="resolved" if own.resolved else "open",
            severity="critical" if ratio >= settings.critical_ratio else "warning",
            ratio=ratio,
            before=after / ratio,
            after=after,
            unit="s",
            time_lost_s=after - after / ratio,
            share=1 - 1 / ratio,
            first_bad_run=own.first_bad,
            raised_run=own.raised,
            raised_at=runs[own.raised].started_at,
            resolved_run=own.resolved,
            resolved_at=runs[own.resolved].started_at if own.resolved else None,
        )
        since = f"{runs[own.first_bad].started_at:%Y-%m-%d}"
        fact = SlowNode(own.node, ratio, since, own.benchmarks, own.runs)
        yield Unworded(finding, [fact, Remark.NODE_TAKEN_OUT])

"""Gathering all benchmarks' findings into incidents."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import msgspec

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.database import Database, listed, table
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.findings.agreement import Leeway, agree_on_starts
from kernelwatch.monitors.findings.anchors import locate
from kernelwatch.monitors.findings.builder import Unworded
from kernelwatch.monitors.findings.conclusions import standing_conclusions
from kernelwatch.monitors.findings.decisions import Decisions, share_acknowledgement
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.findings.grouping import Cause, Culprit, Grouping, told_apart
from kernelwatch.monitors.findings.incidents import (
    INCIDENTS,
    STATUSES,
    GroupImpact,
    GroupName,
    Incident,
    leading_first,
    leads_by_group,
)
from kernelwatch.monitors.findings.revisions import RevisionOrder
from kernelwatch.monitors.findings.titles import run_summary, title
from kernelwatch.monitors.measuring.breakdown import Impact
from kernelwatch.monitors.measuring.runs import load_runs
from kernelwatch.monitors.measuring.size import SEVERITIES
from kernelwatch.monitors.pipeline.tables import MEMBERS

_LEAST_SLOWDOWN = 0.03  # the default `min_change`: less is noise in most series
_SLOWDOWN_SHARE = 1 / 3  # of the incident's smallest: one cause hits benchmarks differently
_FROM_THE_INCIDENT = table(
    "from_the_incident",
    "",
    """id VARCHAR -
    incident VARCHAR -
    status VARCHAR -
    decision VARCHAR -
    owner VARCHAR -
    issue VARCHAR -
    acknowledged_until TIMESTAMP -
    last_good_run VARCHAR -
    last_good_revision VARCHAR -
    first_bad_run VARCHAR -
    first_bad_revision VARCHAR -
    change VARCHAR -
    compare_url VARCHAR -
    evidence VARCHAR[] -""",
)


class _Member(msgspec.Struct):
    finding: Finding
    summary: str
    impact: Impact | None
    leeway: Leeway | None = None


def save_members(db: Database, benchmark: str, built: Sequence[Unworded]) -> None:
    """Keep a benchmark's warning and critical findings for `gather_incidents`."""
    serious = [own for own in built if own.finding.severity != "info"]
    by_run: dict[str, list[Finding]] = {}
    for own in serious:
        by_run.setdefault(own.finding.first_bad_run, []).append(own.finding)
    members = []
    for own in serious:
        # One that may yet turn from a drift into a step is summed up once that is known.
        summary = "" if own.leeway else run_summary(own, by_run[own.finding.first_bad_run])
        members.append(_Member(own.finding, summary, own.impact, own.leeway))
    db.rows(f"DELETE FROM {MEMBERS.name} WHERE benchmark = ?", benchmark)
    if members:
        db.rows(f"INSERT INTO {MEMBERS.name} VALUES (?, ?)", benchmark, msgspec.msgpack.encode(members))


def load_summaries(db: Database) -> dict[str, str]:
    """What a title says for each finding, by its id."""
    return {finding_id: member.summary for finding_id, member in _load_members(db).items()}


def gather_incidents(db: Database, record: Record) -> None:
    """Rewrite `incidents`, and give each finding what follows from its incident."""
    db.rows("DELETE FROM incidents")
    members = _load_members(db)
    if not members:
        return
    findings = [member.finding for member in members.values()]
    ends = ((own.last_good_run, own.first_bad_run, own.raised_run, own.resolved_run) for own in findings)
    leeways = {name: member.leeway for name, member in members.items() if member.leeway}
    others = ((start.last_good_run, start.first_bad_run) for own in leeways.values() for start in own.starts)
    named = f"run_id IN {listed({run_id for own in (*ends, *others) for run_id in own if run_id})}"
    runs = {run.run_id: run for run in load_runs(db, named)}
    arrived: dict[str, datetime] = dict(db.rows(f"SELECT run_id, ingested_at FROM runs WHERE {named}"))
    findings.sort(key=lambda own: (arrived[own.raised_run], own.raised_at, own.id))

    culprits = list(_culprits(db, record, findings))
    unexplained = {
        name for own in culprits for name, is_explained in own.explains.items() if not is_explained
    }
    own_starts = {own.id: own.first_bad_revision for own in findings}
    agree_on_starts(findings, {name: own for name, own in leeways.items() if name not in unexplained}, runs)

    grouping, decisions = Grouping(RevisionOrder(db), runs), Decisions(record).latest_on_findings()
    causes = grouping.causes(findings)
    slow = db.records("FROM series WHERE ratio > ?", 1 + _LEAST_SLOWDOWN)
    slowed_with: dict[str, set[Group]] = {}
    for cause in causes:
        share_acknowledgement(cause.findings, decisions, own_starts)
        groups = {own.group for own in cause.findings} | _looking_slow(cause.findings, slow)
        slowed_with |= {own.id: groups for own in cause.findings}
    causes = told_apart(causes, culprits)
    db.insert(INCIDENTS, [_incident(cause, members, grouping, slowed_with) for cause in causes])

    columns = _FROM_THE_INCIDENT.column_names
    with db.staged(
        _FROM_THE_INCIDENT, [{key: getattr(own, key) for key in columns} for own in findings]
    ) as staged:
        changes = ", ".join(f"{key} = own.{key}" for key in columns[1:])
        db.rows(f"UPDATE findings SET {changes} FROM {staged} own WHERE findings.id = own.id")


def _load_members(db: Database) -> dict[str, _Member]:
    saved = db.column(f"SELECT members FROM {MEMBERS.name}")
    return {
        own.finding.id: own
        for content in saved
        for own in msgspec.msgpack.decode(content, type=list[_Member])
    }


def _looking_slow(findings: Sequence[Finding], slow: Sequence[Mapping[str, Any]]) -> set[Group]:
    """The groups whose latest run shows what is still open in these findings, though perhaps too little to be one."""
    still_open = [own for own in findings if own.is_open]
    if not still_open:
        return set()
    subjects = {(own.kind, own.subject) for own in still_open}
    least = 1 + _SLOWDOWN_SHARE * (min(own.ratio for own in still_open) - 1)
    alike = (row for row in slow if row["kind"] == "total" or (row["kind"], row["subject"]) in subjects)
    return {Group.of(row) for row in alike if row["ratio"] >= least}


def _culprits(db: Database, record: Record, findings: Sequence[Finding]) -> Iterator[Culprit]:
    conclusions = standing_conclusions(record)
    located = locate(db, [anchor for own in conclusions for anchor in own.anchors], findings)
    for conclusion in conclusions:
        if conclusion.result in ("culprit", "range") and conclusion.anchor in located:
            bisected = located[conclusion.anchor].id
            checks = {
                located[own.anchor].id: own.is_explained for own in conclusion.checks if own.anchor in located
            }
            yield Culprit(conclusion.commit, bisected, checks | {bisected: True})


def _incident(
    cause: Cause, members: dict[str, _Member], grouping: Grouping, slowed_with: Mapping[str, set[Group]]
) -> Incident:
    """A group that slowed with these findings is not called unaffected, even if it had another cause."""
    findings = sorted(cause.findings, key=leading_first)
    for finding in findings:
        finding.incident = cause.id
    status = min((own.status for own in findings), key=STATUSES.index)
    ends, groups = grouping.ends(findings), {own.group for own in findings}
    unaffected = ends.measured.difference(*(slowed_with[own.id] for own in findings))
    bisected = next((own for own in findings if own.culprit), findings[0])
    decided = next((own for own in findings if own.owner or own.issue or own.acknowledged_until), findings[0])
    leads = leads_by_group(own for own in findings if members[own.id].impact)
    impacts = {group: members[own.id].impact for group, own in leads.items()}
    resolutions = [own.resolved_at for own in findings if own.resolved_at]
    return Incident(
        id=cause.id,
        title=title(findings, {own.id: members[own.id].summary for own in findings}, unaffected),
        status=status,
        severity=max((own.severity for own in findings if own.status == status), key=SEVERITIES.index),
        findings=[own.id for own in findings],
        last_good_revision=ends.last_good_revision,
        first_bad_revision=ends.first_bad_revision,
        raised_at=min(own.raised_at for own in findings),
        impacts=[
            GroupImpact(own.before, own.after, own.breakdown, *group) for group, own in impacts.items() if own
        ],
        owner=decided.owner,
        issue=decided.issue,
        acknowledged_until=decided.acknowledged_until,
        culprit=bisected.culprit,
        culprit_subject=bisected.culprit_subject,
        culprit_url=bisected.culprit_url,
        resolved_at=max(resolutions) if resolutions and not findings[0].is_open else None,
        benchmarks=sorted({group.benchmark for group in groups}),
        unaffected=[GroupName(*group) for group in sorted(unaffected)],
    )

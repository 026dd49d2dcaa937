"""An incident: the findings of one cause, with what it cost."""

from collections.abc import Iterable, Sequence
from datetime import datetime

import msgspec

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.database import Database, table
from kernelwatch.monitors.evidence.formatting import factor, quantity
from kernelwatch.monitors.findings.finding import Finding, Status, worst_first
from kernelwatch.monitors.measuring.breakdown import EVERYTHING_ELSE, Impact, shortened_to
from kernelwatch.monitors.measuring.kinds import KINDS
from kernelwatch.monitors.measuring.size import SEVERITIES, Severity

STATUSES: tuple[Status, ...] = ("open", "acknowledged", "accepted", "resolved")
_SHOWN_ROWS = 6  # of a breakdown: what is read at a glance
_ROW = 'STRUCT("subject"VARCHAR,"kind"VARCHAR,"before"DOUBLE,"after"DOUBLE)'
_GROUP = '"benchmark"VARCHAR,"runner"VARCHAR,"variant"VARCHAR'
_IMPACT = f'STRUCT({_GROUP},"before"DOUBLE,"after"DOUBLE,"breakdown"{_ROW}[])'

INCIDENTS = table(
    "incidents",
    "One row for the warning and critical findings that have one cause.",
    f"""id VARCHAR Stays the same as findings join it.
    title VARCHAR What slowed, by how much, where, and where not.
    status VARCHAR The first of open, acknowledged, accepted and resolved that one of its findings has.
    severity VARCHAR The highest of its findings with that status.
    findings VARCHAR[] Their ids, the one that the title names first.
    last_good_revision VARCHAR The latest of its findings' last good revisions.
    first_bad_revision VARCHAR The earliest of their first bad revisions.
    raised_at TIMESTAMP When the run started that raised its first finding, in UTC.
    impacts {_IMPACT}[] For each group, seconds of kernel time before and after, with rows that add up.
    owner VARCHAR Who has taken it on.
    issue VARCHAR Where it is tracked.
    acknowledged_until TIMESTAMP When its acknowledgement ends or ended, in UTC.
    culprit VARCHAR The first bad commit, once a bisection has found it.
    culprit_subject VARCHAR That commit's subject line.
    culprit_url VARCHAR A link to it.
    resolved_at TIMESTAMP Once none of its findings is open, when the run started that resolved the last, in UTC.
    benchmarks VARCHAR[] Those that have one of its findings.
    unaffected STRUCT({_GROUP})[] The groups that have measured across its revisions, and have none.""",
)


class GroupImpact(Impact):
    benchmark: str
    runner: str
    variant: str

    @property
    def group(self) -> Group:
        return Group(self.benchmark, self.runner, self.variant)


class GroupName(msgspec.Struct):
    benchmark: str
    runner: str
    variant: str


class Incident(msgspec.Struct):
    """The fields are the columns of the `incidents` table."""

    id: str
    title: str
    status: Status
    severity: Severity
    findings: list[str]
    last_good_revision: str | None
    first_bad_revision: str | None
    raised_at: datetime
    impacts: list[GroupImpact]
    owner: str | None
    issue: str | None
    acknowledged_until: datetime | None
    culprit: str | None
    culprit_subject: str | None
    culprit_url: str | None
    resolved_at: datetime | None
    benchmarks: list[str]
    unaffected: list[GroupName]

    @property
    def is_open(self) -> bool:
        return self.status in ("open", "acknowledged")

    @property
    def unaffected_groups(self) -> list[Group]:
        return [Group(own.benchmark, own.runner, own.variant) for own in self.unaffected]

    def impact_on(self, group: Group) -> GroupImpact | None:
        return next((impact for impact in self.impacts if impact.group == group), None)


def is_incident_id(text: str) -> bool:
    return text.startswith("i")


def leading_first(finding: Finding) -> tuple[object, ...]:
    """The one that costs most leads. A printed figure follows, since it usually moved because of another."""
    is_printed = KINDS[finding.kind].printed
    return (
        not finding.is_open,
        is_printed,
        is_printed and finding.severity != "critical",
        -(finding.time_lost_s or 0),
        *worst_first(finding),
    )


def by_incident(findings: Iterable[Finding]) -> dict[str | None, list[Finding]]:
    """Each incident's findings in the order given, and under None the notes."""
    members: dict[str | None, list[Finding]] = {}
    for finding in findings:
        members.setdefault(finding.incident, []).append(finding)
    return members


def leads_by_group(findings: Iterable[Finding]) -> dict[Group, Finding]:
    """The leading finding of each group, the one that leads them all first."""
    leads: dict[Group, Finding] = {}
    for finding in sorted(findings, key=leading_first):
        leads.setdefault(finding.group, finding)
    return leads


def load_incidents(db: Database, *, closed: bool = True) -> list[Incident]:
    """Those that need attention first, and then the newest."""
    condition = "true" if closed else "status IN ('open', 'acknowledged')"
    rows = db.records(f"FROM incidents WHERE {condition} ORDER BY raised_at DESC, id")
    incidents = msgspec.convert(rows, list[Incident])
    return sorted(incidents, key=lambda own: (STATUSES.index(own.status), -SEVERITIES.index(own.severity)))


def loss_lines(impact: Impact, findings: Sequence[Finding]) -> list[str]:
    """What the run lost, in and outside its kernels. Kernel time that has no finding gets no breakdown."""
    if any(own.since_then for own in findings):
        heading, *rows = _loss_lines(impact, [own.at_first for own in findings])
        return [f"At first: {heading}", *rows]
    return _loss_lines(impact, findings)


def _loss_lines(impact: Impact, findings: Sequence[Finding]) -> list[str]:
    outside = [own for own in findings if KINDS[own.kind].host_paced and own.time_lost_s]
    rows = [
        f"{_signed(own.time_lost_s or 0)}  {own.subject} ({_ends(own.before, own.after)})" for own in outside
    ]
    lost = quantity(sum(own.time_lost_s or 0 for own in outside), "s")
    in_kernels = sum(own.time_lost_s or 0 for own in findings if KINDS[own.kind].is_kernel_time)
    is_level = factor(impact.ratio) == factor(1) and 2 * (impact.after - impact.before) < in_kernels
    if in_kernels and not is_level:
        return impact_lines(impact) + ([f"Outside its kernels it loses {lost}."] if outside else [])
    kernels = f"time is {factor(impact.ratio)} ({_ends(impact.before, impact.after)})."
    return (
        [f"The run loses {lost} outside its kernels, whose {kernels}", *rows]
        if outside
        else [f"Kernel {kernels}"]
    )


def impact_lines(impact: Impact) -> list[str]:
    """The change in kernel time, and then a line for each row of its breakdown."""
    lost, ends = impact.after - impact.before, _ends(impact.before, impact.after)
    verb = "loses" if lost > 0 else "gains"
    heading = f"The run {verb} {quantity(abs(lost), 's')} of kernel time: {ends}, {factor(impact.ratio)}."
    shown = shortened_to(impact, impact.breakdown, _SHOWN_ROWS).breakdown
    shown.sort(key=lambda row: row.subject == EVERYTHING_ELSE)
    return [
        heading,
        *(f"{_signed(row.loss)}  {row.subject} ({_ends(row.before, row.after)})" for row in shown),
    ]


def _ends(before: float, after: float) -> str:
    if before and after:
        return f"{quantity(before, 's')} → {quantity(after, 's')}"
    return "new" if after else "gone"


def _signed(seconds: float) -> str:
    seconds = round(seconds, 9)  # no profiler is finer, so the rest is the sum's own rounding
    return f"{'+' if seconds >= 0 else '-'}{quantity(abs(seconds), 's')}"

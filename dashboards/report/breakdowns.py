"""What each benchmark lost in an incident, and where, as the page draws it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from math import isclose
from typing import NamedTuple

from kernelwatch.dashboards.report.bounds import Bounds
from kernelwatch.dashboards.report.incidents import Listing
from kernelwatch.dashboards.report.tree import Node, grow
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.findings.incidents import GroupImpact, Incident, leads_by_group, loss_lines
from kernelwatch.monitors.measuring.breakdown import EVERYTHING_ELSE
from kernelwatch.monitors.measuring.kinds import KERNEL_TIME, KINDS
from kernelwatch.monitors.measuring.loading import load_observations
from kernelwatch.monitors.measuring.meter import Meter
from kernelwatch.monitors.measuring.node_factor import without_node
from kernelwatch.monitors.measuring.runs import load_runs
from kernelwatch.monitors.settings import DetectionSettings

_THINNEST_BAR = 0.4  # percent of the width: about a pixel


@dataclass
class Breakdown:
    """One group's share of an incident. Without a `root`, the lead finding is all there is to show."""

    lead: Finding
    root: Node | None = None
    heading: str | None = None

    @property
    def change(self) -> float:
        """As a share of the level before."""
        return self.share_of(self.root) if self.root else self.lead.first_ratio - 1

    def share_of(self, node: Node) -> float:
        return node.loss / self.root.before if self.root and self.root.before else 0


class Picture(NamedTuple):
    """An incident's breakdowns. All their bars have one scale, which runs from `low` to `high`."""

    breakdowns: list[Breakdown]
    left_out: int
    low: float
    high: float

    def bar(self, change: float) -> tuple[float, float]:
        """Where it starts and how long it is, in percent of the width."""
        scale = 100 / (self.high - self.low or 1)
        length = max(abs(change) * scale, _THINNEST_BAR) if change else 0
        return round((min(change, 0) - self.low) * scale, 1), round(length, 1)


def load_pictures(
    db: Database, record: Record, listings: Sequence[Listing], bounds: Bounds
) -> dict[str, Picture]:
    """By incident. Open incidents take turns for room, and closed ones get what is left."""
    leads = {own.incident.id: list(leads_by_group(own.members).values()) for own in listings}
    by_id = {own.incident.id: own for own in listings}
    in_turns = zip_longest(*(leads[own.incident.id] for own in listings if own.incident.is_open))
    closed = (leads[own.incident.id] for own in listings if not own.incident.is_open)
    breakdowns: dict[str, list[Breakdown]] = {}
    kernel_times: list[tuple[Finding, Node]] = []
    for lead in islice(filter(None, chain(*in_turns, *closed)), bounds.breakdowns):
        incident, _, members = by_id[lead.incident or ""]
        breakdown = _from_the_catalog(incident, lead, [own for own in members if own.group == lead.group])
        breakdowns.setdefault(incident.id, []).append(breakdown)
        if breakdown.root:
            kernel_times += [(lead, node) for node in breakdown.root.walk() if _is_kernel_time(node)]
    _open_up(db, record, kernel_times, bounds)
    return {name: _picture(own, len(leads[name])) for name, own in breakdowns.items()}


def _is_kernel_time(node: Node) -> bool:
    return node.kind == "total" and bool(node.children)


def _from_the_catalog(incident: Incident, lead: Finding, findings: Sequence[Finding]) -> Breakdown:
    """Kernel time that has no finding gets no rows, since they would be noise."""
    impact = incident.impact_on(lead.group)
    if impact is None or not impact.before:
        return Breakdown(lead)
    heading = loss_lines(impact, findings)[0]
    in_kernels = any(KINDS[own.kind].is_kernel_time for own in findings)
    kernels = Node(
        "total", KERNEL_TIME, impact.before, impact.after, list(_rows(impact)) if in_kernels else []
    )
    outside = {
        (own.kind, own.subject): Node(own.kind, own.subject, own.before, own.at_first.after)
        for own in reversed(findings)
        if KINDS[own.kind].host_paced and own.time_lost_s
    }
    if not outside:
        return Breakdown(lead, kernels if in_kernels else None, heading)
    parts = sorted([kernels, *outside.values()], key=lambda own: -own.loss)
    whole = Node(None, "", sum(own.before for own in parts), sum(own.after for own in parts), parts)
    return Breakdown(lead, whole, heading)


def _rows(impact: GroupImpact) -> Iterator[Node]:
    for row in sorted(impact.breakdown, key=lambda row: row.subject == EVERYTHING_ELSE):
        yield Node(None if row.kind == "total" else row.kind, row.subject, row.before, row.after)


def _open_up(db: Database, record: Record, totals: Sequence[tuple[Finding, Node]], bounds: Bounds) -> None:
    """Put trees in the place of the catalog's flat rows, where both runs have ranges or operators."""
    scoped = ((lead, node) for lead, node in totals if all(_has_scopes(record, own) for own in _ends(lead)))
    chosen = list(islice(scoped, bounds.trees))
    run_ids = {run_id for lead, _ in chosen for run_id in _ends(lead)}
    if not run_ids:
        return
    observed = load_observations(db, record, run_ids)
    measured = {
        run.run_id: Meter(run.group, DetectionSettings()).measure(
            without_node(observed[run.run_id], run.factor), {}
        )
        for run in load_runs(db, f"run_id IN {listed(run_ids)}")
    }
    for lead, total in chosen:
        old, new = (measured[run_id] for run_id in _ends(lead))
        # The catalog's figures may be those of another finding's runs.
        if isclose(old.time.kernel_seconds, total.before) and isclose(new.time.kernel_seconds, total.after):
            grow(total, old.scopes, new.scopes, bounds.tree_rows)


def _ends(finding: Finding) -> tuple[str, str]:
    return finding.last_good_run or "", finding.telling_run


def _has_scopes(record: Record, run_id: str) -> bool:
    if not (run_id and record.has_file(run_id, "scopes.parquet")):
        return False
    return not any(record.damage(run_id, only=file) for file in ("scopes.parquet", "shapes.parquet"))


def _picture(breakdowns: list[Breakdown], groups: int) -> Picture:
    changes = [0, *(own.change for own in breakdowns)]
    changes += [own.share_of(node) for own in breakdowns if own.root for node in own.root.walk()]
    breakdowns.sort(key=lambda own: -own.change)
    return Picture(breakdowns, groups - len(breakdowns), min(changes), max(changes))

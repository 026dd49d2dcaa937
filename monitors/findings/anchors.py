"""Recognising a finding again after a new alias, a late run or an exclusion has changed its name or id."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.ingest.store.repairing import Heirs
from kernelwatch.ingest.store.schema import RUN_ORDER
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.measuring.kinds import KINDS, ChangeType, Kind
from kernelwatch.monitors.measuring.runs import IS_CURRENT


class Anchor(msgspec.Struct, frozen=True):
    """What the record keeps of a finding: only things that no later rule can change."""

    finding_id: str
    run_id: str
    raw_name: str
    kind: Kind
    change: ChangeType

    @classmethod
    def of(cls, finding: Finding) -> "Anchor":
        return cls(finding.id, finding.first_bad_run, finding.raw_name, finding.kind, finding.change)


def aspect(change: ChangeType) -> str:
    """Changes in a subject's time are one aspect, however they came to be noticed."""
    return "time" if change in ("step", "drift", "replaced", "work", "shapes", "ranks") else change


def stands_for_kernels(kind: Kind, change: ChangeType) -> bool:
    return (KINDS[kind].is_parent and change != "node") or change in ("widespread", "replaced")


def subjects_now(db: Database, anchors: Sequence[Anchor]) -> dict[Anchor, str]:
    """What each anchor's subject is called under today's aliases."""
    if not anchors:
        return {}
    raw_names = listed({anchor.raw_name for anchor in anchors})
    # A vanished kernel is not in its anchor's run, so the latest run of the group that has it stands in.
    rows = db.rows(
        f"""SELECT a.run_id, raw_name,
            arg_max(kernel, (r.run_id = a.run_id, r.started_at <= a.started_at, r.started_at))
        FROM (FROM runs WHERE run_id IN {listed({anchor.run_id for anchor in anchors})}) a
        JOIN runs r USING (benchmark, runner, variant)
        JOIN (FROM kernel_stats WHERE raw_name IN {raw_names}) k ON k.run_id = r.run_id GROUP BY ALL"""
    )
    kernels = {(run_id, raw_name): kernel for run_id, raw_name, kernel in rows}
    return {anchor: kernels.get((anchor.run_id, anchor.raw_name), anchor.raw_name) for anchor in anchors}


def locate(db: Database, anchors: Sequence[Anchor], findings: Sequence[Finding]) -> dict[Anchor, Finding]:
    """The finding that each anchor stands for today: by its id, or one on its subject that spans its run.

    A finding on a kernel can also have become a row of one that began in the same run.
    """
    by_id = {finding.id: finding for finding in findings}
    located = {anchor: by_id[anchor.finding_id] for anchor in anchors if anchor.finding_id in by_id}
    moved = [anchor for anchor in anchors if anchor not in located]
    if not (moved and findings):
        return located
    located |= _locate_on_nodes(db, [anchor for anchor in moved if anchor.change == "node"], findings)
    moved = [anchor for anchor in moved if anchor.change != "node"]
    runs = db.rows(f"SELECT run_id, benchmark, runner, variant FROM runs ORDER BY {RUN_ORDER}")
    position = {row[0]: index for index, row in enumerate(runs)}
    groups = {finding.group for finding in findings}
    heirs = Heirs(db)
    placed = {a: a if a.run_id in position else replace(a, run_id=heirs.holder(a.run_id)) for a in moved}
    placed = {
        key: a for key, a in placed.items() if a.run_id in position and runs[position[a.run_id]][1:] in groups
    }
    subjects = subjects_now(db, list(placed.values()))
    for given, anchor in placed.items():
        at, asked = position[anchor.run_id], (runs[position[anchor.run_id]][1:], anchor.kind)
        spanning = [
            finding
            for finding in findings
            if (finding.group, finding.kind) == asked and aspect(finding.change) == aspect(anchor.change)
            if finding.subject == subjects[anchor] or finding.raw_name == anchor.raw_name
            if position.get(finding.last_good_run, -1) < at < position.get(finding.resolved_run, len(runs))
        ]
        if not spanning and KINDS[anchor.kind].is_kernel_time:
            same_run = (finding for finding in findings if finding.first_bad_run == anchor.run_id)
            spanning = [own for own in same_run if stands_for_kernels(own.kind, own.change)]
        if spanning:
            located[given] = max(spanning, key=lambda finding: position[finding.first_bad_run])
    return located


def _locate_on_nodes(
    db: Database, anchors: Sequence[Anchor], findings: Sequence[Finding]
) -> dict[Anchor, Finding]:
    """A node's finding moves to another group when a run comes late or is taken out, so the group is not asked."""
    located: dict[Anchor, Finding] = {}
    query = f"""SELECT run_id, 'node ' || node = $2 AND NOT excluded AND {IS_CURRENT} FROM runs
        WHERE runner = (SELECT runner FROM runs WHERE run_id = $1) ORDER BY {RUN_ORDER}"""
    for anchor in anchors:
        run_id = Heirs(db).holder(anchor.run_id)
        runs = db.rows(query, run_id, anchor.raw_name)
        position = {row[0]: index for index, row in enumerate(runs)}
        distances: dict[int, Finding] = {}
        for own in findings:
            if (own.change, own.raw_name) == ("node", anchor.raw_name) and own.first_bad_run in position:
                at, first = position[run_id], position[own.first_bad_run]
                was_well_since = any(is_on_node for _, is_on_node in runs[at + 1 : first])
                if at < position.get(own.resolved_run, len(runs)) and not was_well_since:
                    distances[abs(first - at)] = own
        if distances:
            located[anchor] = distances[min(distances)]
    return located

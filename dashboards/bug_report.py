"""One finding as Markdown, ready to paste into a project's issue tracker."""

import re
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import quote

from msgspec.structs import replace

from kernelwatch.dashboards.losses import Loss, loss_with
from kernelwatch.dashboards.naming import with_kind
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.evidence.formatting import markdown_table, markdown_text, quantity
from kernelwatch.monitors.evidence.subjects import KernelFacts, Subjects
from kernelwatch.monitors.findings.conclusions import joined_conclusions
from kernelwatch.monitors.findings.finding import Finding, load_findings
from kernelwatch.monitors.findings.incidents import load_incidents
from kernelwatch.monitors.measuring.kinds import KINDS
from kernelwatch.monitors.measuring.runs import RunInfo, load_runs

_MEASURED = {"shapes": ", at the launch shapes that slowed", "ranks": ", on the ranks that slowed"}


def sides_of(db: Database, record: Record, finding: Finding) -> list[RunInfo]:
    """A run before and one after: across the culprit once there is one, and for a gap the reference's first."""
    sides = [finding.last_good_run, finding.telling_run]
    conclusion = joined_conclusions(db, record, [finding]).get(finding.id)
    if conclusion and conclusion.good_run:
        sides = [conclusion.good_run, conclusion.bad_run]
    if finding.change == "gap":
        sides[0] = _first_gap(db, finding)["reference_run_id"]
    by_id = {run.run_id: run for run in load_runs(db, f"run_id IN {listed(filter(None, sides))}")}
    return [by_id[run_id] for run_id in sides if run_id in by_id]


def _first_gap(db: Database, finding: Finding) -> dict[str, Any]:
    query = "FROM variant_ratios WHERE run_id = ? AND kind = ? AND subject = ?"
    return db.records(query, finding.first_bad_run, finding.kind, finding.subject)[0]


def bug_report(db: Database, record: Record, finding: Finding) -> str:
    """The times across a culprit are in the evidence."""
    first, runs = finding.at_first, sides_of(db, record, finding)
    if finding.change == "gap":
        gap = _first_gap(db, finding)
        first = replace(finding, before=gap["reference_value"], after=gap["value"], ratio=gap["ratio"])
    subjects = Subjects(db, record, runs, [finding.subject])
    has_code = KINDS[finding.kind].has_code
    kernels = [subjects.kernel(run, finding.subject) if has_code else None for run in runs]

    name = with_kind(finding.kind, finding.subject)
    on = f" on {runs[-1].gpu}" if runs[-1].gpu.is_known else ""
    parts = [f"# {markdown_text(f'{name}: {first.headline}{on}')}"]
    parts.append(markdown_text(f"Measured in {finding.group}, first on {finding.raised_at:%Y-%m-%d}."))
    if finding.culprit:
        commit = _link(finding.culprit, finding.culprit_url)
        parts.append(f"**First bad commit:** {commit} {markdown_text(finding.culprit_subject or '')}")
    elif finding.compare_url:
        parts.append(f"**Not bisected yet.** It is among {_link('these commits', finding.compare_url)}.")
    evidence = list(finding.evidence)
    if finding.diagnosis:
        parts.append(f"**Diagnosis:** {markdown_text(evidence.pop(0))}")
    if finding.since_then:
        parts.append(_since_then(finding))
    if loss := loss_with(finding, load_incidents(db), load_findings(db)):
        parts += _cost(loss)
    measured = name + _MEASURED.get(finding.change, "")
    if runs[-1].run_id != finding.telling_run:
        measured += ", in the runs that raised it"
    rows = [(measured, quantity(first.before, first.unit), quantity(first.after, first.unit))]
    parts += ["## Before and after", markdown_table(("", "Before", "After"), [*rows, *_rows(runs, kernels)])]
    if evidence:
        parts += ["## Evidence", "\n".join(f"- {markdown_text(sentence)}" for sentence in evidence)]
    if has_code and finding.change != "widespread":
        parts += ["## Kernel symbol", _code(kernels[-1].raw_name if kernels[-1] else finding.raw_name)]
    if runs[-1].command:
        parts += ["## Command", _code(runs[-1].command, "sh")]
    if kept := _artifacts(record, runs):
        parts += ["## Artifacts", "\n".join(kept)]
    return "\n\n".join(parts) + "\n"


def _since_then(finding: Finding) -> str:
    label = "Partly fixed" if finding.eased_run else "Changed since"
    said = f"{finding.since_then} ({quantity(finding.after, finding.unit)})"
    return f"**{label}:** {markdown_text(said)}. The tables show it as it was before that."


def _cost(loss: Loss) -> list[str]:
    breakdown = [markdown_table(("Difference", "Where"), loss.rows)] if loss.rows else []
    return ["## What the run lost", markdown_text(loss.heading), *breakdown]


def _rows(runs: Sequence[RunInfo], kernels: Sequence[KernelFacts | None]) -> list[Sequence[str]]:
    def of_kernels(read: Callable[[KernelFacts], object]) -> list[object]:
        return [facts and read(facts) for facts in kernels]

    def occupancy(facts: KernelFacts) -> str | None:
        found = facts.footprint.occupancy
        unit = "waves per SIMD" if facts.footprint.is_amd else "warps per SM"
        return f"{found.share:.1%} ({found.waves} of {found.most} {unit})" if found else None

    cells: dict[str, Sequence[object]] = {
        "Launches": of_kernels(lambda facts: facts.calls),
        "Grid (blocks)": of_kernels(lambda facts: facts.grid_size),
        "Block (threads)": of_kernels(lambda facts: facts.footprint.block_size),
        "Registers": of_kernels(lambda facts: facts.footprint.total_registers),
        "Shared memory or LDS (bytes)": of_kernels(lambda facts: facts.footprint.shared_bytes),
        "Scratch (bytes)": of_kernels(lambda facts: facts.footprint.scratch_bytes),
        "Occupancy": of_kernels(occupancy),
        "GPU": [str(run.gpu) if run.gpu.is_known or run.has_trace else None for run in runs],
        "Node": [run.node for run in runs],
    }
    for tables in zip(*((run.revisions, run.versions, run.labels) for run in runs), strict=True):
        for name in dict.fromkeys(name for table in tables for name in table):
            cells[name + " " * (name in cells)] = [table.get(name) for table in tables]
    return [
        [name, *("" if value is None else str(value) for value in (None, *values)[-2:])]
        for name, values in cells.items()
        if any(value is not None for value in values)
    ]


def _artifacts(record: Record, runs: Sequence[RunInfo]) -> list[str]:
    lines: list[str] = []
    for side, run in zip(("After", "Before"), reversed(runs), strict=False):
        if run.collection_id and (folder := record.artifacts_path(run.collection_id)).is_dir():
            names = ", ".join(sorted(path.name for path in folder.iterdir()))
            lines.insert(0, f"- {side}: {markdown_text(f'{folder} ({names})')}")
    return lines


def _link(text: str, url: str | None) -> str:
    return f"[{markdown_text(text)}]({quote(url, safe=':/?#@&=+,;%')})" if url else markdown_text(text)


def _code(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.strip()}\n{fence}"

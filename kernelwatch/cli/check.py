"""`check`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import EXIT_BAD_INPUT, EXIT_REGRESSION, open_workspace
from kernelwatch.cli.output import Format, print_json, print_rows, say
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.run import Group
from kernelwatch.monitors.evidence.formatting import counted
from kernelwatch.monitors.measuring.kinds import KINDS

if TYPE_CHECKING:
    from kernelwatch.dashboards.waiting import WaitingRun
    from kernelwatch.ingest.store.database import Database
    from kernelwatch.monitors.findings.finding import Finding
    from kernelwatch.monitors.findings.incidents import Incident

_MOST_FIGURES = 5  # of an incident's printed figures that are shown in full: a suite can have hundreds
_MOST_LINES = 5  # of one kind: more would push the findings off the screen


def check(
    closed: Annotated[bool, typer.Option("--all", help="Also list closed findings, and gains.")] = False,
    notify: Annotated[
        bool, typer.Option("--notify", help="Send the alerts that have not been sent yet.")
    ] = False,
    strict: Annotated[
        bool,
        typer.Option("--strict", help="Exit 2 if a regression could go unseen, as in a stale benchmark."),
    ] = False,
    benchmark: options.Benchmark = None,
    runner: options.Runner = None,
    variant: options.Variant = None,
    output: options.OutputFormat = Format.TABLE,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Show open incidents with their evidence. Exits 1 if one needs attention.

    kernelwatch check --notify
    """
    from kernelwatch.blind_spots import of_chosen
    from kernelwatch.dashboards.waiting import waiting_runs
    from kernelwatch.ingest.store.catalog import left_out
    from kernelwatch.ingest.store.checkpoints import failures, runs_by_group
    from kernelwatch.ingest.store.schema import MATCHING_GROUPS
    from kernelwatch.monitors.findings.finding import load_findings
    from kernelwatch.monitors.findings.gains import load_gains
    from kernelwatch.monitors.findings.incidents import load_incidents
    from kernelwatch.monitors.measuring.runs import IS_TRIAL
    from kernelwatch.monitors.nodes.speeds import slow_nodes
    from kernelwatch.monitors.notifiers.routes import route_faults
    from kernelwatch.workspace import log

    workspace = open_workspace(store, config)
    if notify:
        workspace.config.notify.require_a_channel()
    with workspace.open() as db:
        query = f"""SELECT benchmark, runner, variant, count(*), count(*) FILTER (excluded) FROM runs
            WHERE {MATCHING_GROUPS} AND NOT {IS_TRIAL} GROUP BY ALL"""
        counts = db.rows(query, benchmark, runner, variant)
        run_counts, excluded = {Group(*row[:3]): row[3] for row in counts}, sum(row[4] for row in counts)
        chosen_findings = [finding for finding in load_findings(db) if finding.group in run_counts]
        findings = [finding for finding in chosen_findings if closed or finding.is_open]
        waiting = waiting_runs(db, workspace.record, run_counts, chosen_findings)
        incidents = load_incidents(db, closed=closed)
        gains = [gain for gain in load_gains(db) if gain.group in run_counts] if closed else []
        runners = {group.runner for group in run_counts}
        nodes = [node for node in slow_nodes(db) if node.runner in runners]
        notes, damaged = _notes(db), left_out(db)
        unjudged = failures(db).keys() & run_counts.keys()
        spots = of_chosen(workspace, db, (benchmark, runner, variant), every_byte=strict)
        groups = runs_by_group(db).keys() | workspace.collected_groups().keys()
    # Opening the store has said what is not judged.
    blind = [str(own) for own in spots if own.cause != "not judged"]
    if not run_counts:
        for line in blind:
            log.warning(line)
        chosen = " ".join(filter(None, (benchmark, runner, variant)))
        of = f" of {chosen}; `kernelwatch runs` lists what there is" if chosen else ""
        raise KernelwatchError(f"{workspace.record.root}: no runs to check{of}")
    for group, note in notes:
        if group in run_counts:
            log.warning(f"{group}: {note}")
    if output is Format.TABLE:
        _print_incidents(incidents, findings)
    else:
        print_findings(findings, output)
    if output is Format.TABLE and gains:
        say("Gains:", *(f"  {gain.group}: {gain.subject}, {gain.headline}" for gain in gains), "")
    if output is Format.TABLE and nodes:
        say("Slow nodes, whose runs are judged with that taken out:", *(f"  {node}" for node in nodes), "")
    for line in _waiting_lines(waiting):
        (say if output is Format.TABLE else log.warning)(line)
    for line in _blind_lines(blind):
        (say if output is Format.TABLE else log.warning)(line)
    if output is Format.TABLE and not (damaged or unjudged):
        verdict = _tally(findings, sum(run_counts.values()), excluded)
        verdict += f", and {counted(len(waiting), 'slow run')} waiting" if waiting else ""
        print(f"{verdict}, but {counted(len(blind), 'blind spot')}." if blind else f"{verdict}.")
    undelivered = False
    if notify:
        from kernelwatch.notify import deliver, post_alerts

        for subject, fault in route_faults(workspace.config.notify.channels, groups):
            log.warning(f"{subject}: {fault}")
        post_alerts(workspace)
        undelivered = any(state.errors for state in deliver(workspace, back_off=False).values())
    if any(finding.needs_attention for finding in findings):
        raise typer.Exit(EXIT_REGRESSION)
    if damaged or unjudged:
        what = counted(len(damaged), "damaged run") if damaged else "runs that are not judged"
        raise KernelwatchError(f"{what} could hide a regression; see `kernelwatch doctor`")
    if undelivered or (strict and spots):
        raise typer.Exit(EXIT_BAD_INPUT)


def _tally(findings: Sequence["Finding"], runs: int, excluded: int) -> str:
    acknowledged = sum(finding.status == "acknowledged" for finding in findings)
    tally = counted(sum(finding.is_open for finding in findings), "open finding")
    tally += f" ({acknowledged:,} acknowledged)" if acknowledged else ""
    return f"{tally} in {counted(runs, 'run')}" + (f" ({excluded:,} excluded)" if excluded else "")


def _notes(db: "Database") -> list[tuple[Group, str]]:
    """Why a group may have no finding though something has changed."""
    from kernelwatch.monitors.health.baselines import (
        latest_disturbed,
        latest_set_aside,
        recent_restarts,
        recently_misdated,
    )

    notes = [(restart.group, restart.note) for restart in recent_restarts(db)]
    notes += latest_set_aside(db)
    notes += recently_misdated(db)
    disturbed = "The latest run was disturbed, as on a shared GPU, and is not judged."
    return notes + [(group, disturbed) for group in latest_disturbed(db)]


def _waiting_lines(waiting: Sequence["WaitingRun"]) -> list[str]:
    lines = [f"{run.suspects[0].name} ({run.group}) {run.summary}" for run in waiting[:_MOST_LINES]]
    if more := len(waiting) - len(lines):
        lines.append(f"{counted(more, 'more slow run')}, which --benchmark and --runner show")
    return [f"Waiting for another run: {line}." for line in lines]


def _blind_lines(spots: Sequence[str]) -> list[str]:
    more = len(spots) - _MOST_LINES
    rest = [f"{more} more, which --benchmark and --runner show."] if more > 0 else []
    return [f"Blind spot: {line}" for line in (*spots[:_MOST_LINES], *rest)]


def _print_incidents(incidents: Sequence["Incident"], findings: Sequence["Finding"]) -> None:
    """A line for each that has one of these findings, then each one's findings, and last the notes."""
    from kernelwatch.monitors.findings.incidents import by_incident

    members = by_incident(findings)
    shown = [incident for incident in incidents if incident.id in members]
    for incident in shown:
        owner = f"  [{incident.owner}]" if incident.owner else ""
        say(f"{incident.id}  {incident.severity}  {incident.status}  {incident.title}{owner}")
    if shown:
        print()
    for incident in shown:
        _print_members(incident, members.pop(incident.id))
    print_findings([finding for own in members.values() for finding in own], Format.TABLE)


def _print_members(incident: "Incident", findings: Sequence["Finding"]) -> None:
    """Its leading group in full, and a line for each finding elsewhere."""
    from kernelwatch.monitors.findings.incidents import leading_first, loss_lines

    lead = min(findings, key=leading_first)
    leading = [own for own in findings if own.group == lead.group]
    say(f"Incident {incident.id}" + (f", tracked at {incident.issue}" if incident.issue else ""))
    impact = incident.impact_on(lead.group)
    if impact and lead.is_open:
        heading, *rows = loss_lines(impact, leading)
        say(f"  {heading}", *(f"    {row}" for row in rows))
    print()
    brief = [own for own in leading if KINDS[own.kind].printed][_MOST_FIGURES:]
    brief_ids = {own.id for own in brief}
    print_findings([own for own in leading if own.id not in brief_ids], Format.TABLE)
    if brief:
        say(f"And {counted(len(brief), 'more figure')}:")
        say(*(f"{f.id}  {f.severity}  {f.status}  {f.subject}: {f.headline}" for f in brief), "")
    if others := [own for own in findings if own.group != lead.group]:
        say("Its other findings, whose evidence --benchmark and --runner show:")
        say(*(f"{f.id}  {f.severity}  {f.status}  {f.group}  {f.subject}: {f.headline}" for f in others), "")


def print_findings(findings: Sequence["Finding"], output: Format) -> None:
    import msgspec

    from kernelwatch.monitors.findings.finding import Finding
    from kernelwatch.monitors.notifiers.message import revision_range

    if output is Format.JSON:
        print_json(msgspec.to_builtins(findings))
    elif output is Format.CSV:
        print_rows(Finding.__struct_fields__, [msgspec.structs.astuple(f) for f in findings], output)
    elif output is Format.MARKDOWN:
        rows = [
            (f.id, f.severity, f.status, str(f.group), f.subject, f.headline, evidence)
            for f in findings
            for evidence in [" ".join([revision_range(f), *f.evidence])]
        ]
        print_rows(("id", "severity", "status", "benchmark", "subject", "change", "evidence"), rows, output)
    else:
        for f in findings:
            say(f"{f.id}  {f.severity}  {f.status}  {f.group}", f"  {f.subject}: {f.headline}")
            details = (
                *f.evidence_around(revision_range(f)),
                f.culprit_url or f.compare_url,
                f.resolution,
                f.decision,
            )
            say(*(f"  - {line}" for line in details if line), "")

"""Listing incidents, and recording what people decide about them and their findings."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.patterns import matches
from kernelwatch.ingest.store.checkpoints import runs_by_group
from kernelwatch.ingest.store.database import Database
from kernelwatch.lookup import Filters, choices, findings_at, findings_called, groups_matching
from kernelwatch.monitors.findings.anchors import Anchor
from kernelwatch.monitors.findings.decisions import Action, Decisions
from kernelwatch.monitors.findings.finding import Finding, load_findings
from kernelwatch.monitors.findings.incidents import Incident, is_incident_id, load_incidents
from kernelwatch.monitors.measuring.runs import load_runs
from kernelwatch.workspace import Workspace


class Choice(NamedTuple):
    """The findings that a person has named."""

    ids: Sequence[str]  # of incidents and findings
    revision: str | None = None  # all that it touched
    filters: Filters = (None, None, None)


class Terms(NamedTuple):
    """An owner or an issue that is None stays as it was."""

    note: str | None = None
    owner: str | None = None
    issue: str | None = None
    until: datetime | None = None


def decide_on_findings(
    workspace: Workspace,
    action: Literal["ack", "accept"],
    choice: Choice,
    terms: Terms,
    *,
    undo: bool = False,
) -> dict[str, list[Finding]]:
    """Acknowledges or accepts the findings, or undoes that, and returns them by name. If one cannot be, none is."""
    with workspace.open() as db:
        chosen, runs = _chosen(workspace, db, action, choice, undo), runs_by_group(db)
    decisions = Decisions(workspace.record)
    earlier = decisions.acknowledgements_before_accepting() if undo and action == "accept" else {}
    for name, findings in chosen.items():
        for finding in findings:
            decisions.add(
                "reopen" if undo else action,
                runs[finding.group][-1],
                Anchor.of(finding),
                terms.note,
                owner=finding.owner if terms.owner is None else terms.owner or None,
                issue=finding.issue if terms.issue is None else terms.issue or None,
                until=terms.until,
                is_on_incident=name in choice.ids and is_incident_id(name),
            )
            if finding.id in earlier:
                decisions.restore(earlier[finding.id])
    workspace.refresh()
    return chosen


def acknowledged_ids(workspace: Workspace) -> set[str]:
    with workspace.open() as db:
        return {own.id for own in load_findings(db, closed=False) if own.status == "acknowledged"}


def _chosen(
    workspace: Workspace, db: Database, action: Action, choice: Choice, undo: bool
) -> dict[str, list[Finding]]:
    named = {text: findings_called(db, workspace.record, text) for text in choice.ids}
    if choice.revision:
        named[choice.revision] = _begun_with(db, choice.revision)
    groups, chosen = groups_matching(db, choice.filters), {}
    for name, findings in named.items():
        matching = [own for own in findings if own.group in groups]
        if not matching:
            raise KernelwatchError(f"{name} has no finding" + (" within these filters" if findings else ""))
        is_one = name in choice.ids and not is_incident_id(name)
        if undo:
            chosen[name] = [own for own in matching if is_one or _has(own, action)]
        else:
            chosen[name] = [own for own in matching if own.is_open]
        if undo and not chosen[name]:
            raise KernelwatchError(f"{name} has no {action} to undo")
        if not chosen[name]:
            raise KernelwatchError(
                f"{name} is {' or '.join(sorted({own.status for own in matching}))} already"
            )
    return chosen


def _begun_with(db: Database, revision: str) -> list[Finding]:
    """Raises an error that says what to give instead, if there is none."""
    try:
        if findings := findings_at(db, revision):
            return findings
        fault = f"{revision} has no finding. A revision counts only if the run before the slowdown recorded another"
    except KernelwatchError as error:
        fault = str(error)
    name = revision.partition("=")[0]
    newest_first = sorted(load_runs(db, "true"), key=lambda run: run.started_at, reverse=True)
    values = dict.fromkeys(run.revisions[name] for run in newest_first if name in run.revisions)
    stored = f" Stored runs have {choices([f'{name}={value}' for value in values])}." if values else ""
    raise KernelwatchError(f"{fault}.{stored} You can also give an id from `kernelwatch check`.")


def _has(finding: Finding, action: Action) -> bool:
    return finding.decision is not None and (finding.status == "accepted") == (action == "accept")


def incidents_of(
    workspace: Workspace, filters: Filters, owner: str | None, *, closed: bool
) -> list[Incident]:
    """Those with a finding that fits the filters and the owner's pattern."""
    with workspace.open() as db:
        groups = groups_matching(db, filters)
        findings = [own for own in load_findings(db, closed=closed) if own.group in groups]
        chosen = {own.incident for own in findings if owner is None or matches(owner, own.owner or "")}
        return [incident for incident in load_incidents(db, closed=closed) if incident.id in chosen]

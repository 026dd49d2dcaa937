"""`ack`."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import open_workspace, parse_period
from kernelwatch.cli.output import say
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.monitors.evidence.formatting import counted

if TYPE_CHECKING:
    from kernelwatch.triage import Choice, Terms
    from kernelwatch.workspace import Workspace


def ack(
    findings: Annotated[list[str], typer.Argument(metavar="ID...", help="Incidents or findings.")],
    owner: Annotated[str | None, typer.Option(metavar="NAME", help="Who takes it on.")] = None,
    issue: Annotated[str | None, typer.Option(metavar="URL", help="Where it is tracked.")] = None,
    until: Annotated[
        str | None, typer.Option(metavar="WHEN", help="When it comes back: a period such as 14d, or a date.")
    ] = None,
    note: options.Note = None,
    undo: options.Undo = False,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Say that an incident is known, and who owns it. It stays listed, but no longer fails check.

    kernelwatch ack i3f9c2ab --owner ana --issue https://example.org/issues/12 --until 14d
    """
    from kernelwatch.triage import Choice, Terms

    if undo and (owner or issue or until):
        raise KernelwatchError("--undo takes no --owner, --issue or --until")
    if issue and not issue.startswith(("http://", "https://")):
        raise KernelwatchError(f"--issue {issue}: should start with http:// or https://")
    terms = Terms(note, owner and owner.strip(), issue, _end(until) if until else None)
    decide(open_workspace(store, config), "ack", Choice(findings), terms, undo)


def decide(
    workspace: "Workspace", action: Literal["ack", "accept"], choice: "Choice", terms: "Terms", undo: bool
) -> None:
    from kernelwatch.monitors.findings.titles import place, subjects
    from kernelwatch.triage import acknowledged_ids, decide_on_findings

    done = "reopened" if undo else {"ack": "acknowledged", "accept": "accepted"}[action]
    done += f" until {terms.until:%Y-%m-%d %H:%M} UTC" if terms.until else ""
    decided = decide_on_findings(workspace, action, choice, terms, undo=undo)
    restored = acknowledged_ids(workspace) if undo else set()
    for name, findings in decided.items():
        outcome = "acknowledged again" if all(own.id in restored for own in findings) else done
        count = f" ({counted(len(findings), 'finding')})" if findings[1:] else ""
        say(f"{name} {outcome}: {subjects(findings)} in {place({own.group for own in findings})}{count}")
        ends = [own.acknowledged_until for own in findings if own.acknowledged_until]
        if ends and action == "ack" and not (undo or terms.until):
            say(
                f"It was acknowledged until {min(ends):%Y-%m-%d %H:%M} UTC, and now has no end. --until sets one."
            )


def _end(text: str) -> datetime:
    now = datetime.now(UTC)
    with suppress(ValueError, OverflowError):
        given = datetime.fromisoformat(text)
        end = given.astimezone(UTC) if given.tzinfo else given.replace(tzinfo=UTC)
        if end <= now:
            raise KernelwatchError(f"--until {text}: that time has passed")
        return end
    return now + parse_period("--until", text)

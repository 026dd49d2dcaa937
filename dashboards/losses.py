"""What a finding's benchmark lost in its incident, in the pieces that a page lays out."""

from collections.abc import Sequence
from typing import NamedTuple

from kernelwatch.ingest.run import Group
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.findings.incidents import Incident, loss_lines


class Loss(NamedTuple):
    told_with: str  # the id of the finding that carries it
    heading: str
    rows: list[tuple[str, str]]  # a difference in time, and where it is


def losses_of(
    incidents: Sequence[Incident], shown: Sequence[Finding], findings: Sequence[Finding]
) -> dict[str, Loss]:
    """By the id of each finding in `shown`. The first of an incident's in a group tells the loss for them all.

    `incidents` and `findings` are all that are stored.
    """
    by_id = {incident.id: incident for incident in incidents}
    members: dict[tuple[str | None, Group], list[Finding]] = {}
    for finding in findings:
        members.setdefault((finding.incident, finding.group), []).append(finding)
    told: dict[tuple[str | None, Group], Loss] = {}
    losses = {}
    for finding in shown:
        key = finding.incident, finding.group
        impact = by_id[finding.incident].impact_on(finding.group) if finding.incident else None
        if impact is None:
            continue
        if key not in told:
            heading, *lines = loss_lines(impact, members[key])
            rows = [line.partition("  ")[::2] if line[0] in "+-" else ("", line) for line in lines]
            told[key] = Loss(finding.id, heading, rows)
        losses[finding.id] = told[key]
    return losses

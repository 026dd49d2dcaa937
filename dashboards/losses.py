"""What the run lost in a finding's incident, in the pieces that a page lays out."""

from collections.abc import Sequence
from typing import NamedTuple

from kernelwatch.ingest.store.database import Database
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.findings.incidents import load_incidents, loss_lines


class Loss(NamedTuple):
    told_with: str  # the id of the finding that carries it
    heading: str
    rows: list[tuple[str, str]]  # a difference in time, and where it is


def load_losses(db: Database, shown: Sequence[Finding], findings: Sequence[Finding]) -> dict[str, Loss]:
    """By incident, each told with the first of its findings in `shown`. `findings` are all that are stored."""
    first = {finding.incident: finding for finding in reversed(shown)}
    by_id = {finding.id: finding for finding in findings}
    losses = {}
    for incident in load_incidents(db):
        impact = incident.impact_on(first[incident.id].group) if incident.id in first else None
        if impact:
            members = [by_id[own] for own in incident.findings if by_id[own].group == impact.group]
            heading, *lines = loss_lines(impact, members)
            rows = [line.partition("  ")[::2] if line[0] in "+-" else ("", line) for line in lines]
            losses[incident.id] = Loss(first[incident.id].id, heading, rows)
    return losses

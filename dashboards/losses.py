"""What a finding's benchmark lost in its incident, in the pieces that a bug report lays out."""

from collections.abc import Sequence
from typing import NamedTuple

from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.findings.incidents import Incident, loss_lines


class Loss(NamedTuple):
    heading: str
    rows: list[tuple[str, str]]  # a difference in time, and where it is


def loss_with(finding: Finding, incidents: Sequence[Incident], findings: Sequence[Finding]) -> Loss | None:
    """`incidents` and `findings` are all that are stored."""
    impacts = (own.impact_on(finding.group) for own in incidents if own.id == finding.incident)
    impact = next(impacts, None)
    if impact is None:
        return None
    members = [own for own in findings if (own.incident, own.group) == (finding.incident, finding.group)]
    heading, *lines = loss_lines(impact, members)
    return Loss(heading, [line.partition("  ")[::2] if line[0] in "+-" else ("", line) for line in lines])

"""The names under which subjects and their findings are shown."""

from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.measuring.kinds import KERNEL_TIME, Kind, key_of


def with_kind(kind: Kind, subject: str) -> str:
    """A range or an operator can have any name, and that of a kernel too."""
    return key_of(kind, subject) if kind in ("range", "operator") else subject


def series_of(finding: Finding) -> tuple[Kind, str]:
    """The kind and subject in whose history a finding is marked."""
    return (
        ("total", KERNEL_TIME)
        if finding.change in ("widespread", "node")
        else (finding.kind, finding.subject)
    )

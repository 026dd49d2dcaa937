"""What is said, apart from how any one channel shows it."""

from collections.abc import Mapping, Sequence

import msgspec

from kernelwatch.monitors.evidence.formatting import counted, one_line, short_revision, shortened
from kernelwatch.monitors.findings.finding import Finding, worst_first
from kernelwatch.monitors.findings.incidents import Incident, leading_first, loss_lines
from kernelwatch.monitors.findings.titles import what_slowed
from kernelwatch.monitors.measuring.size import SEVERITIES, Severity

MOST_FINDINGS = 8  # a screenful, and well within Slack's 50 blocks
_MOST_EVIDENCE = 14  # lines: more than a finding has unless it was bisected too
_LINE_LENGTH = 400  # cuts only sentences that hold a very long symbol
_TITLE_LENGTH = 150  # Slack's limit for a header


class Link(msgspec.Struct, frozen=True):
    label: str
    url: str


class Section(msgspec.Struct, frozen=True):
    heading: str
    lines: list[str] = []
    links: list[Link] = []
    command: str | None = None


class Message(msgspec.Struct, frozen=True, kw_only=True):
    """All text is plain, in single lines of bounded length. A channel only has to escape it."""

    event: str
    severity: Severity
    title: str
    sections: list[Section]
    footer: str | None = None
    link: Link | None = None
    findings: list[Finding] = []
    incident: str | None = None

    def linked(self, url: str | None) -> "Message":
        """With a link to the report, and there to its first finding."""
        if url and self.findings:
            url = f"{url.partition('#')[0]}#{self.findings[0].id}"
        return msgspec.structs.replace(self, link=Link("Open the report", url) if url else None)

    def as_text(self) -> str:
        paragraphs = [self.title]
        for section in self.sections:
            lines = [section.heading, *(f"  - {line}" for line in section.lines)]
            lines += [f"  {link.label}: {link.url}" for link in section.links]
            paragraphs.append("\n".join([*lines, f"  $ {section.command}"] if section.command else lines))
        closing = [self.footer, f"{self.link.label}: {self.link.url}" if self.link else None]
        return "\n\n".join([*paragraphs, *filter(None, closing)]) + "\n"


def about_regressions(findings: Sequence[Finding], incidents: Mapping[str, Incident]) -> Message:
    """It leads with what the run lost."""
    findings = sorted(findings, key=leading_first)
    lead, severity = findings[0], _severity(findings)
    incident = incidents.get(lead.incident or "")
    title = (
        incident.title
        if incident and incident.findings[0] == lead.id and len(incident.impacts) < 2
        else f"{lead.group}: {what_slowed(lead)}"
    )
    sections = [finding_section(finding) for finding in findings[:MOST_FINDINGS]]
    for impact in filter(None, [incident.impact_on(lead.group) if incident else None]):
        heading, *rows = loss_lines(impact, [own for own in findings if own.incident == lead.incident])
        sections.insert(0, section(heading, rows))
    return _about("regression", f"[{severity}] {title}", findings, sections)


def about_resolutions(findings: Sequence[Finding]) -> Message:
    findings = sorted(findings, key=worst_first)
    first = findings[0]
    sections = []
    for own in findings[:MOST_FINDINGS]:
        began = f"From {_name(own.first_bad_revision, own.first_bad_run)}: {own.headline}."
        ended = f"Finding {own.id} is resolved at {_name(own.resolved_revision, own.resolved_run)}."
        why = own.resolution or "It is back at its earlier level."
        sections.append(section(f"{own.subject}: {why}", [began, ended]))
    return _about("resolved", f"[resolved] {first.group}: {shortened(first.subject, 60)}", findings, sections)


def about_bisection(finding: Finding, answer: str) -> Message:
    details = finding_section(finding)
    if finding.culprit:
        details = msgspec.structs.replace(details, command=f"kernelwatch report {finding.id}")
    return _about("culprit", f"[bisection] {finding.group}: {answer}", [finding], [details])


def plain_alert(event: str, severity: Severity, title: str, details: Section) -> Message:
    """A message about something other than findings."""
    return Message(event=event, severity=severity, title=_title(title), sections=[details])


def revision_range(finding: Finding) -> str:
    points = (
        ("last good", finding.last_good_revision, finding.last_good_run),
        ("first bad", finding.first_bad_revision, finding.first_bad_run),
        ("resolved at", finding.resolved_revision, finding.resolved_run),
    )
    text = ", ".join(f"{what} {_name(revision, run_id)}" for what, revision, run_id in points if run_id)
    return f"{text[0].upper()}{text[1:]}."


def finding_section(finding: Finding) -> Section:
    links = {"Culprit": finding.culprit_url, "Commits": finding.compare_url}
    return section(
        f"{shortened(finding.subject, 200)}: {finding.headline}",
        [revision_range(finding), *finding.evidence],
        [Link(label, url) for label, url in links.items() if url],
        f"kernelwatch ack {finding.id}" if finding.needs_attention else None,
    )


def section(
    heading: str, lines: Sequence[str], links: Sequence[Link] = (), command: str | None = None
) -> Section:
    bounded = [shortened(one_line(line), _LINE_LENGTH) for line in (heading, *lines[: _MOST_EVIDENCE + 1])]
    return Section(bounded[0], bounded[1:], list(links), command and one_line(command))


def _about(event: str, title: str, findings: Sequence[Finding], sections: list[Section]) -> Message:
    left_out = max(len(findings) - MOST_FINDINGS, 0)
    footer = f"And {counted(left_out, 'more finding')}: see `kernelwatch check --all`."
    return Message(
        event=event,
        severity=_severity(findings),
        title=_title(title + (f", and {len(findings) - 1} more" if len(findings) > 1 else "")),
        sections=sections,
        footer=footer if left_out else None,
        findings=list(findings[:MOST_FINDINGS]),
    )


def _severity(findings: Sequence[Finding]) -> Severity:
    return max((finding.severity for finding in findings), key=SEVERITIES.index)


def _title(text: str) -> str:
    return shortened(one_line(text), _TITLE_LENGTH)


def _name(revision: str | None, run_id: str | None) -> str:
    return short_revision(revision) if revision else f"run {run_id}"

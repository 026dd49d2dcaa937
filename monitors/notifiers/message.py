"""What is said, apart from how any one channel shows it."""

import re
from collections.abc import Callable, Sequence

import msgspec

from kernelwatch.monitors.evidence.formatting import capitalised, one_line, revision_name, shortened
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.measuring.size import Severity

_MOST_EVIDENCE = 14  # lines: more than a finding has unless it was bisected too
_MOST_LISTED = 11  # lines, which leaves a section room for a few more
_LINE_LENGTH = 400  # cuts only sentences that hold a very long symbol
_TITLE_LENGTH = 150  # Slack's limit for a header
_QUOTED_COMMAND = re.compile(r"(?<=`)kernelwatch [^`]+(?=`)")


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
        """With a link to the report, and there to its incident."""
        if url and self.findings:
            url = f"{url.partition('#')[0]}#{self.incident or self.findings[0].id}"
        return msgspec.structs.replace(self, link=Link("Open the report", url) if url else None)

    def with_commands(self, complete: Callable[[str], str]) -> "Message":
        """With each command that it offers passed through `complete`."""
        sections = [
            msgspec.structs.replace(own, command=own.command and complete(own.command))
            for own in self.sections
        ]
        footer = self.footer and _QUOTED_COMMAND.sub(lambda found: complete(found[0]), self.footer)
        return msgspec.structs.replace(self, sections=sections, footer=footer)

    def as_text(self) -> str:
        paragraphs = [self.title]
        for section in self.sections:
            lines = [section.heading, *(f"  - {line}" for line in section.lines)]
            lines += [f"  {link.label}: {link.url}" for link in section.links]
            paragraphs.append("\n".join([*lines, f"  $ {section.command}"] if section.command else lines))
        closing = [self.footer, f"{self.link.label}: {self.link.url}" if self.link else None]
        return "\n\n".join([*paragraphs, *filter(None, closing)]) + "\n"


def plain_alert(event: str, severity: Severity, title: str, details: Section) -> Message:
    """A message about something other than findings."""
    return Message(event=event, severity=severity, title=short_title(title), sections=[details])


def revision_range(finding: Finding) -> str:
    points = (
        ("last good", finding.last_good_revision, finding.last_good_run),
        ("first bad", finding.first_bad_revision, finding.first_bad_run),
        ("resolved at", finding.resolved_revision, finding.resolved_run),
    )
    text = ", ".join(
        f"{what} {revision_name(revision, run_id)}" for what, revision, run_id in points if run_id
    )
    return f"{capitalised(text)}."


def section(
    heading: str, lines: Sequence[str], links: Sequence[Link] = (), command: str | None = None
) -> Section:
    bounded = [shortened(one_line(line), _LINE_LENGTH) for line in (heading, *lines[: _MOST_EVIDENCE + 1])]
    return Section(bounded[0], bounded[1:], list(links), command and one_line(command))


def at_most(lines: Sequence[str]) -> list[str]:
    """As many lines of a list as are read at a glance, and then how many are left out."""
    if len(lines) <= _MOST_LISTED:
        return list(lines)
    return [*lines[: _MOST_LISTED - 1], f"And {len(lines) - _MOST_LISTED + 1} more."]


def short_title(text: str) -> str:
    return shortened(one_line(text), _TITLE_LENGTH)

"""The messages about an incident: that it began, grew, eased, came back, was bisected or ended."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from kernelwatch.ingest.run import Group
from kernelwatch.monitors.evidence.formatting import counted, factor, revision_name, short_revision, shortened
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.findings.incidents import Incident, leading_first, leads_by_group, loss_lines
from kernelwatch.monitors.findings.titles import names_them_all, place, subjects, title
from kernelwatch.monitors.measuring.size import SEVERITIES, Severity
from kernelwatch.monitors.nodes.speeds import node_name
from kernelwatch.monitors.notifiers.message import (
    Link,
    Message,
    Section,
    at_most,
    revision_range,
    section,
    short_title,
)

HISTORY_TAG = "[history]"

_MOST_FINDINGS = 8  # of a group: a screenful, and well within Slack's 50 blocks
_MOST_EXAMPLES = 2  # of findings in full where many groups slowed, each on another subject


class Part(NamedTuple):
    """As much of an incident as one message speaks of."""

    id: str | None
    incident: Incident | None  # None once all that is left of it are notes
    findings: list[Finding]  # the leading one first
    title: str

    @classmethod
    def of(
        cls,
        incident: Incident | None,
        findings: Sequence[Finding],
        stored: Iterable[Finding],
        summaries: Mapping[str, str],
        covers: Callable[[Group], bool] = lambda group: True,
    ) -> "Part":
        """A group that slowed but is left out of the message is never counted as unaffected."""
        closed = [own for own in stored if incident and own.incident == incident.id and not own.is_open]
        spared = [*filter(covers, incident.unaffected_groups)] if incident else []
        text = title([*findings, *(own for own in closed if covers(own.group))], summaries, spared)
        return cls(incident.id if incident else None, incident, sorted(findings, key=leading_first), text)


def about_regression(part: Part) -> Message:
    return _regression(part, _severity(part.findings), [])


def about_update(part: Part, joined: Sequence[Finding]) -> Message:
    news = "It is now critical."
    if joined:
        where = place({own.group for own in joined})
        news = f"Since the last message it has also shown in {where}: {subjects(joined)}."
    return _regression(part, f"update, {_severity(part.findings)}", [section(news, _owner_lines(part))])


def about_reopening(part: Part, reason: str) -> Message:
    return _regression(part, f"reopened, {_severity(part.findings)}", [section(reason, _owner_lines(part))])


def about_correction(part: Part) -> Message:
    news = f"Incident {part.id} was reported as a regression. That is withdrawn: it follows the node."
    return _regression(part, f"correction, {_severity(part.findings)}", [section(news, [])])


def about_old_incidents(parts: Sequence[Part]) -> Message:
    """Takes them newest first."""
    lines = []
    for part in parts:
        first = min(part.findings, key=lambda own: own.raised_at)
        began = revision_name(first.first_bad_revision, first.first_bad_run)
        lines.append(f"{part.id}, seen on {first.raised_at:%Y-%m-%d}, first bad {began}: {part.title}")
    findings = [own for part in parts for own in part.findings]
    heading = "They began long ago, and the time has not come back. `kernelwatch accept ID` closes one."
    count = counted(len(parts), "old incident")
    text = f"{HISTORY_TAG} {count} in {place({own.group for own in findings})}"
    sections = [section(heading, at_most(lines), command="kernelwatch incidents")]
    return replace(_about("regression", text, None, findings, sections), footer=None)


def about_easing(part: Part, eased: Sequence[Finding]) -> Message:
    eased = sorted(eased, key=leading_first)
    lead, lines = eased[0], []
    for own in leads_by_group(eased).values() if len({own.group for own in eased}) > 1 else eased:
        began = f"{factor(own.first_ratio)} from {revision_name(own.first_bad_revision, own.first_bad_run)}"
        now = f"{factor(own.ratio)} from {revision_name(own.eased_revision, own.eased_run)}"
        lines.append(f"{own.group}: {own.subject} was {began}, and is {now}.")
    mended = {own.group for own in part.findings} - {own.group for own in part.findings if own.is_open}
    rest = [f"It is over in {place(mended)}."] if mended else []
    heading = "It is partly fixed, and what is left stays open."
    sections = [section(heading, [*at_most(lines), *rest, *_owner_lines(part)], command=_ack(part))]
    change = f"{subjects(eased)} from {factor(lead.peak_ratio or lead.first_ratio)} to {factor(lead.ratio)}"
    text = f"[partly fixed] {place({own.group for own in eased})}: {change}"
    return _about("improved", text, part.id, eased, sections)


def about_diagnosis(part: Part) -> Message:
    shown = part.findings[:_MOST_FINDINGS]
    sections = [section(f"{shortened(own.subject, 200)}: {own.headline}", own.evidence[:1]) for own in shown]
    sections[-1] = replace(sections[-1], command=f"kernelwatch report {part.id or shown[0].id}")
    text = f"[diagnosis] {shown[0].group}: why {subjects(shown)} slowed"
    return _about("diagnosis", text, part.id, part.findings, sections)


def about_resolution(part: Part) -> Message:
    findings = [own for own in part.findings if own.status == "resolved"]
    leads, accepted = leads_by_group(findings), len(part.findings) - len(findings)
    if len(leads) == 1:
        sections = [_resolution(own) for own in findings[:_MOST_FINDINGS]]
        text = f"{findings[0].group}: {subjects(findings[:1])}{_and_more(findings)}"
        if findings[0].change == "node":
            text = node_name(findings[0].subject, findings[0].runner)
    else:
        sections = [_resolutions(part, leads)]
        text = f"{place(leads)}: {subjects(list(leads.values()))}"
    if accepted:
        sections.append(section(f"The rest of it, {counted(accepted, 'finding')}, was accepted.", []))
    return _about("resolved", f"[resolved] {text}", part.id, findings, sections)


def about_bisection(
    answer: str,
    explained: Sequence[Finding],
    others: Sequence[Finding],
    unchecked: Sequence[tuple[Finding, str]],
) -> Message:
    """`explained` starts with the finding that was bisected. The culprit was measured not to cause `others`."""
    lead, groups = explained[0], leads_by_group(explained)
    command = f"kernelwatch report {lead.incident or lead.id}" if lead.culprit else None
    sections = [replace(_finding_section(lead), command=command)]
    if len(groups) > 1:
        sections.append(section(f"Run on both sides, it explains {place(groups)}.", _group_lines(explained)))
    if others:
        heading = f"It does not explain these, which are now incident {others[0].incident}."
        sections.append(section(heading, _group_lines(others)))
    if unchecked:
        lines = list(dict.fromkeys(f"{own.group}, as {reason}" for own, reason in unchecked))
        sections.append(section("These could not be checked, and stay in the incident.", at_most(lines)))
    message = _about("culprit", f"[bisection] {place(groups)}: {answer}", lead.incident, explained, sections)
    return replace(message, footer=None)


def _regression(part: Part, tag: str, opening: list[Section]) -> Message:
    leads = leads_by_group(part.findings)
    lead = part.findings[0]
    if len(leads) == 1:
        shown, text, sections = part.findings[:_MOST_FINDINGS], part.title, []
        text += "" if names_them_all(part.findings) else _and_more(part.findings)
    else:
        examples = {own.subject: own for own in reversed(leads.values())}
        shown = sorted(examples.values(), key=leading_first)[:_MOST_EXAMPLES]
        text, sections = part.title, [_overview(part)]
    for finding in shown:
        where = f"In {finding.group}: " if len(leads) > 1 else ""
        impact = part.incident.impact_on(finding.group) if part.incident else None
        if impact and finding is lead:
            heading, *rows = loss_lines(impact, [own for own in part.findings if own.group == lead.group])
            sections.append(section(where + heading, rows))
        sections.append(_finding_section(finding, where))
    with_command = 0 if len(leads) > 1 else -1
    sections[with_command] = replace(sections[with_command], command=_ack(part))
    return _about("regression", f"[{tag}] {text}", part.id, part.findings, opening + sections)


def _overview(part: Part) -> Section:
    incident = part.incident
    good, bad = (incident.last_good_revision, incident.first_bad_revision) if incident else (None, None)
    if good and bad and good != bad:
        heading = f"Last good {short_revision(good)}, first bad {short_revision(bad)}."
    else:
        heading = f"All at {short_revision(bad)}." if bad else "All in one night."
    return section(heading, _group_lines(part.findings))


def _group_lines(findings: Sequence[Finding]) -> list[str]:
    leads = leads_by_group(findings)
    return at_most([f"{group}: {subjects([own])} {own.headline}" for group, own in leads.items()])


def _finding_section(finding: Finding, where: str = "") -> Section:
    links = {"Culprit": finding.culprit_url, "Commits": finding.compare_url}
    return section(
        f"{where}{shortened(finding.subject, 200)}: {finding.headline}",
        finding.evidence_around(f"{revision_range(finding)} Finding {finding.id}."),
        [Link(label, url) for label, url in links.items() if url],
    )


def _resolution(finding: Finding) -> Section:
    since = f"From {revision_name(finding.first_bad_revision, finding.first_bad_run)}"
    ended = f"Finding {finding.id} is resolved at {revision_name(finding.resolved_revision, finding.resolved_run)}."
    why = finding.resolution or "It is back at its earlier level."
    return section(f"{finding.subject}: {why}", [f"{since}: {finding.headline_with_course}.", ended])


def _resolutions(part: Part, leads: Mapping[Group, Finding]) -> Section:
    ends = {group: revision_name(own.resolved_revision, own.resolved_run) for group, own in leads.items()}
    is_one_end = len(set(ends.values())) == 1
    lines = []
    for group, own in leads.items():
        until = "" if is_one_end else f", until {ends[group]}"
        lines.append(
            f"{group}: {subjects([own])} {own.at_first.summary}{until}. {own.resolution or ''}".rstrip()
        )
    heading = f"Resolved at {ends[next(iter(ends))]}." if is_one_end else "All of it is resolved."
    began = part.incident and part.incident.first_bad_revision
    since = f"From {short_revision(began)} it was:" if began else "It was:"
    return section(f"{heading} {since}", at_most(lines))


def _owner_lines(part: Part) -> list[str]:
    owner, issue = (part.incident.owner, part.incident.issue) if part.incident else (None, None)
    return [*filter(None, [owner and f"Owner: {owner}", issue and f"Issue: {issue}"])]


def _ack(part: Part) -> str | None:
    is_unattended = any(own.needs_attention for own in part.findings)
    return f"kernelwatch ack {part.incident.id}" if part.incident and is_unattended else None


def _about(
    event: str, text: str, incident: str | None, findings: Sequence[Finding], sections: list[Section]
) -> Message:
    by_group: dict[Group, list[Finding]] = {}
    for finding in findings:
        by_group.setdefault(finding.group, []).append(finding)
    left_out = len(findings) - _MOST_FINDINGS if len(by_group) == 1 else 0
    return Message(
        event=event,
        severity=_severity(findings),
        title=short_title(text),
        sections=sections,
        footer=f"And {counted(left_out, 'more finding')}: see `kernelwatch check --all`."
        if left_out > 0
        else None,
        findings=[finding for own in by_group.values() for finding in own[:_MOST_FINDINGS]],
        incident=incident,
    )


def _and_more(findings: Sequence[Finding]) -> str:
    return f", and {len(findings) - 1} more" if len(findings) > 1 else ""


def _severity(findings: Sequence[Finding]) -> Severity:
    return max((finding.severity for finding in findings), key=SEVERITIES.index)

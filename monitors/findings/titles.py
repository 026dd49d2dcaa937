"""An incident in one line: what slowed, by how much, where, and where not."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from kernelwatch.ingest.run import DEFAULT_NAME, Group
from kernelwatch.monitors.evidence import facts
from kernelwatch.monitors.evidence.formatting import counted, factor, quantity, shortened, slower_by
from kernelwatch.monitors.evidence.wording import sentence
from kernelwatch.monitors.findings.builder import Unworded
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.findings.incidents import leading_first, leads_by_group
from kernelwatch.monitors.measuring.breakdown import EVERYTHING_ELSE, Impact
from kernelwatch.monitors.measuring.kinds import KINDS
from kernelwatch.monitors.nodes.speeds import node_name

_SUBJECT_LENGTH = 60  # leaves room in a title for the benchmark and the change
_MOSTLY = 2 / 3  # of all losses: one row or two with more are named in the title
_SAME_SIZE = 0.1  # a title then gives the breakdown's own ratio, so that the two agree
_MOST_NAMES = 3  # of runners or variants: more would push the rest out of a mail's subject


def title(findings: Sequence[Finding], summaries: Mapping[str, str], unaffected: Collection[Group]) -> str:
    """It speaks of the open findings, if there are any. `summaries` has each one's `run_summary`, by id."""
    if findings[0].change == "node":
        return summaries.get(findings[0].id) or what_slowed(findings[0])
    shown = [own for own in findings if own.is_open] or findings
    leads = leads_by_group(shown)
    named = sorted(shown, key=leading_first) if names_them_all(shown) else list(leads.values())
    slowed, what, ever = set(leads), _what(named, summaries), {own.group for own in findings}
    is_wide = len(_benchmarks(slowed)) > 1
    if slowed != ever:
        left = f"{what} in {place(slowed)}" if is_wide else f"{place(slowed)}: {what}"
        return f"{left}; at first in {place(ever)}"
    every = {*slowed, *unaffected}
    if is_wide:
        return f"{what} in {_shares(slowed, every)}{_only_variants(slowed, every)}"
    return f"{place(slowed)}: {what}{_spared(slowed, every)}"


def names_them_all(findings: Sequence[Finding]) -> bool:
    """Printed figures have no total to speak for them, so a title counts them."""
    return all(KINDS[own.kind].printed for own in findings)


def place(groups: Collection[Group]) -> str:
    """Any number of groups in a few words, and one group as it is always called."""
    benchmarks, runners, variants = map(set, zip(*groups, strict=True))
    if len(benchmarks) > 1:
        return str(Group(counted(len(benchmarks), "benchmark"), _names(runners)))
    return str(Group(benchmarks.pop(), _names(runners), _names(variants)))


def subjects(findings: Sequence[Finding]) -> str:
    """The first one's subject, and the other one or else how many others there are."""
    first, *others = dict.fromkeys(own.subject for own in findings)
    if len(others) == 1 and len(first + others[0]) <= _SUBJECT_LENGTH:
        return f"{first} and {others[0]}"
    return _short_subject(findings[0]) + (f" and {counted(len(others), 'other')}" if others else "")


def _short_subject(finding: Finding) -> str:
    """A figure loses its middle, since the last axes of a sweep and what was measured are at its end."""
    name, half = finding.subject, _SUBJECT_LENGTH // 2
    if KINDS[finding.kind].printed and len(name) > _SUBJECT_LENGTH:
        return shortened(name, half) + name[-half:]
    return shortened(name, _SUBJECT_LENGTH)


def what_slowed(finding: Finding) -> str:
    return f"{_short_subject(finding)} {finding.summary}{_remarks([finding])}"


def run_summary(lead: Unworded, findings: Sequence[Finding]) -> str:
    """What slowed in a run, if `lead` stands for these findings of it."""
    finding, impact, what = lead.finding, lead.impact, what_slowed(lead.finding)
    traits = KINDS[finding.kind]
    for fact in lead.evidence:
        if isinstance(fact, facts.SlowNode):
            across = counted(len(fact.benchmarks), "benchmark")
            return f"{node_name(finding.subject, finding.runner)} has become {slower_by(fact.ratio)} across {across}"
    if finding.since_then:
        return what
    if traits.host_paced and impact:
        lost = sum(own.time_lost_s or 0 for own in findings if KINDS[own.kind].host_paced)
        return f"the run loses {quantity(lost, 's')} outside its kernels, with {what}"
    if not (impact and traits.is_parent) or finding.cause == "machine":
        return what
    if finding.kind == "total" and abs(impact.ratio / finding.ratio - 1) < _SAME_SIZE:
        what = f"{finding.subject} {factor(impact.ratio)} slower" if finding.change == "step" else what
    elif finding.kind != "total":
        what = f"kernel time {factor(impact.ratio)}, with {what}"
    for fact in lead.evidence:
        if isinstance(fact, facts.Inputs) and fact.operator is None:
            said = sentence(fact)
            return f"{what}, as {said[0].lower()}{said[1:-1]}"
        if isinstance(fact, facts.GridsGrew) and finding.kind == "total":
            return f"{what}, with grids {factor(fact.ratio)} as large"
    return what + _mostly(impact) if finding.kind == "total" else what


def _what(leads: Sequence[Finding], summaries: Mapping[str, str]) -> str:
    first = leads[0]
    if len(leads) == 1:
        return summaries.get(first.id) or what_slowed(first)
    sized = [own for own in leads if own.after and own.change not in ("vanished", "new")]
    if len({own.summary for own in leads}) == 1 or not sized:
        return f"{subjects(leads)} {first.summary}{_remarks(leads)}"
    ratios = [own.ratio for own in sized]
    span = " to ".join(dict.fromkeys([factor(min(ratios)), factor(max(ratios))]))
    is_time = all(own.unit == "s" for own in sized)
    return f"{subjects(leads)} {span} {'slower' if is_time else 'worse'}{_remarks(leads)}"


def _spared(slowed: set[Group], every: set[Group]) -> str:
    """Where one benchmark's slowdown is not. Another benchmark counts only if it ran where this one slowed."""
    benchmarks, runners, variants = map(set, zip(*slowed, strict=True))
    siblings = {group for group in every if group.benchmark in benchmarks}
    other_runners = {group.runner for group in siblings} - runners
    other_variants = {group.variant for group in siblings if group.runner in runners} - variants
    others = _benchmarks(group for group in every if group.runner in runners) - benchmarks
    spared = [f"on {_names(other_runners, 'or')}"] if other_runners else []
    spared += [f"in [{_names(other_variants, 'or')}]"] if other_variants else []
    spared += [f"in {counted(len(others), 'other benchmark')}"] if others else []
    return f"; not {', nor '.join(spared)}" if spared else ""


def _shares(slowed: set[Group], every: set[Group]) -> str:
    """As "12 of 30 benchmarks on mi250x, none on h100". Runners that fared alike are named together."""
    alike: dict[tuple[frozenset[str], int], list[str]] = {}
    for runner in sorted({group.runner for group in every}):
        own, measured = (_benchmarks(g for g in side if g.runner == runner) for side in (slowed, every))
        alike.setdefault((own, len(measured) if own else 0), []).append(runner)
    spared = alike.pop((frozenset(), 0), [])
    if len(alike) > _MOST_NAMES:
        alike = {(_benchmarks(slowed), len(_benchmarks(every))): list({group.runner for group in slowed})}
    parts: list[str] = []
    for (own, total), runners in sorted(alike.items(), key=lambda entry: -len(entry[0][0])):
        share = str(total) if len(own) == total else f"{len(own)} of {total}"
        noun = "" if parts else " benchmarks" if total > 1 else " benchmark"
        is_unnamed = {group.runner for group in every} == {DEFAULT_NAME}
        parts.append(share + noun + ("" if is_unnamed else f" on {_names(runners)}"))
    return ", ".join([*parts, f"none on {_names(spared, 'or')}"] if spared else parts)


def _benchmarks(groups: Iterable[Group]) -> frozenset[str]:
    return frozenset(group.benchmark for group in groups)


def _only_variants(slowed: set[Group], every: set[Group]) -> str:
    variants, places = {group.variant for group in slowed}, {group[:2] for group in slowed}
    spares_one = any(group.variant not in variants for group in every if group[:2] in places)
    return f", only in [{_names(variants)}]" if spares_one else ""


def _names(names: Iterable[str], conjunction: str = "and") -> str:
    listed = sorted(names)
    if len(listed) > _MOST_NAMES:
        listed[_MOST_NAMES - 1 :] = [f"{len(listed) - _MOST_NAMES + 1} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(listed[:-1]), listed[-1]]))


def _remarks(findings: Sequence[Finding]) -> str:
    peaks = [own.peak_ratio for own in findings if own.peak_ratio]
    eased = f" (down from {factor(max(peaks))})" if len(peaks) == len(findings) else ""
    return eased + (", as the machine changed" if all(own.cause == "machine" for own in findings) else "")


def _mostly(impact: Impact) -> str:
    losses = [row for row in impact.breakdown if row.loss > 0]
    for leading in (losses[:1], losses[:2]):
        names = [shortened(row.subject, _SUBJECT_LENGTH * 2 // (len(leading) + 1)) for row in leading]
        is_most = sum(row.loss for row in leading) >= _MOSTLY * sum(row.loss for row in losses)
        if names and is_most and EVERYTHING_ELSE not in names:
            return f", mostly in {' and '.join(names)}"
    return ""

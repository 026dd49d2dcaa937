"""One finding for most kernels slowing by about as much, as with a lower clock."""

from collections.abc import Iterator, Sequence
from statistics import median, median_low

from kernelwatch.monitors.evidence.facts import Alike
from kernelwatch.monitors.findings.state import FindingState, Member, Portion
from kernelwatch.monitors.judging.disturbance import ALL_KERNELS
from kernelwatch.monitors.judging.mix import is_steady
from kernelwatch.monitors.judging.step import Step
from kernelwatch.monitors.measuring.kinds import key_of

ALIKE = 2  # times the median slowdown: a kernel beyond it has a cause of its own

_MANY = 6  # findings in one run: more than people read one by one
_MOST = 0.5  # of the kernels: fewer are findings of their own, or "all kernels" would blame the rest too


def slowed_alike(findings: Sequence[FindingState], step: Step) -> list[FindingState]:
    """Those of this run's findings that are part of it, with the kernels that still wait. Never one that doubles."""
    plain = [own for own in findings if _is_plain(own, step)]
    if not plain:
        return []
    plain += (own for own in _waiting_with(plain, step) if _is_plain(own, step))
    usual = median(own.size.ratio - 1 for own in plain)
    alike = [own for own in plain if own.size.ratio - 1 <= ALIKE * usual]
    is_raised = any(own in findings for own in alike)
    return alike if is_raised and len(alike) >= max(_MANY, len(step.run.speeds) * _MOST) else []


def widespread_finding(alike: Sequence[FindingState], step: Step) -> FindingState:
    gauge = step.gauge("kernel", ALL_KERNELS)
    before, after = sum(own.size.before for own in alike), sum(own.size.after for own in alike)
    ratios = [own.size.ratio for own in alike]
    members = [
        Member(
            key_of("kernel", own.subject), own.level_before, own.size.before / own.level_before, by_speed=True
        )
        for own in alike
    ]
    return step.finding(
        gauge,
        "widespread",
        gauge.size(before, after),
        last_good=median_low(own.last_good for own in alike),
        first_bad=median_low(own.first_bad for own in alike),
        notes=[Alike(len(alike), len(step.run.speeds), min(ratios), max(ratios))],
        portion=Portion(before, members, step.at, recent=[after]),
    )


def is_unremarkable(finding: FindingState, step: Step) -> bool:
    return finding.size.ratio < step.limits("kernel", finding.subject).large_ratio and not is_rebuilt(
        finding, step
    )


def is_rebuilt(finding: FindingState, step: Step) -> bool:
    series = step.cohort.kernels[finding.subject]
    return series.rebuilt > finding.last_good


def _is_plain(finding: FindingState, step: Step) -> bool:
    is_step = finding.change == "step" and finding.severity != "info" and finding.undoes is None
    return is_step and is_unremarkable(finding, step)


def _waiting_with(raised: Sequence[FindingState], step: Step) -> Iterator[FindingState]:
    """Kernels that have been slow for as long, and that only their own earlier spikes hold back."""
    last_good, first_bad = median_low((own.last_good, own.first_bad) for own in raised)
    for name in step.run.speeds:
        detector = step.cohort.kernels[name].detector if name in step.cohort.kernels else None
        if not (detector and detector.is_waiting and is_steady(name, last_good, step)):
            continue
        gauge, slow = step.speed_gauge(name), detector.mildest_since(first_bad)
        if slow >= detector.level * (1 + gauge.limits.min_change) and gauge.limits.watch is not False:
            place = {"last_good": last_good, "first_bad": first_bad, "level_before": detector.level}
            yield step.finding(gauge, "step", gauge.size(detector.level, slow), **place)

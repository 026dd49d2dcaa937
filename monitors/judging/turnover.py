"""The rule for kernels that stop running, and for what runs in their place."""

from collections.abc import Iterator, Mapping

from kernelwatch.monitors.evidence.facts import Remark, Turnover
from kernelwatch.monitors.judging.endings import LONG_ABSENCE_RUNS, close_all
from kernelwatch.monitors.judging.events import Event, Moved, Opened
from kernelwatch.monitors.judging.state import KernelSeries
from kernelwatch.monitors.judging.step import ESTABLISHED_RUNS, Step
from kernelwatch.monitors.measuring.size import Size
from kernelwatch.monitors.measuring.swaps import Swap, Work, find_swaps

_IMPORTANT_SHARE = 0.01  # of kernel time: lighter kernels are set-up and debugging aids, which come and go
_IMPORTANT_SHARE_EARLY = 0.1  # while it is not yet known which kernels run every time
_SLOWER_SUCCESSOR = 0.1  # the least that counts, since a new kernel's noise is unknown
_NOTABLE_SHARE = 0.1  # of kernel time, for a note on added work, which may well be intended
_GONE_RUNS = 3  # without a kernel before its findings close, so that one odd run closes nothing


def judge_turnover(step: Step) -> Iterator[Event]:
    cohort, speeds = step.cohort, step.run.speeds
    if not cohort.runs or step.run.is_cut_short(cohort.launches):
        return
    absent = {name: cohort.kernels[name] for name in sorted(cohort.kernels.keys() - speeds.keys())}
    gone = {
        name: Work(series.last.scale * series.baseline, series.last.calls)
        for name, series in absent.items()
        if _was_regular(series, step) and step.limits("kernel", name).watch is not False
    }
    arrivals = [name for name in speeds if cohort.kernels[name].last_seen != cohort.latest]
    new = {name: Work(speeds[name].seconds, speeds[name].calls) for name in arrivals}
    if gone:
        previous = [own for own in cohort.kernels.values() if own.last_seen == cohort.latest]
        whole = sum(own.last.scale * own.baseline for own in previous)
        for swap in find_swaps(gone, new):
            yield from _swapped(swap, sum(gone[name].seconds for name in swap.old), whole, step)
    elif new:
        yield from _added(new, step)
    for series in absent.values():
        old_one_is_back = any(finding.predecessor in speeds for finding in series.open)
        patience = LONG_ABSENCE_RUNS if series.comes_and_goes else _GONE_RUNS
        if old_one_is_back or step.at - series.last_seen >= patience:
            yield from close_all(series.holders, "The kernel no longer runs.")


def _was_regular(series: KernelSeries, step: Step) -> bool:
    needed = LONG_ABSENCE_RUNS if series.comes_and_goes else min(ESTABLISHED_RUNS, step.cohort.runs)
    return series.last_seen == step.cohort.latest and series.streak >= needed


def _swapped(swap: Swap, before: float, whole: float, step: Step) -> Iterator[Event]:
    cohort, speeds = step.cohort, step.run.speeds
    is_established = step.is_last or cohort.runs >= ESTABLISHED_RUNS
    is_important = before >= whole * (_IMPORTANT_SHARE if is_established else _IMPORTANT_SHARE_EARLY)
    gauge = step.gauge("kernel", (swap.new or swap.old)[0])
    fact = Turnover(swap.old, swap.new, before / whole)
    if not swap.new:
        if is_important:
            yield Opened(cohort, step.finding(gauge, "vanished", Size(before, 0, 0, "warning"), notes=[fact]))
        return
    old, new = cohort.kernels[swap.old[0]], cohort.kernels[gauge.subject]
    if len(swap.old) == len(swap.new) == 1:
        before = old.last.scale * old.detector.level
        if old.open and not new.open:
            yield Moved(old, new, gauge.subject, old.last.scale / speeds[gauge.subject].scale)
    after = sum(speeds[name].seconds for name in swap.new)
    size, level_before = gauge.size(before, after), new.detector.level * before / after
    finding = step.finding(gauge, "replaced", size, predecessor=swap.old[0], notes=[fact])
    finding.level_before, limits = level_before, gauge.limits
    least = 1 + max(_SLOWER_SUCCESSOR, limits.min_change) if is_established else limits.large_ratio
    if size.ratio >= least and size.severity != "info" and gauge.limits.watch is not False:
        # Only a single successor's own series can tell when the time has come back.
        finding.successors = swap.new if len(swap.new) > 1 else []
        # One that has run before may have raised this run's slowdown itself.
        if all(own.first_bad != step.at for own in new.open):
            yield Opened(cohort if finding.successors else new, finding)
        for name in swap.old:
            yield from close_all(cohort.kernels[name].holders, f"The kernel was replaced by {gauge.subject}.")
    elif is_important:
        finding.is_note, finding.notes = True, [fact, Remark.NOT_SLOWER]
        yield Opened(cohort, finding)


def _added(arrivals: Mapping[str, Work], step: Step) -> Iterator[Event]:
    cohort = step.cohort
    new = sorted((n for n in arrivals if cohort.kernels[n].last_seen < 0), key=lambda n: -arrivals[n].seconds)
    before, after = cohort.kernel_seconds, step.run.impact.kernel_seconds
    added = min(sum(arrivals[name].seconds for name in new), after - before)
    if before and added >= before * _NOTABLE_SHARE:
        gauge = step.gauge("kernel", new[0])
        size = gauge.size(before, after)
        yield Opened(cohort, step.finding(gauge, "new", size, is_note=True, notes=[Turnover([], new)]))

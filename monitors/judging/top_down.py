"""The rule that decides which of a run's changes in kernel time are findings, and which only follow."""

from collections.abc import Iterator, Sequence

from kernelwatch.monitors.evidence.facts import Remark
from kernelwatch.monitors.findings.state import FindingState, Member, Portion
from kernelwatch.monitors.judging.disturbance import is_settling
from kernelwatch.monitors.judging.events import Event, Folded, Noted, Opened
from kernelwatch.monitors.judging.mix import is_a_librarys, is_steady, moves_since, units_of_kernel
from kernelwatch.monitors.judging.parents import parent_finding
from kernelwatch.monitors.judging.parts import judge_parts
from kernelwatch.monitors.judging.patience import parent_floor
from kernelwatch.monitors.judging.series import judge_launches, judge_speeds
from kernelwatch.monitors.judging.step import ESTABLISHED_RUNS, Step
from kernelwatch.monitors.judging.widespread import (
    ALIKE,
    is_rebuilt,
    is_unremarkable,
    slowed_alike,
    widespread_finding,
)
from kernelwatch.monitors.measuring.kinds import TOTAL, key_of

_MANY_CHANGED = 3  # kernels that begin to do other work at once: two can share one changed loop
_MINOR = 0.05  # of its parent's loss: a kernel that loses less is a row of the breakdown
_SLIGHT = 1.1  # what a kernel can lose when the one before it no longer leaves its data in the cache
_OFFSET = 0.5  # of a kernel's loss: if others gained as much, its work has only moved


def judge_kernel_time(step: Step) -> Iterator[Event]:
    """Kernels' series propose findings. Where the mix has changed, their parents decide."""
    events = [*judge_speeds(step), *judge_launches(step)]
    events += judge_parts(step, [event.finding for event in events if isinstance(event, Opened)])
    proposed = [event for event in events if isinstance(event, Opened)]
    yield from (event for event in events if not isinstance(event, Opened))
    iterations = [event for event in proposed if event.finding.is_about_iterations]
    yield from sorted(iterations, key=lambda event: event.finding.size.time_lost or 0)[-1:]

    findings = [event.finding for event in proposed if not event.finding.is_about_iterations]
    standing = [finding for finding in findings if _stands_alone(finding, step)]
    folded = {
        own: parent for own in standing for parent in step.cohort.open if _is_covered(own, parent, step)
    }
    standing = [finding for finding in standing if finding not in folded]
    # What most kernels lose alike is also what their parents lose, unless the work has changed too.
    is_same_work = not any(map(step.mix.is_renewed, step.mix.changed))
    is_widespread = is_same_work and slowed_alike(standing, step)
    if not (is_settling(step) or is_widespread) and (decided := _decide(step, standing, findings)):
        parent, followers = decided
        folded |= dict.fromkeys(followers, parent)
        yield Opened(step.cohort, parent)
    if alike := slowed_alike([finding for finding in standing if finding not in folded], step):
        widespread = widespread_finding(alike, step)
        folded |= dict.fromkeys(alike, widespread)
        yield Opened(step.cohort, widespread)
    for event in proposed:
        finding = event.finding
        if finding in standing and finding not in folded:
            yield _held(event, step)
            if _is_a_side_effect(finding, step):
                yield Noted(finding, Remark.BESIDE_OTHER_WORK, is_note=True)
        elif finding in folded and finding.change in ("step", "drift"):
            resources = step.run.speeds[finding.subject].resources
            yield Folded(folded[finding], finding.subject, finding.level_before, resources)


def _stands_alone(finding: FindingState, step: Step) -> bool:
    name, lost = finding.subject, finding.size.time_lost or 0
    speed, series = step.run.speeds[name], step.cohort.kernels[name]
    if is_steady(name, finding.last_good, step) and not speed.holds_waiting:
        # Uneven launches spend their time waiting, and early on nobody knows what else a library varies.
        is_unproven = speed.is_uneven or (step.mix.is_restless and step.cohort.runs < ESTABLISHED_RUNS)
        return not (is_a_librarys(name, step) and is_unproven and lost < parent_floor(step))
    had_a_fixed_count = series.same_calls >= max(ESTABLISHED_RUNS, len(step.cohort.window.positions))
    if is_a_librarys(name, step):
        # Sizes that follow the workload's own play do not make a kernel take half as long again.
        is_large = finding.size.ratio >= step.limits("kernel", name).large_ratio
        return (
            step.mix.has_varying_sizes and had_a_fixed_count and speed.calls == series.last.calls and is_large
        )
    is_regrouped = had_a_fixed_count and speed.calls < series.last.calls and not is_rebuilt(finding, step)
    if is_regrouped and speed.seconds - series.last.seconds < _OFFSET * lost:
        return False
    # A rank waits longer in a collective for whatever it finishes sooner.
    moves = moves_since(step.cohort.window.column(finding.last_good), step, steady_too=speed.holds_waiting)
    gained = -sum(min(move.loss, 0) for key, move in moves.items() if key != key_of("kernel", name))
    return gained * step.mix.iterations < _OFFSET * lost


def _held(event: Opened, step: Step) -> Opened:
    """A kernel's index takes new shapes in at its new level, and would stay there if they went again."""
    finding, key = event.finding, key_of("kernel", event.finding.subject)
    is_sudden = not step.cohort.kernels[finding.subject].varies_by_itself
    if finding.change != "step" or not (
        Remark.RESHAPED in finding.notes and is_sudden and key in step.mix.seconds
    ):
        return event
    before, after = finding.size.before / step.mix.iterations, step.mix.seconds[key]
    finding.portion = Portion(
        before, [Member(key, before)], step.at, step.cohort.kernels[finding.subject].detector.noise, [after]
    )
    return Opened(step.cohort, finding)


def _decide(
    step: Step, standing: Sequence[FindingState], proposed: Sequence[FindingState]
) -> tuple[FindingState, list[FindingState]] | None:
    """A parent's finding, and those of the `standing` ones that are only rows of its breakdown."""
    if not step.parents:
        return None
    signalled = {finding.subject for finding in proposed}

    def without(followers: list[FindingState]) -> FindingState | None:
        return parent_finding(step, [own for own in standing if own not in followers], signalled)

    followers = _of_another_workload(standing, proposed, step)
    parent = without(followers) if followers else None
    if parent is None:
        parent, followers = without([]), []
    if parent is None:
        return None
    if minor := [own for own in standing if own not in followers and _is_minor(own, parent, step)]:
        return without(followers + minor) or parent, followers + minor
    return parent, followers


def _of_another_workload(
    standing: Sequence[FindingState], proposed: Sequence[FindingState], step: Step
) -> list[FindingState]:
    """If many kernels do other work at once, those. If they take most of the time, all whose inputs are unknown."""
    speeds, kernels = step.run.speeds, step.cohort.kernels
    changed = [
        own
        for own in proposed
        if own.severity != "info" and not is_steady(own.subject, own.last_good, step)
        if not kernels[own.subject].varies_by_itself or is_a_librarys(own.subject, step)
    ]
    if len({own.subject for own in changed}) < _MANY_CHANGED:
        return []
    is_broad = 2 * sum(speeds[name].seconds for name in step.mix.changed) >= step.run.time.kernel_seconds
    return [
        own
        for own in standing
        if own in changed or (is_broad and not speeds[own.subject].inputs and not is_rebuilt(own, step))
    ]


def _is_covered(finding: FindingState, parent: FindingState, step: Step) -> bool:
    """Whether a kernel's series has only now caught up with what an open finding raised."""
    if parent.portion is None or not finding.last_good < parent.raised >= finding.first_bad:
        return False
    followed = {member.key for member in parent.portion.members} - {TOTAL}
    is_within = not followed.isdisjoint(units_of_kernel(finding.subject, step.run))
    is_alike = parent.change == "widespread" and finding.size.ratio - 1 <= ALIKE * (parent.size.ratio - 1)
    return is_within or is_alike or _is_minor(finding, parent, step)


def _is_a_side_effect(finding: FindingState, step: Step) -> bool:
    """Whether a slight slowdown came with a change in the work around it, which cost the run nothing."""
    window, floor = step.cohort.window, step.run.time.mix_floor
    column = window.column(finding.last_good)
    lost = (step.mix.seconds[TOTAL] - window.at(TOTAL, column)) * step.mix.iterations
    if finding.change != "step" or finding.size.ratio >= _SLIGHT or is_rebuilt(finding, step):
        return False
    is_mix_new = any(
        (name in step.mix.changed or series.changed > finding.last_good) and not series.varies_by_itself
        for name, series in step.cohort.kernels.items()
    )
    return is_mix_new and max(lost, finding.size.time_lost or 0) < floor


def _is_minor(finding: FindingState, parent: FindingState, step: Step) -> bool:
    is_light = (finding.size.time_lost or 0) < _MINOR * (parent.size.time_lost or 0)
    came_with_it = is_a_librarys(finding.subject, step) and is_unremarkable(finding, step)
    return is_light and (finding.severity == "info" or came_with_it)

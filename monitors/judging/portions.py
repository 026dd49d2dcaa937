"""The rules that follow findings which no one series holds, through any change of names."""

from collections.abc import Collection, Iterator, Sequence
from math import sqrt
from statistics import median

from msgspec.structs import replace

from kernelwatch.monitors.evidence.facts import Renamed, Turnover
from kernelwatch.monitors.findings.course import Reading
from kernelwatch.monitors.findings.state import FindingState, Member, Portion
from kernelwatch.monitors.judging.disturbance import reopen_members
from kernelwatch.monitors.judging.endings import close_all
from kernelwatch.monitors.judging.events import Closed, Event, Followed, Moved, Noted, Opened, Resized
from kernelwatch.monitors.judging.lifecycle import has_eased, has_recovered, no_milder
from kernelwatch.monitors.judging.mix import Move, joined, moves_since, paired
from kernelwatch.monitors.judging.state import NEVER, Holder
from kernelwatch.monitors.judging.step import Step
from kernelwatch.monitors.measuring.kinds import KINDS, TOTAL, key_of, split_key
from kernelwatch.monitors.measuring.meter import unit_of
from kernelwatch.monitors.measuring.size import Size

_GONE_RUNS = 3  # without a kernel before its findings close, so that one odd run closes nothing
_SKIPPED_RUNS = 20  # likewise where members of a suite miss runs by habit, often several in a row
_NO_LONGER_RUNS = "The kernel no longer runs."
_RECENT_VALUES = 3  # the fewest whose median survives one spike
_CLEAR_SIGMAS = 6  # a loss above this cannot be undone by one run's noise
_IMPORTANT_SHARE = 0.01  # of kernel time: lighter kernels are set-up and debugging aids, which come and go


def follow_portions(step: Step, raised_since: int = 0) -> Iterator[Event]:
    if step.run.is_cut_short(step.cohort.launches):
        return
    for finding in step.cohort.open:
        if finding.portion and raised_since <= finding.raised < step.at:
            yield from _follow(finding, finding.portion, step)


def judge_departures(step: Step) -> Iterator[Event]:
    """A slowdown outlives its kernel's name. A kernel that goes with nothing in its place loses no time."""
    cohort, window = step.cohort, step.cohort.window
    if not cohort.runs or step.run.is_cut_short(cohort.launches):
        return
    for name in sorted(cohort.kernels.keys() - step.run.speeds.keys()):
        series = cohort.kernels[name]
        if not any(holder.open for holder in series.holders):
            continue
        column = window.column(series.last_seen)
        unit = series.operator or key_of("kernel", name)
        members = _with_successors([Member(unit, window.at(unit, column))], column, step)
        now = sum(step.mix.seconds.get(member.key, 0) for member in members)
        if now > sum(member.before for member in members) - series.last.seconds / step.mix.iterations / 2:
            for holder in series.holders:
                yield from (_moved(holder, finding, members, step) for finding in holder.open)
        elif step.at - series.last_seen >= (_SKIPPED_RUNS if step.mix.is_a_suite else _GONE_RUNS):
            yield from close_all(series.holders, _NO_LONGER_RUNS)
    yield from _vanished(step)


def _moved(holder: Holder, finding: FindingState, members: Sequence[Member], step: Step) -> Moved:
    lost = (finding.size.time_lost or 0) / step.mix.iterations
    after = step.cohort.kernels[finding.subject].last.seconds / step.mix.iterations
    followed = [members[0]._replace(before=members[0].before - lost), *members[1:]]
    names = [split_key(own.key)[1] for own in members[1:] if own.key in step.mix.seconds]
    portion = Portion(max(after - lost, after / finding.size.ratio), followed, step.at, recent=[after])
    return Moved(holder, step.cohort, finding, portion, Renamed(names[-1]) if names else None)


def _vanished(step: Step) -> Iterator[Opened]:
    """A note, since work that leaves the GPU can be an offload that fell back to the host."""
    cohort = step.cohort
    if not step.mix.has_turnover or step.mix.is_restless or step.mix.changed:
        return
    for name in sorted(cohort.kernels.keys() - step.run.speeds.keys()):
        series, gauge = cohort.kernels[name], step.gauge("kernel", name)
        share = series.last.seconds / cohort.kernel_seconds
        is_regular = series.last_seen == cohort.latest and series.changed == NEVER
        if is_regular and share >= _IMPORTANT_SHARE and gauge.limits.watch is not False:
            size, notes = Size(series.last.seconds, 0, 0, "info"), [Turnover([name], [], share)]
            yield Opened(cohort, step.finding(gauge, "vanished", size, is_note=True, notes=notes))


def _follow(finding: FindingState, portion: Portion, step: Step) -> Iterator[Event]:
    column = step.cohort.window.column(portion.seen)
    members = (_renamed if portion.is_of_parts else _with_successors)(portion.members, column, step)
    values = [_value(member, step) for member in members]
    if not any(values) and any(member.before for member in members):
        if step.at - portion.seen >= _GONE_RUNS:
            yield Closed(step.cohort, finding, _NO_LONGER_RUNS)
        return
    lost = sum(
        own.weight * (value - own.before)
        for own, value in zip(members, values, strict=True)
        if value is not None
    )
    now, own_level = portion.before + lost, portion.before * finding.course_so_far.stages[-1].ratio
    if now > own_level and _is_overlaid(finding, members, step):
        now = own_level
    recent = [*portion.recent, now][-_RECENT_VALUES:]
    limits, ratios = step.limits(finding.kind, finding.subject), [own / portion.before for own in recent]
    is_clear = finding.size.ratio - 1 >= _CLEAR_SIGMAS * portion.noise
    # The level before is one run's too, so the difference has the noise of two.
    if has_recovered(finding, ratios[-1] if is_clear else max(ratios[-2:]), limits, portion.noise * sqrt(2)):
        yield Closed(step.cohort, finding)
        yield from reopen_members(finding, step)
        return
    yield Followed(finding, replace(portion, members=members, seen=step.at, recent=recent))
    if finding.size.unit == "s" and median(recent) > portion.before:
        yield _resized(finding, portion, recent, step)
    if finding.kind == "kernel":
        known = {own.key for own in portion.members}
        added = [own for own in members if own.key not in known and own.key in step.mix.seconds]
        yield from (Noted(finding, Renamed(split_key(own.key)[1]), is_note=False) for own in added[-1:])


def _resized(finding: FindingState, portion: Portion, recent: Sequence[float], step: Step) -> Resized:
    scale = 1 if portion.is_of_parts else step.mix.iterations
    gauge, course = step.gauge(finding.kind, finding.subject, scale=scale), finding.course_so_far
    size, min_change = gauge.size(portion.before, median(recent)), gauge.limits.min_change
    reading = Reading(step.at, max(recent[-1] / portion.before, 1))
    if finding.change == "drift":
        course = course.drifted(reading, size.ratio)
    course = course.after(reading, size.ratio, min_change, portion.noise)
    if course.is_in_doubt(size.ratio, min_change):
        return Resized(finding, finding.size, course=course)
    return Resized(finding, size if has_eased(finding, course) else no_milder(size, finding), course=course)


def _is_overlaid(finding: FindingState, members: Sequence[Member], step: Step) -> bool:
    """Whether a later finding on some of the same time is open, and answers for any further loss."""
    own = _units({member.key for member in members}, step)
    for later in (other for holder in step.cohort.holders() for other in holder.open):
        if later.first_bad > finding.raised and KINDS[later.kind].is_kernel_time and not later.is_note:
            followed = [member.key for member in later.portion.members] if later.portion else []
            theirs = _units(followed or [key_of(later.kind, later.subject)], step)
            if TOTAL in own | theirs or own & theirs:
                return True
    return False


def _units(keys: Collection[str], step: Step) -> set[str]:
    """The keys, and for a kernel's also those of its operators."""
    return {*keys, *(unit_of(own) for own in step.run.scopes if key_of("kernel", own.kernel) in keys)}


def _value(member: Member, step: Step) -> float | None:
    """None for a part or a speed that this run does not measure. A unit that is absent takes no time."""
    name = split_key(member.key)[1]
    if member.part is not None:
        part = step.run.parts.get(name, {}).get(member.part)
        return part.per_launch if part else None
    if member.by_speed:
        return step.run.speeds[name].index if name in step.run.speeds else None
    return step.mix.seconds.get(member.key, 0.0)


def _renamed(members: Sequence[Member], column: int, step: Step) -> list[Member]:
    """Shapes and ranks pass to a kernel's successor. An index does not, as each kernel has its own."""
    if all(split_key(member.key)[1] in step.run.speeds for member in members):
        return list(members)
    pairs = (move.keys for move in paired(moves_since(column, step), step) if len(move.keys) == 2)
    successors = {keys[0]: keys[1] for keys in pairs}
    return [own if own.by_speed else own._replace(key=successors.get(own.key, own.key)) for own in members]


def _with_successors(members: Sequence[Member], column: int, step: Step) -> list[Member]:
    """Adds whatever took the place of members that ran in the run of this column, and no longer do."""
    window, known = step.cohort.window, {member.key for member in members}
    departed = {key for key in known if window.at(key, column) and key not in step.mix.seconds}
    is_taken_back = any(key in step.mix.seconds and not window.at(key, column) for key in known)
    if not departed or (is_taken_back and not step.mix.is_restless):
        return list(members)
    groups = paired(moves_since(column, step), step)
    heirs: list[Move] = [move for move in groups if len(move.keys) > 1 and departed.intersection(move.keys)]
    if departed.difference(*(move.keys for move in heirs)):
        rest = [move for move in groups if len(move.keys) == 1 and (move.loss > 0 or not move.after)]
        heirs += [joined(rest)] if any(move.loss > 0 for move in rest) else []
    added = [key for move in heirs for key in move.keys if key not in known]
    return [*members, *(Member(key, window.at(key, column), members[0].weight) for key in added)]

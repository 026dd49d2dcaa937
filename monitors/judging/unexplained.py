"""What is left of a parent's loss once the findings beneath it are taken out."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from kernelwatch.monitors.findings.state import FindingState
from kernelwatch.monitors.judging.corroboration import is_put_off
from kernelwatch.monitors.judging.mix import Move, is_steady, moves_since, stands_out
from kernelwatch.monitors.judging.step import Step
from kernelwatch.monitors.measuring.kinds import KINDS, TOTAL, key_of, split_key
from kernelwatch.monitors.measuring.meter import unit_of


class Explained(NamedTuple):
    """What findings already answer for, in seconds at one number of iterations."""

    by_kernel: dict[str, float]
    units: set[str]
    seconds: float


def explained_since(since: int, step: Step, fresh: Sequence[FindingState]) -> Explained:
    """`fresh` are the findings that this run is about to raise."""
    known = [own for holder in step.cohort.holders() for own in holder.open]
    known += [own for own in step.closed if own.accepted]
    by_kernel: dict[str, float] = {}
    units, seconds = set(), 0.0
    for finding in (own for own in (*known, *fresh) if _lost_time_since(own, since, step)):
        lost = (finding.size.time_lost or 0) / step.mix.iterations
        seconds += lost
        if finding.portion and not finding.portion.is_of_parts:
            units |= {member.key for member in finding.portion.members}
        else:
            by_kernel[finding.subject] = by_kernel.get(finding.subject, 0) + lost
    usual, column = step.limits(*split_key(TOTAL)).min_change, step.cohort.window.column(since)
    for name in sorted(step.run.speeds.keys() - by_kernel.keys()):
        key, speed, series = key_of("kernel", name), step.run.speeds[name], step.cohort.kernels[name]
        if not is_steady(name, since, step):
            continue
        if key in step.mix.seconds and not step.cohort.window.at(key, column):
            seconds += step.mix.seconds[key]  # it had only missed that run
        # What makes a kernel wait, or allows it more, must not be undone by its parents.
        elif is_put_off(series, step) or step.limits("kernel", name).min_change > usual:
            by_kernel[name] = max(speed.seconds - speed.scale * series.last_level, 0) / step.mix.iterations
            seconds += by_kernel[name]
    return Explained(by_kernel, units, seconds)


def unexplained_moves(
    column: int, explained: Explained, signalled: Collection[str], step: Step
) -> dict[str, Move]:
    """`signalled` are the kernels whose own series have changed in this run."""
    moves, speeds = moves_since(column, step), step.run.speeds
    for scope in step.run.scopes:
        key = unit_of(scope)
        if scope.kernel in explained.by_kernel and key in moves:
            lost = explained.by_kernel[scope.kernel] * scope.seconds / speeds[scope.kernel].seconds
            moves[key] = moves[key]._replace(after=moves[key].after - lost)
    kept = {}
    for key, move in moves.items():
        kind, subject = split_key(key)
        # In the first runs, a harness that picks its own counts and sizes cannot be told from more work.
        is_too_early = move.before and move.after and not (step.is_established or subject in signalled)
        if key in explained.units or (kind == "kernel" and (is_too_early or subject in explained.by_kernel)):
            continue
        if stands_out(move, column, step):
            kept[key] = move
    return kept


def _lost_time_since(finding: FindingState, since: int, step: Step) -> bool:
    if not KINDS[finding.kind].is_kernel_time or finding.is_about_iterations or finding.change == "vanished":
        return False
    grew_until = finding.closed or step.at if finding.change == "drift" else finding.raised
    return grew_until > since

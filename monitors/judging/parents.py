"""The finding for a loss that a parent's series shows and that no finding beneath it explains."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from math import log

from kernelwatch.monitors.detector import Change
from kernelwatch.monitors.detector.noise import scatter
from kernelwatch.monitors.evidence.facts import Fact, Turnover
from kernelwatch.monitors.findings.state import FindingState, Member, Portion
from kernelwatch.monitors.judging.mix import (
    Move,
    is_steady,
    joined,
    loose_units,
    move_of,
    moves_since,
    paired,
    stands_out,
)
from kernelwatch.monitors.judging.step import ParentSignal, Step
from kernelwatch.monitors.judging.unexplained import Explained, explained_since, unexplained_moves
from kernelwatch.monitors.measuring.breakdown import MOSTLY, NEARLY_ALL
from kernelwatch.monitors.measuring.kinds import TOTAL, ChangeType, split_key

_REFERENCE_RUNS = 5  # good runs among which to look for an ordinary one
_ORDINARY_SIGMAS = 3  # within which a run is an ordinary one


def parent_finding(
    step: Step, fresh: Sequence[FindingState], signalled: Collection[str]
) -> FindingState | None:
    """`fresh` are the findings that this run raises on kernels, and `signalled` all kernels that could have one."""
    rises = [signal for signal in step.parents if signal.change.ratio > 1]
    for signal in sorted(rises, key=lambda own: own.change.before - own.change.after):
        column, explained = _reference(signal, step), explained_since(signal.change.last_good, step, fresh)
        moves = unexplained_moves(column, explained, signalled, step)
        finding = _on_moves(signal, column, moves, explained, step) or _on_the_total(signal, explained, step)
        if finding and finding.severity != "info":
            return finding
    return None


def _reference(signal: ParentSignal, step: Step) -> int:
    """The column of the last good run, unless that was an odd one, as when a kernel missed it."""
    window, level = step.cohort.window, signal.change.before
    last_good, values = window.column(signal.change.last_good), window.sums(signal.keys)
    tolerance = level * max(
        step.limits(*split_key(TOTAL)).min_change, _ORDINARY_SIGMAS * _noise(signal.keys, signal.change, step)
    )
    columns = range(last_good, max(last_good - _REFERENCE_RUNS, -1), -1)
    return next((column for column in columns if abs(values[column] - level) <= tolerance), last_good)


def _noise(keys: Sequence[str], change: Change, step: Step) -> float:
    window = step.cohort.window
    good = window.sums(keys)[: window.column(change.last_good) + 1]
    return scatter([log(seconds) for seconds in good if seconds])


def _on_moves(
    signal: ParentSignal, column: int, moves: Mapping[str, Move], explained: Explained, step: Step
) -> FindingState | None:
    groups = [move for move in paired(moves, step) if stands_out(move, column, step)]
    if not groups or TOTAL in explained.units:
        return None
    net = joined(groups)
    if net.loss * step.mix.iterations < _floor(groups, net, step):
        return None
    named = next(_subjects(groups, net, column, explained, step), None)
    if named is None or step.limits(*split_key(named.keys[-1])).watch is False:
        return None
    followed = set(named.keys if named in groups and named.loss >= net.loss * MOSTLY else moves)
    if step.mix.is_dealt_out:
        # Their work passes from one to another in every run, so no few of them can stand for it.
        loose = {key for key in loose_units(step) if split_key(key)[0] == "kernel"}
        followed |= loose - explained.units if loose & followed else set()
    every = [moves.get(key) or move_of(key, column, step) for key in sorted(followed)]
    lost = joined(every).loss
    if lost <= 0:
        return None
    return _finding(
        signal, named, [Member(own.keys[0], own.before, named.loss / lost) for own in every], step
    )


def _floor(groups: Sequence[Move], net: Move, step: Step) -> float:
    """Where the mix has kept still, kernels under new names count from the same loss as any other kernel."""
    kernels, speeds, time = step.cohort.kernels, step.run.speeds, step.run.time
    names = [[split_key(key)[1] for key in move.keys] for move in groups]
    if step.mix.is_restless or any(split_key(key)[0] != "kernel" for key in net.keys):
        return time.mix_floor
    are_renamed = all(
        len(own) == 2 and not speeds[own[1]].does_other_work(kernels[own[0]].last, counts_matter=True)
        for own in names
    )
    is_large = net.after >= net.before * step.limits(*split_key(TOTAL)).large_ratio
    return time.kernel_floor if are_renamed or is_large else time.mix_floor


def _subjects(
    groups: Sequence[Move], net: Move, column: int, explained: Explained, step: Step
) -> Iterator[Move]:
    """What a finding could be on, most telling first."""
    window, now = step.cohort.window, step.mix.seconds
    total = Move((TOTAL,), window.at(TOTAL, column), now[TOTAL] - explained.seconds)

    def counts(move: Move) -> bool:
        return 0 < move.before * (1 + step.limits(*split_key(move.keys[-1])).min_change) <= move.after

    def explains(move: Move) -> bool:
        lost = max(net.loss, total.loss) if counts(total) else net.loss
        return counts(move) and lost * MOSTLY <= move.loss <= lost / MOSTLY

    worst = max(groups, key=lambda move: move.loss)
    if explains(worst):
        yield worst
    ranges = [move_of(key, column, step) for key in now if split_key(key)[0] == "range"]
    for move in sorted(ranges, key=lambda move: (move.after, move.keys)):
        if explains(move) and move.after < now[TOTAL] * NEARLY_ALL:
            yield move
    if counts(total):
        yield total
    swapped = [move for move in groups if len(move.keys) > 1 or not (move.before and move.after)]
    rest = [move for move in groups if move not in swapped]
    worst = max([*rest, *([joined(swapped)] if swapped else [])], key=lambda move: move.loss)
    if counts(worst) and worst.loss <= 2 * net.loss:
        has_a_name = len(worst.keys) == 1 or all(split_key(key)[0] == "kernel" for key in worst.keys)
        yield worst if has_a_name else total._replace(after=total.before + net.loss)


def _on_the_total(signal: ParentSignal, explained: Explained, step: Step) -> FindingState | None:
    """For a loss that is spread so thinly, or that built up so slowly, that no unit stands out."""
    change, limits = signal.change, step.limits(*split_key(TOTAL))
    if signal.keys != [TOTAL] or not step.is_established or limits.watch is False:
        return None
    named = Move((TOTAL,), change.before, change.after - explained.seconds)
    if named.loss < max(explained.seconds, change.before * limits.min_change):
        return None
    moves = moves_since(step.cohort.window.column(change.last_good), step, steady_too=True).values()
    kernels = {split_key(move.keys[0])[1]: move.loss for move in moves}
    # One steady kernel's own series sees the same, and will say more.
    for name in kernels.keys() - explained.by_kernel.keys():
        if 2 * kernels[name] >= named.loss and is_steady(name, change.last_good, step):
            return None
    return _finding(signal, named, [Member(TOTAL, change.before + explained.seconds)], step)


def _finding(signal: ParentSignal, named: Move, members: list[Member], step: Step) -> FindingState:
    change, (kind, subject) = signal.change, split_key(named.keys[-1])
    gone = [split_key(key)[1] for key in reversed(named.keys) if key not in step.mix.seconds]
    kind_of_change: ChangeType = "drift" if change.drift else "step"
    notes: list[Fact] = []
    if kind == "kernel":
        is_same_work = (
            step.cohort.kernels[subject].changed <= change.last_good and subject not in step.mix.changed
        )
        kind_of_change = "replaced" if gone else kind_of_change if is_same_work else "work"
        new = [split_key(key)[1] for key in reversed(named.keys) if key in step.mix.seconds]
        notes += [Turnover(gone, new)] if gone else []
    gauge = step.gauge(kind, subject, scale=step.mix.iterations)
    keys = [member.key for member in members]
    usual = sum(member.before for member in members)
    noise = _noise(keys, change, step) * members[0].weight * usual / named.before
    is_undone = signal.gain and change.after <= signal.gain.before * (1 + gauge.limits.min_change)
    return step.finding(
        gauge,
        kind_of_change,
        gauge.size(named.before, named.after),
        last_good=change.last_good,
        first_bad=change.index,
        predecessor=gone[0] if gone else None,
        notes=notes,
        undoes=signal.gain.index if signal.gain and is_undone else None,
        portion=Portion(named.before, members, step.at, noise, [named.after]),
    )

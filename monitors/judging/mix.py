"""How a run's mix of kernels differs from that of earlier runs."""

from collections.abc import Collection, Iterable, Mapping
from math import log
from typing import NamedTuple

from kernelwatch.monitors.detector.noise import scatter
from kernelwatch.monitors.judging.state import Cohort, Mix
from kernelwatch.monitors.judging.step import ESTABLISHED_RUNS, Step
from kernelwatch.monitors.judging.window import is_a_habit
from kernelwatch.monitors.measuring.criteria import iteration_factor
from kernelwatch.monitors.measuring.kinds import key_of, split_key
from kernelwatch.monitors.measuring.meter import Measured
from kernelwatch.monitors.measuring.speed import Speed
from kernelwatch.monitors.measuring.swaps import find_swaps

_RESIZED_SHARE = 0.25  # of kernel time: a library that tunes itself reshapes less
_MADE_UP = 0.25  # of the time in kernels that came or went: if the total moves less, their work has moved
_SIGMAS = 3  # a unit that moves less adds only its noise to a sum


class Move(NamedTuple):
    """Units that are looked at together, and their seconds at one number of iterations."""

    keys: tuple[str, ...]
    before: float
    after: float

    @property
    def loss(self) -> float:
        return self.after - self.before


def mix_of(run: Measured, cohort: Cohort) -> Mix:
    last = {name: series.last for name, series in cohort.kernels.items() if series.last_seen == cohort.latest}
    speeds = run.speeds
    # Spelt out, since this runs for every kernel of every run and nearly all are the same.
    unlike = [
        name
        for name, own in speeds.items()
        if (old := last.get(name))
        and (own.counts != old.counts or own.shapes != old.shapes or own.inputs != old.inputs)
    ]
    factor = iteration_factor(last, speeds) if unlike else 1.0
    mix = Mix(cohort.iterations * factor, run.units | run.parents)
    if mix.iterations != 1:
        mix.seconds = {key: seconds / mix.iterations for key, seconds in mix.seconds.items()}
    if not cohort.runs:
        return mix
    went = [last[name] for name in last.keys() - speeds.keys()]
    came = {name: speeds[name] for name in speeds.keys() - last.keys()}
    reworked = {
        name for name in unlike if speeds[name].does_other_work(last[name], counts_matter=factor == 1)
    }
    resized = sum(speeds[name].seconds for name in reworked if speeds[name].shapes != last[name].shapes)
    known = {
        name: cohort.kernels[name].last
        for name in came
        if name in cohort.kernels and cohort.kernels[name].last_seen >= 0
    }
    mix.returned = {name for name in known if not came[name].does_other_work(known[name], counts_matter=True)}
    mix.changed = reworked | came.keys()
    lost, added = (sum(speed.seconds for speed in own) for own in (went, came.values()))
    is_made_up = abs(run.time.kernel_seconds - cohort.kernel_seconds) < min(lost, added) * _MADE_UP
    mix.is_trade = is_made_up or bool(reworked or known.keys() - mix.returned)
    mix.has_turnover = any(speed.seconds >= run.time.kernel_floor for speed in (*went, *came.values()))
    mix.is_resized = resized > run.time.kernel_seconds * _RESIZED_SHARE
    mix.is_renamed = bool(came) and not reworked and _launches(went) == _launches(came.values())
    # In the first runs, whatever happens may be a habit.
    is_young, window = cohort.runs < ESTABLISHED_RUNS, cohort.window
    mix.is_restless = is_a_habit(window.turnovers) or (is_young and mix.has_turnover and not mix.is_renamed)
    trades, turnovers = sum(window.trades) + mix.is_trade, sum(window.turnovers) + mix.has_turnover
    mix.is_dealt_out = mix.is_restless and (is_young or 2 * trades >= turnovers)
    mix.has_varying_sizes = is_a_habit(window.resizings) or (is_young and mix.is_resized)
    return mix


def _launches(speeds: Iterable[Speed]) -> list[tuple[int, int]]:
    return sorted((speed.shapes, speed.counts) for speed in speeds)


def is_steady(name: str, since: int, step: Step) -> bool:
    """Whether a kernel has kept its shapes, inputs and count since this position, and long enough before it."""
    series, window = step.cohort.kernels.get(name), step.cohort.window
    if series is None or name not in step.run.speeds:
        return False
    if step.mix.is_a_suite and not step.run.speeds[name].inputs:
        return not step.mix.is_renewed(name) and series.renewed + ESTABLISHED_RUNS <= since + 1
    if name in step.mix.changed:
        return False
    # Without inputs, a kernel that a library hands other work now and then can look just the same.
    if step.mix.is_restless and not step.run.speeds[name].inputs:
        since = min(since, window.positions[0])
    return series.changed + ESTABLISHED_RUNS <= since + 1


def is_a_librarys(name: str, step: Step) -> bool:
    """Whether a library chooses a kernel's work: it runs in an operator, or among kernels that trade theirs."""
    return bool(step.run.speeds[name].inputs) or step.mix.is_dealt_out


def can_tell_parts(name: str, step: Step) -> bool:
    """Not where a library hands a kernel's shapes other work in each process, and no inputs say so."""
    return bool(step.run.speeds[name].inputs) or not step.mix.is_dealt_out


def loose_units(step: Step) -> list[str]:
    """Those that no operator's series covers: kernels that have not kept still, and operators that come and go."""
    window, now = step.cohort.window, step.mix.seconds
    loose = []
    for key in window.seconds.keys() | now.keys():
        kind, subject = split_key(key)
        if kind == "kernel":
            is_loose = not is_steady(subject, window.positions[0], step)
        else:
            is_loose = kind == "operator" and not (key in now and all(window.seconds.get(key, [0])))
        if is_loose:
            loose.append(key)
    return sorted(loose)


def moves_since(column: int, step: Step, *, steady_too: bool = False) -> dict[str, Move]:
    """The units that came, went or moved beyond their noise. Steady kernels answer for themselves."""
    window, moves = step.cohort.window, {}
    for key in sorted(window.seconds.keys() | step.mix.seconds.keys()):
        kind, subject = split_key(key)
        if kind not in ("kernel", "operator"):
            continue
        if kind == "kernel" and not steady_too and is_steady(subject, window.positions[column], step):
            continue
        move = move_of(key, column, step)
        if stands_out(move, column, step):
            moves[key] = move
    return moves


def move_of(key: str, column: int, step: Step) -> Move:
    return Move((key,), step.cohort.window.at(key, column), step.mix.seconds.get(key, 0.0))


def stands_out(move: Move, column: int, step: Step) -> bool:
    past = step.cohort.window.sums(move.keys)[: column + 1]
    if not (move.before and move.after > 0 and all(past)):
        return move.loss != 0
    size = abs(log(move.after / move.before))
    min_change = step.limits(*split_key(move.keys[-1])).min_change
    return size >= log(1 + min_change) and size >= _SIGMAS * scatter([log(value) for value in past])


def paired(moves: Mapping[str, Move], step: Step) -> list[Move]:
    """The moves, with each kernel that came joined to the one that it stands for."""
    kernels = {split_key(key)[1]: move for key, move in moves.items() if split_key(key)[0] == "kernel"}
    known = step.cohort.kernels
    gone = {name: known[name].last for name, move in kernels.items() if not move.after and name in known}
    new = {name: step.run.speeds[name] for name, move in kernels.items() if not move.before}
    pairs = [joined([kernels[old], kernels[name]]) for name, old in find_swaps(gone, new).items()]
    taken = {key for move in pairs for key in move.keys}
    return [*pairs, *(move for key, move in moves.items() if key not in taken)]


def joined(moves: Collection[Move]) -> Move:
    """Its keys end with that of the unit that lost most."""
    ordered = sorted(moves, key=lambda move: move.loss)
    keys = tuple(key for move in ordered for key in move.keys)
    return Move(keys, sum(move.before for move in moves), sum(move.after for move in moves))


def units_of_kernel(name: str, run: Measured) -> set[str]:
    operators = {
        key_of("operator", own.operator) for own in run.scopes if own.kernel == name and own.operator
    }
    return operators | {key_of("kernel", name)}

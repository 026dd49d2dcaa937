"""The rules for a known node whose speed changes."""

from collections.abc import Sequence
from math import log1p
from statistics import median

from kernelwatch.monitors.nodes.offsets import SIGMAS, typical_offset
from kernelwatch.monitors.nodes.state import Node, PoolState, Reading, Slowdown, Suspicion

_WITNESSES = 2  # benchmarks or visits: one alone can be a regression that was reverted as the node changed
_KERNEL_TIMES = 3  # over all their runs: two can be spikes
_ALIKE = 0.25  # of a change, by which benchmarks may differ in how much it costs them


def judge_node(state: PoolState, name: str, run_id: str, min_change: float) -> None:
    """Moves the node if its suspicions suffice, and corrects their runs in hindsight. `run_id` is the newest."""
    node = state.nodes[name]
    if not node.suspicions:
        return
    sizes = [state.tracks[own.track].change_behind(own.excess, node.shift) for own in node.suspicions]
    size = median(sizes)
    alike = [
        own
        for own, own_size in zip(node.suspicions, sizes, strict=True)
        if abs(own_size - size) <= max(own.tolerance, _ALIKE * abs(size))
    ]
    readings = [reading for own in alike for reading in own.readings]
    if 2 * len(alike) <= len(node.suspicions) or sum(own.kernels for own in readings) < _KERNEL_TIMES:
        return
    still_open = [own for own in state.slowdowns if own.node == name and not own.resolved]
    over = [own for own in still_open if node.shift + size < own.shift_before + own.size / 2]
    # A benchmark that has felt a slowdown is witness enough of its end.
    is_as_before = any(
        own.benchmark in slowdown.benchmarks
        and abs(node.shift + size - slowdown.shift_before) <= own.tolerance
        for slowdown in over
        for own in alike
    )
    if not (is_as_before or _is_proven(alike, node)):
        return
    for slowdown in over:
        slowdown.resolved = run_id
    above_others = node.offset + node.shift + size - typical_offset(state.nodes)
    if min(size, above_others) >= log1p(min_change):
        first, benchmarks = readings[0], sorted({own.benchmark for own in alike})
        state.slowdowns.append(
            Slowdown(name, node.shift, size, first.run_id, run_id, benchmarks, len(readings))
        )
    _move(state, node, size, alike)


def count_towards_slowdowns(state: PoolState, reading: Reading, benchmark: str) -> None:
    for slowdown in state.slowdowns:
        if slowdown.node == reading.node and not slowdown.resolved:
            slowdown.benchmarks, slowdown.runs = sorted({*slowdown.benchmarks, benchmark}), slowdown.runs + 1


def _is_proven(alike: Sequence[Suspicion], node: Node) -> bool:
    """It takes two witnesses, and most of what was off from one revision on must have ended on leaving the node."""
    by_start: dict[str, list[Suspicion]] = {}
    for own in alike:
        if not node.cleared_at or own.readings[-1].revisions != node.cleared_at:
            by_start.setdefault(repr(own.readings[0].revisions or own.readings[0].run_id), []).append(own)
    witnesses = {(start, own.benchmark) for start, same in by_start.items() for own in same}
    has_ended = any(2 * sum(own.ended_elsewhere for own in same) >= len(same) for same in by_start.values())
    return len(witnesses) >= _WITNESSES and has_ended


def _move(state: PoolState, node: Node, size: float, alike: Sequence[Suspicion]) -> None:
    for suspicion in node.suspicions:
        track = state.tracks[suspicion.track]
        if track.odd and track.odd[0].run_id == suspicion.readings[0].run_id:
            track.odd = []
        for reading in suspicion.readings:
            state.corrections[reading.run_id] += track.felt(node.shift + size) - track.felt(node.shift)
    doubt = (min(own.tolerance for own in alike) / SIGMAS) ** 2 / len(alike)
    node.variance = node.variance + doubt if node.is_compared else doubt
    node.measure = node.measure or state.nodes[state.tracks[alike[0].track].level[-1].node].measure
    node.shift, node.suspicions = node.shift + size, []

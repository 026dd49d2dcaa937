"""The rules for a known node whose speed changes."""

from collections.abc import Sequence
from math import log1p
from statistics import median

from kernelwatch.monitors.nodes.offsets import typical_offset
from kernelwatch.monitors.nodes.state import Node, PoolState, Reading, Slowdown, Suspicion

_WITNESSES = 2  # benchmarks or visits: one alone can be a regression that was reverted as the node changed
_KERNEL_TIMES = 3  # over all their runs: two can be spikes
_ALIKE = 0.25  # of a change, by which benchmarks may differ in how much it costs them


def judge_node(state: PoolState, name: str, run_id: str, min_change: float) -> None:
    """Moves the node if its suspicions suffice, and corrects their runs in hindsight. `run_id` is the newest."""
    node = state.nodes[name]
    if not node.suspicions:
        return
    size = median(own.excess for own in node.suspicions)
    alike = [
        own for own in node.suspicions if abs(own.excess - size) <= max(own.tolerance, _ALIKE * abs(size))
    ]
    readings = [reading for own in alike for reading in own.readings]
    if 2 * len(alike) <= len(node.suspicions) or sum(own.kernels for own in readings) < _KERNEL_TIMES:
        return
    still_open = [own for own in state.slowdowns if own.node == name and not own.resolved]
    over = [own for own in still_open if node.shift + size < own.shift_before + own.size / 2]
    is_as_before = any(abs(node.shift + size - own.shift_before) <= alike[0].tolerance for own in over)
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
    """What slowed at revisions at which another benchmark was as ever on this node is no witness."""
    witnesses = {
        (own.benchmark, repr(own.readings[0].revisions or own.readings[0].run_id))
        for own in alike
        if not node.ordinary_at or own.readings[-1].revisions != node.ordinary_at
    }
    return len(witnesses) >= _WITNESSES and any(own.ended_elsewhere for own in alike)


def _move(state: PoolState, node: Node, size: float, alike: Sequence[Suspicion]) -> None:
    for suspicion in node.suspicions:
        track = state.tracks[suspicion.track]
        if track.odd and track.odd[0].run_id == suspicion.readings[0].run_id:
            track.odd = []
        for reading in suspicion.readings:
            state.corrections[reading.run_id] += size
    doubt = (min(own.tolerance for own in alike) / 3) ** 2 / len(alike)
    node.variance = node.variance + doubt if node.is_compared else doubt
    node.shift, node.is_compared, node.suspicions = node.shift + size, True, []

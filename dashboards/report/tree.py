"""A change in kernel time as a tree of ranges, operators and kernels, whose rows add up at each level."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from kernelwatch.monitors.measuring.breakdown import EVERYTHING_ELSE
from kernelwatch.monitors.measuring.kinds import Kind
from kernelwatch.monitors.measuring.observation import Scope

_MOST_CHILDREN = 6  # what is read at a glance
_FEWEST_CHILDREN = 3  # shown however little they changed, since "not here" is an answer too
_WORTH_A_ROW = 0.02  # of the largest change among its neighbours: the rest is mostly noise
_OUTER_RANGES = 5  # kept with the innermost one. More would indent a row off a phone's screen.
_ROUNDING = 1e-4  # of a parent's time: less does not show in its four digits

Step = tuple[Kind, str]


@dataclass
class Node:
    """Seconds in a run. A node without a kind stands for all that its neighbours leave over."""

    kind: Kind | None
    name: str
    before: float
    after: float
    children: list["Node"] = field(default_factory=list)

    @property
    def loss(self) -> float:
        return round(self.after - self.before, 9)

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


class _Entry(NamedTuple):
    path: tuple[Step, ...]
    before: float
    after: float


def grow(root: Node, old: Sequence[Scope], new: Sequence[Scope], most_rows: int) -> None:
    """Give `root` its descendants. Those that changed most are opened first, for as long as rows last."""
    order = count()
    waiting = [(0.0, next(order), root, _entries(old, new))]
    while waiting and most_rows > 0:
        *_, node, entries = heapq.heappop(waiting)
        below = _by_first_step(entries)
        children = {step: Node(*step, *_sums(own)) for step, own in below.items()}
        node.children = adding_up(node, children.values())
        most_rows -= len(node.children)
        for child in node.children:
            inner = [own for own in below[child.kind, child.name] if own.path] if child.kind else []
            if inner:
                heapq.heappush(waiting, (-abs(child.loss), next(order), child, inner))


def adding_up(parent: Node, children: Iterable[Node]) -> list[Node]:
    """Those that changed most, largest loss first, and then one for everything else."""
    ranked = sorted(children, key=lambda own: (-abs(own.loss), own.name))
    least = _WORTH_A_ROW * abs(ranked[0].loss) if ranked else 0
    worth = max(sum(abs(own.loss) > least for own in ranked), _FEWEST_CHILDREN)
    kept = min(worth, _MOST_CHILDREN)
    # A last one takes no more room under its own name.
    shown = sorted(ranked if len(ranked) == kept + 1 else ranked[:kept], key=lambda own: -own.loss)
    before, after = _sums(shown)
    before, after = parent.before - before, parent.after - after
    if shown and max(abs(before), abs(after)) > _ROUNDING * max(parent.before, parent.after):
        # Each scope is timed on its slowest rank, so the rows can exceed the total.
        excess = min(before, after, 0)
        shown.append(Node(None, EVERYTHING_ELSE, before - excess, after - excess))
    return shown


def _entries(old: Sequence[Scope], new: Sequence[Scope]) -> list[_Entry]:
    lasting = {own.operator for own in old} & {own.operator for own in new}
    lasting_outer = {own.outer_operator for own in old} & {own.outer_operator for own in new}

    def path(scope: Scope) -> tuple[Step, ...]:
        ranges = [*scope.ranges[:_OUTER_RANGES], *scope.ranges[_OUTER_RANGES:][-1:]]
        # The same operator in another wrapper, as when a model is no longer compiled, has not moved.
        is_rewrapped = scope.operator in lasting and scope.outer_operator not in lasting_outer
        operators = dict.fromkeys([None if is_rewrapped else scope.outer_operator, scope.operator])
        steps: list[Step] = [("range", name) for name in ranges]
        steps += [("operator", name) for name in operators if name and name != scope.kernel]
        return (*steps, ("kernel", scope.kernel))

    earlier = [_Entry(path(scope), scope.seconds, 0) for scope in old]
    return earlier + [_Entry(path(scope), 0, scope.seconds) for scope in new]


def _by_first_step(entries: Iterable[_Entry]) -> dict[Step, list[_Entry]]:
    below: dict[Step, list[_Entry]] = {}
    for entry in entries:
        below.setdefault(entry.path[0], []).append(entry._replace(path=entry.path[1:]))
    return below


def _sums(rows: Sequence[_Entry] | Sequence[Node]) -> tuple[float, float]:
    return sum(own.before for own in rows), sum(own.after for own in rows)

"""Decides which kernels of a family in this run continue which histories."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from itertools import pairwise

import msgspec

_MOST_PAIRS = 100_000
# Likeness below which two kernels are not the same, for one that ran last time and one that did not.
_LEAST_LIKENESS = -3.5
_LEAST_LIKENESS_AFTER_ABSENCE = 1.5


class Member(msgspec.Struct, array_like=True):
    """One kernel of a family, as last seen."""

    signature: str
    position: tuple[int, ...]
    origin: str
    calls: int
    total_ns: int
    registers: int | None
    block: int | None
    run: int
    line: int | None = None
    gap_before: int | None = None
    gap_after: int | None = None
    name: str = ""


def note_line_gaps(members: Sequence[Member]) -> None:
    """An edit moves every line below it, but changes only one gap. `members` are in order of position."""
    for upper, lower in pairwise(members):
        if upper.line is not None and lower.line is not None:
            upper.gap_after = lower.gap_before = lower.line - upper.line


def inherit_names(known: Sequence[Member], seen: Sequence[Member]) -> None:
    """Gives each of `seen` the name of the `known` member that it continues, if there is one."""
    if len(known) == len(seen) == 1:
        seen[0].name = known[0].name
        return
    if not known:
        return
    latest = max(member.run for member in known)
    recent = [member for member in known if member.run == latest]
    if _inherit_unchanged(recent, seen, lambda member: (member.signature, member.position, member.origin)):
        return
    if _inherit_unchanged(recent, seen, lambda member: (member.signature, member.position)):
        return
    overloads: dict[str, tuple[list[Member], list[Member]]] = defaultdict(lambda: ([], []))
    for side, members in enumerate((known, seen)):
        for member in members:
            overloads[member.signature][side].append(member)
    for before, after in overloads.values():
        _pair(before, after, latest)
    before, after = _unpaired(recent, seen)
    if len({member.signature for member in (*before, *after)}) > 1:
        _pair(before, after, latest)  # the parameters changed, or another tool spelt them


def _inherit_unchanged(
    recent: Sequence[Member], seen: Sequence[Member], place: Callable[[Member], Hashable]
) -> bool:
    names = {place(member): member.name for member in recent}
    if not len(names) == len(recent) == len(seen) or names.keys() != set(map(place, seen)):
        return False
    for member in seen:
        member.name = names[place(member)]
    return True


def _unpaired(known: Sequence[Member], seen: Sequence[Member]) -> tuple[list[Member], list[Member]]:
    taken = {member.name for member in seen}
    return [old for old in known if old.name not in taken], [new for new in seen if not new.name]


def _pair(known: list[Member], seen: list[Member], latest: int) -> None:
    if len(known) == len(seen) == 1:
        seen[0].name = known[0].name
        return
    if len(known) * len(seen) > _MOST_PAIRS:
        names: dict[tuple[int, ...], list[str]] = defaultdict(list)
        for old in reversed(known):
            names[old.position].append(old.name)
        for new in seen:
            new.name = names[new.position].pop() if names[new.position] else ""
        return

    def worth(old: Member, new: Member) -> float:
        likeness = _likeness(old, new)
        absent = old.run != latest
        if likeness < (_LEAST_LIKENESS_AFTER_ABSENCE if absent else _LEAST_LIKENESS):
            return 0.0
        # Always positive, so a kernel that changed much still continues a history that nothing fits better.
        return math.log1p(math.exp(likeness - absent))

    # Kernels that share a position come from several files or were cut short, and have no order.
    if all(member.position for member in seen) and len({member.position for member in seen}) == len(seen):
        _pair_in_order(sorted(known, key=lambda member: member.position), seen, worth)
        known, seen = _unpaired(known, seen)
        _pair_best_first(known, seen, worth, least=3.0)  # code that was moved past other code
    else:
        _pair_best_first(known, seen, worth, least=0.0)


def _pair_in_order(known: list[Member], seen: list[Member], worth: Callable[[Member, Member], float]) -> None:
    """The pairing of greatest worth that keeps the order of the source."""
    best = [[0.0] * (len(seen) + 1)]
    for old in known:
        above, row = best[-1], [0.0]
        for column, new in enumerate(seen):
            row.append(max(row[-1], above[column + 1], above[column] + worth(old, new)))
        best.append(row)
    old_count, new_count = len(known), len(seen)
    while old_count and new_count:
        if best[old_count][new_count] == best[old_count][new_count - 1]:
            new_count -= 1
        elif best[old_count][new_count] == best[old_count - 1][new_count]:
            old_count -= 1
        else:
            old_count, new_count = old_count - 1, new_count - 1
            seen[new_count].name = known[old_count].name


def _pair_best_first(
    known: list[Member], seen: list[Member], worth: Callable[[Member, Member], float], least: float
) -> None:
    pairs = sorted((-worth(old, new), old.name, index) for old in known for index, new in enumerate(seen))
    taken = set()
    for negated, name, index in pairs:
        if -negated > least and name not in taken and not seen[index].name:
            seen[index].name = name
            taken.add(name)


def _likeness(old: Member, new: Member) -> float:
    """Log odds, roughly. An equal time says much, and a doubled one little: it may be a regression."""
    distance = abs(math.log(_time_per_call(new) / _time_per_call(old)))
    # Other code that takes the same time is more likely chance.
    same_code = (old.registers, old.block) == (new.registers, new.block)
    likeness = 1.0 + (3.0 if same_code else 1.5) * math.exp(-distance / 0.08)
    likeness -= 1.4 * min(distance, 2.0) + 0.1 * distance
    likeness += 0.5 if old.calls == new.calls else -2.0
    if old.registers and new.registers:
        likeness += 1.0 if old.registers == new.registers else -1.0
    if old.block and new.block and old.block != new.block:
        likeness -= 1.5
    if old.line is not None:
        same_gap_before = old.gap_before is not None and old.gap_before == new.gap_before
        same_gap_after = old.gap_after is not None and old.gap_after == new.gap_after
        likeness += 1.0 * (old.line == new.line) + 2.0 * (same_gap_before or same_gap_after)
    elif old.position and old.position == new.position:
        likeness += 0.75
    return likeness


def _time_per_call(member: Member) -> float:
    return max(member.total_ns, 1) / max(member.calls, 1)

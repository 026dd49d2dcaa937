"""Matching kernels that are gone with those that came in their place."""

from collections.abc import Mapping
from difflib import SequenceMatcher
from typing import NamedTuple

_ALIKE_NAMES = 0.6  # difflib's own bar for a close match
_MOST_PAIRED = 50  # of the heaviest on each side, since every name is tried against every other


class Work(NamedTuple):
    seconds: float
    calls: int


class Swap(NamedTuple):
    """Heaviest first. `new` is empty for a kernel that simply vanished."""

    old: list[str]
    new: list[str]


def find_swaps(gone: Mapping[str, Work], new: Mapping[str, Work]) -> list[Swap]:
    """Pairs kernels that are alike in name and launches. The rest are taken together."""
    old_names = sorted(gone, key=lambda name: (-gone[name].seconds, name))
    new_names = sorted(new, key=lambda name: (-new[name].seconds, name))
    candidates = []
    for old in old_names[:_MOST_PAIRED]:
        for successor in new_names[:_MOST_PAIRED]:
            likeness = SequenceMatcher(None, old, successor).ratio()
            if likeness >= _ALIKE_NAMES and gone[old].calls == new[successor].calls:
                candidates.append((likeness, old, successor))
    # Where several pairings are plausible, as with a library's tuned kernels, a wrong one would invent a slowdown.
    olds, successors = [c[1] for c in candidates], [c[2] for c in candidates]
    swaps = [Swap([old], [to]) for _, old, to in candidates if olds.count(old) == successors.count(to) == 1]
    paired = {name for swap in swaps for name in (*swap.old, *swap.new)}
    rest = Swap(*([name for name in side if name not in paired] for side in (old_names, new_names)))
    if rest.old and rest.new:
        return [*swaps, rest]
    return [*swaps, *(Swap([name], []) for name in rest.old)]

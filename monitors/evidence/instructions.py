"""Shifts in the instruction mix of an AMDGPU kernel."""

import re
from collections import Counter
from collections.abc import Mapping

from kernelwatch.monitors.evidence.facts import Atomics, Fact, Instructions, Remark

_MOST_SHIFTS = 3  # the most telling come first, and more would bury them
_NOTABLE_SHARE, _NOTABLE_COUNT = 0.2, 4  # scheduling and unrolling alone move a kind by less
_NOTABLE_GROWTH = 0.05  # likewise for the whole kernel
_ATOMIC = re.compile(
    r"\w+?_atomic_|ds_(?:pk_)?(?:add|r?sub|inc|dec|min|max|and|x?or|mskor|cmpst|cmpstore|wrxchg|storexchg)"
)
_KINDS = {
    "Scratch and buffer accesses": re.compile(r"(?:scratch|t?buffer)_(?:load|store)"),
    "Matrix instructions (MFMA, WMMA)": re.compile(r"v_(?:mfma|smfmac|wmma|swmmac)"),
    "Flat loads and stores": re.compile(r"flat_(?:load|store)"),
    "Function calls": re.compile(r"s_(?:swap_?pc|call)_"),
    "Global loads and stores": re.compile(r"global_(?:load|store)"),
    "LDS loads and stores": re.compile(r"ds_(?:read|write|load|store(?!xchg))"),
    "Barriers": re.compile(r"s_barrier"),
    "Double-precision instructions": re.compile(r"v_(?!mfma)\w*_f64"),
    "Moves to and from accumulation registers": re.compile(r"v_accvgpr_"),
    "Waits (`s_waitcnt`)": re.compile(r"s_wait(?:cnt|_\w+cnt)"),
}


def explain_instructions(before: Mapping[str, int], after: Mapping[str, int]) -> list[Fact]:
    """Takes how often each instruction stands in the code, which is not how often it is executed."""
    if not before or not after:
        return []
    if before == after:
        return [Remark.SAME_INSTRUCTIONS]
    were, are = _matching(before, _ATOMIC), _matching(after, _ATOMIC)
    shifts: list[Fact] = [Atomics(dict(were - are), dict(are - were))] if were != are else []
    for kind, pattern in _KINDS.items():
        old, new = _matching(before, pattern).total(), _matching(after, pattern).total()
        if old != new and (not old or not new or abs(new - old) >= max(_NOTABLE_COUNT, _NOTABLE_SHARE * old)):
            shifts.append(Instructions(kind, old, new))
    old, new = sum(before.values()), sum(after.values())
    size = [Instructions(None, old, new)] if abs(new - old) >= _NOTABLE_GROWTH * old else []
    return [*shifts[: _MOST_SHIFTS - len(size)], *size]


def _matching(instructions: Mapping[str, int], pattern: re.Pattern[str]) -> Counter[str]:
    return Counter({name: count for name, count in instructions.items() if pattern.match(name)})

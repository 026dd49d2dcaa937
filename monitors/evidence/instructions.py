"""Shifts in the instruction mix of an AMDGPU kernel."""

import re
from collections import Counter
from collections.abc import Mapping

_MOST_SENTENCES = 3
_NOTABLE_SHARE = 0.2
_NOTABLE_COUNT = 4
_NOTABLE_GROWTH = 0.05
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


def explain_instructions(before: Mapping[str, int], after: Mapping[str, int]) -> list[str]:
    """These are counts of instructions in the code, not of instructions executed."""
    if not before or not after:
        return []
    if before == after:
        return ["The instruction mix is unchanged."]
    shifts = _atomics(before, after)
    for kind, pattern in _KINDS.items():
        old, new = _matching(before, pattern).total(), _matching(after, pattern).total()
        if old != new and (not old or not new or abs(new - old) >= max(_NOTABLE_COUNT, _NOTABLE_SHARE * old)):
            shifts.append(f"{kind} in the code {'rose' if new > old else 'fell'} from {old:,} to {new:,}.")
    old, new = sum(before.values()), sum(after.values())
    size = []
    if abs(new - old) >= _NOTABLE_GROWTH * old:
        size = [f"The code {'grew' if new > old else 'shrank'} from {old:,} to {new:,} instructions."]
    return shifts[: _MOST_SENTENCES - len(size)] + size


def _atomics(before: Mapping[str, int], after: Mapping[str, int]) -> list[str]:
    old, new = _matching(before, _ATOMIC), _matching(after, _ATOMIC)
    lost, gained = old - new, new - old
    if lost and gained:
        return [f"Atomics changed: {_listed(lost)} became {_listed(gained)}."]
    if lost or gained:
        return [f"The code {'lost' if lost else 'gained'} atomics: {_listed(lost or gained)}."]
    return []


def _matching(instructions: Mapping[str, int], pattern: re.Pattern[str]) -> Counter[str]:
    return Counter({name: count for name, count in instructions.items() if pattern.match(name)})


def _listed(counts: Counter[str]) -> str:
    ranked = sorted(counts, key=lambda name: (-counts[name], name))
    names = [f"`{name}`" if counts[name] == 1 else f"{counts[name]:,} `{name}`" for name in ranked[:3]]
    if rest := sum(counts[name] for name in ranked[3:]):
        names.append(f"{rest:,} more")
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))

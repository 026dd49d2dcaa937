"""Which compiled kernel a traced one is."""

import re
from collections.abc import Callable, Sequence

from kernelwatch.ingest.compiler_output.kernel_code import KernelCode, plain_arch
from kernelwatch.ingest.identity import short_name, symbol_key
from kernelwatch.ingest.identity.symbol import parse_symbol

_STRICTEST_FIRST: tuple[Callable[[str], object], ...] = (
    lambda name: name.removesuffix(".kd"),
    lambda name: (symbol_key(name), parse_symbol(name).signature),
    symbol_key,
    short_name,
)


def find_code(codes: Sequence[KernelCode], raw_name: str, arch: str | None) -> KernelCode | None:
    """The one kernel of that name which was not compiled for another architecture."""
    arch = arch and plain_arch(arch)
    usable = [code for code in codes if not arch or not code.arch or _runs_on(code.arch, arch)]
    for spelling in _STRICTEST_FIRST:
        wanted = spelling(raw_name)
        if named := [code for code in usable if spelling(code.symbol) == wanted]:
            best = [code for code in named if arch and code.arch == arch] or named
            return best[0] if all(code == best[0] for code in best) else None
    return None


def why_unmatched(codes: Sequence[KernelCode], raw_names: Sequence[str], arch: str | None) -> str | None:
    """None if `find_code` finds one of the traced kernels."""
    traced = {spelling(name) for name in raw_names for spelling in _STRICTEST_FIRST}
    named = [code for code in codes if any(spelling(code.symbol) in traced for spelling in _STRICTEST_FIRST)]
    if not named:
        return f"none of its kernels, such as {codes[0].symbol}, is in the trace"
    if any(find_code(named, name, arch) for name in raw_names):
        return None
    targets = sorted({code.arch for code in named if code.arch})
    if arch and targets and not any(_runs_on(target, plain_arch(arch)) for target in targets):
        return (
            f"it matches no traced kernel: it was compiled for {', '.join(targets)}, and they ran on {arch}"
        )
    return f"it matches no traced kernel: it holds several builds of each, such as {named[0].symbol}"


def _runs_on(target: str, arch: str) -> bool:
    if generic := re.fullmatch(r"(gfx\d+)(?:-(\d))?-generic", target):
        return re.fullmatch(f"{generic[1]}{generic[2] or '.'}.", arch) is not None
    return target == arch

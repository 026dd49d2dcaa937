"""Gives each kernel of a run its lasting name."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from kernelwatch.ingest.identity.alias import Alias
from kernelwatch.ingest.identity.symbol import short_name
from kernelwatch.ingest.patterns import matches

IDENTITY_VERSION = 0


class Sighting(NamedTuple):
    raw_name: str
    calls: int
    total_ns: int
    registers: int | None
    block: int | None


class KernelNamer:
    def __init__(self, benchmark: str, aliases: Sequence[Alias], saved: bytes | None = None) -> None:
        self._aliases = [alias for alias in aliases if matches(alias.benchmark, benchmark)]

    def name_run(self, kernels: Sequence[Sighting]) -> list[str]:
        seen: Counter[str] = Counter()
        names = []
        for kernel in kernels:
            name = short_name(kernel.raw_name)
            seen[name] += 1
            name += f" #{seen[name]}" if seen[name] > 1 else ""
            names.append(next((a.kernel for a in self._aliases if a.covers(kernel.raw_name, name)), name))
        return names

    def save(self) -> bytes:
        return b""

"""OpenMC's timing block: nested `label = number seconds` lines, then the calculation rates."""

import re
from collections.abc import Iterator

from kernelwatch.ingest.figures.figure import Printed
from kernelwatch.ingest.figures.quantities import in_standard_unit

_LINE = re.compile(r"(\s{0,40})([A-Za-z][^=]{0,80})=\s*(\S+)\s+(seconds|(?:particles|neutrons)/second)\s*")
# Other programs print `label = number seconds` too. These labels show that the block is OpenMC's.
_OWN_LABEL = re.compile(
    r"Total time (?:for initialization|in simulation)|Reading cross sections|Time in transport only|"
    r"XS lookups|Calculation Rate|Time in (?:in)?active batches|Time writing statepoints"
)
_INPUT_OUTPUT = re.compile(r"reading|writing|total time (?:for \w+ization|elapsed)", re.IGNORECASE)


class OpenMc:
    def __init__(self) -> None:
        self._in_block = False
        self._enclosing: list[tuple[int, str]] = []
        self._parents: dict[str, str] = {}

    def feed(self, line: str) -> Iterator[Printed]:
        found = _LINE.fullmatch(line) if "second" in line else None
        if found is None:
            return
        indent, label = len(found[1]), " ".join(found[2].split())
        if not (self._in_block or _OWN_LABEL.match(label)):
            return
        self._in_block = found[4] == "seconds"
        if not self._in_block:
            self._enclosing = []
            yield Printed(label, found[3], "particles/s", "higher")
            return
        self._enclosing = [outer for outer in self._enclosing if outer[0] < indent]
        parent = self._enclosing[-1][1] if self._enclosing else ""
        self._enclosing.append((indent, label))
        watched = not any(_INPUT_OUTPUT.match(part.removeprefix("Time ")) for _, part in self._enclosing)
        repeated = self._parents.setdefault(label, parent) != parent and parent
        yield in_standard_unit(f"{parent} / {label}" if repeated else label, found[3], "s", "lower", watched)

"""The table that primbench prints, for the benchmarks of rocRAND and rocPRIM."""

import re
from collections.abc import Iterator

from kernelwatch.ingest.figures.figure import Printed
from kernelwatch.ingest.figures.quantities import in_standard_unit

_HEADER = re.compile(r"Status of (\S+) +Noise ")
# Status, noise, temperature if it is monitored, bytes a second, specialization, and index if there are several.
_RESULT = re.compile(r"(?:Success|Noisy timed out) after \d+s +\S+% +(?:\d+ +)?(\S+)(.*)")


class Primbench:
    def __init__(self) -> None:
        self._algorithm = ""

    def feed(self, line: str) -> Iterator[Printed]:
        if header := _HEADER.match(line):
            self._algorithm = header[1]
        elif self._algorithm and (result := _RESULT.match(line)):
            specialization = result[2].strip().partition("  ")[0]
            name = " ".join(filter(None, (self._algorithm, specialization, "throughput")))
            yield in_standard_unit(name, result[1], "B/s", "higher")

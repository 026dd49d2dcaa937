"""The OpenMP transfer benchmark of LLVM bug 46107."""

import re
from collections.abc import Iterator

from kernelwatch.ingest.figures.figure import Printed
from kernelwatch.ingest.figures.quantities import in_standard_unit

_DEVICE = re.compile(r"(Device (?:init|kernel) time) *= *(\S+) +(\w+)")
_TRANSFERS = re.compile(
    r"Transfers *= *(\d+), *Time *= *(\S+) +(\w+), *Data *= *(\S+) +GB, *Bandwidth *= *(\S+) +(\S+)"
)


class OffloadTransfers:
    def feed(self, line: str) -> Iterator[Printed]:
        if "Device " in line and (device := _DEVICE.search(line)):
            yield in_standard_unit(device[1], device[2], device[3], "lower")
        elif "Transfers" in line and (found := _TRANSFERS.search(line)):
            yield Printed("Transfer count", found[1], "", "lower", watched=False, exact=True)
            yield in_standard_unit("Transfer time", found[2], found[3], "lower", watched=False)
            yield Printed("Transfer data", found[4], "GB", "lower", watched=False)
            yield in_standard_unit("Transfer bandwidth", found[5], found[6], "higher")

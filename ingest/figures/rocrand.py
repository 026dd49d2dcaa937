"""The output of rocRAND's benchmarks before they moved to Google Benchmark."""

import re
from collections.abc import Iterator

from kernelwatch.ingest.figures.figure import Better, Printed
from kernelwatch.ingest.figures.quantities import in_standard_unit

_HEADING = re.compile(r"([\w-]+):")
_LAMBDA = re.compile(r"lambda [\d.]+")
_FIELD = re.compile(r"\b(Throughput|Samples|AvgTime|Time)(?: \([^()]{0,20}\))? *= *(\S+) +([^\s,]+)")
_NAMES = {"Throughput": "throughput", "Samples": "samples", "AvgTime": "time", "Time": "total time"}


class RocRand:
    def __init__(self) -> None:
        self._engine = self._distribution = self._lambda = ""
        self._after_heading = False

    def feed(self, line: str) -> Iterator[Printed]:
        text = line.strip()
        if text.endswith(":") and (heading := _HEADING.fullmatch(text)):
            # Of two headings in a row the first is the engine. Indentation may not have survived.
            if self._after_heading:
                self._engine = self._distribution
            self._distribution, self._lambda, self._after_heading = heading[1], "", True
        elif text.startswith("lambda") and _LAMBDA.fullmatch(text):
            self._lambda = text
        elif text.startswith("Throughput") and "AvgTime" in text:
            self._after_heading = False
            for field, number, unit in _FIELD.findall(text):
                name = " ".join(filter(None, (self._engine, self._distribution, self._lambda, _NAMES[field])))
                better: Better = "lower" if "Time" in field else "higher"
                yield in_standard_unit(name, number, unit, better, watched=field == "Throughput")

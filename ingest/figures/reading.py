"""Reads a log once, and gives one value for each figure in it."""

import math
import statistics
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kernelwatch.ingest import limits
from kernelwatch.ingest.figures.babelstream import BabelStream
from kernelwatch.ingest.figures.figure import Figure, LogFormat, Printed
from kernelwatch.ingest.figures.google_benchmark import GoogleBenchmark
from kernelwatch.ingest.figures.lines import as_a_log, log_lines, split_rank
from kernelwatch.ingest.figures.offload_transfers import OffloadTransfers
from kernelwatch.ingest.figures.openmc import OpenMc
from kernelwatch.ingest.figures.primbench import Primbench
from kernelwatch.ingest.figures.quantities import parse_number, scaled
from kernelwatch.ingest.figures.rocrand import RocRand
from kernelwatch.ingest.figures.rules import FigureRule, RuleMatcher
from kernelwatch.ingest.patterns import matches

CUT_SHORT = "Google Benchmark's JSON is cut short. The results before the cut were kept."

_MOST_FIGURES = 20_000  # several times the largest benchmark suites
_MOST_WARNINGS = 20  # a broken rule would otherwise warn on every line
_MOST_RANKS = 4096  # whose output is followed apart: more than any one log interleaves


class _Tally:
    """Every value of each figure, and the warnings about those that were skipped."""

    def __init__(self, warnings: dict[str, str]) -> None:
        self._warnings = warnings
        self._figures: dict[str, tuple[Figure, array[float], array[float]]] = {}

    def add(self, findings: Iterable[Printed | str]) -> None:
        for printed in findings:
            if isinstance(printed, str):
                self._warn(printed, printed)
                continue
            try:
                self._add(printed)
            except ValueError as error:
                self._warn(
                    printed.name, f"{printed.name[:200]} = {printed.number[:40]} was skipped: {error}."
                )

    def medians(self) -> dict[str, Figure]:
        return {
            name: replace(first, value=statistics.median(values), resolution=statistics.median_low(steps))
            for name, (first, values, steps) in self._figures.items()
        }

    def _add(self, printed: Printed) -> None:
        if len(printed.name) + len(printed.unit) > limits.NAME_LENGTH:
            raise ValueError(f"its name is longer than {limits.NAME_LENGTH:,} characters")
        printed = printed._replace(name=_storable(printed.name), unit=_storable(printed.unit))
        number, step = parse_number(printed.number)
        value, step = scaled(number, printed.scale), 0.0 if printed.exact else scaled(step, printed.scale)
        if not math.isfinite(2 * value + step):
            raise ValueError("it is not a finite number")
        if printed.name not in self._figures:
            if len(self._figures) == _MOST_FIGURES:
                self._warn("", f"Only the first {_MOST_FIGURES:,} different figures were kept.")
                return
            figure = Figure(printed.name, value, printed.unit, printed.better, printed.watched)
            self._figures[printed.name] = (figure, array("d"), array("d"))
        first, values, steps = self._figures[printed.name]
        if printed.unit != first.unit:
            raise ValueError(f"it is in {printed.unit}, and was first printed in {first.unit}")
        values.append(value)
        steps.append(step)

    def _warn(self, subject: str, sentence: str) -> None:
        if len(self._warnings) < _MOST_WARNINGS:
            self._warnings.setdefault(subject, _storable(" ".join(sentence.split())))


class _BuiltInFormats:
    """The formats' state for one rank, since ranks interleave their lines."""

    def __init__(self, google_benchmark: GoogleBenchmark) -> None:
        self.google_benchmark = google_benchmark
        self._formats: list[LogFormat] = [OpenMc(), RocRand(), OffloadTransfers(), BabelStream()]
        self._formats += [Primbench(), self.google_benchmark]

    def feed(self, line: str) -> Iterator[Printed | str]:
        for log_format in self._formats:
            yield from log_format.feed(line)


def read_figures(
    path: Path,
    benchmark: str,
    rules: Sequence[FigureRule],
    decoded: Iterable[Printed | str] = (),
    *,
    only_rules: bool = False,
    google_benchmark: Callable[[], GoogleBenchmark] = GoogleBenchmark,
) -> tuple[list[Figure], list[str]]:
    """The figures in a log, and warnings without the file's name. A rule overrides a built-in of its name.

    `decoded` is what the file's JSON has given already.
    """
    warnings: dict[str, str] = {}
    built_in, configured = _Tally(warnings), _Tally(warnings)
    built_in.add(decoded)
    matchers = [RuleMatcher(rule) for rule in rules if matches(rule.benchmark, benchmark)]
    ranks = {"": _BuiltInFormats(google_benchmark())}
    with as_a_log(path):
        for line in log_lines(path) if matchers or not only_rules else ():
            rank, text = split_rank(line)
            if rank not in ranks and len(ranks) < _MOST_RANKS:
                ranks[rank] = _BuiltInFormats(google_benchmark())
            if not only_rules:
                built_in.add(ranks.get(rank, ranks[""]).feed(text))
            for matcher in matchers:
                configured.add(matcher.find(text, line))
    sentences = list(warnings.values())
    if any(formats.google_benchmark.unfinished for formats in ranks.values()):
        sentences.append(CUT_SHORT)
    unmatched = [own.rule for own in matchers if not own.matched and own.rule.benchmark != "*"]
    sentences += [f"The figure rule {rule.name!r} matches no line." for rule in unmatched]
    return list((built_in.medians() | configured.medians()).values()), sentences


def _storable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot."""
    return text.encode(errors="replace").decode()

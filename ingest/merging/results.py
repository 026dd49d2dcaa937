"""A run's figures, from its logs and its harness's files."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median_low

from kernelwatch.ingest.errors import DamagedFileError, InputError, UnrecognisedFileError
from kernelwatch.ingest.figures import Figure, FigureRule
from kernelwatch.ingest.figures.results import (
    GOOGLE_BENCHMARK,
    LOG,
    NVBENCH,
    Results,
    format_of,
    is_log,
    read_beside_trace,
    read_results,
)
from kernelwatch.ingest.merging.families import named_like_a_trace
from kernelwatch.ingest.readers import NOT_A_TRACE

_ALSO_LOGS = (".out", ".txt", ".csv", ".stdout")  # in a folder without a trace
KNOWN_RESULTS = (
    "NVBench's or Google Benchmark's JSON, a JSON list of {name, value, unit}, or a log with known figures. "
    "A [[figure]] rule can name other figures, and `kernelwatch import` loads a CSV of earlier results"
)


class ResultFiles:
    """Takes the files that are no traces, and keeps those that hold figures.

    Beside a trace, a harness's JSON counts only if it is named, so that a run's id does not depend on stray files.
    """

    def __init__(self, benchmark: str, rules: Sequence[FigureRule], given_logs: Sequence[Path]) -> None:
        self._benchmark, self._rules, self.given_logs = benchmark, rules, given_logs
        self._read: dict[Path, Results] = {}
        self.warnings: list[str] = []

    @property
    def found(self) -> list[Results]:
        return [results for results in self._read.values() if results.figures]

    def add_logs(self, found: Sequence[Path], *, has_traces: bool) -> None:
        for path in (*found, *self.given_logs):
            if path.resolve() not in self._read:
                is_given = path in self.given_logs
                self._keep(self._beside_trace(path) if has_traces else self._results(path, is_named=is_given))
        for path in self.given_logs:
            if not self._read[path.resolve()].figures:
                self.warnings.append(
                    f"{path}: no known figure is printed here; a [[figure]] rule can name one"
                )

    def _beside_trace(self, log: Path) -> Results:
        printed = read_beside_trace(log, self._benchmark, self._rules)
        if printed.figures or not log.name.lower().endswith((".json", ".json.gz")):
            return printed
        try:
            return self._results(log, is_named=True)
        except DamagedFileError as error:
            return Results(log, LOG, [], [f"{error.cause} (passed over)"])

    def lack(self, log: Path) -> InputError:
        """The error for a given log that was to make a run by itself."""
        return _no_figures(self._read[log.resolve()], UnrecognisedFileError(log, NOT_A_TRACE))

    def take(self, fault: UnrecognisedFileError, *, is_named: bool, has_traces: bool) -> InputError | None:
        """What is still wrong with a file that no reader of traces knows, if anything."""
        path = fault.path
        if known := self._read.get(path.resolve()):
            return None if known.figures else _no_figures(known, fault)
        if has_traces and not is_named:
            with suppress(InputError):
                if (kind := format_of(path)) in (NVBENCH, GOOGLE_BENCHMARK):
                    remedy = "name it among the paths to watch its figures too"
                    self.warnings.append(f"{path}: {kind} beside a trace is passed over; {remedy}")
                    return None
            return fault
        is_text = path.name.lower().removesuffix(".gz").endswith(_ALSO_LOGS)
        try:
            if not (is_named or is_text or named_like_a_trace(path) or format_of(path) != LOG):
                return fault
            results = self._results(path, is_named=is_named)
            if results.is_cut_short and results.format == GOOGLE_BENCHMARK:
                raise DamagedFileError(path, f"the {results.format} is cut short, as by a crash")
        except InputError as error:
            return error
        if not results.figures:
            return _no_figures(results, fault)
        self._keep(results)
        return None

    def figures(self) -> list[Figure]:
        """A figure that several files have counts with its median."""
        by_name: dict[str, list[tuple[Figure, Results]]] = {}
        for results in self.found:
            for figure in results.figures:
                by_name.setdefault(figure.name, []).append((figure, results))
        self._warn_of_repeats(by_name)
        return [_middle([figure for figure, _ in same]) for same in by_name.values()]

    def _results(self, path: Path, *, is_named: bool) -> Results:
        return read_results(path, self._benchmark, self._rules, is_named=is_named)

    def _keep(self, results: Results) -> Results:
        self._read[results.path.resolve()] = results
        self.warnings += [f"{results.path}: {warning}" for warning in results.warnings]
        return results

    def _warn_of_repeats(self, by_name: dict[str, list[tuple[Figure, Results]]]) -> None:
        """Ranks' logs print the same figures, but two of a harness's files may be of different programs."""
        for name, same in by_name.items():
            paths = [own.path for _, own in same if own.format != LOG and not is_log(own.path)]
            if len(paths) > 1:
                self.warnings.append(
                    f"{paths[0]} and {paths[1]} both have {name}, so they count as repeats of one run. "
                    "If they are different runs or programs, ingest them apart"
                )
                return


def _middle(figures: Sequence[Figure]) -> Figure:
    alike = [figure for figure in figures if figure.unit == figures[0].unit]
    middle = median_low(figure.value for figure in alike)
    return next(figure for figure in alike if figure.value == middle)


def _no_figures(results: Results, fault: UnrecognisedFileError) -> InputError:
    if results.format == LOG and not results.warnings:
        neither = UnrecognisedFileError(fault.path, f"{NOT_A_TRACE}, nor {KNOWN_RESULTS}")
        return neither if fault.cause == NOT_A_TRACE else fault
    return UnrecognisedFileError(
        results.path, " ".join([f"no results in this {results.format}.", *results.warnings[:1]])
    )

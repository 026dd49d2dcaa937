"""A run's figures, from its logs and its harness's files."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median_low

from kernelwatch.ingest.errors import DamagedFileError, InputError, UnrecognisedFileError
from kernelwatch.ingest.figures import Figure, FigureRule
from kernelwatch.ingest.figures.results import GOOGLE_BENCHMARK, LOG, Results, format_of, is_log, read_results
from kernelwatch.ingest.merging.families import named_like_a_trace

_ALSO_LOGS = (".out", ".txt", ".csv", ".stdout")  # in a folder without a trace


class ResultFiles:
    """Takes the files that are no traces, and keeps those that hold figures."""

    def __init__(self, benchmark: str, rules: Sequence[FigureRule]) -> None:
        self._benchmark, self._rules = benchmark, rules
        self._read: dict[Path, Results] = {}
        self.warnings: list[str] = []

    @property
    def found(self) -> list[Results]:
        return [results for results in self._read.values() if results.figures]

    def add_log(self, path: Path, *, is_given: bool = False) -> None:
        results = self._read.get(path.resolve()) or self._keep(self._results(path, is_named=is_given))
        if is_given and not results.figures:
            self.warnings.append(f"{path}: no known figure is printed here; a [[figure]] rule can name one")

    def take(self, fault: UnrecognisedFileError, *, is_named: bool, has_traces: bool) -> InputError | None:
        """What is still wrong with a file that no reader of traces knows, if anything."""
        path = fault.path
        if known := self._read.get(path.resolve()):
            return None if known.figures else _no_figures(known, fault)
        is_text = not has_traces and path.name.lower().removesuffix(".gz").endswith(_ALSO_LOGS)
        try:
            if not (is_named or is_text or named_like_a_trace(path) or format_of(path) != LOG):
                return fault
            results = self._results(path, is_named=is_named)
            if results.is_cut_short and results.format == GOOGLE_BENCHMARK:
                raise DamagedFileError(path, f"the {results.format} is cut short, as by a crash")
        except InputError as error:
            if is_named or not has_traces:
                return error
            self.warnings.append(f"{error} (passed over)")
            return None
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
        return fault
    return UnrecognisedFileError(
        results.path, " ".join([f"no results in this {results.format}.", *results.warnings[:1]])
    )

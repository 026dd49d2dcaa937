"""Finding the traces and logs among a run's files, and deciding which faults are fatal."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from kernelwatch.ingest import limits
from kernelwatch.ingest.errors import (
    DamagedFileError,
    InputError,
    KernelwatchError,
    NoKernelsError,
    UnrecognisedFileError,
)
from kernelwatch.ingest.figures.results import is_log
from kernelwatch.ingest.merging.duplicates import DistinctTraces
from kernelwatch.ingest.merging.families import family, named_like_a_trace
from kernelwatch.ingest.merging.remains import may_be_a_damaged_trace
from kernelwatch.ingest.merging.results import KNOWN_RESULTS, ResultFiles
from kernelwatch.ingest.readers import read_file
from kernelwatch.ingest.readers.source import Progress
from kernelwatch.ingest.trace import Trace

_ONLY_TRANSFERS = "no kernel timings in this file, only transfers."
_NEEDS_EXPORT = (".nsys-rep", ".qdrep")


@dataclass(frozen=True)
class Found:
    traces: list[Trace]  # none if the run has only figures
    warnings: list[str]


def read_paths(paths: Sequence[Path], results: ResultFiles, progress: Progress) -> Found:
    """The traces. Logs and a harness's files go to `results`."""
    if not (paths or results.given_logs):
        raise KernelwatchError("name at least one trace file or folder")
    files = list({file.resolve(): file for path in paths for file in _files(path)}.values())
    distinct = DistinctTraces()
    faults: list[InputError] = []
    for file in sorted(files, key=lambda file: (file.suffix in _NEEDS_EXPORT, _natural_order(file))):
        if file.suffix in _NEEDS_EXPORT and _is_exported(file, distinct):
            continue
        try:
            distinct.add(read_file(file, progress))
        except InputError as error:
            faults.append(error)
    results.add_logs(list(filter(is_log, files)), has_traces=bool(distinct.processes))
    if not (paths or results.found):
        raise results.lack(results.given_logs[0])
    faults = list(_without_results(faults, paths, results, has_traces=bool(distinct.processes)))
    if not distinct.processes:
        for trace in distinct.transfer_lists:
            faults.append(NoKernelsError(trace.path, " ".join([_ONLY_TRANSFERS, *trace.warnings])))
        if not results.found or not all(_is_bystander(fault, paths) for fault in faults):
            raise _most_telling(faults, paths)
        return Found([], [])
    warnings = [warning for fault in faults if (warning := _tolerate(fault, paths, distinct))]
    traces = distinct.finish()
    _check_sums(traces)
    return Found(traces, warnings + distinct.warnings)


def _without_results(
    faults: Sequence[InputError], paths: Sequence[Path], results: ResultFiles, *, has_traces: bool
) -> Iterator[InputError]:
    for fault in faults:
        left: InputError | None = fault
        if isinstance(fault, UnrecognisedFileError):
            left = results.take(fault, is_named=fault.path in paths, has_traces=has_traces)
            if isinstance(left, UnrecognisedFileError) and may_be_a_damaged_trace(fault):
                left = DamagedFileError(left.path, left.cause)
        if left:
            yield left


def _is_bystander(fault: InputError, paths: Sequence[Path]) -> bool:
    """Whether a run of figures can do without the file. What is left of a trace shows that one was meant."""
    return isinstance(fault, UnrecognisedFileError) and (fault.path not in paths or is_log(fault.path))


def _check_sums(traces: Sequence[Trace]) -> None:
    sums = dict.fromkeys(("duration_ns", "total_ns", "calls", "bytes"), 0.0)
    for trace in traces:
        for rows in (trace.launches, trace.summary, trace.transfers, trace.graphs):
            for column in sums.keys() & rows.columns:
                sums[column] += float(rows[column].cast(pl.Float64).abs().sum())
        amounts = {"nanoseconds": sums["duration_ns"] + sums["total_ns"], "calls": sums["calls"]}
        for what, amount in (amounts | {"bytes": sums["bytes"]}).items():
            if amount > limits.SUM:
                raise DamagedFileError(trace.path, f"the run's {what} add up to an impossible {amount:.3g}")


def _files(path: Path) -> Iterator[Path]:
    if not path.exists():
        raise InputError(path, "no such file or folder")
    if not path.is_dir():
        if not path.is_file():
            raise InputError(path, "not a regular file; save the trace to a file first")
        yield path
        return

    def refuse(error: OSError) -> None:
        raise InputError(error.filename, error.strerror or "cannot be listed")

    seen = set()
    for folder, subfolders, names in os.walk(path, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__MACOSX"))]
        files = (Path(folder, name) for name in sorted(names) if not name.startswith("._"))
        yield from (file for file in files if file.is_file() or not file.exists())


def _natural_order(path: Path) -> list[str]:
    """Rank 10 comes after rank 2."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", str(path))]


def _is_exported(report: Path, distinct: DistinctTraces) -> bool:
    siblings = [process.trace for process in distinct.processes if family(report) in process.families]
    return any(trace.path.suffix == ".sqlite" for trace in siblings)


def _most_telling(faults: Sequence[InputError], paths: Sequence[Path]) -> InputError:
    def rank(fault: InputError) -> tuple[bool, ...]:
        unrecognised, intact = isinstance(fault, UnrecognisedFileError), isinstance(fault, NoKernelsError)
        return unrecognised, intact, not named_like_a_trace(fault.path)

    telling = [f for f in faults if f.path in paths or not isinstance(f, UnrecognisedFileError)]
    if telling:
        return min(telling, key=rank)
    return NoKernelsError(paths[0], f"no kernel timings in this folder, nor {KNOWN_RESULTS}")


def _tolerate(fault: InputError, paths: Sequence[Path], distinct: DistinctTraces) -> str | None:
    """The warning, if any, for a file that the run can do without. Raises the fault otherwise."""
    path = fault.path
    siblings = [process.trace for process in distinct.processes if family(path) in process.families]
    if isinstance(fault, UnrecognisedFileError | NoKernelsError):
        if siblings or is_log(path):
            return None
        if path in paths:
            raise fault
        return f"{fault} (passed over)" if isinstance(fault, NoKernelsError) else None
    # A lone trace of another type in the same folder is taken for the same process, whatever its name.
    neighbours = [process.trace for process in distinct.processes if process.trace.path.parent == path.parent]
    if not siblings and path not in paths and len(neighbours) == 1:
        siblings = [trace for trace in neighbours if trace.path.suffix != path.suffix]
    if not siblings:
        raise fault
    return f"{fault}; using {siblings[0].path.name} instead"

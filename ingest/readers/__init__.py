"""Reading one file, in whichever format its content shows."""

from pathlib import Path

import polars as pl

from kernelwatch.ingest import limits
from kernelwatch.ingest.errors import (
    DamagedFileError,
    InputError,
    NoKernelsError,
    UnrecognisedFileError,
)
from kernelwatch.ingest.readers import databases, documents, sifting, tables
from kernelwatch.ingest.readers.amd_system import describe_from_siblings
from kernelwatch.ingest.readers.databases import unreadable
from kernelwatch.ingest.readers.source import Progress, Reader, Source, no_progress, open_source
from kernelwatch.ingest.trace import Trace, is_openmp

READERS: tuple[Reader, ...] = (*databases.READERS, *documents.READERS, *tables.READERS)
NOT_A_TRACE = "not a rocprof, nsys, Nsight Compute or PyTorch profiler trace"


def read_file(path: Path, progress: Progress = no_progress) -> Trace:
    """The file's kernels or transfers. Raises an `InputError` if it has neither."""
    try:
        with open_source(path, progress) as source:
            trace = _first_reading(source)
    except OSError as error:
        raise InputError(path, error.strerror or str(error)) from error
    sifting.leave_out_impossible(trace)
    if trace.vendor != "nvidia":
        sifting.keep_only_kernels(trace)
        trace.launches = _with_openmp_threads(trace.launches)
    _check_usable(trace)
    if trace.vendor == "amd" and trace.has_kernels:
        describe_from_siblings(trace)
    return trace


def _first_reading(source: Source) -> Trace:
    # An empty file can still be known by its name, as a capture that was never converted is.
    for reader in READERS if source.head else (unreadable,):
        if (trace := reader.read(source)) is not None:
            return trace
    if not source.head:
        raise UnrecognisedFileError(source.path, "the file is empty")
    raise UnrecognisedFileError(source.path, NOT_A_TRACE)


def _with_openmp_threads(launches: pl.DataFrame) -> pl.DataFrame:
    """OpenMP's threads share a few queues, in which one's launches do not wait for another's. HIP's do."""
    if "thread" not in launches.columns:
        return launches
    threads = launches.select(thread=pl.when(is_openmp(launches)).then("thread")).to_series()
    return launches.with_columns(threads) if threads.count() else launches.drop("thread")


def _check_usable(trace: Trace) -> None:
    if not trace.has_kernels and trace.rejected_rows and not trace.transfers.height:
        cause = f"no kernel timings in this file: all {trace.rejected_rows} rows are impossible or torn."
        raise DamagedFileError(trace.path, " ".join([cause, *trace.warnings]))
    if not trace.has_kernels and not trace.transfers.height:
        raise NoKernelsError(trace.path, " ".join(["no kernel timings in this file.", *trace.warnings]))
    names = pl.concat([trace.launches["raw_name"].unique().cast(pl.String), trace.summary["raw_name"]])
    if names.len() > limits.DISTINCT_KERNELS:
        raise DamagedFileError(trace.path, f"more than {limits.DISTINCT_KERNELS:,} different kernels")
    if (names.str.len_chars() > limits.NAME_LENGTH).any():
        raise DamagedFileError(trace.path, f"a kernel name is longer than {limits.NAME_LENGTH:,} characters")

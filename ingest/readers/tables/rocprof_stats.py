"""Statistics of rocprof v1, rocprofv3 and `rocpd summary`. Kernels, copies and API calls share a header."""

import re
from pathlib import Path

import polars as pl

from kernelwatch.ingest.errors import NoKernelsError
from kernelwatch.ingest.readers.directions import ROCM_COPY, directions
from kernelwatch.ingest.readers.source import Source
from kernelwatch.ingest.readers.tables.survey import survey
from kernelwatch.ingest.readers.tables.table import Table
from kernelwatch.ingest.readers.tables.totals import read_totals
from kernelwatch.ingest.trace import SUMMARY, TRANSFERS, Trace, conform

_COLUMNS = {
    "raw_name": ("name", "kernelname"),
    "calls": ("calls",),
    "total_ns": ("totaldurationns", "duration"),
    "percent": ("percentage", "percent"),
    "min_ns": ("minns", "min"),
    "max_ns": ("maxns", "max"),
}
_LIBRARY = "HIP|HSA|RCCL|ROCDECODE|ROCJPEG|OMPT|KFD"
_DOMAIN = (
    r"^((?i:KERNEL_DISPATCH|MEMORY_COP(Y|IES)|MEMORY_ALLOCATIONS?|SCRATCH_MEMORY)"
    rf"|(?i:({_LIBRARY}|MARKER)\w*_API)|{_LIBRARY}|MARKERS)$"
)
_ALLOCATION = r"^((MEMORY_ALLOCATION|SCRATCH_MEMORY)_\w+|ALLOC|FREE|REALLOC|RECLAIM|ASYNC_RECLAIM)$"
_SURELY_API = (
    r"(?i)^(__hip(Register|Push|Pop)\w+|hsa_(amd|signal|queue|agent|system|executable)_\w+"
    r"|hip(Malloc|Free|Memcpy|MemcpyAsync|(Module)?LaunchKernel|(Device|Stream|Event)Synchronize))$"
)
_LIKE_API = r"^((hip|nccl|roctx|rocDec|rocJpeg)[A-Z][A-Za-z0-9]*|hsa_\w+)$"
_SURELY_KERNEL = r"\.kd[\])]?$|^_Z|^__amd_rocclr_|^__omp_offloading_|^void "
_KERNEL_FILE = re.compile(r"(?i)kernel|\.stats\.")
_MARKER_FILE = re.compile(
    r"(?i)(^|[._-])((markers?(_api)?|roctx)_(stats|summary)|host_summary)(_by_rank)?(\.\w{1,4})*$"
)
_OTHER_FILE = re.compile(
    rf"(?i)(?<![a-z])(api|{_LIBRARY}|markers?|roctx|regions?|domain|memory|allocations?)_(stats|summary)"
)
# Names of the kernels' file in rocprofv3's and `rocpd summary`'s output, by what all of that output has.
_KERNELS_OF = {"_stats": "kernel", "_summary": "kernels"}


def read(source: Source) -> Trace | None:
    tables = [table for table in source.view(survey).tables if _is_statistics(table)]
    if not tables:
        return None
    tool = "rocprofv3" if tables[0].has("minns") else "rocprof"
    trace = Trace(source.path, f"{tool} statistics", "amd")
    seen: list[pl.DataFrame] = []
    other = None
    for table in tables:
        totals = read_totals(table, table.locate(_COLUMNS))
        if kind := _other_kind(totals.rows["raw_name"], source.path):
            other = kind
        elif not any(totals.rows.equals(rows) for rows in seen):
            seen.append(totals.rows)
            trace.rejected_rows += totals.rejected
            trace.warnings += totals.warnings
            trace.resolution_ns = max(trace.resolution_ns, totals.resolution_ns)
    if not seen:
        raise NoKernelsError(
            source.path,
            f"no kernel timings in this file: it holds rocprof's statistics of {other}. "
            "Kernels are in *.stats.csv, *_kernel_stats.csv or *kernels_summary.csv",
        )
    rows = pl.concat(seen, how="diagonal")
    is_copy = pl.col("raw_name").str.contains(ROCM_COPY)
    copies = rows.filter(is_copy).rename({"total_ns": "duration_ns"})
    trace.summary = conform(rows.filter(~is_copy), SUMMARY)
    trace.transfers = conform(copies.with_columns(directions(copies["raw_name"])), TRANSFERS)
    if (count := sum(not rows.filter(~is_copy).is_empty() for rows in seen)) > 1:
        trace.warnings.append(f"It holds {count} different kernel tables, added up as ranks of one run.")
    return trace


def _is_statistics(table: Table) -> bool:
    named = table.find("name", "kernelname") is not None and not table.has("domain")
    is_rocpd = table.has("duration") and table.find("percent", "average") is not None
    return named and table.has("calls") and (table.has("totaldurationns") or is_rocpd)


def _other_kind(names: pl.Series, path: Path) -> str | None:
    """What the rows are, if neither kernels nor copies."""
    # A marker or a host function can have any name, even a kernel's or a copy's.
    if _MARKER_FILE.search(path.name):
        return "markers or host functions"
    if names.is_empty() or names.str.contains(_SURELY_KERNEL).any() or names.str.contains(ROCM_COPY).all():
        return None
    if names.str.contains(_DOMAIN).all() or names.is_in(["KERNEL_DISPATCH", "KERNELS"]).any():
        return "whole domains"
    if names.str.contains(_ALLOCATION).all():
        return "allocations"
    if names.str.contains(_SURELY_API).any():
        return "host API calls"
    if names.str.contains(_LIKE_API).all() and not _KERNEL_FILE.search(path.name):
        return "host API calls"
    if names.str.contains(r"\(.*\*.*\)$").any():
        return None
    if _OTHER_FILE.search(path.name):
        return "host API calls or allocations"
    kernels = _kernels_beside(path)
    return kernels and f"something else, going by its name and by {kernels} beside it"


def _kernels_beside(path: Path) -> str | None:
    """The profilers write a file for each category that they traced, of which there is no fixed list."""
    for table, kernels in _KERNELS_OF.items():
        stem, found, ending = path.name.rpartition(table)
        if found and not re.search(r"(?i)kernels?(_?\d+)?$", stem):
            prefixes = ["", *(stem[: at + 1] for at, letter in enumerate(stem) if letter == "_")]
            siblings = (path.with_name(f"{prefix}{kernels}{table}{ending}") for prefix in prefixes)
            return next((sibling.name for sibling in siblings if sibling.is_file()), None)
    return None

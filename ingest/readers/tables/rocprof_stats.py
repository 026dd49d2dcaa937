"""Statistics of rocprof v1, rocprofv3 and `rocpd summary`. Kernels, copies and API calls share a header."""

import re

import polars as pl

from kernelwatch.ingest.errors import NoKernelsError
from kernelwatch.ingest.readers.directions import directions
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
_COPY = (
    r"(?i)^(async-copy|FillBuffer|Copy(Host|Device|Buffer|Image)To(Host|Device|Buffer|Image)(2D|Rect)?"
    r"|(MEMORY_COPY_)?(HOST|DEVICE)_TO_(HOST|DEVICE)|MEMORY_COPY_NONE)$"
)
_DOMAIN = r"(?i)^(KERNEL_DISPATCH|MEMORY_COPY|MEMORY_ALLOCATION|SCRATCH_MEMORY|(HIP|HSA|MARKER|RCCL)\w*_API)$"
_SURELY_API = (
    r"(?i)^(__hip(Register|Push|Pop)\w+|hsa_(amd|signal|queue|agent|system|executable)_\w+"
    r"|hip(Malloc|Free|Memcpy|MemcpyAsync|(Module)?LaunchKernel|(Device|Stream|Event)Synchronize))$"
)
_LIKE_API = (
    r"^((hip|nccl|roctx|rocDec|rocJpeg)[A-Z][A-Za-z0-9]*|hsa_\w+|(MEMORY_ALLOCATION|SCRATCH_MEMORY)_\w+)$"
)
_SURELY_KERNEL = r"\.kd[\])]?$|^_Z|^__amd_rocclr_|^__omp_offloading_|^void "
_KERNEL_FILE = re.compile(r"(?i)kernel|\.stats\.")
_OTHER_FILE = re.compile(r"(?i)(api|hip|hsa|kfd|marker|roctx|domain|memory)_stats|regions?_summary")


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
        if kind := _other_kind(totals.rows["raw_name"], source.path.name):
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
            "Kernels are in *.stats.csv or *_kernel_stats.csv",
        )
    rows = pl.concat(seen, how="diagonal")
    is_copy = pl.col("raw_name").str.contains(_COPY)
    copies = rows.filter(is_copy).rename({"total_ns": "duration_ns"})
    trace.summary = conform(rows.filter(~is_copy), SUMMARY)
    trace.transfers = conform(copies.with_columns(directions(copies["raw_name"])), TRANSFERS)
    if (count := sum(not rows.filter(~is_copy).is_empty() for rows in seen)) > 1:
        trace.warnings.append(f"It holds {count} different kernel tables, added up as ranks of one run.")
    return trace


def _is_statistics(table: Table) -> bool:
    named = table.find("name", "kernelname") is not None and not table.has("domain")
    return named and (table.has("calls", "totaldurationns") or table.has("calls", "duration", "percent"))


def _other_kind(names: pl.Series, file_name: str) -> str | None:
    """What the rows are, if neither kernels nor copies. The file's name settles only what they leave open."""
    if names.is_empty() or names.str.contains(_SURELY_KERNEL).any() or names.str.contains(_COPY).all():
        return None
    if names.str.contains(_DOMAIN).all() or (names == "KERNEL_DISPATCH").any():
        return "whole domains"
    if names.str.contains(_SURELY_API).any():
        return "host API calls"
    if _OTHER_FILE.search(file_name) and not names.str.contains(r"\(.*\*.*\)$").any():
        return "host API calls or markers"
    is_api = names.str.contains(_LIKE_API).all() and not _KERNEL_FILE.search(file_name)
    return "host API calls" if is_api else None

"""The output of `nsys stats`. Its reports overlap, so one kind is chosen for kernels and one for copies."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from kernelwatch.ingest.readers.source import Source
from kernelwatch.ingest.readers.tables.delimited import DelimitedTable
from kernelwatch.ingest.readers.tables.nsys_reports import read_report, read_sizes
from kernelwatch.ingest.readers.tables.survey import survey
from kernelwatch.ingest.trace import TRANSFERS, Trace, conform

Measure = Callable[[Trace], tuple[int, float]]


def read(source: Source) -> Trace | None:
    tables = source.view(survey).tables
    for table in tables:
        if isinstance(table, DelimitedTable) and not table.has("kernelname", "id"):
            table.among_output = True
    reports = [report for table in tables if (report := read_report(table))]
    kernels, copies = _best_kind(reports, _kernel_totals), _best_kind(reports, _copy_totals)
    torn = [report for report in reports if report.rejected_rows and report.format != "nsys memory summary"]
    used = list({id(report): report for report in (*(kernels or torn), *copies)}.values())
    if not used:
        return None
    trace = replace(
        used[0],
        gpus=list(dict.fromkeys(gpu for report in reports for gpu in report.gpus)),
        resolution_ns=max(report.resolution_ns for report in kernels or used),
        rejected_rows=sum(report.rejected_rows for report in used),
        warnings=list(dict.fromkeys(warning for report in used for warning in report.warnings)),
    )
    if len(kernels) > 1:
        ranks = [own.launches.with_columns(pid=pl.lit(n, pl.UInt32)) for n, own in enumerate(kernels)]
        trace.launches = pl.concat(ranks)
        trace.summary = pl.concat(report.summary for report in kernels)
        trace.graphs = pl.concat(report.graphs for report in kernels)
        warning = f"It holds {len(kernels)} different kernel tables, added up as ranks of one run."
        trace.warnings.append(warning)
    if copies:
        sizes = [size for table in tables if (size := read_sizes(table)) is not None]
        trace.transfers = _with_bytes(pl.concat(report.transfers for report in copies), sizes)
    if cut := _cut_names(trace):
        trace.warnings.append(
            f"nsys cut {cut} kernel names short, so different kernels can look alike. "
            "Use `nsys stats -f csv` or the SQLite export."
        )
    return trace


def _best_kind(reports: list[Trace], measure: Measure) -> list[Trace]:
    """The different tables of the kind that holds most. Among equals: whole names, then most detail."""
    kinds: dict[str, list[Trace]] = {}
    for report in sorted(reports, key=lambda report: (_cut_names(report) > 0, report.resolution_ns)):
        if measure(report)[0]:
            kind = kinds.setdefault(report.format, [])
            if not any(_same(report, other, measure) for other in kind):
                kind.append(report)

    def merit(kind: list[Trace]) -> tuple[int, bool, bool, float, bool]:
        first = kind[0]
        calls = sum(measure(report)[0] for report in kind)
        timed = first.format == "nsys GPU trace"
        pools_kernels = measure is _kernel_totals and timed and _cut_names(first) > 0
        return calls, not pools_kernels, timed, -first.resolution_ns, first.format.endswith("by grid")

    return max(kinds.values(), key=merit, default=[])


def _same(one: Trace, other: Trace, measure: Measure) -> bool:
    (calls, total), (other_calls, other_total) = measure(one), measure(other)
    rows = one.summary.height + one.launches.height + one.transfers.height
    rounding = max(one.resolution_ns, other.resolution_ns) - 1
    return calls == other_calls and abs(total - other_total) <= rounding * rows


def _kernel_totals(report: Trace) -> tuple[int, float]:
    calls = report.launches.height + report.graphs.height + int(report.summary["calls"].sum())
    return calls, float(report.launches["duration_ns"].sum()) + float(report.summary["total_ns"].sum())


def _copy_totals(report: Trace) -> tuple[int, float]:
    return int(report.transfers["calls"].fill_null(1).sum()), float(report.transfers["duration_ns"].sum())


def _cut_names(report: Trace) -> int:
    names = pl.concat([report.launches["raw_name"].unique().cast(pl.String), report.summary["raw_name"]])
    return int(names.str.ends_with("…").sum())


def _with_bytes(transfers: pl.DataFrame, sizes: list[pl.DataFrame]) -> pl.DataFrame:
    """Totals by time get the bytes of the totals by size, where both count the same copies."""
    if not sizes or not transfers["start_ns"].is_null().all():
        return transfers
    by_direction = transfers.group_by(pl.col("direction").cast(pl.String), maintain_order=True)
    times = by_direction.agg(pl.col("calls", "duration_ns").sum())
    moved = pl.concat(sizes).group_by("direction").agg(pl.col("calls", "bytes").sum())
    return conform(times.join(moved, on=["direction", "calls"], how="left", maintain_order="left"), TRANSFERS)

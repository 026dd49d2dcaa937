"""Nsight Compute's CSV: the details page has a row for each metric, the raw page a column."""

import polars as pl

from kernelwatch.ingest.errors import DamagedFileError, NoKernelsError
from kernelwatch.ingest.gpu import Gpu
from kernelwatch.ingest.readers.source import Source
from kernelwatch.ingest.readers.tables import numbers
from kernelwatch.ingest.readers.tables.delimited import DelimitedTable
from kernelwatch.ingest.readers.tables.survey import survey
from kernelwatch.ingest.readers.tables.table import key_of
from kernelwatch.ingest.trace import LAUNCHES, Trace, conform

_LAUNCH = {
    "id": ("id",),
    "raw_name": ("kernelname",),
    "pid": ("processid",),
    "stream": ("stream",),
    "device": ("device",),
    "grid": ("gridsize",),
    "block": ("blocksize",),
    "cc": ("cc",),
}
_METRIC = {"metric": ("metricname",), "unit": ("metricunit",), "value": ("metricvalue",)}
_METRICS = {
    "duration_ns": ("gpu__time_duration.sum", "Duration", "gpu__time_duration.avg"),
    "registers": ("launch__registers_per_thread", "Registers Per Thread"),
    "static": ("launch__shared_mem_per_block_static", "Static Shared Memory Per Block"),
    "dynamic": ("launch__shared_mem_per_block_dynamic", "Dynamic Shared Memory Per Block"),
    "sms": ("device__attribute_multiprocessor_count", "# SMs"),
    "model": ("device__attribute_display_name",),
}
_METRIC_KEYS = {name: [key_of(label) for label in labels] for name, labels in _METRICS.items()}
_FACTORS = {**numbers.NANOSECONDS, **numbers.BYTES}


def read(source: Source) -> Trace | None:
    tables = [
        table
        for table in source.view(survey).tables
        if isinstance(table, DelimitedTable)
        and table.has("id", "kernelname")
        and table.find("metricvalue", "metricname", "processid", "cc", *_METRIC_KEYS["duration_ns"][::2])
        is not None
    ]
    if not tables:
        return None
    trace = Trace(source.path, "Nsight Compute CSV", "nvidia", timing="ncu")
    # The two pages of one report list the same launches.
    rows = pl.concat((_launches(table, trace) for table in tables), how="diagonal")
    if len(tables) > 1:
        launch = pl.selectors.by_name("id", "pid", "raw_name", require_all=False)
        rows = rows.unique(launch, maintain_order=True)
    timed = rows.filter(pl.col("duration_ns") >= 0, pl.col("raw_name").is_not_null())
    trace.rejected_rows += rows.height - timed.height
    timed = numbers.with_axes(timed).with_columns(
        numbers.whole(timed[name]) for name in ("pid", "stream", "device") if name in timed.columns
    )
    trace.launches = conform(timed.with_columns(shared_bytes=pl.col("static") + pl.col("dynamic")), LAUNCHES)
    trace.gpus = _gpus(timed)
    return trace


def _launches(table: DelimitedTable, trace: Trace) -> pl.DataFrame:
    table.among_output = True
    launch = table.locate(_LAUNCH)
    metrics = _details(table, launch) if table.locate(_METRIC) else _raw(table, launch)
    trace.rejected_rows += table.rejected
    keys = [name for name in ("id", "pid") if name in launch]
    rows = metrics.select(*launch).unique(keys, maintain_order=True)
    for name, spellings in _METRIC_KEYS.items():
        cells = metrics.filter(pl.col("metric").is_in(spellings)).unique(keys, keep="first")
        if name == "duration_ns" and cells.is_empty() and not table.rejected:
            raise NoKernelsError(
                trace.path,
                "no kernel timings in this file: Nsight Compute did not collect durations. "
                "Run ncu with --set basic or --metrics gpu__time_duration.sum",
            )
        values = cells if name == "model" else _in_base_units(cells, name == "duration_ns", trace)
        values = values.select(*keys, pl.col("value").alias(name))
        rows = rows.join(values, on=keys, how="left", maintain_order="left")
    return rows


def _details(table: DelimitedTable, launch: dict[str, int]) -> pl.DataFrame:
    columns = table.locate(_METRIC)
    if missing := [
        f"Metric {part}" for part in ("Name", "Unit", "Value") if not table.has(f"metric{part.lower()}")
    ]:
        cause = f"this Nsight Compute table has no column {', '.join(missing)}"
        raise DamagedFileError(table.text.source.path, cause)
    columns |= launch
    table.optional_from = max(columns.values()) + 1
    key = pl.col("metric").str.to_lowercase().str.replace_all("[^a-z0-9]", "")
    return table.frame(columns).with_columns(key)


def _raw(table: DelimitedTable, launch: dict[str, int]) -> pl.DataFrame:
    table.optional_from = len(table.keys)
    units = table.first_row()
    present = table.locate(_METRIC_KEYS) if table.find(*_METRIC_KEYS["duration_ns"]) is not None else {}
    if present and (len(units) < len(table.keys) or units[launch["id"]].strip()):
        raise DamagedFileError(table.text.source.path, "the row of units under the header is missing")
    cells = table.frame(launch | present)
    parts = [
        cells.select(
            *launch, metric=pl.lit(table.keys[at]), unit=pl.lit(units[at].strip()), value=pl.col(name)
        )
        for name, at in present.items()
    ]
    return pl.concat([pl.DataFrame(schema=dict.fromkeys([*launch, *_METRIC], pl.String)), *parts])


def _in_base_units(cells: pl.DataFrame, is_time: bool, trace: Trace) -> pl.DataFrame:
    """Each row has a unit of its own."""
    parts = [cells.clear().cast({"value": pl.Int64})]
    for (label,), rows in cells.partition_by("unit", as_dict=True).items():
        unit = str(label or "").lower().partition("/")[0]
        if is_time and unit not in numbers.NANOSECONDS:
            raise DamagedFileError(trace.path, f"a duration has the unknown unit {unit!r}")
        factor = _FACTORS.get(unit, 1)
        parts.append(rows.with_columns(numbers.scaled(rows["value"], factor)))
        if is_time:
            trace.resolution_ns = max(trace.resolution_ns, numbers.step(rows["value"], factor))
    return pl.concat(parts)


def _gpus(rows: pl.DataFrame) -> list[Gpu]:
    digits = pl.col("cc").str.extract_groups("^([0-9]+)[.,]?([0-9]?)").struct
    # A spreadsheet saves 9.0 as 9.
    arch = "sm_" + digits.field("1") + digits.field("2").replace("", "0")
    known = rows.select("model", "sms", arch=arch if "cc" in rows.columns else None)
    known = known.unique(maintain_order=True)
    gpus = [Gpu(model, arch, sms) for model, sms, arch in known.rows() if model or arch]
    return [gpu for gpu in gpus if gpu.compute_units] or gpus

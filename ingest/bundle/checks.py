"""What every run that a reader makes has in common, and one from a bundle must be shown to have."""

import hashlib
import re
from datetime import datetime
from functools import cache
from pathlib import Path

import polars as pl
import polars.selectors as cs

from kernelwatch.ingest import limits
from kernelwatch.ingest.bundle import manifest
from kernelwatch.ingest.bundle.manifest import BundleError, require_within
from kernelwatch.ingest.merging import run_of_figures
from kernelwatch.ingest.merging.statistics import no_scopes
from kernelwatch.ingest.run import Run, in_utc
from kernelwatch.ingest.store.run_tables import measured_tables

_NEVER_NULL = """kernel_index raw_name calls total_ns steady_ns mean_ns duration_ns rank ranks slowest_rank
    slowest_rank_ns ranges direction name value unit better watched resolution symbol instructions"""
_SIGNED = "start_ns", "value"
_KEYS = {"kernels": "kernel_index", "transfers": "direction", "metrics": "name"}
_LONG_TABLES = "launches", "shapes", "scopes"  # the others have at most a row for each name
_MOST_NAMES = 5 * limits.DISTINCT_KERNELS


@cache
def schemas() -> dict[str, pl.Schema]:
    tables = {**measured_tables(run_of_figures([], [])), "scopes": no_scopes()}
    return {name: table.schema for name, table in tables.items()}


def read_table(name: str, path: Path) -> pl.DataFrame:
    unread = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    if unread.collect_schema() != schemas()[name]:
        raise BundleError(f"its table {name} has other columns than this release writes")
    if name not in _LONG_TABLES and unread.select(pl.len()).collect().item() > _MOST_NAMES:
        raise BundleError(f"its table {name} has more than {_MOST_NAMES:,} rows")
    table = unread.collect()
    for column in table.iter_columns():
        if not _is_possible(column, is_key=_KEYS.get(name) == column.name):
            raise BundleError(f"its table {name} has an impossible value of {column.name}")
    return table


def _is_possible(column: pl.Series, *, is_key: bool = False) -> bool:
    if column.null_count() and column.name in _NEVER_NULL.split():
        return False
    if isinstance(column.dtype, pl.List):
        items = column.filter(column.list.len() > 0).explode()
        if isinstance(items.dtype, pl.Struct):  # which becomes a map
            keys = column.list.eval(pl.element().struct.field("key"))
            is_map = (keys.list.n_unique() == keys.list.len()).all()
            return is_map and _is_possible(keys) and _is_possible(items.struct.field("value").alias("calls"))
        return not items.null_count() and _is_possible(items)
    if column.dtype == pl.String:
        require_within(int(column.str.len_bytes().cast(pl.Int64).sum()), manifest.TEXT_BYTES, "its text has")
        if column.str.contains("\0", literal=True).any():
            return False
    elif column.dtype.is_numeric() and column.name not in _SIGNED:
        numbers = column.cast(pl.Float64)
        if (numbers < 0).any() or not numbers.sum() <= limits.SUM:
            return False
    return not is_key or column.is_unique().all()


def check_values(value: object) -> None:
    """Of JSON that has the right types: numbers must fit the store's, and texts its queries."""
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        for item in value:
            check_values(item)
    elif isinstance(value, str) and "\0" in value:
        raise BundleError("one of its texts has a null character")
    elif isinstance(value, int) and abs(value) > limits.SUM:
        raise BundleError("one of its numbers is too large")


def check_times(*times: datetime | None) -> None:
    try:
        for time in filter(None, times):
            in_utc(time)
    except OverflowError:
        raise BundleError("one of its times is off the calendar") from None


def check_run(run: Run) -> None:
    kernels = run.kernels
    if kernels.height > limits.DISTINCT_KERNELS:
        raise BundleError(f"a run has more than {limits.DISTINCT_KERNELS:,} kernels")
    if kernels["raw_name"].str.len_chars().gt(limits.NAME_LENGTH).any():
        raise BundleError(f"a kernel's name has more than {limits.NAME_LENGTH:,} characters")
    if kernels.is_empty() and run.metrics.is_empty():
        raise BundleError("a run has neither kernels nor figures")
    if (run.timing == "none") != (kernels.is_empty() and not run.graph_ns):
        raise BundleError("a run's way of timing does not fit its kernels")
    if not run.metrics["better"].is_in(["lower", "higher"]).all():
        raise BundleError("a figure is neither better when lower nor when higher")
    _check_tables_agree(run)
    for code in run.attachment.code:
        # It names a file, which all runs with that code share.
        digest = hashlib.sha256(code.listing.encode()).hexdigest()[:32]
        if code.fingerprint is not None and not re.fullmatch(rf"[\w.-]+:{digest}", code.fingerprint):
            raise BundleError(f"the fingerprint of {code.symbol!r:.80} does not fit its listing")


def _check_tables_agree(run: Run) -> None:
    sums = cs.by_name("calls", "total_ns")
    stated = run.kernels.select("kernel_index", sums)
    if stated["kernel_index"].to_list() != list(range(stated.height)) or not stated["calls"].gt(0).all():
        raise BundleError("a run's kernels are not numbered in order, or were never launched")
    for name, table in (("shapes", run.shapes), ("scopes", run.scopes)):
        if table is not None:
            summed = table.group_by("kernel_index").agg(sums.sum()).sort("kernel_index")
            if not (summed.equals(stated) and table["calls"].gt(0).all()):
                raise BundleError(f"a run's {name} do not add up to its kernels")
    if run.launches["kernel_index"].ge(stated.height).any():
        raise BundleError("a run has launches of a kernel that it does not list")

"""Imported runs, of which there can be too many for a folder each. A batch is one table with a row for each figure."""

import hashlib
import re
from collections.abc import Collection, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from kernelwatch.ingest.run import Group

if TYPE_CHECKING:
    import polars as pl

BATCH_PREFIX = "batch-"
BATCH_TABLE = "figures"
OF_THE_RUN = ("run_id", "benchmark", "runner", "variant", "revisions", "started_at", "ingested_at")
OF_THE_FIGURE = ("name", "value", "unit", "better", "watched", "resolution")
_IMPORTED_PREFIX = "h"  # for history, since an incident has the i


def is_imported(run_id: str) -> bool:
    return run_id.startswith(_IMPORTED_PREFIX)


def is_batch_id(name: str) -> bool:
    return bool(re.fullmatch(rf"{BATCH_PREFIX}\d+-[0-9a-f]+", name))


def imported_id(group: Group, revisions: dict[str, str], time: datetime) -> str:
    """Of the names alone, so that a run can gain a figure, or have one corrected, and stay the same run."""
    pairs = [text for pair in sorted(revisions.items()) for text in pair]
    names = "\0".join([*group, time.isoformat(), *pairs])
    return _IMPORTED_PREFIX + hashlib.sha256(names.encode()).hexdigest()[:15]


def batch_id(figures: "pl.DataFrame", earlier: Sequence[str]) -> str:
    """It sorts after the earlier ones, and is the same for two processes that import one file at once."""
    number = int(earlier[-1].split("-")[1]) + 1 if earlier else 1
    content = figures.select("run_id", *OF_THE_FIGURE).write_csv()
    return f"{BATCH_PREFIX}{number:06}-{hashlib.sha256(content.encode()).hexdigest()[:12]}"


def scan(folders: Sequence[Path]) -> "pl.LazyFrame":
    """All rows of these batches, each with the path of its own."""
    import polars as pl

    paths = [folder / f"{BATCH_TABLE}.parquet" for folder in folders]
    return pl.scan_parquet(paths, glob=False, hive_partitioning=False, include_file_paths="batch")


def in_force(rows: "pl.LazyFrame", run_ids: Collection[str]) -> "pl.DataFrame":
    """A run is as its first batch names it, and each of its figures as the last batch has it."""
    import polars as pl

    wanted = pl.LazyFrame({"run_id": list(run_ids)}, {"run_id": pl.String})
    ordered = rows.join(wanted, on="run_id", how="semi").sort("batch").collect()
    runs = ordered.unique("run_id", keep="first").select(OF_THE_RUN)
    figures = ordered.unique(["run_id", "name"], keep="last").select("run_id", *OF_THE_FIGURE)
    return runs.join(figures, on="run_id").sort(*Group._fields, "started_at", "run_id", "name")

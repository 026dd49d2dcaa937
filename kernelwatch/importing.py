"""Storing a sheet of earlier results. Either all that is new in it is stored, or nothing."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import polars as pl

from kernelwatch.admission import TracedGroups
from kernelwatch.ingest.errors import InputError
from kernelwatch.ingest.history.figures import GROUP, read_history
from kernelwatch.ingest.history.options import SheetOptions
from kernelwatch.ingest.history.runs import LONGEST_PAUSE
from kernelwatch.ingest.history.sheet import quoted
from kernelwatch.ingest.run import Group, in_utc
from kernelwatch.ingest.store.batches import OF_THE_FIGURE, OF_THE_RUN, imported_id, is_imported
from kernelwatch.ingest.store.dates import doubt_about
from kernelwatch.ingest.store.repairs import Repaired, Repairs
from kernelwatch.monitors.evidence.formatting import counted
from kernelwatch.workspace import Workspace, log

_FIGURE = ["run_id", "name"]
_MOST_SHOWN = 5  # corrections


class Imported(NamedTuple):
    """How many of the sheet's runs and values there are, and how many of those changed the store."""

    runs: int
    values: int
    new_runs: int
    new_values: int
    corrected_values: int


def import_history(workspace: Workspace, path: Path, options: SheetOptions) -> Imported:
    """Warnings are logged. The catalog catches up when it is next opened."""
    history, record, now = read_history(path, options), workspace.record, in_utc(datetime.now(UTC))
    repaired = Repairs(record).in_force() if record.exists() else {}
    states = [state for run_id, state in repaired.items() if is_imported(run_id)]
    sheet = _with_arrivals(_as_first_named(history.figures, states), now)
    stored, batch_ids = sheet.clear(), record.sound_batch_ids()
    if batch_ids:
        stored = record.imported_figures(batch_ids, record.imported_ids(batch_ids))
        sheet = _as_first_timed(sheet, stored)
    fresh = sheet.join(stored, [*_FIGURE, "value", "unit", "better"], "anti", maintain_order="left")
    corrected = fresh.join(stored, _FIGURE, suffix="_before", maintain_order="left")
    new_runs = fresh.join(stored, "run_id", "anti").unique("run_id").sort("line")
    _require_no_lost_kernels(workspace, path, new_runs)
    if fresh.height:
        record.add_batch(fresh.select(*OF_THE_RUN, *OF_THE_FIGURE))
    removed = [state.original.id for state in states if state.removal]
    if history.ignored:
        log.info(f"{path}: ignored {counted(len(history.ignored), 'column')}: {quoted(history.ignored)}")
    for warning in (
        *history.warnings,
        *_corrections(corrected),
        *_doubts(new_runs, now),
        *_redated(sheet, new_runs, stored.filter(~pl.col("run_id").is_in(removed))),
        *_still_removed(sheet, removed),
    ):
        log.warning(f"{path}: {warning}")
    new_values = fresh.height - corrected.height
    return Imported(sheet["run_id"].n_unique(), sheet.height, new_runs.height, new_values, corrected.height)


def _as_first_named(figures: pl.DataFrame, states: list[Repaired]) -> pl.DataFrame:
    """A run that was amended is the same run in a sheet that has been put right too."""
    former = {
        imported_id(item.group, item.revisions, item.started_at): item.run_id
        for item in (state.present for state in states if state.amendments)
        if item.started_at
    }
    renamed = figures.with_columns(pl.col("run_id").replace(former))
    return renamed.unique(_FIGURE, keep="last", maintain_order=True)


def _as_first_timed(sheet: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """A run has the time of its first row, and stays the same run in a sheet that has more or fewer of its rows."""
    new, absent = sheet.join(stored, "run_id", "anti"), stored.join(sheet, "run_id", "anti")
    if new.is_empty() or absent.is_empty():
        return sheet
    start, was = pl.col("started_at"), pl.col("was")

    def runs(figures: pl.DataFrame, *columns: str) -> pl.DataFrame:
        contents = pl.struct("name", "value").hash().alias("figures")
        named = figures.group_by("run_id", *GROUP).agg(_revisions_text(), pl.first(*columns), contents)
        return named.sort("started_at")

    earlier = runs(absent, "started_at").rename({"run_id": "stored", "started_at": "was", "figures": "had"})
    pairs = runs(new, "started_at", "ended_at").sort("ended_at")
    pairs = pairs.join_asof(
        earlier, left_on="ended_at", right_on="was", by=[*GROUP, "revisions"], check_sortedness=False
    )
    figures, had = pl.col("figures").list, pl.col("had").list
    is_its_end = (figures.set_difference("had").list.len() == 0) & (figures.len() < had.len())
    same = pairs.filter((was >= start) | (is_its_end & (start - was <= LONGEST_PAUSE)))
    same = same.unique("stored", keep="first", maintain_order=True).select("run_id", "stored", "was")
    return (
        sheet.join(same, "run_id", "left", maintain_order="left")
        .with_columns(run_id=pl.coalesce("stored", "run_id"), started_at=pl.coalesce(was, start))
        .drop("stored", "was")
    )


def _revisions_text() -> pl.Expr:
    return pl.col("revisions").first().list.eval(pl.element().struct["value"]).list.join(" ")


def _with_arrivals(figures: pl.DataFrame, now: datetime) -> pl.DataFrame:
    """Runs with one time are judged in the order of their arrival, so that must be the order of the sheet."""
    time, line = pl.col("started_at"), pl.col("line")
    runs = figures.unique("run_id", keep="first", maintain_order=True)
    is_newest_first = (time.first() > time.last()).over(GROUP)
    runs = runs.sort(pl.when(is_newest_first).then(-line).otherwise(line))
    earlier = pl.col("run_id").cum_count().over(*GROUP, "started_at") - 1
    arrivals = runs.select("run_id", ingested_at=now + pl.duration(microseconds=earlier))
    return figures.join(arrivals, "run_id", maintain_order="left")


def _require_no_lost_kernels(workspace: Workspace, path: Path, new_runs: pl.DataFrame) -> None:
    if new_runs.is_empty() or not workspace.record.run_ids():
        return
    with workspace.open() as db:
        traced = TracedGroups.load(db)
    for line, time, *names in new_runs.select("line", "started_at", *GROUP).iter_rows():
        if objection := traced.objection(Group(*names), time):
            remedy = "import only older rows, or give these another variant"
            raise InputError(path, f"line {line}: {objection}; {remedy}")


def _corrections(corrected: pl.DataFrame) -> Iterator[str]:
    def said(row: dict[str, object], suffix: str) -> str:
        better = f", {row[f'better{suffix}']} is better" if row["better"] != row["better_before"] else ""
        return f"{row[f'value{suffix}']:.15g} {row[f'unit{suffix}']}".rstrip() + better

    for row in corrected.head(_MOST_SHOWN).iter_rows(named=True):
        change = f"was {said(row, '_before')}, and is now {said(row, '')}"
        yield f"line {row['line']}: {row['name']!r} of {row['run_id']} {change}"


def _doubts(new_runs: pl.DataFrame, now: datetime) -> Iterator[str]:
    for line, time in new_runs.top_k(1, by="started_at").select("line", "started_at").rows():
        if doubt := doubt_about(time, now):
            yield f"line {line}: {doubt}"


def _redated(sheet: pl.DataFrame, new_runs: pl.DataFrame, stored: pl.DataFrame) -> Iterator[str]:
    """A spreadsheet that saves its times without their seconds makes new runs of old ones."""

    def contents(figures: pl.DataFrame) -> pl.DataFrame:
        figure = pl.struct("name", "value").hash()
        return figures.group_by("run_id", *GROUP).agg(_revisions_text(), figures=figure.bitwise_xor())

    absent = stored.join(sheet, "run_id", "anti")
    if absent.is_empty() or new_runs.is_empty():
        return
    same = [*GROUP, "revisions", "figures"]
    twins = contents(sheet.join(new_runs, "run_id", "semi")).join(contents(absent).unique(same), same)
    for run in new_runs.join(twins, "run_id", maintain_order="left").head(1).iter_rows(named=True):
        yield (
            f"line {run['line']}: only its time differs from that of {run['run_id_right']}, and so for "
            f"{counted(twins.height, 'new run')} in all; if they are the same runs, `kernelwatch remove` one of each"
        )


def _still_removed(sheet: pl.DataFrame, removed: list[str]) -> Iterator[str]:
    if count := sheet.filter(pl.col("run_id").is_in(removed))["run_id"].n_unique():
        yield f"what was removed stays so ({counted(count, 'run')}); `kernelwatch remove --undo` takes that back"

"""The public Python interface. Whatever is here must keep working in every later release."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any

import duckdb
import msgspec
import polars as pl

from kernelwatch import repairs
from kernelwatch.arguments import (
    as_choice,
    as_filters,
    as_inputs,
    as_optional_text,
    as_path,
    as_revisions,
    as_runs,
    as_side,
    as_text,
    as_texts,
    as_time,
)
from kernelwatch.compare import compare_named
from kernelwatch.config import Config
from kernelwatch.gate import judge_request, read_request
from kernelwatch.importing import import_history
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.history.options import DateOrder, DecimalMark, SheetOptions
from kernelwatch.ingest.identity import KernelNamer, Sighting
from kernelwatch.ingest.merging.statistics import no_scopes
from kernelwatch.ingest.run import DEFAULT_NAME
from kernelwatch.ingest.store.guard import last_statement
from kernelwatch.ingest.store.repairs import Correction, Item
from kernelwatch.ingest.store.results import as_frame
from kernelwatch.intake import Intake
from kernelwatch.lookup import groups_matching
from kernelwatch.monitors.comparing.suite import Standing, as_records
from kernelwatch.monitors.findings.finding import load_findings
from kernelwatch.selection import Selection
from kernelwatch.triage import incidents_of
from kernelwatch.workspace import Workspace

PathName = str | os.PathLike[str]
Texts = str | Iterable[str]


@dataclass(frozen=True)
class Reading:
    """One run. The frames have the columns of the SQL tables, without `run_id`."""

    kernels: pl.DataFrame
    launches: pl.DataFrame
    transfers: pl.DataFrame
    metrics: pl.DataFrame
    gpu: str | None
    calls: int
    total_ns: int
    idle_ns: int | None
    rejected_rows: int
    warnings: list[str]
    scopes: pl.DataFrame = field(default_factory=pl.DataFrame)
    """As `scope_stats`. Empty if the trace has neither ranges nor operators."""


def read(path: PathName) -> Reading:
    """Read a trace file, or a run's folder, without storing it."""
    run = Workspace(Config.model_validate({})).read([as_path("path", path)])
    sightings = run.kernels.select("raw_name", "calls", "total_ns", "registers", "block_size").rows()
    names = KernelNamer("", []).name_run([Sighting(*row) for row in sightings])
    kernels = run.kernels.select(pl.Series("kernel", names, pl.String), pl.all())
    both_names = kernels.select(pl.col("kernel", "raw_name").cast(pl.Categorical))
    return Reading(
        kernels=kernels,
        launches=both_names[run.launches["kernel_index"]].hstack(run.launches.drop("kernel_index")),
        transfers=run.transfers,
        metrics=run.metrics,
        gpu=str(run.gpu) if run.gpu.is_known else None,
        calls=run.calls,
        total_ns=run.total_ns,
        idle_ns=run.idle_ns,
        rejected_rows=run.rejected_rows,
        warnings=run.warnings,
        scopes=_named_scopes(no_scopes() if run.scopes is None else run.scopes, kernels),
    )


def _named_scopes(scopes: pl.DataFrame, kernels: pl.DataFrame) -> pl.DataFrame:
    names = kernels.select("kernel", "raw_name")[scopes["kernel_index"]]
    return names.with_columns(range=scopes["ranges"].list.last()).hstack(scopes)


class Store:
    """A store, found as on the command line. It holds nothing open between calls."""

    def __init__(self, path: PathName | None = None, *, config: PathName | None = None) -> None:
        self._workspace = Workspace.load(
            as_path("path", path) if path else None, as_path("config", config) if config else None
        )

    def ingest(
        self,
        paths: PathName | Iterable[PathName],
        *,
        benchmark: str,
        runner: str = DEFAULT_NAME,
        variant: str = DEFAULT_NAME,
        revision: str | Mapping[str, str] | None = None,
        time: datetime | date | str | None = None,
        labels: Mapping[str, str] | None = None,
        log: PathName | None = None,
        code: PathName | Iterable[PathName] = (),
        node: str | None = None,
        counters: PathName | Iterable[PathName] = (),
        telemetry: PathName | Iterable[PathName] = (),
    ) -> str:
        """Store the paths as one run, and return its id. `node` takes the place of the trace's host."""
        group = {"runner": as_text("runner", runner), "variant": as_text("variant", variant)}
        names = {"benchmark": as_text("benchmark", benchmark), "node": node}
        names |= {key: name for key, name in group.items() if name != DEFAULT_NAME}  # a bundle keeps its own
        files = {"paths": paths, "log": log, "code": code, "counters": counters, "telemetry": telemetry}
        return self.ingest_many([{**names, **files, "revision": revision, "time": time, "labels": labels}])[0]

    def ingest_many(self, runs: Iterable[PathName | Mapping[str, Any]], **shared: Any) -> list[str]:
        """Store many runs, judge them once at the end, and return their ids.

        Each is a path, a bundle, or a dictionary of the arguments of `ingest`. `shared` are arguments for all.
        At a run that cannot be used it raises, and those before it stay stored.
        """
        intake, run_ids = Intake(self._workspace), []
        for run in as_runs(runs):
            paths, inputs = as_inputs(shared | run)
            run_ids += [intake.add(*named)[0] for named in inputs.read(self._workspace, paths)]
        intake.finish()
        return run_ids

    def import_csv(
        self,
        path: PathName,
        *,
        dates: str | None = None,
        decimal: str | None = None,
        encoding: str | None = None,
        revision_name: str | None = None,
    ) -> dict[str, int]:
        """As `import` does. Returns how many runs and values the sheet has, and how many of them were new."""
        options = SheetOptions(
            as_choice("dates", dates, DateOrder),
            as_choice("decimal", decimal, DecimalMark),
            as_optional_text("encoding", encoding),
            as_optional_text("revision_name", revision_name),
        )
        return import_history(self._workspace, as_path("path", path), options)._asdict()

    def gate(
        self,
        paths: PathName | Iterable[PathName],
        *,
        benchmark: str,
        runner: str | None = None,
        variant: str | None = None,
        base: str | None = None,
        log: PathName | None = None,
        code: PathName | Iterable[PathName] = (),
        node: str | None = None,
        counters: PathName | Iterable[PathName] = (),
        telemetry: PathName | Iterable[PathName] = (),
    ) -> list[dict[str, Any]]:
        """As `gate --format json` prints them. It has failed if any has `regression` set.

        It is an error that there is no history, or that the run could not be judged.
        """
        names = {"benchmark": benchmark, "runner": runner, "variant": variant, "node": node}
        files = {"paths": paths, "log": log, "code": code, "counters": counters, "telemetry": telemetry}
        request = read_request(self._workspace, *as_inputs(names | files), as_optional_text("base", base))
        return _records([judge_request(self._workspace, request)], request.question.name)

    def compare(
        self,
        before: PathName,
        after: PathName,
        *,
        benchmark: str | None = None,
        runner: str | None = None,
        variant: str | None = None,
    ) -> list[dict[str, Any]]:
        """As `compare --format json` prints them. It has failed if any has `regression` set.

        If none has, and some runs could not be judged, that is an error.
        """
        sides = as_side("before", before), as_side("after", after)
        standings = compare_named(self._workspace, *sides, as_filters(benchmark, runner, variant))
        return _records(standings, sides[1])

    def sql(self, query: str) -> pl.DataFrame:
        """The result of a read-only query."""
        query = as_text("query", query)
        with self._workspace.open() as db:
            try:
                return as_frame(db.connection.sql(last_statement(db, query, self._workspace.record.root)))
            except duckdb.Error as error:
                raise KernelwatchError(str(error)) from error

    def findings(
        self,
        *,
        closed: bool = False,
        benchmark: str | None = None,
        runner: str | None = None,
        variant: str | None = None,
    ) -> list[dict[str, Any]]:
        """As `check --format json` prints them, worst first; with `closed`, as `check --all` does."""
        with self._workspace.open() as db:
            groups = groups_matching(db, as_filters(benchmark, runner, variant))
            return [
                msgspec.to_builtins(own) for own in load_findings(db, closed=closed) if own.group in groups
            ]

    def incidents(
        self,
        *,
        closed: bool = False,
        owner: str | None = None,
        benchmark: str | None = None,
        runner: str | None = None,
        variant: str | None = None,
    ) -> list[dict[str, Any]]:
        """As `incidents --format json` prints them; with `closed`, as `incidents --all` does."""
        filters, owner = as_filters(benchmark, runner, variant), as_optional_text("owner", owner)
        return [
            msgspec.to_builtins(own) for own in incidents_of(self._workspace, filters, owner, closed=closed)
        ]

    def exclude(
        self,
        runs: Texts = (),
        *,
        revision: Texts = (),
        benchmark: str | None = None,
        runner: str | None = None,
        variant: str | None = None,
        note: str | None = None,
        undo: bool = False,
    ) -> list[str]:
        """As the command does. Returns the runs' ids."""
        selection = _selection(runs, revision, benchmark, runner, variant)
        return _run_ids(
            repairs.exclude(self._workspace, selection, as_optional_text("note", note), undo=undo)
        )

    def remove(
        self,
        runs: Texts = (),
        *,
        revision: Texts = (),
        benchmark: str | None = None,
        runner: str | None = None,
        variant: str | None = None,
        note: str | None = None,
        undo: bool = False,
    ) -> list[str]:
        """As the command does. Returns the runs' ids."""
        selection = _selection(runs, revision, benchmark, runner, variant)
        return _run_ids(repairs.remove(self._workspace, selection, as_optional_text("note", note), undo=undo))

    def removed(
        self, *, benchmark: str | None = None, runner: str | None = None, variant: str | None = None
    ) -> list[dict[str, Any]]:
        """As `runs --removed --format json` prints them."""
        runs = repairs.removed_runs(self._workspace, as_filters(benchmark, runner, variant))
        return [msgspec.to_builtins(run._asdict()) for run in runs]

    def amend(
        self,
        runs: Texts = (),
        *,
        benchmark: str | None = None,
        runner: str | None = None,
        variant: str | None = None,
        revision: str | Mapping[str, str] | None = None,
        time: datetime | date | str | None = None,
        from_benchmark: str | None = None,
        from_runner: str | None = None,
        from_variant: str | None = None,
        from_revision: Texts = (),
        note: str | None = None,
        undo: bool = False,
    ) -> list[str]:
        """As the command does. Returns the ids of the runs that changed."""
        filters = as_filters(from_benchmark, from_runner, from_variant, "from_")
        selection = Selection(as_texts("runs", runs), as_texts("from_revision", from_revision), filters)
        benchmark, runner, variant = as_filters(benchmark, runner, variant)
        revisions, time = as_revisions(revision), as_time(time)
        right = Correction(
            benchmark=benchmark,
            runner=runner,
            variant=variant,
            revisions=revisions,
            started_at=time,
        )
        changes = repairs.amend(self._workspace, selection, right, as_optional_text("note", note), undo=undo)
        return _run_ids(change.after for change in changes)


def _records(standings: Sequence[Standing], after: str) -> list[dict[str, Any]]:
    if standings[0].verdict == "not judged":
        raise KernelwatchError(f"{standings[0].group}: {after} could not be judged")
    return as_records(standings)


def _selection(runs: Texts, revision: Texts, benchmark: object, runner: object, variant: object) -> Selection:
    return Selection(
        as_texts("runs", runs), as_texts("revision", revision), as_filters(benchmark, runner, variant)
    )


def _run_ids(items: Iterable[Item]) -> list[str]:
    return [item.run_id for item in items if item.run_id]

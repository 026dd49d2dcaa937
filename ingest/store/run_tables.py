"""A run's id, and the Parquet tables of its folder in the record."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

import polars as pl

from kernelwatch.ingest.run import Provenance, Run, in_utc
from kernelwatch.ingest.store.repairs import Repaired

_TIME = pl.Datetime("us")
_PAIRS = pl.List(pl.Struct({"key": pl.String(), "value": pl.String()}))
_TEXT, _TEXTS, _COUNT, _FLAG = pl.String(), pl.List(pl.String()), pl.Int64(), pl.Boolean()


def identify(run: Run, provenance: Provenance) -> list[str]:
    """A run's id, which is a hash of its timings and its given names, and then the one that it had in 0.1.0.

    That release hashed the code too, which can now be added to a stored run.
    """
    run_id, code = _hashed(run, provenance, []), run.code.rows()
    return [run_id, _hashed(run, provenance, code)] if code else [run_id]


def _hashed(run: Run, provenance: Provenance, code: list[tuple[Any, ...]]) -> str:
    names = [
        provenance.group,
        sorted(provenance.revisions.items()),
        sorted(provenance.labels.items()),
        provenance.time and in_utc(provenance.time).isoformat(),
        provenance.collection_id,
    ]
    data = [
        sorted(run.kernels.select("raw_name", "calls", "total_ns").rows()),
        run.launches["start_ns"].min(),
        run.launches["start_ns"].max(),
        sorted(run.transfers.select("direction", "calls", "total_ns").rows()),
        sorted(run.metrics.select("name", "value").rows()),
        code,
    ]
    # The letter keeps engines that guess a partition's type from reading "12e45…" as a number.
    return "r" + hashlib.sha256(json.dumps([names, data]).encode()).hexdigest()[:15]


def amended_as(run: Run, provenance: Provenance, states: Iterable[Repaired]) -> str | None:
    """The id of a run with this data, if it was stored under other names and then amended to these."""
    time = provenance.time and in_utc(provenance.time)
    for state in states:
        original, present = state.original, state.present
        has_names = (present.group, present.revisions) == (provenance.group, provenance.revisions)
        if has_names and not state.removal and time in (None, present.started_at):
            # The record does not say whether a time was given or came from the trace.
            for given in original.started_at, None:
                former = replace(provenance, group=original.group, revisions=original.revisions, time=given)
                if original.run_id in identify(run, former):
                    return original.run_id
    return None


def run_tables(run: Run, provenance: Provenance, arrival: datetime) -> dict[str, pl.DataFrame]:
    cells: dict[str, tuple[Any, pl.DataType]] = {
        **{name: (value, _TEXT) for name, value in provenance.group._asdict().items()},
        "gpu": (str(run.gpu) if run.gpu.is_known else None, _TEXT),
        "gpu_name": (run.gpu.name, _TEXT),
        "gpu_arch": (run.gpu.arch, _TEXT),
        "compute_units": (run.gpu.compute_units, _COUNT),
        "revision": (next(iter(provenance.revisions.values()), None), _TEXT),
        "revisions": (_pairs(provenance.revisions), _PAIRS),
        "labels": (_pairs(provenance.labels), _PAIRS),
        "versions": (_pairs(run.versions), _PAIRS),
        "started_at": (in_utc(provenance.time or run.started_at or arrival), _TIME),
        "ingested_at": (in_utc(arrival), _TIME),
        "purpose": (provenance.purpose, _TEXT),
        "wrong_result": (provenance.wrong_result, _FLAG),
        "collection_id": (provenance.collection_id, _TEXT),
        "command": (provenance.command, _TEXT),
        "node": (provenance.node.strip() if provenance.node else run.node, _TEXT),
        "timing": (run.timing, _TEXT),
        "formats": (run.formats, _TEXTS),
        "legacy_vgpr": (run.legacy_vgpr, _FLAG),
        "ranks": (run.ranks, _COUNT),
        "launch_count": (run.calls, _COUNT),
        "kernel_ns": (run.total_ns, _COUNT),
        "span_ns": (run.span_ns, _COUNT),
        "idle_ns": (run.idle_ns, _COUNT),
        "graph_ns": (run.graph_ns, _COUNT),
        "rejected_rows": (run.rejected_rows, _COUNT),
        "warnings": ([text.encode(errors="replace").decode() for text in run.warnings], _TEXTS),
    }
    described = pl.DataFrame([pl.Series(name, [value], dtype) for name, (value, dtype) in cells.items()])
    return {"run": described, **measured_tables(run)}


def measured_tables(run: Run) -> dict[str, pl.DataFrame]:
    return {
        "kernels": run.kernels,
        "shapes": run.shapes,
        "launches": run.launches,
        "transfers": run.transfers,
        "metrics": run.metrics,
        "code": run.code,
        **({} if run.scopes is None else {"scopes": run.scopes}),
    }


def _pairs(mapping: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"key": key, "value": value} for key, value in mapping.items()]

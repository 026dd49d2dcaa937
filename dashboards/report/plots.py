"""Reading the points of many plots at once."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from kernelwatch.ingest.store.database import Database
from kernelwatch.monitors.measuring.kinds import Kind

Source = Literal["history", "values", "all kernels", "launches", "variants"]

_WANTED = """WITH wanted AS (
    SELECT p.*, t.run_id, t.slot - p.skip AS slot
    FROM (SELECT unnest(from_json($1, '[{"plot": "INT", "timeline": "INT", "skip": "INT", "kind": "VARCHAR",
        "subject": "VARCHAR", "reference": "VARCHAR"}]'), recursive := true)) p
    JOIN (SELECT unnest(from_json($2, '[{"timeline": "INT", "slot": "INT", "run_id": "VARCHAR"}]'),
        recursive := true)) t USING (timeline)
    WHERE t.slot >= p.skip)"""
_POINTS: dict[Source, str] = {
    "history": "SELECT plot, slot, value, baseline FROM wanted JOIN history USING (run_id, kind, subject)",
    "values": """SELECT plot, slot, value, NULL::DOUBLE AS baseline
        FROM wanted JOIN history USING (run_id, kind, subject)""",
    "all kernels": """SELECT plot, slot, sum(value) AS value, sum(baseline) AS baseline
        FROM wanted w JOIN history h ON h.run_id = w.run_id AND h.kind = 'kernel' GROUP BY ALL""",
    "launches": """SELECT plot, slot, sum(calls)::DOUBLE AS value, NULL::DOUBLE AS baseline
        FROM wanted w JOIN kernel_stats k ON k.run_id = w.run_id AND kernel = subject GROUP BY ALL""",
    "variants": """SELECT plot, slot, value, reference_value AS baseline
        FROM wanted JOIN variant_ratios USING (run_id, kind, subject, reference)""",
}
# What the tables of runs hold, before anything is capped or left out. Ranges and operators are only in runs' files.
_MEASURED = """SELECT plot, slot, sum(ns) / 1e9 AS measured FROM (
        SELECT plot, slot, total_ns AS ns FROM wanted w JOIN kernel_stats k
            ON k.run_id = w.run_id AND kernel = subject WHERE kind = 'kernel'
        UNION ALL SELECT plot, slot, total_ns FROM wanted w JOIN transfers t
            ON t.run_id = w.run_id AND direction = subject WHERE kind = 'transfer'
        UNION ALL SELECT plot, slot, if(kind = 'total', kernel_ns, idle_ns) FROM wanted JOIN runs USING (run_id)
            WHERE kind IN ('total', 'idle')
    ) GROUP BY ALL"""


class Plot(msgspec.Struct, omit_defaults=True):
    """A subject over the runs of a timeline, less the first `skip` of them."""

    timeline: int
    skip: int
    unit: str
    values: list[float | None]
    baselines: list[float | None]
    reference: str | None = None
    label: str | None = None  # what the values are, if not those of the subject
    kind: Kind | Literal["parts"] | None = None  # whose judged times the values are; None for a count
    measured: list[float | None] | None = None  # what SQL gives, wherever that is not the value


class Plots:
    """Plots are asked for one by one, and filled together."""

    def __init__(self) -> None:
        self.timelines: list[Sequence[str]] = []
        self._plots: list[Plot] = []
        self._wanted: dict[Source, list[object]] = {}

    def timeline(self, run_ids: Sequence[str]) -> int:
        self.timelines.append(run_ids)
        return len(self.timelines) - 1

    def ask(
        self,
        timeline: int,
        kind: Kind,
        subject: str,
        unit: str,
        *,
        skip: int = 0,
        source: Source = "history",
        reference: str | None = None,
        baseline: float | None = None,
        absent: float | None = None,
        label: str | None = None,
    ) -> Plot:
        """`baseline` stands wherever the source has none, and `absent` wherever it has no value."""
        length = len(self.timelines[timeline]) - skip
        place = {"plot": len(self._plots), "timeline": timeline, "skip": skip}
        wanted = {**place, "kind": kind, "subject": subject, "reference": reference}
        self._wanted.setdefault(source, []).append(wanted)
        values, baselines = [absent] * length, [baseline] * length
        judged = None if source == "launches" else kind
        self._plots.append(Plot(timeline, skip, unit, values, baselines, reference, label, judged))
        return self._plots[-1]

    def fill(self, db: Database) -> None:
        slots = [
            {"timeline": timeline, "slot": slot, "run_id": run_id}
            for timeline, run_ids in enumerate(self.timelines)
            for slot, run_id in enumerate(run_ids)
        ]
        for source, wanted in self._wanted.items():
            rounded = (f"list(printf('%.4g', {own})::DOUBLE)" for own in ("value", "baseline", "measured"))
            query = f"""{_WANTED} SELECT plot, list(slot), {", ".join(rounded)}
                FROM ({_POINTS[source]}) LEFT JOIN ({_MEASURED}) USING (plot, slot) GROUP BY plot"""
            for index, *columns in db.rows(query, _json(wanted), _json(slots)):
                plot = self._plots[index]
                for slot, value, baseline, measured in zip(*columns, strict=True):
                    plot.values[slot] = value
                    if baseline is not None:
                        plot.baselines[slot] = baseline
                    if plot.kind and measured not in (None, value):
                        plot.measured = plot.measured or [None] * len(plot.values)
                        plot.measured[slot] = measured


def _json(rows: object) -> str:
    return msgspec.json.encode(rows).decode()

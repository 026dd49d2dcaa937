"""What differs about one kernel or transfer between two runs."""

from collections.abc import Collection
from dataclasses import dataclass, fields

from kernelwatch.ingest.compiler_output import KernelCode, find_code
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.monitors.evidence.formatting import factor, number, quantity
from kernelwatch.monitors.evidence.resources import Footprint, explain_resources
from kernelwatch.monitors.findings.finding import Kind
from kernelwatch.monitors.measuring.runs import RunInfo

_RESOURCES = (
    "block_size",
    "registers",
    "accum_registers",
    "scalar_registers",
    "shared_bytes",
    "scratch_bytes",
    "wave_size",
)
_STATIC_LDS_FORMAT = "rocprofv3 kernel trace"
_UNEVEN_RANKS = 1.1
_NOTABLE = 1.01


@dataclass(frozen=True)
class KernelFacts:
    raw_name: str
    calls: int
    total_ns: int
    grid_size: int | None
    ranks: int
    slowest_rank: int
    slowest_rank_ns: int
    footprint: Footprint

    @property
    def unevenness(self) -> float:
        return self.slowest_rank_ns * self.ranks / self.total_ns if self.total_ns else 1


class Subjects:
    """The facts about some kernels, and all transfers, in some runs."""

    def __init__(self, db: Database, runs: Collection[RunInfo], kernels: Collection[str]) -> None:
        chosen = f"run_id IN {listed({run.run_id for run in runs})}"
        self._codes: dict[str, list[KernelCode]] = {}
        code_columns = ", ".join(field.name for field in fields(KernelCode))
        for run_id, *code in db.rows(f"SELECT run_id, {code_columns} FROM kernel_code WHERE {chosen}"):
            self._codes.setdefault(run_id, []).append(KernelCode(*code))
        # An alias can join two rows of a run. The heavier comes last, and stands for both.
        query = f"FROM kernel_stats WHERE {chosen} AND kernel IN {listed(set(kernels))} ORDER BY total_ns"
        self._kernels = {(row["run_id"], row["kernel"]): row for row in db.records(query)}
        query = f"SELECT run_id, direction, calls, bytes FROM transfers WHERE {chosen}"
        self._kernel_seconds: dict[str, float] = dict(
            db.rows(f"SELECT run_id, kernel_ns / 1e9 FROM runs WHERE {chosen}")
        )
        self._transfers = {row[:2]: row[2:] for row in db.rows(query)}

    def kernel(self, run: RunInfo, name: str) -> KernelFacts | None:
        if not (row := self._kernels.get((run.run_id, name))):
            return None
        code = find_code(self._codes.get(run.run_id, []), row["raw_name"], run.gpu_arch)
        resources = {column: row[column] for column in _RESOURCES}
        footprint = Footprint(
            arch=run.gpu_arch,
            legacy_vgpr=run.legacy_vgpr,
            static_lds=_STATIC_LDS_FORMAT in run.formats,
            code=code,
            **resources,
        )
        columns = {field.name: row[field.name] for field in fields(KernelFacts) if field.name in row}
        return KernelFacts(**columns, footprint=footprint)

    def explain(
        self, kind: Kind, subject: str, before: RunInfo, after: RunInfo, earlier_name: str | None = None
    ) -> list[str]:
        if kind == "kernel":
            old, new = self.kernel(before, earlier_name or subject), self.kernel(after, subject)
            return _explain_kernel(old, new) if old and new else []
        if kind == "idle":
            old_time, new_time = (quantity(self._kernel_seconds[run.run_id], "s") for run in (before, after))
            return [f"The kernels themselves took {old_time} before and {new_time} after."]
        earlier, later = (self._transfers.get((run.run_id, subject)) for run in (before, after))
        return [_explain_transfers(*earlier, *later)] if kind == "transfer" and earlier and later else []


def _explain_kernel(before: KernelFacts, after: KernelFacts) -> list[str]:
    sentences = []
    if max(before.calls, after.calls) > min(before.calls, after.calls) * _NOTABLE:
        old, new = (quantity(facts.total_ns / facts.calls / 1e9, "s") for facts in (before, after))
        sentences.append(
            f"There are {'more' if after.calls > before.calls else 'fewer'} launches: {before.calls:,} → "
            f"{after.calls:,}. The mean launch took {old} before and {new} after."
        )
    for what, unit, old_size, new_size in (
        ("block", "threads", before.footprint.block_size, after.footprint.block_size),
        ("grid", "blocks", before.grid_size, after.grid_size),
    ):
        if old_size and new_size and old_size != new_size:
            sentences.append(
                f"The {what} of its main launch shape went from {old_size:,} to {new_size:,} {unit}."
            )
    if before.ranks != after.ranks:
        sentences.append(f"It ran on {after.ranks} ranks, and before on {before.ranks}.")
    elif after.unevenness > before.unevenness * _UNEVEN_RANKS:
        others = (after.total_ns - after.slowest_rank_ns) / (after.ranks - 1)
        if others:
            slower = factor(after.slowest_rank_ns / others)
            sentences.append(
                f"Of {after.ranks} ranks, rank {after.slowest_rank} took {slower} the others' mean."
            )
    return [*sentences, *explain_resources(before.footprint, after.footprint)]


def _explain_transfers(old_calls: int, old_bytes: int | None, new_calls: int, new_bytes: int | None) -> str:
    def volume(calls: int, size: int | None) -> str:
        return f"{calls:,}" + (f" ({number(size / 1e6)} MB)" if size is not None else "")

    if (old_calls, old_bytes) == (new_calls, new_bytes):
        return f"The transfers are the same as before: {volume(new_calls, new_bytes)}."
    return f"The transfers went from {volume(old_calls, old_bytes)} to {volume(new_calls, new_bytes)}."

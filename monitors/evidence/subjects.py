"""What differs about one kernel or transfer between two runs."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, fields

from kernelwatch.ingest.compiler_output import KernelCode, find_code
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.monitors.evidence.facts import Differs, Fact, KernelTime, Launches, Straggler, Transfers
from kernelwatch.monitors.evidence.footprint import Footprint
from kernelwatch.monitors.evidence.resources import explain_resources
from kernelwatch.monitors.measuring.kinds import KINDS, Kind
from kernelwatch.monitors.measuring.runs import RunInfo

_RESOURCES = "block_size registers accum_registers scalar_registers shared_bytes scratch_bytes wave_size"
_STATIC_LDS_FORMAT = "rocprofv3 kernel trace"
_UNEVEN_RANKS = 1.1  # ranks are always a little uneven, so only this much more is worth a word
_NOTABLE_LAUNCHES = 1.01  # a launch more among hundreds explains nothing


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
        self._transfers = {row[:2]: row[2:] for row in db.rows(query)}
        query = f"SELECT run_id, kernel_ns / 1e9 FROM runs WHERE {chosen}"
        self._kernel_seconds: dict[str, float] = dict(db.rows(query))

    def kernel(self, run: RunInfo, name: str) -> KernelFacts | None:
        if not (row := self._kernels.get((run.run_id, name))):
            return None
        code = find_code(self._codes.get(run.run_id, []), row["raw_name"], run.gpu_arch)
        resources = {column: row[column] for column in _RESOURCES.split()}
        quirks = {"legacy_vgpr": run.legacy_vgpr, "static_lds": _STATIC_LDS_FORMAT in run.formats}
        footprint = Footprint(arch=run.gpu_arch, code=code, **(quirks | resources))
        columns = {field.name: row[field.name] for field in fields(KernelFacts) if field.name in row}
        return KernelFacts(**columns, footprint=footprint)

    def raw_name(self, kind: Kind, subject: str, run: RunInfo) -> str:
        row = self._kernels.get((run.run_id, subject)) if KINDS[kind].has_code else None
        return row["raw_name"] if row else subject

    def explain(
        self, kind: Kind, subject: str, before: RunInfo, after: RunInfo, earlier_name: str | None = None
    ) -> list[Fact]:
        traits = KINDS[kind]
        if traits.has_code:
            old, new = self.kernel(before, earlier_name or subject), self.kernel(after, subject)
            return list(_explain_kernel(old, new)) if old and new else []
        if traits.is_waiting:
            return [KernelTime((self._kernel_seconds[before.run_id], self._kernel_seconds[after.run_id]))]
        earlier, later = (self._transfers.get((run.run_id, subject)) for run in (before, after))
        return [Transfers(earlier, later)] if earlier and later and not traits.printed else []


def _explain_kernel(before: KernelFacts, after: KernelFacts) -> Iterator[Fact]:
    calls = before.calls, after.calls
    if max(calls) > min(calls) * _NOTABLE_LAUNCHES:
        yield Launches(calls, (before.total_ns / before.calls / 1e9, after.total_ns / after.calls / 1e9))
    old_block, new_block = before.footprint.block_size, after.footprint.block_size
    if old_block and new_block and old_block != new_block:
        yield Differs("block", old_block, new_block)
    if before.grid_size and after.grid_size and before.grid_size != after.grid_size:
        yield Differs("grid", before.grid_size, after.grid_size)
    others_ns = after.total_ns - after.slowest_rank_ns
    if before.ranks != after.ranks:
        yield Differs("ranks", before.ranks, after.ranks)
    elif others_ns and after.unevenness > before.unevenness * _UNEVEN_RANKS:
        ratio = after.slowest_rank_ns * (after.ranks - 1) / others_ns
        yield Straggler(after.slowest_rank, after.ranks, ratio)
    yield from explain_resources(before.footprint, after.footprint)

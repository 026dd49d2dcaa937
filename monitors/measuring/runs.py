"""What the monitors know of a run apart from its timings, and which runs count for what."""

from dataclasses import dataclass, fields
from datetime import datetime

from kernelwatch.ingest.gpu import Gpu
from kernelwatch.ingest.run import Group, Purpose
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.ingest.store.schema import RUN_ORDER
from kernelwatch.monitors.evidence.formatting import revision_name

# A regular run adds to the history. A rerun repeats its builds, and stands in for it if it was disturbed.
# Any other run is of an old build and answers one question, so it says nothing of how a benchmark stands.
_CURRENT: tuple[Purpose, ...] = ("regular", "confirmation")
IS_REGULAR = "purpose = 'regular'"
IS_CURRENT = f"purpose IN {listed(_CURRENT)}"
IS_TRIAL = "purpose = 'trial'"  # takes no place in its group's order, by which the judge tells ages
IS_SOUND = f"{IS_CURRENT} AND NOT (excluded OR wrong_result) AND disturbed IS NOT TRUE AND set_aside IS NULL"


@dataclass(frozen=True)
class RunInfo:
    """The fields are columns of `runs`."""

    run_id: str
    benchmark: str
    runner: str
    variant: str
    revision: str | None
    revisions: dict[str, str]
    labels: dict[str, str]
    versions: dict[str, str]
    started_at: datetime
    node: str | None
    gpu_name: str | None
    gpu_arch: str | None
    compute_units: int | None
    timing: str
    formats: list[str]
    legacy_vgpr: bool
    rejected_rows: int
    purpose: Purpose
    wrong_result: bool
    excluded: bool
    disturbed: bool | None  # None until the run has been judged
    command: str | None
    collection_id: str | None
    set_aside: str | None = None  # why, once it has been taken for a retry of an older revision
    node_factor: float | None = None

    @property
    def factor(self) -> float:
        """What its times are divided by, to take its node's speed out."""
        return self.node_factor or 1

    @property
    def group(self) -> Group:
        return Group(self.benchmark, self.runner, self.variant)

    @property
    def gpu(self) -> Gpu:
        return Gpu(self.gpu_name, self.gpu_arch, self.compute_units)

    @property
    def name(self) -> str:
        return revision_name(self.revision, self.run_id)

    @property
    def has_trace(self) -> bool:
        return self.timing != "none"

    @property
    def is_regular(self) -> bool:
        return self.purpose == "regular"

    @property
    def is_current(self) -> bool:
        return self.purpose in _CURRENT

    @property
    def is_judged(self) -> bool:
        return self.is_current and not (self.excluded or self.wrong_result)

    @property
    def is_sound(self) -> bool:
        return self.is_judged and not (self.disturbed or self.set_aside)

    def is_comparable_to(self, other: "RunInfo") -> bool:
        return self.timing == other.timing and not self.gpu.differs_from(other.gpu)


def load_runs(db: Database, condition: str, *parameters: object) -> list[RunInfo]:
    columns = ", ".join(field.name for field in fields(RunInfo))
    query = f"SELECT {columns} FROM runs WHERE {condition} ORDER BY {RUN_ORDER}"
    return [RunInfo(*row) for row in db.rows(query, *parameters)]

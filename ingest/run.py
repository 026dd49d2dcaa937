"""One execution of a benchmark: what was measured, and the names that it goes by."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.gpu import Gpu

if TYPE_CHECKING:
    import polars as pl

    from kernelwatch.ingest.attachment import Attachment
    from kernelwatch.ingest.trace import Timing

DEFAULT_NAME = "default"
UNNAMED_REVISION = "revision"

Purpose = Literal["regular", "confirmation", "bisect", "counters", "trial"]


class Group(NamedTuple):
    """The runs that are compared with one another."""

    benchmark: str
    runner: str = DEFAULT_NAME
    variant: str = DEFAULT_NAME

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Group:
        return cls(row["benchmark"], row["runner"], row["variant"])

    def __str__(self) -> str:
        variant = "" if self.variant == DEFAULT_NAME else f" [{self.variant}]"
        runner = "" if self.runner == DEFAULT_NAME else f" on {self.runner}"
        return f"{self.benchmark}{variant}{runner}"


@dataclass(frozen=True)
class Run:
    """The measurements of all ranks. The frames' columns are those of the SQL tables of the same names."""

    kernels: pl.DataFrame
    shapes: pl.DataFrame
    launches: pl.DataFrame
    transfers: pl.DataFrame
    metrics: pl.DataFrame
    code: pl.DataFrame
    gpu: Gpu
    timing: Timing
    formats: list[str]
    ranks: int
    span_ns: int | None
    idle_ns: int | None
    graph_ns: int | None
    started_at: datetime | None
    node: str | None
    versions: dict[str, str]
    legacy_vgpr: bool
    rejected_rows: int
    warnings: list[str]
    attachment: Attachment
    scopes: pl.DataFrame | None = None  # None unless some launch has a range or an operator

    @property
    def calls(self) -> int:
        return int(self.kernels["calls"].sum())

    @property
    def total_ns(self) -> int:
        return int(self.kernels["total_ns"].sum())


@dataclass(frozen=True)
class Provenance:
    """What the user, or the collector, says about a run."""

    group: Group
    revisions: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    time: datetime | None = None
    purpose: Purpose = "regular"
    collection_id: str | None = None
    command: str | None = None
    wrong_result: bool = False
    node: str | None = None  # in place of the trace's

    def __post_init__(self) -> None:
        for what, name in self.group._asdict().items():
            if not name.strip():
                raise KernelwatchError(f"the {what} needs a name")
        if self.node is not None and not self.node.strip():
            raise KernelwatchError("the node needs a name")
        for name, revision in self.revisions.items():
            if not name or not revision.strip():
                raise KernelwatchError(f"the revision '{name}={revision}' has an empty name or value")


def in_utc(time: datetime) -> datetime:
    """Without a zone, as times are stored. A time that has none is UTC already."""
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time

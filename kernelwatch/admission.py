"""Whether a run may join its group: one without a trace may not follow one with kernels.

A profiler that fails often leaves the log behind, and the kernels would go unwatched from then on.
"""

from dataclasses import dataclass, field
from datetime import datetime

from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.run import Group, Run, in_utc
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.schema import RUN_ORDER
from kernelwatch.monitors.evidence.formatting import revision_name
from kernelwatch.monitors.measuring.runs import IS_SOUND

REMEDY = (
    "Check that the profiler ran and that its trace is among the paths. "
    "To watch these figures without a trace, give them another --variant or --benchmark"
)


@dataclass(frozen=True)
class TracedGroups:
    """The time and the name of each group's first sound run with kernels."""

    first: dict[Group, tuple[datetime, str]] = field(default_factory=dict)

    @classmethod
    def load(cls, db: Database) -> "TracedGroups":
        rows = db.rows(
            f"""SELECT benchmark, runner, variant, started_at, revision, run_id FROM runs
            WHERE timing <> 'none' AND {IS_SOUND}
            QUALIFY row_number() OVER (PARTITION BY benchmark, runner, variant ORDER BY {RUN_ORDER}) = 1"""
        )
        return cls({Group(*row[:3]): (row[3], revision_name(*row[4:])) for row in rows})

    def objection(self, group: Group, time: datetime | None) -> str | None:
        """Why a run without a trace cannot join the group at this time. None stands for after all its runs."""
        if group not in self.first:
            return None
        since, name = self.first[group]
        if time and in_utc(time) < since:
            return None
        return (
            f"this run has figures but no kernel timings, and {group} had kernels at {name} "
            f"({since:%Y-%m-%d %H:%M} UTC)"
        )


def require_kernels(db: Database, group: Group, run: Run) -> None:
    """For a request, which follows all of its group's runs whatever its files' dates."""
    if run.timing == "none" and (objection := TracedGroups.load(db).objection(group, None)):
        raise KernelwatchError(f"{objection}. {REMEDY}")

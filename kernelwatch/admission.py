"""Whether a run may join its group."""

from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.run import Group, Run
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.schema import RUN_ORDER
from kernelwatch.monitors.evidence.formatting import revision_name
from kernelwatch.monitors.measuring.runs import IS_CURRENT


def require_kernels(db: Database, group: Group, run: Run) -> None:
    """Raises a `KernelwatchError` if the run has no trace, and its group's latest run had one.

    A profiler that fails often leaves the log behind, and its kernels would go unwatched from then on.
    """
    if run.timing != "none":
        return
    latest = db.rows(
        f"""SELECT run_id, revision, timing FROM runs
        WHERE (benchmark, runner, variant) = (?, ?, ?) AND {IS_CURRENT} AND NOT excluded
        QUALIFY row_number() OVER (ORDER BY {RUN_ORDER}) = count(*) OVER ()""",
        *group,
    )
    for run_id, revision, timing in latest:
        if timing != "none":
            raise KernelwatchError(
                f"this run has figures but no kernel timings, and {group} had kernels at "
                f"{revision_name(revision, run_id)}. Check that the profiler ran and that its trace is among "
                "the paths. To watch these figures without a trace, give them another --variant or --benchmark"
            )

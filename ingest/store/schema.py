"""The tables and views that people query."""

from kernelwatch.ingest.store.database import Table, glob_escape, literal, table
from kernelwatch.ingest.store.record import Record

RUN_ORDER = "started_at, ingested_at, run_id"
_ESCAPED = r"regexp_replace(wanted, '[!%_]', '!\0', 'g')"
MATCHING_GROUPS = " AND ".join(
    f"""{name} LIKE (SELECT CASE WHEN wanted IS NULL THEN '%'
        WHEN wanted IN (SELECT {name} FROM runs) THEN {_ESCAPED} ELSE translate({_ESCAPED}, '*?', '%_') END
    FROM (SELECT ?::VARCHAR AS wanted)) ESCAPE '!'"""
    for name in ("benchmark", "runner", "variant")
)
"""Takes three parameters, each null for any, a stored name, or else a pattern as in `ingest.patterns`."""
PAIRS = "MAP(VARCHAR,VARCHAR)"

GROUP_COLUMNS = """benchmark VARCHAR The benchmark.
    runner VARCHAR The runner.
    variant VARCHAR The variant."""
_RUN_ID = "run_id VARCHAR The run, as in runs."
_KERNEL = """
    kernel VARCHAR The kernel's lasting identity and short name, derived from its history and the aliases.
    raw_name VARCHAR The name that the profiler wrote."""
_PLACE = """
    rank UINTEGER The process, counted from 0 in the order of the run's files unless the trace names its rank.
    device USMALLINT The GPU, by the profiler's numbering."""
_SHAPE = """
    grid_x UINTEGER Blocks along x. Where the trace has only a product, all blocks.
    grid_y UINTEGER Blocks along y.
    grid_z UINTEGER Blocks along z.
    block_x USMALLINT Threads of a block along x. Where the trace has only a product, all of them.
    block_y USMALLINT Threads of a block along y.
    block_z USMALLINT Threads of a block along z."""
_TIMES = """
    calls BIGINT Number of launches.
    total_ns BIGINT Sum of the launches' durations.
    min_ns BIGINT The fastest launch.
    median_ns DOUBLE The median launch.
    max_ns BIGINT The slowest launch."""
_RESOURCES = """
    registers USMALLINT Registers per thread, or architectural VGPRs, as the profiler reports them.
    accum_registers USMALLINT Accumulation VGPRs (AMD), as the profiler reports them.
    scalar_registers USMALLINT SGPRs (AMD).
    shared_bytes UINTEGER Shared memory or LDS per block, static plus dynamic.
    scratch_bytes UINTEGER Scratch or local memory per thread.
    wave_size UTINYINT Threads of a wavefront (AMD)."""

RUNS = table(
    "runs",
    "One row for each execution of a benchmark.",
    f"""run_id VARCHAR A hash of the run's data and names; of an imported run's names alone.
    benchmark VARCHAR What was run.
    runner VARCHAR Where it ran.
    variant VARCHAR Which build or parameter point it was.
    gpu VARCHAR The GPU model, where the trace names it.
    revision VARCHAR The version under test: the first of revisions.
    started_at TIMESTAMP In UTC: the time given, else the trace's own date, else its arrival.
    labels {PAIRS} The labels given.
    revisions {PAIRS} All revisions, by name.
    versions {PAIRS} Versions of the driver, the runtime and the profiler.
    node VARCHAR The host or hosts.
    gpu_name VARCHAR The GPU's product name.
    gpu_arch VARCHAR Its architecture, such as gfx90a or sm_90.
    compute_units BIGINT Its number of CUs or SMs.
    purpose VARCHAR regular, confirmation, bisect or trial.
    wrong_result BOOLEAN The job's validation failed, which keeps the run out of baselines.
    excluded BOOLEAN Someone took the run out of baselines and findings.
    disturbed BOOLEAN Many kernels were slower at once with nothing else changed; the run is out of baselines.
    set_aside VARCHAR Why the run is not judged, if it is taken for a retry of an older revision.
    note VARCHAR Why a new baseline starts with this run.
    suspects VARCHAR[] Subjects that looked slower in this run, on which a rerun would shed light.
    collection_id VARCHAR The collection that made the run; null for an ingested one.
    command VARCHAR The command that the collector ran.
    timing VARCHAR How times were taken: trace, counters, ncu, or none without a trace. These never share a baseline.
    formats VARCHAR[] The formats of the files that were used.
    legacy_vgpr BOOLEAN Registers come from the vgpr column of rocprof before ROCm 5.3.
    ranks BIGINT Number of processes.
    launch_count BIGINT Number of kernel launches.
    kernel_ns BIGINT Sum of all launches' durations.
    span_ns BIGINT From first to last activity on the GPU that idled longest.
    idle_ns BIGINT The part of span_ns with no kernel, graph or transfer running.
    graph_ns BIGINT Time inside CUDA graphs whose kernels the trace hides.
    rejected_rows BIGINT Rows of the trace that were left out as impossible.
    warnings VARCHAR[] What was reported when the files were read.
    ingested_at TIMESTAMP When the run was stored, in UTC.
    amended {PAIRS} What was amended, each with its value as ingested; null if nothing.
    node_factor DOUBLE What its times were divided by before judging, to take its node's speed out; null for 1.
    misdated TIMESTAMP The date that it came with, if that cannot be right and its arrival stands in for it.""",
)
KERNEL_STATS = table(
    "kernel_stats",
    "One row for each kernel of each run, over all ranks.",
    f"""{_RUN_ID}{_KERNEL}{_TIMES}
    mean_ns DOUBLE The mean launch.
    grid_size BIGINT Blocks in the launch shape that took most time.
    block_size INTEGER Threads of a block in that shape.{_RESOURCES}
    ranks UINTEGER Number of ranks that launched the kernel.
    slowest_rank UINTEGER The rank that spent most time in it.
    slowest_rank_ns BIGINT That rank's time in it.
    kernel_index UINTEGER The kernel's place in its run by total time, from 0.
    line UINTEGER The source line in this run, where the symbol has one.
    former_name VARCHAR What version 0.1.0 called the kernel, if that differs. Settings may use either name.""",
)
TRANSFERS = table(
    "transfers",
    "One row for each direction of copying in each run.",
    f"""{_RUN_ID}
    direction VARCHAR host to device, device to host, device to device, memset and so on.
    calls BIGINT Number of transfers.
    bytes BIGINT Their size together, where the trace has it.
    total_ns BIGINT Their time together.
    slowest_rank_ns BIGINT The most that one rank spent on them.""",
)
METRICS = table(
    "metrics",
    "Figures that a run printed, and its time in CUDA graphs.",
    f"""{_RUN_ID}
    name VARCHAR The figure's name.
    value DOUBLE Its value; the median if it was printed several times.
    unit VARCHAR Its unit.
    better VARCHAR lower or higher.
    watched BOOLEAN Whether a change raises a finding by default.
    resolution DOUBLE The step of its last printed digit.""",
)
KERNEL_CODE = table(
    "kernel_code",
    "What the files given with --code say of each kernel.",
    f"""{_RUN_ID}
    symbol VARCHAR The kernel's symbol.
    arch VARCHAR The architecture that it was compiled for.
    registers BIGINT Registers per thread, or VGPRs, exactly.
    accum_registers BIGINT Accumulation VGPRs.
    scalar_registers BIGINT SGPRs.
    shared_bytes BIGINT Static shared memory or LDS per block.
    scratch_bytes BIGINT Scratch or stack per thread.
    spills BIGINT Spilled VGPRs.
    scalar_spills BIGINT Spilled SGPRs.
    spill_bytes BIGINT Bytes of spill stores and loads (ptxas).
    wave_size BIGINT Threads of a wavefront.
    instructions MAP(VARCHAR,BIGINT) How often each instruction occurs.
    fingerprint VARCHAR The kind of listing, and a hash of it without addresses. Equal for identical machine code.
    looped MAP(VARCHAR,BIGINT) The part of instructions that stands inside loops.""",
)
COUNTERS = table(
    "counters",
    "One row for each hardware counter of each kernel, for the runs that have any.",
    f"""{_RUN_ID}{_KERNEL}
    counter VARCHAR Its name in Nsight Compute or rocprof.
    unit VARCHAR Nsight Compute's unit, without a prefix. Times are in ns.
    value DOUBLE Its value in the mean launch.
    launches BIGINT How many launches were counted.""",
)
TELEMETRY = table(
    "telemetry",
    "One row for each GPU of each run that was sampled with nvidia-smi, amd-smi or rocm-smi.",
    f"""{_RUN_ID}
    gpu VARCHAR Its UUID, or else the tool's name for it.
    samples BIGINT Number of samples.
    busy_samples BIGINT Those in which it was busy.
    clock_mhz DOUBLE The typical shader clock while busy; null with too few busy samples.
    memory_clock_mhz DOUBLE The typical memory clock while busy.
    max_clock_mhz DOUBLE The highest shader clock that it can have.
    power_w DOUBLE The typical power while busy.
    power_cap_w DOUBLE Its power cap.
    temperature_c DOUBLE Its temperature.
    throttled VARCHAR[] What held its clock down while it was busy.
    others VARCHAR[] The foreign processes that used it; null if no processes were listed.""",
)
LAUNCHES = table(
    "launches",
    "Every kernel launch. This view reads the runs' files: filter it by run_id.",
    f"""{_RUN_ID}{_KERNEL}
    start_ns BIGINT When the launch began, on its trace file's own clock.
    duration_ns BIGINT How long it took.{_PLACE}
    stream UINTEGER The stream or queue.{_SHAPE}{_RESOURCES}""",
)
SHAPE_STATS = table(
    "shape_stats",
    "One row for each kernel, rank, GPU and launch shape. This view reads the runs' files: filter it by run_id.",
    f"""{_RUN_ID}{_KERNEL}{_PLACE}{_SHAPE}{_TIMES}
    steady_ns DOUBLE The mean launch with a slow first call or one hiccup tamed. This is what is judged.""",
)
SCOPE_STATS = table(
    "scope_stats",
    "As shape_stats, but split by range and operator, for the runs that have any. Filter it by run_id.",
    f"""{_RUN_ID}{_KERNEL}
    range VARCHAR The innermost of ranges; null outside any.
    ranges VARCHAR[] The NVTX or ROCTx ranges or PyTorch annotations around the launch, outermost first.
    operator VARCHAR The innermost PyTorch operator that launched the kernel.
    outer_operator VARCHAR The outermost one; in the backward pass, that of the forward call.
    inputs VARCHAR The sizes of the innermost operator's tensors, as JSON, where they were recorded.{_PLACE}{_SHAPE}
    calls BIGINT Number of launches.
    total_ns BIGINT Sum of the launches' durations.
    min_ns BIGINT The fastest launch.
    max_ns BIGINT The slowest launch.
    steady_ns DOUBLE The mean launch with a slow first call or one hiccup tamed.
    first_launch UINTEGER How many launches of the rank began before the first of these.
    kernel_index UINTEGER The kernel's place in its run, as in kernel_stats.""",
)

COPIED = {
    "run": RUNS,
    "kernels": KERNEL_STATS,
    "transfers": TRANSFERS,
    "metrics": METRICS,
    "code": KERNEL_CODE,
}
_DERIVED = (
    "kernel",
    "line",
    "former_name",
    "excluded",
    "disturbed",
    "set_aside",
    "note",
    "suspects",
    "amended",
    "node_factor",
    "misdated",
    "fingerprint",
    "looped",
)
VIEWS = {"launches": LAUNCHES, "shapes": SHAPE_STATS, "scopes": SCOPE_STATS}
_NOT_IN_FILES = {"kernel": "k.kernel", "raw_name": "k.raw_name", "range": "f.ranges[-1]"}
_KERNEL_INDEX = {"kernel_index": "UINTEGER"}


def _of_all_runs(record: Record, file: str) -> str:
    """A table expression with a `run_id` column, a filter on which spares DuckDB the other runs' files."""
    paths = literal(f"{glob_escape(record.root / 'runs')}/run_id=*/{file}.parquet")
    # Hive partitioning would let a folder such as benchmark=x above the store overwrite that column.
    return (
        "(SELECT regexp_extract(filename, 'run_id=([^/]*)/[^/]*$', 1) AS run_id, * "
        f"FROM read_parquet({paths}, filename=true, hive_partitioning=false))"
    )


def copy_query(target: Table, source: str) -> str:
    stored = [column for column in target.columns if column.name not in _DERIVED]
    names = ", ".join(f'"{column.name}"' for column in stored)
    values = ", ".join(f'map_from_entries("{c.name}")' if "MAP" in c.type else f'"{c.name}"' for c in stored)
    return f"INSERT INTO {target.name} ({names}) SELECT {values} FROM {source}"


def no_rows_of(file: str) -> str:
    """A table expression that stands for this file of no run."""
    types = {own.name: own.type for own in (COPIED | VIEWS)[file].columns if own.name not in _NOT_IN_FILES}
    columns = ", ".join(f'NULL::{type_} AS "{name}"' for name, type_ in (types | _KERNEL_INDEX).items())
    return f"(SELECT {columns} WHERE false)"


def view_query(record: Record, file: str, view: Table, *, has_files: bool) -> str:
    if not has_files:
        return f"SELECT {', '.join(f'NULL::{c.type} AS {c.name}' for c in view.columns)} WHERE false"
    columns = ", ".join(f"{_NOT_IN_FILES.get(own, f'f.{own}')} AS {own}" for own in view.column_names)
    return f"""SELECT {columns} FROM {_of_all_runs(record, file)} f
        JOIN kernel_stats k ON k.run_id = f.run_id AND k.kernel_index = f.kernel_index"""

import pytest

from kernelwatch.ingest.errors import DamagedFileError, NoKernelsError
from kernelwatch.ingest.gpu import Gpu
from kernelwatch.ingest.readers import read_file
from tests.readers.database_files import database, first_launch, rocpd_tables, timings

AXPY = {
    "raw_name": "axpy",
    "start_ns": 1000,
    "duration_ns": 500,
    "pid": 77,
    "device": 2,
    "stream": 3,
    "grid_x": 4,
    "block_x": 256,
    "shared_bytes": 512,
    "wave_size": 64,
    "registers": 16,
    "accum_registers": 120,
    "scalar_registers": 32,
}
KERN = "KERN(`Index`, KernelName, `gpu-id`, pid, grd, wgr, vgpr, {}BeginNs, EndNs)"
OPS = "OPS(BeginNs, EndNs, `dev-id`, Name, pid, `proc-id`)"


@pytest.fixture
def read(tmp_path):
    return lambda tables: read_file(database(tmp_path / "77_results.db", tables))


def test_rocpd(read):
    trace = read(rocpd_tables())
    assert first_launch(trace) == AXPY
    assert (trace.gpus, trace.timing) == ([Gpu("AMD Instinct MI250X", "gfx90a", 110)], "trace")


@pytest.mark.parametrize("times", [("start, end", 1000, 1500), ("start_id, end_id", 1, 2)])
def test_rocpd_4_reaches_the_agent_through_a_track(read, times):
    columns, start, end = times
    tables = {table: rows for table, rows in rocpd_tables().items() if "dispatch" not in table}
    dispatch = f"(id, track_id, kernel_id, {columns}, grid_size_x, workgroup_size_x, group_segment_size)"
    tables |= {
        "rocpd_track_a1(id, pid, agent_id, queue_id)": [(1, 5, 8, 0), (2, 77, 7, 3)],
        "rocpd_timestamp_a1(id, value)": [(1, 1000), (2, 1500)],
        f"rocpd_kernel_dispatch_a1{dispatch}": [(1, 2, 1, start, end, 1000, 256, 512)],
    }
    assert first_launch(read(tables)) == AXPY


@pytest.mark.parametrize("suffixes", [("_a1", "_b2"), ("", "")])
def test_merged_rocpd_keeps_each_process_s_ids_apart(tmp_path, suffixes):
    database(tmp_path / "merged.db", rocpd_tables(suffixes[0]))
    merged = database(tmp_path / "merged.db", rocpd_tables(suffixes[1], "b2", "gemm", 1900))
    assert timings(read_file(merged)) == [("axpy", 500), ("gemm", 900)]


@pytest.mark.parametrize(("event", "timing"), [(5, "counters"), (6, "trace")])
def test_only_a_dispatch_s_counters_make_a_counter_run(read, event, timing):
    trace = read(rocpd_tables() | {"rocpd_pmc_event_a1(event_id, value)": [(event, 16), (event, 900)]})
    assert (timings(trace), trace.timing) == ([("axpy", 500)], timing)


def test_rocpd_copies(read):
    copies = {
        "rocpd_string_a1(id, string)": [(1, "MEMORY_COPY_HOST_TO_DEVICE"), (2, "MEMORY_COPY_DEVICE_TO_HOST")],
        "rocpd_memory_copy_a1(start, end, name_id, size, src_agent_id, dst_agent_id)": [
            (10, 30, 1, 64, 0, 7),
            (40, 45, 2, 8, 7, 0),
        ],
    }
    transfers = read(rocpd_tables() | copies).transfers.select("direction", "duration_ns", "bytes", "device")
    assert transfers.rows() == [("host to device", 20, 64, 2), ("device to host", 5, 8, 2)]


def test_rocpd_without_dispatches(read):
    with pytest.raises(NoKernelsError, match="--kernel-trace"):
        read({table: [] for table in rocpd_tables()})


def test_rocpd_of_an_unknown_schema_names_what_is_missing(read):
    with pytest.raises(DamagedFileError, match="has no column start, end"):
        read(
            {
                **rocpd_tables(),
                "rocpd_kernel_dispatch_b2(kernel_id)": [],
                "rocpd_info_kernel_symbol_b2(id)": [],
            }
        )


def test_published_rocpd(corpus):
    launches = read_file(corpus / "amd/rocpd/flydsl/146104_results.db").launches
    assert (launches["raw_name"].n_unique(), launches.height, launches["duration_ns"].sum()) == (3, 5, 48884)


def test_rocprof_counts_a_launch_in_both_tables_once(read):
    rows = [(0, '"axpy"', 1, 77, 1024, 256, 8, 2000, 1990), (1, '"axpy"', 1, 77, 1024, 256, 8, 3000, 3600)]
    trace = read({KERN.format(""): rows, OPS: [(3000, 3600, 1, "axpy", 6, 77)]})
    assert (timings(trace), trace.rejected_rows, trace.legacy_vgpr) == ([("axpy", 600)], 1, True)
    assert (first_launch(trace)["grid_x"], trace.timing) == (4, "trace")


def test_rocprof_counters(read):
    assert read({KERN.format("SQ_WAVES, "): [(0, "k", 1, 77, 64, 64, 8, 16, 5, 9)]}).timing == "counters"


def test_rocprof_hip_trace_has_real_pids_and_no_barriers(read):
    operations = [(10, 30, 0, "axpy", 6, 77), (30, 99, 0, '"<barrier packet>"', 6, 77)]
    copies = {
        OPS.replace("OPS", "COPY"): [(1, 5, 0, "CopyDeviceToHost", 1, 77), (5, 6, 0, "FillBuffer", 1, 77)]
    }
    trace = read({"A(`Index`, KernelName)": [], OPS: operations} | copies)
    assert trace.launches.select("raw_name", "duration_ns", "pid").rows() == [("axpy", 20, 77)]
    assert trace.transfers.select("direction", "duration_ns").rows() == [("device to host", 4), ("memset", 1)]


def test_rocprof_without_timestamps(read):
    with pytest.raises(NoKernelsError, match="--timestamp on"):
        read({"KERN(`Index`, KernelName, grd)": [(0, '"axpy"', 64)]})


def test_rpd_needs_only_its_operations_and_strings(read):
    strings = [(1, ""), (2, "axpy"), (3, "KernelExecution"), (4, "Marker"), (5, "CopyHostToDevice")]
    operations = [(1, 10, 30, 2, 3), (2, 30, 90, 1, 4), (3, 90, 95, 1, 5)]
    trace = read(
        {
            "rocpd_string(id, string)": strings,
            "rocpd_op(id, start, end, description_id, opType_id)": operations,
        }
    )
    assert timings(trace) == [("axpy", 20)]
    assert trace.transfers.select("direction", "duration_ns").rows() == [("host to device", 5)]


def test_rpd_grids_are_in_blocks_whichever_call_launched(corpus):
    trace = read_file(corpus / "amd/rpd/rpd-matmul/matmul_result.rpd")
    assert trace.launches.select("grid_x", "grid_y", "block_x").rows()[:2] == [(7, 782, 256), (1, 2, 128)]
    assert trace.transfers.select("direction", "bytes").row(0) == ("host to device", 2_000_000_000)

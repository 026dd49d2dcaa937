"""What ROCm's releases write differently."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from kernelwatch.ingest.merging import read_run
from kernelwatch.ingest.readers.databases.sqlite import Database
from kernelwatch.ingest.readers.tables import rocprof_kernels
from tests.readers.database_files import database
from tests.support.rocm import (
    BOOT_NS,
    Dispatch,
    write_json,
    write_rocm6_csv,
    write_rocm7_csv,
    write_rocpd,
)
from tests.support.scopes import Call, Span, rocpd_tables
from tests.support.traces import write_csv, write_stats

API = "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp"


def tiles(ns, dynamic_lds=32768):
    return [Dispatch("tile", 10**6 * n, ns, dynamic_lds=dynamic_lds) for n in range(1, 21)]


def write_converted(folder, dispatches):
    header = "Guid,Kind,Kernel_Name,Start_Timestamp,End_Timestamp,Lds_Block_Size,Vgpr_Count"
    rows = [("a1", "KERNEL_DISPATCH", d.name, *d.times, d.dynamic_lds, 32) for d in dispatches]
    return write_csv(f"{folder}/out_kernel_trace.csv", header, rows)


def test_a_rocpd_file_for_each_rank_is_one_run():
    for rank in range(2):
        tables = rocpd_tables([Span("step", 0, 100)], [Call("tile", 10), Call("tile", 20)], suffix="")
        del tables["rocpd_info_kernel_symbol(id, display_name)"]
        tables["rocpd_info_kernel_symbol(id, display_name, arch_vgpr_count)"] = [(0, "tile", 32)]
        tables["rocpd_memory_copy(start, end, size)"] = [(100, 500, 4096)]
        Path(f"run/rank{rank}").mkdir(parents=True)
        database(Path(f"run/rank{rank}/77_results.db"), tables)
    run = read_run([Path("run")])
    assert (run.ranks, run.calls, run.kernels["registers"].to_list(), run.warnings) == (2, 4, [32], [])
    assert run.transfers.select("calls", "bytes").rows() == [(2, 8192)]
    assert run.scopes.select("ranges", "calls").rows() == [(["step"], 2)] * 2


@pytest.mark.parametrize("write", [write_rocm6_csv, write_json, write_converted])
def test_static_lds_is_not_compared_with_the_whole(cli, write):
    before, after = write("before", tiles(10**5)), write_rocm7_csv("after", tiles(2 * 10**5))
    assert "32,768" not in cli("compare", before, after, expect=1).out


@pytest.mark.parametrize("write", [write_rocm6_csv, write_json, write_rocpd, write_converted])
def test_dynamic_lds_is_compared_across_releases(cli, write):
    before, after = write_rocm6_csv("before", tiles(10**5)), write("after", tiles(2 * 10**5, 65536))
    assert "from 32,768 to 65,536" in cli("compare", before, after, expect=1).out


def test_nor_with_a_stored_trace_of_rocm_6(cli, monkeypatch):
    monkeypatch.setattr(rocprof_kernels, "_format", lambda *_: "rocprofv3 kernel trace")  # as it was stored
    before, after = write_rocm6_csv("before", tiles(10**5)), write_rocm7_csv("after", tiles(2 * 10**5))
    assert "32,768" not in cli("compare", before, after, expect=1).out


@pytest.mark.parametrize("skew", [0, 7], ids=["ranks alike", "ranks unlike"])
def test_csv_and_json_of_each_rank_are_one_run(skew):
    for rank in range(2):
        folder = f"run/rank{rank}"
        dispatches = [replace(own, ns=own.ns + rank * skew) for own in tiles(1000)]
        write_rocm6_csv(folder, dispatches)
        write_json(folder, dispatches, copies=[(100, 400, 4096)])
        write_stats(f"{folder}/77_kernel_stats.csv", {"tile": (20, sum(own.ns for own in dispatches))})
        copy = ("MEMORY_COPY", "HOST_TO_DEVICE", BOOT_NS + 100, BOOT_NS + 500)
        write_csv(
            f"{folder}/77_memory_copy_trace.csv", "Kind,Direction,Start_Timestamp,End_Timestamp", [copy]
        )
        step = ("MARKER_CORE_API", "step", 77, 77, 99, BOOT_NS, 2 * BOOT_NS)
        write_csv(f"{folder}/77_marker_api_trace.csv", API, [step])
        calls = [
            ("HIP_RUNTIME_API", "hipLaunchKernel", 77, 77, n, own.times[0] - 9, own.times[0])
            for n, own in enumerate(dispatches, 1)
        ]
        write_csv(f"{folder}/77_hip_api_trace.csv", API, calls)
    run = read_run([Path("run")])
    assert (run.ranks, run.calls, run.total_ns, run.warnings) == (2, 40, 40_000 + 20 * skew, [])
    assert run.kernels.select("registers", "shared_bytes").rows() == [(32, 32768)]
    assert run.transfers.select("calls", "bytes", "total_ns").rows() == [(2, 8192, 800)]
    assert run.scopes.select("ranges", "calls").rows() == [(["step"], 20)] * 2


def write_gfx950(folder, ns, gemm, fill):
    """Each kernel with its VGPRs and AGPRs as reported."""
    write_csv(f"{folder}/7_agent_info.csv", "Logical_Node_Id,Agent_Type,Name", [(1, "GPU", "gfx950")])
    header = "Agent_Id,Kernel_Name,Start_Timestamp,End_Timestamp,VGPR_Count,Accum_VGPR_Count"
    rows = [(1, "gemm", *own.times, *gemm) for own in tiles(ns)]
    return write_csv(
        f"{folder}/7_kernel_trace.csv", header, [(1, "fill", BOOT_NS, BOOT_NS + 9, *fill), *rows]
    )


def test_registers_are_not_doubled_once_the_profiler_knows_gfx950(cli):
    before = write_gfx950("before", 10**5, (64, 0), (8, 0))
    same, more = (write_gfx950(f"after{n}", 2 * 10**5, (n, 0), (12, 4)) for n in (128, 136))
    assert " rose " not in cli("compare", before, same, expect=1).out
    assert "from 128 to 136 VGPRs" in cli("compare", before, more, expect=1).out


def test_a_counter_file_without_its_counters_names_counts_each_launch_once():
    header = "Dispatch_Id,Kernel_Name,Counter_Value,Start_Timestamp,End_Timestamp"
    run = read_run([write_csv("counter_collection.csv", header, [(1, "tile", n, 100, 150) for n in (3, 4)])])
    assert (run.calls, run.total_ns, run.timing) == (1, 50, "counters")


def test_rocpd_tables_without_keys_are_not_scanned_for_each_row(monkeypatch):
    plans, fetch = [], Database._fetch

    def explained(self, sql, texts):
        with closing(sqlite3.connect("77_results.db")) as connection:
            plans.extend(row[-1] for row in connection.execute(f"EXPLAIN QUERY PLAN {sql}"))
        return fetch(self, sql, texts)

    monkeypatch.setattr(Database, "_fetch", explained)
    path = database(Path("77_results.db"), rocpd_tables([Span("step", 0, 100)], [Call("tile", 10)]))
    assert read_run([path]).scopes["ranges"].to_list() == [["step"]]
    # The one scan left reads the whole table once.
    assert sum(step.startswith("SCAN") and "rocpd_event" in step for step in plans) == 1

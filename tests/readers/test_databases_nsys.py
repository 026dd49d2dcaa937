import os
import subprocess
from datetime import UTC, datetime

import pytest

from kernelwatch.ingest.errors import DamagedFileError, NoKernelsError
from kernelwatch.ingest.gpu import Gpu
from kernelwatch.ingest.readers import read_file
from kernelwatch.ingest.readers.databases import sqlite
from tests.readers.database_files import (
    KERNEL,
    KERNEL_COLUMNS,
    STRINGS,
    database,
    first_launch,
    nsys_tables,
    timings,
)
from tests.support.needs import program

GPUS = "TARGET_INFO_GPU(id, name, computeMajor, computeMinor, smCount)"
A100, T4 = (0, "NVIDIA A100", 8, 0, 108), (1, "Tesla T4", 7, 5, 40)


@pytest.fixture
def read(tmp_path):
    return lambda tables: read_file(database(tmp_path / "report.sqlite", tables))


def test_optional_tables_may_be_missing(read):
    trace = read(nsys_tables())
    assert timings(trace) == [("axpy", 250)]
    assert (trace.gpus, trace.warnings, trace.launches["pid"][0]) == ([], [], 1)


@pytest.mark.parametrize("constraint", ["", " INTEGER NOT NULL"])
@pytest.mark.parametrize("block", [(1024, 1, 1), (1, 1024, 1), (2, 3, 64)])
def test_the_largest_launch_keeps_every_field(read, constraint, block):
    names = (
        "start end deviceId streamId globalPid demangledName registersPerThread gridX gridY gridZ "
        "blockX blockY blockZ staticSharedMemory dynamicSharedMemory localMemoryPerThread"
    )
    row = (-5, 2**40, 15, 2**32 - 1, 1 << 48 | 4194303 << 24, 1, 255, 2**31 - 1, 65535, 65534, *block)
    columns = ", ".join(name + constraint for name in names.split())
    trace = read({**STRINGS, f"{KERNEL}({columns})": [(*row, 49152, 183296, 524288)]})
    assert list(first_launch(trace).values()) == [
        *("axpy", -5, 2**40 + 5, 4194303, 15, 2**32 - 1, 2**31 - 1, 65535, 65534),
        *(*block, 255, 232448, 524288, 32),
    ]


def test_pieces_keep_their_order_and_report_progress(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "PIECE_ROWS", 4)
    rows = [(n, 2 * n, 0, n, None if n < 9 else 7 << 24, 1) for n in range(1, 14)]
    shares = []
    trace = read_file(database(tmp_path / "r", nsys_tables(*rows)), lambda _, share: shares.append(share))
    assert trace.launches["duration_ns"].to_list() == list(range(1, 14))
    assert trace.launches["pid"].to_list() == [None] * 8 + [7] * 5
    assert shares == [0.25, 0.5, 0.75, 1.0]


def test_gaps_in_row_ids_make_no_more_pieces(tmp_path):
    table = f"{KERNEL}(id INTEGER PRIMARY KEY, start, end, demangledName)"
    path = database(tmp_path / "r", {**STRINGS, table: [(-(2**62), 0, 5, 1), (2**63 - 1, 0, 6, 1)]})
    shares = []
    assert timings(read_file(path, lambda _, share: shares.append(share))) == [("axpy", 5), ("axpy", 6)]
    assert shares == [1.0]


def test_the_newest_filled_version_of_a_table_counts(read):
    versions = {f"{KERNEL}_V2({KERNEL_COLUMNS})": [(0, 7, 0, 1, 0, 1)], f"{KERNEL}_V3({KERNEL_COLUMNS})": []}
    assert timings(read(nsys_tables() | versions)) == [("axpy", 7)]


def test_impossible_rows_are_counted(read):
    trace = read(
        nsys_tables((9, 5, 0, 1, 0, 1), (1, None, 0, 1, 0, 1), (1, 2, 0, 1, 0, 99), (3, 9, 0, 1, 0, 1))
    )
    assert (timings(trace), trace.rejected_rows) == ([("axpy", 6)], 3)


def test_no_kernels_is_refused(read):
    with pytest.raises(NoKernelsError, match="No kernels were recorded"):
        read(STRINGS)


def test_diagnostics_explain_a_capture_without_kernels(read):
    events = [(1, "Profiling has started."), (2, "No CUDA events collected.")]
    with pytest.raises(NoKernelsError, match="No CUDA events collected") as refusal:
        read({**STRINGS, "DIAGNOSTIC_EVENT(severity, text)": events})
    assert "has started" not in str(refusal.value)


def test_graphs_are_kept_apart_from_kernels(read):
    graphs = {"CUPTI_ACTIVITY_KIND_GRAPH_TRACE(start, end, graphId)": [(200, 10100, 4)]}
    trace = read(nsys_tables((0, 100, 0, 1, 1 << 24, 1)) | graphs)
    assert (timings(trace), trace.graphs["duration_ns"].to_list()) == ([("axpy", 100)], [9900])


def test_copies_and_memsets(read):
    copies = [(0, 5, 64, 1), (0, 6, 2**33, 12), (0, 7, 8, 10), (0, 8, 4, 0)]
    transfers = {
        "CUPTI_ACTIVITY_KIND_MEMCPY(start, end, bytes, copyKind)": copies,
        "CUPTI_ACTIVITY_KIND_MEMSET(start, end, bytes)": [(1, 3, 16)],
    }
    assert read(nsys_tables() | transfers).transfers.select("direction", "duration_ns", "bytes").rows() == [
        ("host to device", 5, 64),
        ("device to host", 6, 2**33),
        ("peer to peer", 7, 8),
        ("copy", 8, 4),
        ("memset", 2, 16),
    ]


@pytest.mark.parametrize(
    ("tables", "gpu"),
    [
        ({GPUS: [A100, T4]}, Gpu("NVIDIA A100", "sm_80", 108)),
        (
            {GPUS: [A100, T4], "TARGET_INFO_CUDA_DEVICE(gpuId, cudaId, pid)": [(1, 0, 1)]},
            Gpu("Tesla T4", "sm_75", 40),
        ),
        (
            {
                "TARGET_INFO_GPU(deviceId, name)": [(0, "GV100")],
                "TARGET_INFO_CUDA_GPU(deviceId, name, computeCapabilityMajor, computeCapabilityMinor)": [
                    (0, "Tesla V100", 7, 0)
                ],
            },
            Gpu("Tesla V100", "sm_70"),
        ),
    ],
    ids=["idle neighbour", "renumbered", "2020"],
)
def test_the_gpu_is_the_one_that_ran(read, tables, gpu):
    assert read(nsys_tables() | tables).gpus == [gpu]


def test_the_machine_is_described_without_its_environment(read):
    system = [
        ("Hostname", "n1"),
        ("NvDriverVersion", "550.54"),
        ("CudaDriverVersion", "12040"),
        ("Env", "T=hush"),
    ]
    trace = read(
        nsys_tables()
        | {
            "StringIds(id, value)": [(1, "axpy"), (2, "T=hush")],
            "TARGET_INFO_SYSTEM_ENV(name, value)": system,
            "TARGET_INFO_SESSION_START_TIME(utcEpochNs)": [(1_700_000_000 * 10**9,)],
        }
    )
    assert (trace.node, trace.versions) == ("n1", {"driver": "550.54", "cuda": "12.4"})
    assert trace.started_at == datetime(2023, 11, 14, 22, 13, 20, tzinfo=UTC)
    assert "hush" not in repr(trace)


@pytest.fixture
def report(tmp_path, monkeypatch):
    """A report, and a stand-in `nsys` that runs `script` with the output in $7 and the report in $8."""

    def make(script, name="r.nsys-rep.qdrep"):
        (tmp_path / "bin").mkdir()
        if script:
            (tmp_path / "bin/nsys").write_text(f"#!/bin/sh\nPATH={os.defpath}\n{script}\n")
            (tmp_path / "bin/nsys").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))
        (tmp_path / name).write_bytes(b"NVIDIA Tegra Profiler Report 1.\0")
        return tmp_path / name

    return make


def test_a_report_is_exported_by_nsys(report, tmp_path):
    export = database(tmp_path / "prepared", nsys_tables())
    path = report(f'grep -q Tegra "$8" && cp "{export}" "$7"', "rank %q{X}.bin")
    trace = read_file(path)
    assert (trace.format, trace.path, timings(trace)) == ("nsys report", path, [("axpy", 250)])


@pytest.mark.parametrize("status", [0, 1])
def test_an_old_nsys_has_its_message_passed_on(report, status):
    with pytest.raises(DamagedFileError, match=r"Version number is invalid.*where it was captured"):
        read_file(report(f"echo 'Exportation error: Version number is invalid'; exit {status}"))


def test_a_report_without_nsys(report):
    with pytest.raises(NoKernelsError, match=r"needs nsys on PATH.*nsys export -t sqlite"):
        read_file(report(None))


@pytest.mark.slow
def test_a_real_nsys_exports_its_own_report(tmp_path):
    capture = [
        program("nsys"),
        "profile",
        "-t",
        "cuda",
        "-s",
        "none",
        "--cpuctxsw=none",
        "-o",
        "idle",
        "true",
    ]
    subprocess.run(capture, check=True, capture_output=True)
    report = tmp_path / "idle.nsys-rep"
    with pytest.raises(NoKernelsError, match="No kernels were recorded"):
        read_file(report)
    report.write_bytes(report.read_bytes()[:2000])
    with pytest.raises(DamagedFileError, match="nsys could not export"):
        read_file(report)
    assert list(tmp_path.iterdir()) == [report]

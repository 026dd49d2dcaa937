"""Collecting under the rocprofv3 of each ROCm release, and under rocprof v1."""

import subprocess
from itertools import product

import pytest

from tests.support.histories import MS
from tests.support.profilers import install_profilers
from tests.support.stand_in_rocprofv3 import RELEASES
from tests.support.traces import FUEL, fuel_symbol, write_csv

OLDEST, MIDDLE, NEWEST = RELEASES
API = "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp"
KERNELS = (
    "Kind,Agent_Id,Queue_Id,Thread_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp,"
    "Workgroup_Size_X,Grid_Size_X,LDS_Block_Size,Dynamic_LDS,VGPR_Count,Accum_VGPR_Count,SGPR_Count"
)
COPIES = "Kind,Direction,Source_Agent_Id,Destination_Agent_Id,Start_Timestamp,End_Timestamp,Bytes"


def program(folder, ms=10, registers=96):
    """Three steps, each a copy, a HIP kernel in the range `solve`, and an OpenMP kernel in `lookup`."""
    kernels, copies, markers, calls = [], [], [], []
    for step in range(3):
        at, key = 10**12 + step * (ms + 7) * MS, 10 * step
        copies.append(("MEMORY_COPY", "MEMORY_COPY_HOST_TO_DEVICE", 0, 1, at, at + MS, 4096))
        markers.append(("MARKER_CORE_API", "solve", 7, 7, key + 1, at, at + 2000))
        calls.append(("HIP_RUNTIME_API", "hipLaunchKernel", 7, 7, key + 2, at + 500, at + 1000))
        end = at + (1 + ms) * MS
        markers.append(("MARKER_CORE_API", "lookup", 7, 7, key + 3, end - 1000, end + 6 * MS - 1000))
        for name, *rest in (
            ("gemm", key + 2, at + MS, end, 256, 25600, 1024, 8192, registers, 0, 32),
            (fuel_symbol().removesuffix(".kd"), key + 4, end, end + 5 * MS, 256, 2560, 0, 0, 64, 0, 48),
        ):
            kernels.append(("KERNEL_DISPATCH", 1, 1, 7, name, *rest))
    write_csv(
        folder / "agent_info.csv",
        "Node_Id,Logical_Node_Id,Agent_Type,Wave_Front_Size,Cu_Count,Name,Product_Name",
        [(0, 0, "CPU", 0, 64, "EPYC", "EPYC"), (1, 1, "GPU", 64, 110, "gfx90a", "AMD Instinct MI250X")],
    )
    write_csv(folder / "memory_copy_trace.csv", COPIES, copies)
    write_csv(folder / "marker_api_trace.csv", API, markers)
    write_csv(folder / "hip_api_trace.csv", API, calls)
    return f'echo {write_csv(folder / "kernel_trace.csv", KERNELS, kernels)} > "$STAND_IN_REPORT"'


@pytest.fixture(autouse=True)
def no_rocm_path(monkeypatch):
    monkeypatch.delenv("ROCM_PATH", raising=False)


@pytest.mark.parametrize(
    ("rocm", "source", "registers"),
    [(OLDEST, "rocprofv3 JSON", None), (MIDDLE, "rocprofv3 JSON", 96), (NEWEST, "rocpd", 96)],
)
def test_each_release_gives_all_that_it_records_once(cli, site, rocm, source, registers):
    install_profilers(site.bin, rocm)
    (workdir := site.folder / "working").mkdir()
    site.runner("gpu", "rocprofv3", launcher="mpirun -np 2")
    site.job(command=program(site.folder / "program"), workdir=workdir)
    version = f"rocprofv3 {RELEASES[rocm].sdk}"
    assert f"has the profiler {version}" in cli("doctor", expect=None).out
    cli("collect")
    query = "SELECT formats, gpu_arch, ranks, launch_count, versions['profiler'], versions['rocm'], warnings"
    assert cli.sql(f"{query} FROM runs") == [([source], "gfx90a", 2, 12, version, rocm, [])]
    query = "SELECT calls, total_ns, registers, shared_bytes FROM kernel_stats WHERE kernel = 'gemm'"
    assert cli.sql(query) == [(6, 60 * MS, registers, 9216)]
    query = "SELECT kernel, range, sum(calls)::INT FROM scope_stats GROUP BY ALL ORDER BY 1"
    assert cli.sql(query) == [("gemm", "solve", 6), (FUEL, "lookup", 6)]
    assert cli.sql("SELECT calls, bytes, total_ns FROM transfers") == [(6, 6 * 4096, 6 * MS)]
    assert list(workdir.iterdir()) == []
    assert list(site.folder.rglob(".rocprofv3")) == []


@pytest.mark.parametrize("formats", [["", "--output-format csv"], ["--output-format csv", ""]])
def test_upgrades_raise_nothing_and_are_not_blamed_for_resources(cli, site, formats):
    site.runner("gpu", "rocprofv3")
    for rocm, flags in product(RELEASES, formats):
        install_profilers(site.bin, rocm)
        site.job(command=program(site.folder / "program"), profiler_args=flags.split())
        cli("collect")
        assert cli.findings() == []
    program(site.folder / "program", ms=19)
    cli("collect", expect=None)
    assert [finding["subject"] for finding in cli.findings()] == ["gemm"]
    *earlier, slow = (run for (run,) in cli.sql("SELECT run_id FROM runs ORDER BY ingested_at"))
    for run in earlier:
        said = cli("compare", run, slow, "--format", "json", expect=1).out
        assert "gemm" in said
        assert not any(word in said for word in (" rose ", " fell ", "different GPU")), said


def test_more_registers_show_across_the_upgrade_to_rocm_7(cli, site):
    site.runner("gpu", "rocprofv3").job(command=program(site.folder / "program"), confirm=0)
    install_profilers(site.bin, MIDDLE)
    cli("collect")
    install_profilers(site.bin, NEWEST)
    program(site.folder / "program", ms=19, registers=136)
    cli("collect", expect=None)
    said = " ".join(cli.findings()[0]["evidence"])
    assert "Registers rose from 96 to 136 VGPRs" in said
    assert "rocprofv3 0.6.0" in said
    assert "LDS" not in said


@pytest.mark.parametrize("rocm", RELEASES)
@pytest.mark.parametrize(
    ("chosen", "source"), [("csv", "rocprofv3 kernel trace"), ("json", "rocprofv3 JSON")]
)
def test_a_format_and_a_scratch_folder_of_the_users_own_win(cli, site, rocm, chosen, source):
    install_profilers(site.bin, rocm)
    scratch = site.folder / "fast"
    site.runner("gpu", "rocprofv3", env={"ROCPROF_TMPDIR": scratch})
    site.job(command=program(site.folder / "program"), profiler_args=["--output-format", chosen])
    cli("collect")
    assert cli.sql(f"SELECT starts_with(formats[1], '{source}'), launch_count FROM runs") == [(True, 6)]
    assert (scratch / ".rocprofv3").is_dir()


@pytest.mark.parametrize("rocm", RELEASES)
def test_one_output_name_for_all_processes_loses_no_launch(cli, site, rocm):
    install_profilers(site.bin, rocm)
    site.runner("gpu", "rocprofv3", profiler_args=["-o", "mine"]).job(
        command=program(site.folder / "program")
    )
    cli("collect")
    assert cli.sql("SELECT launch_count, warnings FROM runs") == [(6, [])]


@pytest.mark.parametrize(
    ("rocm", "flags"), [(OLDEST, "--summary"), (MIDDLE, "--output-format rocpd"), (MIDDLE, "-f csv")]
)
def test_a_flag_that_the_release_lacks_is_quoted(cli, site, rocm, flags):
    install_profilers(site.bin, rocm)
    site.runner("gpu", "rocprofv3", profiler_args=flags.split()).job(command="true")
    cause = cli("collect", "--format", "json", expect=2).json()[0]["cause"]
    assert "rocprofv3: error" in cause
    assert flags.split()[0] in cause


@pytest.mark.parametrize("rocm", [OLDEST, MIDDLE])
def test_the_stand_in_has_no_version_flag_before_rocm_7(site, rocm):
    program = install_profilers(site.bin, rocm) / "rocprofv3"
    assert subprocess.run([program, "--version"], capture_output=True, check=False).returncode == 2


@pytest.mark.parametrize("profiler", ["rocprof", "rocprofv3", "nsys"])
def test_a_failing_benchmarks_error_is_quoted(cli, site, profiler):
    failing = "sleep 0 & wait; echo 'hipErrorOutOfMemory in solve' >&2; seq 5; exit 3"
    site.runner("gpu", profiler).job(command=f"{site.replay(profiler=profiler)}; {failing}")
    cause = cli("collect", "--format", "json", expect=2).json()[0]["cause"]
    assert cause == "the benchmark exited with 3: hipErrorOutOfMemory in solve"


def test_under_rocprof_v1_a_figure_on_stderr_is_still_read(cli, site):
    site.save(figure=[{"name": "rate", "pattern": r"rate (\S+)", "unit": "1/s", "better": "higher"}])
    site.runner("gpu", "rocprof").job(command=f"{site.replay(profiler='rocprof')}; echo rate 42 >&2")
    cli("collect")
    assert cli.sql("SELECT name, value FROM metrics") == [("rate", 42)]

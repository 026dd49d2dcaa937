import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from kernelwatch.ingest.errors import DamagedFileError, NoKernelsError, UnrecognisedFileError
from kernelwatch.ingest.gpu import Gpu
from kernelwatch.ingest.readers import read_file
from kernelwatch.ingest.readers.amd_system import describe_from_siblings
from kernelwatch.ingest.readers.tables import text
from tests.readers.table_samples import STATS, STATS_HEADER, V1, V3, kernels, read, totals

SHORT = '"Agent_Id","Kernel_Name","Start_Timestamp","End_Timestamp"\n'
AGENTS = """"Node_Id","Logical_Node_Id","Agent_Type","Cu_Count","Name","Product_Name"
0,0,"CPU",16,"EPYC","EPYC"
1,1,"GPU",12,"gfx1035","AMD Radeon Graphics"
2,2,"GPU",110,"gfx90a","AMD Instinct MI250X"
"""


def test_v1_launch():
    launch = ("axpy(float*, int) [clone .kd]", 1000, 600, 77, 2, 1, 4, 1, 1, 256, 1, 1, 8, 4, 32, 512, 16, 64)
    trace = read(V1)
    assert trace.launches.row(0) == launch
    assert (trace.vendor, trace.timing, trace.legacy_vgpr, trace.warnings) == ("amd", "trace", False, [])
    assert read(V1.replace("arch_vgpr,accum_vgpr,sgpr,wave_size", "vgpr,sgpr,fbar,x")).legacy_vgpr


def test_v3_launch_counts_blocks():
    launches = read(V3).launches
    assert launches.row(0)[1:] == (1000, 600, None, 2, 3, 16, 4, 1, 64, 2, 1, 8, 4, 32, 512, 16, None)
    assert launches["grid_x"][1] == 16777215


def test_csv_converted_from_rocpd():
    header, *rows = V3.replace("VGPR", "Vgpr").replace("LDS", "Lds").splitlines()
    converted = f'"Guid",{header}\n' + "".join(f'"0000-ab",{row}\n' for row in rows)
    assert read(converted).launches.equals(read(V3).launches)


def test_v2_imitating_v1_omits_two_fields():
    header = V1.splitlines()[0].removesuffix(",DurationNs")
    trace = read(header + '\n\n0,"axpy",2,1,0,77,77,1024,256,0,0,8,0,16,64,0,5000,5900,0\n')
    assert (kernels(trace), trace.rejected_rows) == ([("axpy", 1, 900)], 0)


@pytest.mark.parametrize("agent", ['"Agent 2"', "2"])
def test_agent_is_a_number_or_a_label(agent):
    launches = read(f'{SHORT}{agent},"axpy",1000,1400\n').launches
    assert launches.select("device", "duration_ns").rows() == [(2, 400)]


def test_counter_rows_are_one_launch():
    trace = read(
        '"Dispatch_Id","Process_Id","Kernel_Name","Counter_Name","Counter_Value","Start_Timestamp",'
        '"End_Timestamp"\n1,77,"axpy","SQ_WAVES",16,1000,1500\n1,77,"axpy","GRBM_COUNT",900,1000,1500\n'
    )
    assert (totals(trace), trace.timing) == ((1, 500), "counters")


@pytest.mark.parametrize(
    ("columns", "timing"),
    [
        ("obj,Custom,BeginNs,EndNs", "counters"),
        ("Correlation_ID,SQ_WAVES,Start_Timestamp,End_Timestamp", "counters"),
        ("Correlation_ID,Notes,Start_Timestamp,End_Timestamp", "trace"),
    ],
)
def test_counter_columns(columns, timing):
    assert read(f"GPU_ID,Kernel_Name,{columns}\n1,axpy,0,5,1000,1500\n").timing == timing


@pytest.mark.parametrize("content", ["Index,KernelName\n", "Index,KernelName,grd\n0,axpy,64\n"])
def test_no_timestamps(content):
    with pytest.raises(NoKernelsError, match=r"no kernel timings in this file.*--timestamp on"):
        read(content)


@pytest.mark.parametrize("row", ['0,"axpy",2000,1990', '0,"axpy",0,1990', '0,"axpy",,', '0,"axpy",1.5,9'])
def test_impossible_row(row):
    trace = read(f'Index,KernelName,BeginNs,EndNs\n{row}\n1,"axpy",3000,3600\n')
    assert (totals(trace), trace.rejected_rows) == ((1, 600), 1)


def test_overlapping_launches_stay_as_they_are():
    trace = read(SHORT.replace("Agent", "Queue") + '1,"a",1000,2000\n1,"b",1100,1300\n')
    assert kernels(trace) == [("a", 1, 1000), ("b", 1, 200)]


@pytest.mark.parametrize(
    "tail",
    [
        '"Agent 3","axpy",20\n',
        '"Agent 3","ax',
        '"Agent 3","axpy",2000,28',
        '"Agent 3","ax"Agent 4","axpy",2000,2800\n',
        '"Agent 3","axpy",2000,28"Agent 4","axpy",2000,2800\n',
        '"Agent 3","axpy",2000,28004,"axpy",2000,2800\n',
    ],
)
def test_torn_line(tail):
    trace = read(SHORT + '"Agent 2","axpy",1000,1800\n' + tail)
    assert (totals(trace), trace.rejected_rows) == ((1, 800), 1)
    assert "%pid%" in trace.warnings[0]


@pytest.mark.parametrize("content", [V1[:-2], V3[:-2]])
def test_line_torn_in_its_final_number(content):
    trace = read(content)
    assert (totals(trace), trace.rejected_rows) == ((1, 600), 1)


def test_rounded_timestamps():
    with pytest.raises(DamagedFileError, match=r"4\.2E\+14 were rounded"):
        read("Kernel_Name,Start_Timestamp,End_Timestamp\naxpy,4.2E+14,4.2E+14\n")
    with pytest.raises(DamagedFileError, match="lost digits"):
        read(STATS.replace("1,2500", "1,1.872E+11"))


@pytest.mark.parametrize("name", ['fill "a" now', 'operator"" _x(int, int)', 'say "a, b"', 'odd"one'])
def test_unescaped_quotes_in_a_name(name):
    assert kernels(read(f'{SHORT}2,"{name}",1000,1400\n'))[0][0].replace('""', '"') == name.replace('""', '"')


def test_blocks_give_the_same_launches_and_report_progress(monkeypatch):
    header, rows = V3.split("\n", 1)
    whole = read(f"{header}\n{rows * 5}torn\n{header}\n{rows * 5}")
    monkeypatch.setattr(text, "BLOCK_BYTES", 300)
    shares = []
    in_blocks = read_file(whole.path, lambda path, share: shares.append(share))
    assert in_blocks.launches.equals(whole.launches)
    assert (totals(in_blocks), in_blocks.rejected_rows) == ((20, 31000), 1)
    assert len(shares) > 3 and shares == sorted(shares) and shares[-1] == 1


def test_unquoted_commas_in_statistics():
    trace = read(STATS_HEADER + "void k<int, 4>(int*, int),2,600,300,100.0\n")
    assert kernels(trace) == [("void k<int, 4>(int*, int)", 2, 600)]


def test_grand_total_is_no_kernel():
    assert totals(read(STATS + "Total,2,3100,,100\n")) == (2, 3100)
    assert totals(read(STATS + "sum,2,7,3,0.0\n")) == (4, 3107)


def test_rocpd_summary():
    trace = read("Name,Calls,DURATION (nsec),PERCENT (INC),MIN (nsec),MAX (nsec)\naxpy,2,30,100.0,10,20\n")
    assert trace.summary.row(0)[:6] == ("axpy", 2, 30, 10, None, 20)


def test_console_summary_says_what_to_run():
    header = "| NAME | DOMAIN | CALLS | DURATION (nsec) | PERCENT (INC) |\n"
    with pytest.raises(NoKernelsError, match="--output-format csv"):
        read(header + re.sub(r"[^|\n]", "-", header))


def test_truncated_statistics_say_so():
    assert "at most 80.7%" in read(STATS[: STATS.index('"axpy')]).warnings[0]
    assert read(STATS[:-12]).rejected_rows == 1


@pytest.mark.parametrize(
    ("row", "file"),
    [
        ("hipMemcpy", "kernel_stats.csv"),
        ("hsa_signal_wait_scacquire", "a.csv"),
        ("ncclAllReduce", "a.csv"),
        ("KERNEL_DISPATCH", "a.csv"),
        ("time step", "1_marker_api_stats.csv"),
    ],
)
def test_statistics_of_other_things(row, file):
    with pytest.raises(NoKernelsError, match="statistics of"):
        read(f"{STATS_HEADER}{row},1,5,5,100\n", file)


@pytest.mark.parametrize(("row", "file"), [("hipMatMul", "a.stats.csv"), ("axpy.kd", "my_hip_stats.csv")])
def test_kernels_that_look_like_other_things(row, file):
    assert kernels(read(f"{STATS_HEADER}{row},1,5,5,100\n", file)) == [(row, 1, 5)]


def test_copies():
    statistics = read(STATS_HEADER + "CopyHostToDevice,3,60,20,60\nMEMORY_COPY_DEVICE_TO_HOST,1,40,40,40\n")
    assert not statistics.has_kernels
    assert statistics.transfers.select("direction", "calls", "duration_ns").rows() == [
        ("host to device", 3, 60),
        ("device to host", 1, 40),
    ]
    trace = read(
        "Kind,Direction,Source_Agent_Id,Destination_Agent_Id,Start_Timestamp,End_Timestamp\n"
        "MEMORY_COPY,MEMORY_COPY_DEVICE_TO_HOST,Agent 4,Agent 0,100,170\n"
    )
    assert trace.transfers.rows() == [("device to host", 100, 70, None, 4, None, None)]


def described(content, name):
    trace = read(content, name)
    describe_from_siblings(trace)
    return trace


def test_gpu_from_the_agent_info_with_the_same_prefix():
    Path("1_agent_info.csv").write_text(AGENTS.replace("gfx90a", "gfx908"))
    Path("12_agent_info.csv").write_text(AGENTS)
    assert described(V3, "12_kernel_trace.csv").gpus == [Gpu("AMD Instinct MI250X", "gfx90a", 110)]
    assert [gpu.arch for gpu in described(STATS, "1_kernel_stats.csv").gpus] == ["gfx1035", "gfx908"]
    with pytest.raises(UnrecognisedFileError):
        read(AGENTS)


def test_gpu_from_rocminfo():
    agent = (
        "Agent {0}\n  Name: {1}  \n  Marketing Name: {2}\n  Node: {0}\n  Compute Unit: 64\n      Name: isa\n"
    )
    Path("r.sysinfo.txt").write_text(
        agent.format(1, "gfx908", "MI100") + agent.format(2, "gfx906", "Vega 20")
    )
    assert described(V1, "r.csv").gpus == [Gpu("Vega 20", "gfx906", 64)]


@pytest.mark.parametrize(
    ("zone", "date"), [("CDT", datetime(2024, 3, 21, 21, 16, 46, tzinfo=UTC)), ("CST", None)]
)
def test_machine_from_sysinfo(zone, date):
    Path("sysinfo.csv").write_text(
        "timestamp,hostname,rocm_version,gpu_model,gpu_arch,cu_per_gpu\n"
        f"Thu 21 Mar 2024 04:16:46 PM  ({zone}),n1,6.0.2,MI200,gfx90a,104\n"
    )
    trace = described(V1, "timestamps.csv")
    assert (trace.gpus, trace.node, trace.started_at) == ([Gpu("MI200", "gfx90a", 104)], "n1", date)
    assert trace.versions == {"rocm": "6.0.2"}


@pytest.mark.parametrize("content", [b"", b"\x1f\x8b\x08", bytes(range(256)), AGENTS[:90].encode()])
def test_broken_sibling_is_a_warning(content):
    Path("agent_info.csv").write_bytes(content)
    trace = described(V3, "kernel_trace.csv")
    assert trace.gpus == [] and "agent_info.csv" in trace.warnings[0]

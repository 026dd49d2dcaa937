import json

import pytest

from kernelwatch.ingest.errors import DamagedFileError, NoKernelsError, UnrecognisedFileError
from kernelwatch.ingest.gpu import Gpu
from tests.readers.table_samples import (
    NCU,
    NCU_RAW,
    NSYS,
    NSYS_JSON,
    NSYS_TEXT,
    NSYS_TRACE,
    kernels,
    read,
    totals,
)

MEMORY = """
Time (%),Total Time (ns),Count,Operation
100.0,90,2,[CUDA memcpy Host-to-Device]

Total (MB),Count,Avg (MB),Operation
4.194,2,2.097,[CUDA memcpy Host-to-Device]
"""


def test_trace():
    trace = read(NSYS_TRACE)
    assert trace.launches.row(0)[1:] == (
        100,
        2500,
        None,
        1,
        7,
        4,
        2,
        1,
        128,
        1,
        1,
        32,
        None,
        None,
        3000,
        None,
        None,
    )
    assert trace.transfers.rows() == [("host to device", 0, 90, None, 1, None, 2097000)]
    assert trace.gpus == [Gpu("Tesla T4")]


@pytest.mark.parametrize(
    ("unit", "total", "nanoseconds", "resolution"),
    [
        ("ns", "1,234,567", 1234567, 1),
        ("ns", "1.234", 1234, 1),
        ("ns", "12,34,567", 1234567, 1),
        ("ns", "1\u202f234\u202f567", 1234567, 1),
        ("us", "1.234", 1234, 1),
        ("us", "1,234", 1234, 1),
        ("μs", "1.234,567", 1234567, 1),
        ("ms", "10175,9086", 10175908600, 100),
        ("ms", "10,175.9086", 10175908600, 100),
        ("sec", "0.0012", 1200000, 100000),
    ],
)
def test_units_and_locales(unit, total, nanoseconds, resolution):
    trace = read(f'Time (%),Total Time ({unit}),Instances,Name\n100.0,"{total}",1,k\n')
    assert (kernels(trace), trace.resolution_ns) == ([("k", 1, nanoseconds)], resolution)


def test_other_cells_show_that_a_comma_groups():
    trace = read('Total Time (us),Instances,Name\n"1,234",1,a\n2.5,1,b\n')
    assert kernels(trace) == [("a", 1, 1234000), ("b", 1, 2500)]


def test_unknown_unit():
    with pytest.raises(DamagedFileError, match="unknown unit"):
        read(NSYS.replace("(ns)", "(min)"))


def test_old_header():
    trace = read(
        "Time(%)  Total Time  Instances  Average  Minimum  Maximum  Name\n"
        "-------  ----------  ---------  -------  -------  -------  ------\n"
        "  100.0        3000          2   1500.0     1000     2000  saxpy\n"
    )
    assert trace.summary.row(0)[:6] == ("saxpy", 2, 3000, 1000, None, 2000)


def test_cut_names_stay_apart():
    trace = read("""
 ** CUDA GPU Kernel Summary (cuda_gpu_kern_sum):

 Time (%)  Total Time (ns)  Instances  Name
 --------  ---------------  ---------  --------------
     75.0            3,000          1  void launch<P…
     25.0            1,000         10  void launch<P…""")
    assert kernels(trace) == [("void launch<P…", 1, 3000), ("void launch<P…", 10, 1000)]
    assert "cut 2 kernel names" in trace.warnings[-1]


@pytest.mark.parametrize("report", [NSYS, NSYS_TEXT, NSYS_JSON, NSYS_TRACE, NCU])
def test_buried_in_a_job_log(report):
    noise = "step done, residual 0.5\n" * 60_000
    trace = read(
        f"{noise}Processing [a.sqlite] with [x.py]...\n{report}\n\nJob ended\n12 steps\n", "slurm-1.out"
    )
    assert (totals(trace), trace.rejected_rows, trace.warnings) == ((2, 3100), 0, [])


def test_json_keys_in_any_order():
    assert totals(read(json.dumps(json.loads(NSYS_JSON), sort_keys=True))) == (2, 3100)


def test_lines_labelled_by_srun():
    assert totals(read("".join(f"0: {line}\n" for line in NSYS_TEXT.splitlines()))) == (2, 3100)


def test_overlapping_reports_count_once():
    trace = read("\n".join([NSYS_TEXT, NSYS, NSYS_JSON, NSYS_TRACE, NSYS]))
    assert (totals(trace), trace.launches.height, trace.warnings) == ((2, 3100), 2, [])


def test_different_tables_are_ranks():
    trace = read(NSYS + "\n" + NSYS.replace("2500", "2501"))
    assert totals(trace) == (4, 6201)
    assert "2 different kernel tables" in trace.warnings[0]


def test_memory_reports_become_transfers():
    trace = read(NSYS + MEMORY)
    assert totals(trace) == (2, 3100)
    assert trace.transfers.rows() == [("host to device", None, 90, None, None, 2, 4194000)]
    assert not read(MEMORY).has_kernels


@pytest.mark.parametrize("content", [NSYS[:-3], NSYS[:-30], NSYS_TEXT[:-5], NSYS_TEXT[:-20], NSYS_JSON[:-20]])
def test_torn_summary(content):
    trace = read(content)
    assert (totals(trace), trace.rejected_rows) == ((1, 2500), 1)
    assert "incomplete" in trace.warnings[0]


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("Processing [a.sqlite]...\nERROR: Report 'gpukernsum' could not be found.\n", "cuda_gpu_kern_sum"),
        ("SKIPPED: a.sqlite does not contain CUDA kernel data.\n", "no CUDA kernel data"),
        ('==7== NVPROF is profiling process 7\n"Start","Duration","Name"\n', "nvprof.*nsys profile"),
        ('"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"\n', "nvprof"),
        ("==PROF== Connected to process 7\n", "ncu --csv"),
        (NSYS.replace("Instances", "Num Calls"), "API calls"),
        (NSYS.replace("Name", "Range"), "ranges"),
        (NSYS.splitlines()[0], "no rows"),
        (NCU.replace("Duration", "Elapsed Cycles"), "gpu__time_duration"),
    ],
)
def test_output_without_kernels_says_what_to_run(content, advice):
    with pytest.raises(NoKernelsError, match=advice):
        read(content)


@pytest.mark.parametrize(
    "content",
    [
        "Total time (s): 4.2\n",
        "Phase,Time (%),Calls\nsolve,90,3\n",
        'names = [\n"Kernel_Name",\n]\n',
        "[1, 2]",
    ],
)
def test_ordinary_text_is_unrecognised(content):
    with pytest.raises(UnrecognisedFileError):
        read(content)


def test_ncu_has_a_unit_for_each_row():
    trace = read(
        '"ID","Kernel Name","CC","Metric Name","Metric Unit","Metric Value","Rule Name"\n'
        '"0","k(int, int)","8.0","Duration","ns","1,500",\n'
        '"1","k(int, int)","8.0","Duration","ms","2.5",\n'
    )
    assert (totals(trace), trace.timing, trace.gpus) == ((2, 2501500), "ncu", [Gpu(arch="sm_80")])


def test_ncu_pages():
    assert read(NCU).launches.select("grid_y", "block_x", "registers").rows() == [(2, 128, 32), (1, 64, None)]
    assert read(NCU_RAW).gpus == [Gpu("NVIDIA A100", "sm_80")]

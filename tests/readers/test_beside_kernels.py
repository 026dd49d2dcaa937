"""Whatever a profiler files beside its kernels is never a kernel, alone or in its folder."""

import json
from pathlib import Path

import pytest

from kernelwatch.ingest.errors import NoKernelsError
from kernelwatch.ingest.merging import read_run
from tests.readers.database_files import database
from tests.readers.table_samples import NSYS, STATS_HEADER, read

ROCPD = "Name,Calls,DURATION (nsec),AVERAGE (nsec),PERCENT (INC)\n"
TIMED = "Time (%),Total Time (ns),{},Avg (ns),StdDev (ns),{}\n100.0,50,5,10.0,0.0,{}\n"
TIMES = "Start_Timestamp,End_Timestamp"
# What a range may be called.
MARKERS = ["timestep", "void solve(float*)", "_Z5solvev", "CopyHostToDevice"]


def summary(name, header=ROCPD):
    return f'{header}"{name}",5,50,10,100\n'


def stats(name):
    return summary(name, STATS_HEADER)


V2 = "Dispatch_ID,GPU_ID,Kernel_Name,Start_Timestamp,End_Timestamp\n0,1,axpy,100,150\n"
# The file with a profiler's kernels, and its other files.
FILES = {
    ("results.stats.csv", stats("axpy")): [
        ("results.hip_stats.csv", stats("hipGetDevice")),
        ("results.hsa_stats.csv", stats("hsa_init")),
        ("results.copy_stats.csv", stats("CopyDeviceToHost")),
        *(("results.roctx_stats.csv", stats(name)) for name in MARKERS),
    ],
    ("results_7.csv", V2): [
        ("hip_api_trace_7.csv", f"Domain,Function,{TIMES}\nHIP_API_DOMAIN,hipMalloc,1,9\n"),
        (
            "hcc_ops_trace_7.csv",
            "Domain,Operation,Kernel_Name,Start_Timestamp,Stop_Timestamp\nH,Marker,,1,9\n",
        ),
        ("async_copy_trace_7.csv", "Domain,Operation,Start_Timestamp,Stop_Timestamp\nHSA,COPY,1,9\n"),
    ],
    ("7_kernel_stats.csv", stats("axpy")): [
        *(("7_marker_api_stats.csv", stats(name)) for name in MARKERS),
        ("7_memory_allocation_stats.csv", stats("MEMORY_ALLOCATION_ALLOCATE")),
        ("7_scratch_memory_stats.csv", stats("SCRATCH_MEMORY_ALLOC")),
        ("7_memory_copy_stats.csv", stats("MEMORY_COPY_HOST_TO_DEVICE")),
        ("7_domain_stats.csv", stats("KERNEL_DISPATCH")),
        ("7_rccl_api_stats.csv", stats("ncclAllReduce")),
        ("7_rocdecode_api_stats.csv", stats("rocDecCreateDecoder")),
        ("7_ompt_stats.csv", stats("omp_target_emi")),
        ("7_marker_api_trace.csv", f"Domain,Function,{TIMES}\nMARKER_CORE_API,step,1,9\n"),
        ("7_scratch_memory_trace.csv", f"Kind,Operation,Queue_Id,{TIMES}\nSCRATCH_MEMORY,ALLOC,1,1,9\n"),
        ("7_memory_allocation_trace.csv", f"Kind,Operation,{TIMES}\nMEMORY_ALLOCATION,FREE,1,9\n"),
    ],
    ("out_kernels_summary.csv", summary("axpy")): [
        *(("out_markers_summary.csv", summary(name)) for name in MARKERS),
        ("out_markers_summary_by_rank.csv", summary("timestep")),
        ("out_memory_allocations_summary.csv", summary("ALLOC")),
        ("out_scratch_memory_summary.csv", summary("ALLOC")),
        ("out_memory_copies_summary.csv", summary("MEMORY_COPY_HOST_TO_DEVICE")),
        ("out_domain_summary.csv", summary("MARKERS")),
        ("out_hip_summary.csv", summary("hipGetDevice")),
        ("out_rocm_hip_summary.csv", summary("hipGetDevice")),
        ("out_ompt_summary.csv", summary("omp_parallel")),
        ("renamed.csv", summary("KERNELS")),
        ("renamed.csv", summary("FREE")),
    ],
    ("r_cuda_gpu_kern_sum.csv", NSYS.splitlines()[0] + "\n100.0,50,5,10,10,10,10,0,axpy\n"): [
        ("r_cuda_api_sum.csv", TIMED.format("Num Calls", "Name", "cudaMalloc")),
        ("r_openacc_sum.csv", TIMED.format("Num Calls", "Name", "Wait@a.c:3")),
        ("r_openmp_sum.csv", TIMED.format("Count", "Name", "Parallel")),
        ("r_nvtx_sum.csv", TIMED.format("Instances", "Style,Range", "PushPop,step")),
        ("r_nvtx_pushpop_sum.csv", TIMED.format("Instances", "Range", "step")),
        ("r_mpi_event_sum.csv", TIMED.format("Instances", "Source,Name", "Collective,MPI_Barrier")),
        ("r_cuda_api_gpu_sum.csv", TIMED.format("Instances", "Category,Operation", "CUDA_API,cudaFree")),
        ("r_cuda_gpu_mem_time_sum.csv", TIMED.format("Count", "Operation", "[CUDA memset]")),
        ("r_cuda_api_trace.csv", "Start (ns),Duration (ns),Name,Result,CorrID\n1,9,cudaFree,0,1\n"),
        ("r_nvtx_pushpop_trace.csv", "Start (ns),End (ns),Duration (ns),Name,RangeId\n1,9,8,step,1\n"),
    ],
}
CASES = [pytest.param(own, other, id=other[0]) for own, others in FILES.items() for other in others]


def write(*files):
    Path("run").mkdir(exist_ok=True)
    for name, text in files:
        Path("run", name).write_text(text)


@pytest.mark.parametrize(("kernels", "other"), CASES)
def test_another_file_is_refused_alone_and_adds_no_kernel_to_its_folder(kernels, other):
    write(other)
    with pytest.raises(NoKernelsError, match="no kernel timings"):
        read_run([Path("run", other[0])])
    write(kernels)
    assert read_run([Path("run")]).kernels.select("raw_name", "total_ns").rows() == [("axpy", 50)]


def test_any_category_of_rocpd_summary_is_known_by_the_kernels_beside_it():
    write(
        ("out_kernels_summary.csv", summary("axpy")),
        ("out_kernels_summary_by_rank.csv", f"Process_Id,Hostname,{ROCPD}7,n1,axpy,5,50,10,100\n"),
        ("out_host_summary.csv", summary("void main_loop(int*)")),
        ("out_memory_copies_summary.csv", summary("MEMORY_COPY_HOST_TO_DEVICE")),
    )
    run = read_run([Path("run")])
    assert run.kernels.select("raw_name", "calls").rows() == [("axpy", 5)]
    assert run.transfers.select("direction", "calls").rows() == [("host to device", 5)]


@pytest.mark.parametrize(
    ("kernels", "other", "table"),
    [
        ("my_kernel_kernels_summary.csv", "my_kernel_hip_events_summary.csv", summary),
        ("7_kernel_stats.csv", "7_page_migration_stats.csv", stats),
    ],
)
def test_an_unknown_category_is_passed_over_beside_its_kernels(kernels, other, table):
    write((kernels, table("axpy")), (other, table("RECORD").replace(",5,50,", ",9,90,")))
    run = read_run([Path("run")])
    assert run.kernels.select("raw_name", "calls").rows() == [("axpy", 5)]
    assert f"{kernels} beside it" in run.warnings[0]


@pytest.mark.parametrize(
    ("name", "kernel"),
    [
        ("biomarker_stats.csv", "axpy.kd"),
        ("marker_kernel_stats.csv", "axpy.kd"),
        ("multi_region_summary.csv", "axpy.kd"),
        ("before_summary.csv", "void axpy<float>(int)"),
        ("before_summary.csv", "axpy(float*)"),
        ("old_kernels_summary.csv", "triton_add"),
        ("kernels_2_summary.csv", "triton_add"),
        ("flagship_stats.csv", "triton_add"),
    ],
)
def test_a_users_name_for_a_file_hides_no_kernel(name, kernel):
    write(("kernels_summary.csv", summary(kernel)), (name, summary(kernel)))
    assert read_run([Path("run", name)]).kernels["raw_name"].to_list() == [kernel]


OPERATIONS = ["axpy", "CopyHostToDevice", "FillBuffer", "Marker"]


def pytorch_on_rocm():
    events = [
        {"ph": "X", "cat": "kernel", "name": name, "pid": 2, "tid": 0, "ts": 100 * n, "dur": 5}
        for n, name in enumerate(OPERATIONS, 1)
    ]
    Path("trace.json").write_text(json.dumps({"traceEvents": events}))
    return Path("trace.json")


def hip_trace():
    rows = [(100 * n, 100 * n + 5, 0, name) for n, name in enumerate(OPERATIONS, 1)]
    columns = "(BeginNs, EndNs, `dev-id`, Name)"
    return database(Path("results.db"), {f"OPS{columns}": rows, f"COPY{columns}": rows[1:2]})


def hip_trace_with_its_statistics():
    Path("results.stats.csv").write_text(STATS_HEADER + "".join(f"{name},1,5,5,25\n" for name in OPERATIONS))
    return hip_trace().parent


@pytest.mark.parametrize("trace", [pytorch_on_rocm, hip_trace, hip_trace_with_its_statistics])
def test_the_runtimes_operations_among_the_launches(trace):
    run = read_run([trace()])
    assert run.kernels["raw_name"].to_list() == ["axpy"]
    assert run.transfers.select("direction", "calls").rows() == [("host to device", 1), ("memset", 1)]


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("-----  -----\n  Name    Self CPU %      Self CPU   CPU total %\n", "export_chrome_trace"),
        ("\nKERNELS_SUMMARY:\n Name  Calls  DURATION (nsec)  AVERAGE (nsec)\n", "--format csv"),
    ],
)
def test_a_printed_table_is_refused_with_the_remedy(text, remedy):
    with pytest.raises(NoKernelsError, match=remedy):
        read(text, "table.txt")

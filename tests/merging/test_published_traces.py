"""Every published file and recording gives the totals that were computed independently for it."""

import json

import pytest

import kernelwatch
from kernelwatch import KernelwatchError
from kernelwatch.ingest.merging import read_run

ROUNDED = {"stats/kern_sum_us.csv": 1e-6, "ncu-details.csv": 1e-6, "ncu-raw.csv": 1e-6}


@pytest.fixture(params=["corpus", "singles"])
def folder(request, corpus, recordings):
    return corpus if request.param == "corpus" else recordings("singles")


def outcome(path):
    try:
        run = kernelwatch.read(path)
    except KernelwatchError as error:
        assert path.name in str(error) and "\n" not in str(error)
        return {"refuse": True}
    return {"calls": run.calls, "total_ns": run.total_ns, "raw_names": run.kernels["kernel"].n_unique()}


def test_every_expected_total_holds(folder):
    expected = json.loads((folder / "expected.json").read_text())
    for name, tolerance in ROUNDED.items():
        if name in expected:
            expected[name]["total_ns"] = pytest.approx(expected[name]["total_ns"], rel=tolerance)
    assert len(expected) > 20
    assert {name: outcome(folder / name) for name in expected} == expected


# A folder, and the files in it that hold each of its launches exactly once.
FOLDERS = {
    "amd/rocpd/flydsl": ["146104_results.db"],
    "amd/rocprof-compute/aiter-fmla": ["timestamps.csv"],
    "amd/rocprof-compute/hpctraining-flang-mi300a": ["timestamps.csv"],
    "amd/rocprof-compute/optiq-rocrand": ["pmc_perf.csv"],
    "amd/rocprof-compute/pawsey-omniperf1": ["timestamps.csv"],
    "amd/rocprof-compute/vcopy-mi100": ["timestamps.csv"],
    "amd/rocprof1/aiter-triton": ["profiling_output.db"],
    "amd/rocprof1/hipkittens-basic-col": ["results.db"],
    "amd/rocprof1/hipkittens-basic-row": ["results.stats.csv"],
    "amd/rocprof1/kokkos-a": ["results.db"],
    "amd/rocprof1/kokkos-b": ["results.db"],
    "amd/rocprof1/pawsey-wave2d": ["wave2d_sync.csv"],
    "amd/rocprof1/stencils-113434": ["results.csv"],
    "amd/rocprofv3/hipkittens-pmc": ["lds_conflict_counter_collection.csv"],
    "amd/rocprofv3/hipkittens-trace": ["66960_kernel_trace.csv"],
    "amd/rocprofv3/llamacpp-viewer": ["decode_kernel_trace.csv"],
    "amd/rocprofv3/pawsey-pmc": ["pmc_1/node_name/2761102_counter_collection.csv"],
    "amd/rocprofv3/pawsey-trace": ["output_kernel_trace.csv"],
    "amd/rocprofv3/sdk-docs-2024": ["kernel_trace.csv"],
    "amd/rocprofv3/sdk-docs-2025": ["kernel_trace.csv"],
    "nvidia/kineto/hta-two-ranks": ["sampled_rank-0.json.gz", "sampled_rank-1.json.gz"],
    "nvidia/nsys-csv/kiln-c52": ["cuda_gpu_kern_sum_cuda_gpu_kern_sum.csv"],
    "nvidia/nsys-csv/trixi-dotfile": [".-_cuda_gpu_trace.csv"],
    "nvidia/nsys-sqlite/cs336-a100": ["result_2_7B_clean.sqlite", "result_2_7B_compile_ro.sqlite"],
    "nvidia/nsys-sqlite/trixi-julia-v100": ["report1.sqlite"],
    "nvidia/regenerated/nukexc-kokkos-gh200": ["report1.sqlite"],
}


@pytest.mark.parametrize("name", FOLDERS)
def test_a_folder_counts_its_launches_once(corpus, name):
    expected = json.loads((corpus / "expected.json").read_text())
    parts = [expected[f"{name}/{file}"] for file in FOLDERS[name]]
    run = kernelwatch.read(corpus / name)
    assert (run.calls, run.total_ns) == tuple(
        sum(part[key] for part in parts) for key in ("calls", "total_ns")
    )


def test_all_reports_of_one_recording_count_once_and_the_export_wins(recordings):
    run = read_run([recordings("singles") / "stats", recordings("history") / "run030"])
    assert (run.calls, run.total_ns, run.launches.height) == (221, 112426837, 221)
    assert (run.gpu.name, run.gpu.arch) == ("NVIDIA H100 80GB HBM3", "sm_90")
    assert run.transfers["calls"].sum() == 51
    assert kernelwatch.read(recordings("singles") / "stats").total_ns == 112426837


@pytest.mark.parametrize(
    ("name", "arch", "timing"),
    [
        ("amd/rocprof-compute/vcopy-mi100", "gfx908", "trace"),
        ("amd/rocprof-compute/optiq-rocrand", "gfx942", "counters"),
        ("amd/rocprof1/aiter-triton", "gfx950", "trace"),
        ("amd/rocprofv3/hipkittens-trace", "gfx942", "trace"),
        ("amd/rocprofv3/pawsey-pmc", "gfx90a", "counters"),
    ],
)
def test_a_folder_names_its_gpu_and_way_of_timing(corpus, name, arch, timing):
    run = read_run([corpus / name])
    assert (run.gpu.arch, run.timing) == (arch, timing)

"""Which GPU a run is of, and whether the code given with it fits."""

from pathlib import Path

import pytest

from kernelwatch.ingest.gpu import Gpu
from kernelwatch.ingest.merging import read_run
from tests.readers.database_files import database
from tests.readers.table_samples import NSYS_TRACE
from tests.support.traces import Launch, write_nsys

A100 = Gpu("NVIDIA A100", "sm_80", 108)
DEVICES = "TARGET_INFO_CUDA_DEVICE(gpuId, cudaId, pid, numMultiprocessors)"


@pytest.mark.parametrize(
    ("name", "arch"),
    [
        ("Tesla T4", "sm_75"),
        ("NVIDIA A100-SXM4-80GB", "sm_80"),
        ("NVIDIA A10", "sm_86"),
        ("NVIDIA RTX A1000", "sm_86"),
        ("Quadro RTX 4000", "sm_75"),
        ("NVIDIA RTX 4000 Ada Generation", "sm_89"),
        ("NVIDIA GH200 120GB", "sm_90"),
        ("NVIDIA T400", None),
    ],
)
def test_a_products_name_gives_its_architecture(name, arch):
    Path("t.csv").write_text(NSYS_TRACE.replace("Tesla T4", name))
    assert read_run([Path("t.csv")]).gpu == Gpu(name, arch)


def on_slice(path, units, ns=10**6):
    path = write_nsys(path, [Launch("axpy", ns)] * 20)
    return database(path, {DEVICES: [(0, 0, 1, units), (0, 0, 2, 7)]})


@pytest.mark.parametrize("units", [108, 0, None])
def test_a_whole_gpu_is_what_it_was(units):
    assert read_run([on_slice("r.sqlite", units)]).gpu == A100


def test_a_slice_of_another_size_starts_a_baseline_and_one_size_is_watched(cli):
    # Earlier releases stored a slice as the whole GPU, as they store the first three of these.
    nights = [(None, 2)] * 3 + [(42, 2)] * 3 + [(14, 6)] * 3 + [(42, 2)]
    for day, (units, ms) in enumerate([*nights, (42, 4)], 1):
        assert day == 1 or cli.findings() == []
        path = on_slice(f"{day}.sqlite", units, ms * 10**6 + day)
        cli("ingest", path, "--benchmark", "b", "--revision", day, "--time", f"2026-01-{day:02}")
    assert [own["subject"] for own in cli.findings()] == ["axpy"]
    started = cli.sql("SELECT gpu FROM runs WHERE note LIKE 'A new baseline%' ORDER BY started_at")
    assert started == [("NVIDIA A100 (42 of 108 SMs)",), ("NVIDIA A100 (14 of 108 SMs)",)]


def ptxas(path, *builds):
    lines = (
        f"ptxas info    : Compiling entry function '{name}' for '{arch}'\nptxas info    : Used {n} registers\n"
        for n, (name, arch) in enumerate(builds, 30)
    )
    Path(path).write_text("".join(lines))
    return path


@pytest.mark.parametrize(
    ("builds", "warning"),
    [
        ([[("axpy", "sm_90"), ("axpy", "sm_80"), ("dot", "sm_80")]], None),
        ([[("dot", "sm_80")]], "0.log: none of its kernels, such as dot, is in the trace"),
        ([[("axpy", "sm_80")], [("dot", "sm_80")]], "1.log: none of its kernels"),
        ([[("axpy", "sm_90")]], "compiled for sm_90, and they ran on sm_80"),
        ([[("a", "sm_80")], [("b", "sm_80")]], "1 more file(s)"),
    ],
)
def test_code_that_matches_no_kernel_is_a_warning_of_the_run(cli, builds, warning):
    code = [word for n, own in enumerate(builds) for word in ("--code", ptxas(f"{n}.log", *own))]
    said = cli("ingest", write_nsys("r.sqlite", [Launch("axpy", 1000)]), "--benchmark", "b", *code).err
    stored = cli.sql("SELECT unnest(warnings) FROM runs")
    assert [warning in text and warning in said for (text,) in stored] == ([True] if warning else [])

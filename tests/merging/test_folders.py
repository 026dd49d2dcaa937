import gzip
import json
import shutil
from pathlib import Path

import pytest

from kernelwatch.ingest.errors import InputError
from kernelwatch.ingest.merging import read_run
from tests.support.traces import Launch, write_csv, write_nsys, write_stats, write_trace

LAUNCHES = [Launch("axpy", 1000 + index) for index in range(20)]
TOTALS = (20, 20190)
RUN = Path("run")


def totals(*paths):
    run = read_run(list(paths or [RUN]))
    return run.calls, run.total_ns


def cut(path, share):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])


def test_a_trace_its_statistics_and_a_gzipped_copy_count_once():
    trace = write_trace("run/7_kernel_trace.csv", LAUNCHES)
    write_stats("run/7_kernel_stats.csv", {"axpy": TOTALS})
    Path("run/copy.csv.gz").write_bytes(gzip.compress(trace.read_bytes()))
    run = read_run([RUN, trace])
    assert (run.calls, run.total_ns, run.launches.height, run.warnings) == (*TOTALS, 20, [])


def test_ranks_with_equal_totals_are_both_counted():
    for rank in range(2):
        write_trace(f"run/{rank}_kernel_trace.csv", LAUNCHES, clock=10**12 + rank)
        write_stats(f"run/{rank}_kernel_stats.csv", {"axpy": TOTALS})
    assert totals() == (40, 40380)


def test_statistics_over_all_ranks_are_not_another_rank():
    for rank in range(3):
        write_trace(f"run/{rank}_kernel_trace.csv", LAUNCHES, clock=10**12 + rank)
    write_stats("run/merged.csv", {"axpy": (60, 60570)})
    assert totals() == (60, 60570)


def test_the_slow_rank_is_named():
    for rank in range(12):
        write_trace(f"run/rank{rank}_kernel_trace.csv", [Launch("axpy", 9000 if rank == 10 else 1000 + rank)])
    assert read_run([RUN]).kernels.select("ranks", "slowest_rank", "slowest_rank_ns").row(0) == (12, 10, 9000)


@pytest.mark.parametrize("share", [0, 0.03, 0.5, 0.995])
def test_a_damaged_trace_falls_back_to_its_statistics(share):
    cut(write_trace("run/7_kernel_trace.csv", LAUNCHES), share)
    write_stats("run/7_kernel_stats.csv", {"axpy": TOTALS})
    run = read_run([RUN])
    assert (run.calls, run.total_ns) == TOTALS
    assert any("7_kernel_trace.csv" in text and "7_kernel_stats.csv" in text for text in run.warnings)


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_damaged_rank_without_a_sibling_refuses_the_run(share):
    write_nsys("run/rank0.sqlite", LAUNCHES)
    cut(write_nsys("run/rank1.sqlite", LAUNCHES[1:]), share)
    with pytest.raises(InputError, match=r"rank1\.sqlite"):
        totals()


def test_a_rank_without_kernels_is_reported():
    write_nsys("run/rank0.sqlite", LAUNCHES)
    write_csv("run/rank2.csv", "Index,KernelName", [])
    warnings = " ".join(read_run([RUN]).warnings)
    assert "rank2.csv" in warnings


def test_a_shell_glob_may_name_the_companion_files_but_not_a_stranger():
    write_trace("run/7_kernel_trace.csv", LAUNCHES, arch="gfx90a")
    assert totals(*RUN.iterdir()) == TOTALS
    Path("run/notes.txt").write_text("nothing")
    assert totals() == TOTALS
    with pytest.raises(InputError, match=r"notes\.txt: not a"):
        totals(*RUN.iterdir())


def test_a_folder_with_only_an_unconverted_capture_says_so():
    RUN.mkdir()
    Path("run/report.qdstrm").write_bytes(b"\x00\x01stream")
    with pytest.raises(InputError, match="QdstrmImporter"):
        totals()


def test_impossible_rows_are_counted_and_reported():
    write_csv(
        "run/r.csv", "Index,KernelName,BeginNs,EndNs", [(0, "axpy", 2000, 1990), (1, "axpy", 3000, 3600)]
    )
    write_stats("run/r.stats.csv", {"axpy": (2, 590)})
    run = read_run([RUN])
    assert (run.calls, run.total_ns, run.rejected_rows) == (1, 600, 1)
    assert any("1 row left out" in text for text in run.warnings)


def test_idle_time_counts_overlap_once_and_transfers_as_activity():
    launches = [Launch("a", 1000, gap_ns=100), Launch("b", 200, gap_ns=-900), Launch("a", 1000, gap_ns=2700)]
    run = read_run([write_nsys("r.sqlite", launches, copies=[(2000, 2500, 4096, 1)])])
    assert (run.total_ns, run.span_ns, run.idle_ns) == (2200, 4000, 1500)
    assert run.transfers.select("direction", "bytes", "total_ns").rows() == [("host to device", 4096, 500)]


def test_copies_in_a_file_of_their_own_join_their_rank():
    write_trace("run/7_kernel_trace.csv", [Launch("a", 1000, gap_ns=0)] * 2, clock=5000)
    header = (
        "Kind,Direction,Source_Agent_Id,Destination_Agent_Id,Correlation_Id,Start_Timestamp,End_Timestamp"
    )
    write_csv(
        "run/7_memory_copy_trace.csv",
        header,
        [("MEMORY_COPY", "MEMORY_COPY_HOST_TO_DEVICE", 0, 1, 1, 1000, 4000)],
    )
    run = read_run([RUN])
    assert (run.idle_ns, run.transfers.select("calls", "bytes", "total_ns").rows()) == (
        1000,
        [(1, None, 3000)],
    )


def test_hidden_graph_time_is_a_warning_and_a_subject():
    run = read_run([write_nsys("r.sqlite", [Launch("axpy", 100, gap_ns=0)], graphs=[(200, 10100)])])
    assert run.total_ns == 100
    assert "9,900 ns (99%" in run.warnings[0] and "--cuda-graph-trace=node" in run.warnings[0]
    assert run.metrics.select("name", "value").rows() == [("CUDA graph time", pytest.approx(9.9e-6))]


def test_an_overrunning_duration_is_flagged_and_the_median_judged():
    events = [
        {"ph": "X", "cat": "kernel", "name": "k", "pid": 2, "tid": 0, "ts": start, "dur": duration}
        for start, duration in ((0, 1600000), (100, 100), (200, 100))
    ]
    Path("trace.json").write_text(json.dumps({"traceEvents": events}))
    run = read_run([Path("trace.json")])
    assert (run.total_ns, run.kernels["median_ns"][0], run.shapes["steady_ns"][0]) == (
        1_600_200_000,
        100_000,
        100_000,
    )
    assert "overlap" in run.warnings[0]


@pytest.mark.parametrize(
    ("launches", "steady_total_ns"),
    [
        ([Launch("k", 431_000_000), Launch("k", 630_000)], 1_260_000),
        ([Launch("k", 10**6, blocks=100), Launch("k", 800, blocks=80), Launch("k", 400, blocks=40)], 2450),
        (
            [Launch("k", 10**6, blocks=10**5), Launch("k", 50, blocks=1), Launch("k", 50, blocks=1)],
            10**6 + 100,
        ),
    ],
    ids=["slow first call", "slow first call of a draining queue", "a first call that is simply large"],
)
def test_what_is_judged_of_a_first_call(launches, steady_total_ns):
    shapes = read_run([write_trace("kernel_trace.csv", launches)]).shapes
    assert (shapes["steady_ns"] * shapes["calls"]).sum() == steady_total_ns


def test_a_summarys_slow_first_call_is_tamed():
    header = "Name,Calls,TotalDurationNs,AverageNs,Percentage,MinNs,MaxNs"
    stats = write_csv(
        "kernel_stats.csv", header, [("k", 10, 440 * 10**6, 44 * 10**6, 100, 10**6, 431 * 10**6)]
    )
    assert read_run([stats]).shapes["steady_ns"].to_list() == [1_100_000]


def test_a_log_in_the_folder_gives_printed_figures():
    write_trace("run/kernel_trace.csv", LAUNCHES)
    Path("run/stdout.log").write_text(" Calculation Rate (inactive)       = 239870.0 particles/second\n")
    assert read_run([RUN]).metrics.select("value", "better").rows() == [(239870.0, "higher")]


def test_reading_writes_nothing_beside_a_trace():
    write_nsys("run/r.sqlite", LAUNCHES)
    shutil.copytree(RUN, "before")
    assert totals() == TOTALS
    assert [(p.name, p.read_bytes()) for p in RUN.iterdir()] == [
        (p.name, p.read_bytes()) for p in Path("before").iterdir()
    ]

"""Runs that are read from a harness's files alone."""

import gzip
import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from kernelwatch.admission import require_kernels
from kernelwatch.ingest.errors import InputError, KernelwatchError
from kernelwatch.ingest.figures import Figure, FigureRule
from kernelwatch.ingest.figures.quantities import better_for, conversion, figure_of
from kernelwatch.ingest.merging import read_run
from kernelwatch.ingest.run import Group
from kernelwatch.workspace import Workspace
from tests.figures.test_figures import BABELSTREAM, GOOGLE, result
from tests.results.harnesses import GPU, Results, entries, nvbench, state, sweep, write
from tests.support.traces import Launch, write_csv, write_trace


def read(*paths, **options):
    return read_run([Path(path) for path in paths], **options)


def watched(run):
    return dict(run.metrics.filter("watched").select("name", "value").rows())


def text(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content)
    return path


def test_published_nvbench_has_a_series_for_each_state_that_ran(corpus):
    run = read(corpus / "harness/nvbench/test_ref.json")
    assert (run.timing, run.calls, run.kernels.height, run.warnings) == ("none", 0, 0, [])
    assert run.metrics.height == 88
    assert watched(run)["copy_type_sweep Device=0 T=U8 time"] == 0.002292998504448446
    assert run.gpu.arch == "sm_60+sm_70"


def test_published_google_benchmark_gives_the_median_of_its_repetitions(corpus):
    path = corpus / "harness/google-benchmark/HostToGPU-0-0.json"
    medians = {
        own["name"].removesuffix("_median") + " time": own["real_time"] / 1e9
        for own in json.loads(path.read_text())["benchmarks"]
        if own["name"].endswith("_median")
    }
    run = read(path)
    assert len(medians) == 26 and watched(run) == pytest.approx(medians)
    assert run.started_at == datetime(2018, 5, 23, 17, 33, 14, tzinfo=UTC)


def test_nvbench_before_its_first_numbered_format_has_the_same_names():
    summaries = {"Average GPU Time (Cold)": {"value": {"type": "float64", "value": "0.002"}}}
    states = {"Device=0 Size=0": {"device": 0, "summaries": summaries, "is_skipped": False}}
    old = read(write("old.json", {"devices": [GPU], "benchmarks": [{"name": "copy", "states": states}]}))
    assert watched(old) == watched(read(write("new.json", sweep([0.002]))))


def test_nvbench_states_without_a_cold_time():
    skipped = {"device": 1, "summaries": None, "is_skipped": True}
    document = nvbench(
        state("hot", 1.0, "nv/batch/time/gpu/mean"),
        state("host", 2.0, "nv/cpu_only/time/cpu/mean"),
        skipped | {"name": "meant", "skip_reason": "Not a conversion"},
        skipped | {"name": "threw", "skip_reason": "Unexpected error: out of memory"},
    )
    document["devices"] = [GPU, GPU | {"id": 1, "name": "Idle", "sm_version": 700}]
    run = read(write("a.json", document))
    assert watched(run) == {"copy hot batch time": 1, "copy host CPU time": 2}
    assert run.warnings == ["a.json: NVBench did not measure copy threw: Unexpected error: out of memory"]
    assert str(run.gpu) == GPU["name"]


def test_google_benchmarks_counters_are_stored_and_not_watched():
    context = {"date": "2026-03-01T02:00:00+01:00", "host_name": "n7"}
    results = [result("gemm", 2.0, FLOPS=1e12, size=4, ratio="NAN", iterations=9)]
    content = json.dumps({"benchmarks": results, "context": context}).replace('"NAN"', "-nan")
    run = read(text("a.json", content))
    assert sorted(run.metrics.select("name", "better", "watched").rows()) == [
        ("gemm counter FLOPS", "higher", False),
        ("gemm counter size", "lower", False),
        ("gemm time", "lower", True),
    ]
    assert (run.node, run.started_at) == ("n7", datetime(2026, 3, 1, 1, tzinfo=UTC))


def test_a_plain_list():
    listed = [*entries("us", a=1500), *entries("MB/s", b="2000"), *entries("%", c=3), *entries(d=None)]
    listed.append({"name": "e\ud800", "value": 0.5, "unit": "dB", "better": "higher", "range": "± 3"})
    run = read(write("a.json", listed))
    assert run.metrics.select("name", "value", "unit", "better").rows() == [
        ("a", 0.0015, "s", "lower"),
        ("b", 2, "GB/s", "higher"),
        ("c", 3, "%", "lower"),
        ("e?", 0.5, "dB", "higher"),
    ]
    assert len(run.warnings) == 2 and "for a figure in %" in run.warnings[0]
    assert figure_of("a", 1500, "us") == Figure(*run.metrics.row(0))


@pytest.mark.parametrize(
    ("better", "units"),
    [
        ("lower", ["ns/iter", "ms / token", "s", "MiB", "cycles", "allocs/op", "J"]),
        ("higher", ["ops/sec", "TFLOPS", "GFLOP/s", "tokens per second", "it/s", "fps", "x", "jobs/h"]),
        (None, ["", "%", "dB"]),
    ],
)
def test_the_unit_says_which_way_is_better(better, units):
    assert [better_for(unit) for unit in units] == [better] * len(units)


@pytest.mark.parametrize(
    ("unit", "to", "scale"),
    [
        ("TFLOP/s", "GFLOPS", 1000),
        ("us/iter", "ns/op", 1000),
        ("ms/iter", "s", 0.001),
        ("Mtokens/s", "tokens/sec", 1e6),
        ("Tokens/min", "tokens/s", 1 / 60),
        ("MiB", "bytes", 2**20),
        ("Gb/s", "GB/s", None),
        ("s", "MB", None),
    ],
)
def test_conversions(unit, to, scale):
    assert conversion(unit, to) == pytest.approx(scale)


CONTENTS = {
    "nvbench": (json.dumps(sweep([0.002]), indent=2), "copy Device=0 Size=0 time"),
    "google": (GOOGLE, "only time"),
    "list": (json.dumps(entries(solve=3)), "solve"),
    "log": (BABELSTREAM, "Copy bandwidth"),
}


@pytest.mark.parametrize("kind", CONTENTS)
def test_a_file_counts_however_it_is_given(kind):
    content, figure = CONTENTS[kind]
    path = text("run/results.csv" if kind == "log" else "run/results.json", content)
    text("run/notes.md", "Dear diary\n")
    trace = write_trace("1_kernel_trace.csv", [Launch("k", 1000)])
    Path("packed.gz").write_bytes(gzip.compress(content.encode("utf-16")))
    printed = text("job.out", f"starting [\n{content}\ndone\n")
    untraced = [read(path), read("run"), read("packed.gz"), read(printed), read(logs=[Path(path)])]
    traced = [read(trace, path), read(trace, "run"), read(trace, logs=[Path(path)])]
    assert figure in watched(untraced[0])
    assert all(watched(run) == watched(untraced[0]) for run in untraced + traced)
    assert [run.timing for run in untraced + traced] == ["none"] * 5 + ["trace"] * 3


def test_a_rule_makes_a_run_of_any_output():
    rule = FigureRule(name="solve", pattern=r"took (\S+)", unit="ms")
    text("run/slurm-7.out", "took 5\n")
    assert watched(read("run", figure_rules=[rule])) == {"solve": 0.005}


def test_a_list_without_units_is_read_only_if_it_is_named():
    write("run/environment.json", [{"name": "THREADS", "value": 4}])
    write("run/results.json", entries(solve=3))
    assert list(watched(read("run"))) == ["solve"]
    assert list(watched(read("run/environment.json"))) == ["THREADS"]


def test_files_that_share_a_figure_are_repeats_and_say_so():
    for number, seconds in enumerate((1.0, 9.0, 2.0)):
        write(f"run/{number}.json", sweep([seconds]))
    run = read("run")
    assert list(watched(run).values()) == [2] and "count as repeats" in run.warnings[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CONTENTS["nvbench"][0][:-40], "cut short"),
        (GOOGLE[: GOOGLE.index('"small"')], "cut short"),
        (CONTENTS["list"][0][:-2], "cut short"),
        ('[{"name": "a", "value": 1, "unit": "s"}, {"value": 2}]', 'entry 2 needs a "name"'),
        ('[{"name": "a", "value": 1, "unit": "s", "better": "yes"}]', 'not "yes"'),
        (json.dumps(nvbench({"name": "a", "summaries": 3})), "not laid out"),
    ],
)
def test_a_damaged_file_is_refused_alone_and_in_a_folder(content, cause):
    text("run/stdout.log", BABELSTREAM)
    text("run/a.json", content)
    for path in ("run", "run/a.json"):
        with pytest.raises(InputError, match=f"a.json: .*{cause}"):
            read(path)


def test_a_file_in_which_nothing_was_measured_says_why():
    failed = [result("gemm", 0, error_occurred=True, error_message="no GPU")]
    with pytest.raises(InputError, match=r"no results.*no GPU"):
        read(write("a.json", {"benchmarks": failed}))


@pytest.mark.parametrize("left", ["empty", "cut short", "no rows"])
def test_what_is_left_of_a_trace_is_no_run_of_figures(left):
    text("run/stdout.log", BABELSTREAM)
    write("run/a.json", entries(solve=3))
    if left == "no rows":
        write_csv("run/results.stats.csv", "Name,Calls,TotalDurationNs,AverageNs,Percentage", [])
    else:
        text("run/report.sqlite", "SQLite format 3\0" if left == "cut short" else "")
    with pytest.raises(InputError, match=r"run/re(port|sults)"):
        read("run")


def test_a_run_may_lack_kernels_unless_its_groups_latest_had_them():
    history, run = Results().add_files(entries(solve=3)), read(write("a.json", entries(solve=3)))

    def admit(group):
        with Workspace.load(None, None).open() as db:
            require_kernels(db, group, run)

    admit(history.group)
    history.levels(10)
    with pytest.raises(KernelwatchError, match=r"had kernels at r1.*--variant"):
        admit(history.group)
    admit(Group("bench", "gpu", "bare"))

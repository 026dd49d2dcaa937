"""Runs that are read from a harness's files alone."""

import gzip
import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from kernelwatch.ingest.errors import InputError
from kernelwatch.ingest.figures import Figure, FigureRule
from kernelwatch.ingest.figures.quantities import better_for, better_for_name, conversion, figure_of
from kernelwatch.ingest.merging import read_run
from tests.figures.test_figures import BABELSTREAM, GOOGLE, result
from tests.results.harnesses import GPU, entries, nvbench, state, sweep, write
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
        ("higher", ["ns/day", "us/day", "ns/h", "ps / hour", "years/day", "SYPD", "timesteps/day"]),
        ("lower", ["days/ns", "hours/ns", "s/ps", "hours/year", "days"]),
        (None, ["", "%", "dB", "s/day"]),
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
        ("us/day", "ns/day", 1000),
        ("ns/h", "ns/day", 24),
        ("days/ns", "hours/ns", 24),
        ("ns/day", "hours/ns", None),
        ("ns/day", "ns", None),
        ("ms/token", "ms/batch", None),
        ("us/token", "ms/tokens", 0.001),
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
    traced = [read(trace, path), read(trace, "run", path), read(trace, logs=[Path(path)])]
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


NVBENCH_CSV = "Benchmark,Device,Device Name,Skipped,Samples,GPU Time (sec)\ncopy,0,H100,No,499,0.002\n"


@pytest.mark.parametrize(("name", "content"), [("results.csv", NVBENCH_CSV), ("my_results.json", '{"a": 1}')])
def test_another_programs_file_under_rocprofs_name_is_passed_over(name, content):
    write("run/a.json", sweep([0.002]))
    text(f"run/{name}", content)
    assert list(watched(read("run")).values()) == [0.002]
    for rank in (1, 2):
        write_trace(f"run/{rank}_kernel_trace.csv", [Launch("k", 1000 * rank)])
    assert read("run").total_ns == 3000


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("results.csv", '"Index","Ker'),
        ("results.csv", "\0" * 99 + "\n\0"),
        ("results.csv", '0,"k",0,100,200\n1,"k",0,300,400\n'),
        ("results.json", '{"oth'),
        ("results.json", "{}"),
        ("1_kernel_trace.csv", NVBENCH_CSV),
    ],
)
def test_a_file_that_may_have_been_a_trace_is_refused(name, content):
    write("run/a.json", entries(solve=3))
    text(f"run/{name}", content)
    with pytest.raises(InputError, match=f"run/{name}"):
        read("run")


def test_google_benchmarks_that_differ_only_in_effort_are_kept_apart():
    results = [result("K/iterations:1", 500), result("K/iterations:1000", 5), result("L/iterations:9", 7)]
    results.append(result("L/iterations:9", 7, run_type="aggregate") | {"name": "L/iterations:9_max"})
    run = read(write("a.json", {"benchmarks": results}))
    assert watched(run) == {"K/iterations:1 time": 0.5, "K/iterations:1000 time": 0.005, "L time": 0.007}
    assert run.warnings == []


@pytest.mark.parametrize(("indices", "warnings"), [((0, 1), 0), ((0, 0), 1)])
def test_google_benchmarks_of_one_name_are_told_from_repetitions(indices, warnings):
    run = read(write("a.json", {"benchmarks": [result("K", 2, repetition_index=own) for own in indices]}))
    assert ["Several benchmarks are called K" in own for own in run.warnings] == [True] * warnings


def test_nvbench_namesakes_are_numbered():
    document = nvbench(state("Device=0", 1.0), state("Device=0", 2.0))
    document["benchmarks"] += nvbench(state("Device=0", 3.0))["benchmarks"]
    expected = {"copy Device=0 time": 1, "copy Device=0 #2 time": 2, "copy Device=0 #3 time": 3}
    assert watched(read(write("a.json", document))) == expected


def test_a_lists_namesakes_are_kept_apart_by_unit_or_warned_of():
    listed = [*entries(gemm=1, c=1), *entries("GFLOPS", gemm=900), *entries("us", c=3000)]
    run = read(write("a.json", listed))
    assert watched(run) == {"gemm (s)": 0.001, "gemm (GFLOPS)": 900, "c": 0.002}
    assert len(run.warnings) == 1 and "c is listed 2 times" in run.warnings[0]


@pytest.mark.parametrize("name", ["job.log", "job.out"])
@pytest.mark.parametrize(
    ("damaged", "cause"),
    [
        (CONTENTS["nvbench"][0][:-40], "the NVBench JSON is cut short"),
        ('[{"name": "lr", "value": 0.1, "unit": ""}, ...]', "cut short or corrupt"),
        ('[{"name": "a", "value": 1, "unit": "s"}, {"name": "b"}]', 'entry 2 needs a "name" and a "value"'),
    ],
)
def test_damaged_json_amid_output_is_skipped_with_a_warning(name, damaged, cause):
    start = "" if name == "job.log" else "starting\n"
    run = read(text(name, f"{start}{damaged}\n{CONTENTS['list'][0]}\n{BABELSTREAM}"))
    assert watched(run) == {"solve": 0.003} | watched(read(text("alone.log", BABELSTREAM)))
    assert len(run.warnings) == 1 and cause in run.warnings[0]


def test_a_programs_own_json_is_not_taken_for_nvbenchs():
    run = read(text("job.log", '{"devices": ["cuda:0"], "benchmarks": ["gemm"]}\n' + BABELSTREAM))
    assert "Copy bandwidth" in watched(run) and run.warnings == []


@pytest.mark.parametrize("kind", ["list", "nvbench"])
def test_json_may_follow_a_label_or_a_ci_systems_clock(kind):
    content, figure = CONTENTS[kind]
    lines = json.dumps(json.loads(content), indent=1).splitlines()
    clocked = "".join(f"2026-01-01T00:00:00.0000000Z {line}\n" for line in ["starting", *lines])
    for printed in (f"starting\n[INFO] results: {content}\n", clocked):
        assert list(watched(read(text("job.txt", printed)))) == [figure]


@pytest.mark.parametrize(
    "content",
    [
        "Benchmark   Time   CPU   Iterations\nBM_a   10 ns   10 ns  1000\n",
        json.dumps({"results": entries(a=1)}),
        "time,revision,benchmark,metric,value\n2026-01-01,a,b,m,12\n",
    ],
)
def test_a_refusal_says_what_is_taken(content):
    path = text("run/a.txt", content)
    for paths, logs in ([path], []), (["run"], []), ([], [Path(path)]):
        with pytest.raises(InputError, match=r"NVBench.*name, value, unit.*\[\[figure]].*kernelwatch import"):
            read(*paths, logs=logs)


@pytest.mark.parametrize(
    "date", ["2018/05/04-10:00:00", "05/04/18 10:00:00", "2018-05-04 10:00:00", "Friday"]
)
def test_google_benchmarks_date_is_read_or_warned_of(date):
    run = read(write("a.json", {"context": {"date": date}, "benchmarks": [result("a", 1)]}))
    if date == "Friday":
        assert run.started_at is None and "'Friday', is not understood" in run.warnings[0]
    else:
        assert (run.started_at, run.warnings) == (datetime(2018, 5, 4, 10, tzinfo=UTC), [])


@pytest.mark.parametrize(
    ("better", "names"),
    [
        (
            "higher",
            ["TFLOPs", "fp16_flops", "ItemsPerSecond", "tokens/s", "hit_rate", "FooRate", "Bandwidth"],
        ),
        (
            "lower",
            ["generate", "error_rate", "CacheMissRate", "FooInvRate", "grid_x", "helpers", "ns_per_ops"],
        ),
    ],
)
def test_a_counters_name_says_which_way_is_better(better, names):
    assert [better_for_name(name) for name in names] == [better] * len(names)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("results.csv", "kernel_name,time_ms\ngemm,1\n"),
        ("results.csv", "name,1,2,4\ngemm,9,5,3\n"),
        ("results.json", '{"case": 1}\n{"case": 2}\n'),
        ("results.json", '[{"kernel_name": "gemm"}]'),
    ],
)
def test_a_harnesss_own_table_is_not_taken_for_a_damaged_trace(cli, name, content):
    Path("out").mkdir()
    Path("out/list.json").write_text('[{"name": "sort", "value": 1, "unit": "ms"}]')
    Path("out", name).write_text(content)
    assert "1 figure" in cli("ingest", "out", "--benchmark", "b").out

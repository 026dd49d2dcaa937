import gzip
import json
import math
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from kernelwatch.ingest.errors import InputError
from kernelwatch.ingest.figures import Figure, FigureRule, read_figures

OPENMC = """\
 Total time for initialization     = 9.1000e+00 seconds
   Reading cross sections          = 7.0000e+00 seconds
   Other                           = 2.1000e+00 seconds
 Total time in simulation          = 4.1000e+01 seconds
   Time in transport only          = 4.0000e+01 seconds
     Particle initialization       = 2.0000e-01 seconds
     XS lookups (Fuel)             = 1.8720e+01 seconds
     Avg. time per sort            =        inf seconds
     Other                         = 1.0000e+00 seconds
   Time writing statepoints        = 3.0000e-01 seconds
 Total time for finalization       = 1.0000e-02 seconds
 Total time elapsed                = 5.0200e+01 seconds
 Calculation Rate (active)         = 239870.0 particles/second
"""
ROCRAND = """\
mt19937:
  normal-double:
      Throughput =  264.408 GB/s, Samples =   33.051 GSample/s, AvgTime (1 trial) =    3.782 ms, Size = 1342
  poisson:
    lambda 10.0
      Throughput =  100.000 GB/s, AvgTime (1 trial) =    5.000 ms

xorwow:
  normal-double:
      Throughput =  300.000 GB/s, AvgTime (1 trial) =    3.000 ms
"""
TRANSFERS = """\
Device init time=38.181732 seconds
Transfers=100, Time=3.147222 seconds, Data=0.745058 GB, Bandwidth=0.236735 GB/s
"""
BABELSTREAM = """\
Function    MiBytes/sec Min (sec)   Max         Average
Copy        1000.000    0.00084     0.00086     0.00085
"""


def result(name, time, **fields):
    return {
        "name": name,
        "run_name": name,
        "run_type": "iteration",
        "real_time": time,
        "time_unit": "ms",
    } | fields


RESULTS = [
    *(result("gen<a,{b}>/repeats:3", time, bytes_per_second=2e9) for time in (1.0, 2.0, 9.0)),
    result("gen<a,{b}>/repeats:3", 4.0, run_type="aggregate", aggregate_name="mean"),
    *(result("only", t, run_type="aggregate", aggregate_name=n) for n, t in (("median", 5.0), ("cv", 0.1))),
    result("small", 250.0, time_unit="ns"),
    result("broken", 0.0, error_occurred=True, error_message="out of memory"),
]
GOOGLE = json.dumps({"context": {"caches": [{"level": 1}]}, "benchmarks": RESULTS}, indent=2) + "\n"
EVERYTHING = OPENMC + ROCRAND + GOOGLE + TRANSFERS + BABELSTREAM


def read(content, *rules):
    path = Path("job.log")
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    figures, warnings = read_figures(path, "bench", rules)
    by_name = {figure.name: figure for figure in figures}
    assert len(by_name) == len(figures)
    return by_name, warnings


def watched(figures):
    return {name: figure.value for name, figure in figures.items() if figure.watched}


def test_openmc_watches_all_but_input_and_output():
    figures, warnings = read(OPENMC + "my script = 3 seconds\n")
    assert watched(figures) == {
        "Total time in simulation": 41,
        "Time in transport only": 40,
        "Particle initialization": 0.2,
        "XS lookups (Fuel)": 18.72,
        "Time in transport only / Other": 1,
        "Calculation Rate (active)": 239870,
    }
    assert len(figures) == 12
    assert figures["XS lookups (Fuel)"] == Figure("XS lookups (Fuel)", 18.72, "s", "lower", True, 0.001)
    assert figures["Calculation Rate (active)"].better == "higher"
    assert warnings == ["Avg. time per sort = inf was skipped: it is not a finite number."]


def test_rocrand_is_named_by_engine_and_distribution():
    figures, _ = read("Warning:\n" + ROCRAND)
    assert watched(figures) == {
        "mt19937 normal-double throughput": 264.408,
        "mt19937 poisson lambda 10.0 throughput": 100,
        "xorwow normal-double throughput": 300,
    }
    name = "mt19937 normal-double time"
    assert figures[name] == Figure(name, 0.003782, "s", "lower", False, 1e-6)


def test_transfer_benchmark():
    assert watched(read(TRANSFERS)[0]) == {"Device init time": 38.181732, "Transfer bandwidth": 0.236735}


@pytest.mark.parametrize(
    "text",
    [
        BABELSTREAM,
        "Function    MB/s        Min (sec)   Max         Average\nCopy 1048.576 0.1 0.1 0.1\nCopy done now\n",
        "function,num_times,n_elements,sizeof,max_mbytes_per_sec,min_runtime\nCopy,100,1024,8,1048.576,0.1\n",
        "function,num_times,n_elements,sizeof,max_MiB_per_sec,min_runtime\nCopy,100,1024,8,1e+03,0.1\n",
    ],
)
def test_babelstream_is_in_one_unit(text):
    figures, warnings = read(text)
    assert (watched(figures), warnings) == ({"Copy bandwidth": 1.048576}, [])
    assert figures["Copy bandwidth"].unit == "GB/s"


def test_babelstream_triad_only():
    assert watched(read("Running triad 9 times\nBandwidth (GB/s):  12.500\n")[0]) == {"Triad bandwidth": 12.5}


def test_real_logs(corpus, recordings):
    figures, _ = read(
        (corpus / "amd/bench-babelstream/uob-mi50/BabelStream-mi50_aomp-11.7_omp.out").read_bytes()
    )
    assert len(watched(figures)) == 5
    assert figures["Dot bandwidth"].value == 321.175145
    assert figures["Copy min time"].resolution == 1e-5
    assert watched(read((recordings("history") / "run030/stdout.log").read_bytes())[0]) == {
        "mt19937 normal-double throughput": 868.55,
        "XS lookups (Fuel)": 0.060363,
        "Calculation Rate (inactive)": 79599642.5,
        "Transfer bandwidth": 9.295896,
    }


@pytest.mark.parametrize("text", [GOOGLE, json.dumps(json.loads(GOOGLE)), f"starting {{\n{GOOGLE}done\n"])
def test_google_benchmark(text):
    figures, warnings = read(text)
    assert watched(figures) == {"gen<a,{b}> time": 0.002, "only time": 0.005, "small time": 2.5e-7}
    assert figures["gen<a,{b}> throughput"] == Figure("gen<a,{b}> throughput", 2, "GB/s", "higher", False, 0)
    assert warnings == ["Google Benchmark did not measure broken: out of memory."]


def test_google_benchmark_that_crashed_keeps_earlier_results():
    figures, warnings = read(GOOGLE[: GOOGLE.index('"small"')])
    assert list(watched(figures)) == ["gen<a,{b}> time", "only time"]
    assert "cut short" in warnings[0]


def tagged(*tags):
    return "".join(f"{tag}{line}\n" for line in EVERYTHING.splitlines() for tag in tags)


SAVED_AS = {
    "gzip": gzip.compress(EVERYTHING.encode()),
    "utf-16": EVERYTHING.encode("utf-16"),
    "utf-16 without a mark": EVERYTHING.encode("utf-16-le"),
    "windows": EVERYTHING.replace("\n", "\r\n").encode("utf-8-sig"),
    "stray bytes": b"\xff\0\x81" + EVERYTHING.encode(),
    "colours": tagged("\x1b[1;32m"),
    "srun": tagged(" 0: ", "11: "),
    "open mpi": tagged("[1,0]<stdout>:", "[1,1]<stdout>:"),
    "mpich": tagged("[0] ", "[1] "),
    "pals": tagged("x1000c0s0b0n0 0: ", "x1000c0s0b0n0 1: "),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_the_way_a_log_was_saved_changes_nothing(content):
    assert read(content) == read(EVERYTHING)


def test_rule_fills_its_name_and_takes_the_median_in_seconds():
    rule = FigureRule(name="{phase} time", pattern=r"^(?P<phase>\w+) took (\S+) (?P<unit>\w+)", unit="{unit}")
    figures, _ = read("0: solve took 900 ms\n1: solve took 1.5 s\nsolve took 2 min\nio took 1 us\n", rule)
    assert watched(figures) == {"solve time": 1.5, "io time": 1e-6}


@pytest.mark.parametrize(
    ("printed", "value", "step"),
    [("1,234.5", 1234.5, 0.1), ("0,618", 0.618, 0.001), ("1.234,5", 1234.5, 0.1), ("1.5D+02", 150, 10)],
)
def test_number_spellings(printed, value, step):
    figure = read(f"x={printed}", FigureRule(name="x", pattern=r"x=(\S+)"))[0]["x"]
    assert (figure.value, figure.resolution) == (value, step)


def test_an_ambiguous_number_is_not_guessed():
    figures, warnings = read("x=1,234", FigureRule(name="x", pattern=r"x=(\S+)"))
    assert not figures
    assert "decimals or thousands" in warnings[0]


def test_rules_override_built_ins_and_say_when_they_miss():
    figures, warnings = read(
        TRANSFERS,
        FigureRule(name="Device init time", pattern=r"init time=(\S+)", unit="s", watched=False),
        FigureRule(name="elsewhere", pattern=r"(\d+)", benchmark="other"),
        FigureRule(name="gone", pattern=r"FOM (\d+)", benchmark="bench"),
    )
    assert list(watched(figures)) == ["Transfer bandwidth"]
    assert warnings == ["The figure rule 'gone' matches no line."]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"pattern": "("}, "not a regular expression"),
        ({"pattern": r"\d+"}, "needs a group"),
        ({"name": "{size}"}, "no group"),
        ({"unit": "GB/s"}, "say whether"),
    ],
)
def test_bad_rules_are_refused(fields, message):
    with pytest.raises(ValidationError, match=message):
        FigureRule(**{"name": "x", "pattern": r"(\d+)"} | fields)


def test_unreadable_logs():
    with pytest.raises(InputError, match=r"absent\.log: cannot read the log: No such file"):
        read_figures(Path("absent.log"), "bench", [])
    with pytest.raises(InputError, match="truncated"):
        read(SAVED_AS["gzip"][:200])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, len(EVERYTHING)), st.integers(0, 30), st.binary(max_size=6))))
def test_any_damage_leaves_only_finite_figures(edits):
    content = bytearray(b"\n" + EVERYTHING.encode())
    for place, length, replacement in edits:
        content[place + 1 : place + 1 + length] = replacement
    assert all(math.isfinite(figure.value) for figure in read(bytes(content))[0].values())

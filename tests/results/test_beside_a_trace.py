"""What lies beside a trace neither stops its run nor changes its id."""

import json
from pathlib import Path

import pytest

from kernelwatch.ingest.merging import read_run
from kernelwatch.ingest.run import Group, Provenance
from kernelwatch.ingest.store.run_tables import identify
from tests.figures.test_figures import BABELSTREAM, result
from tests.results.harnesses import entries, sweep, write
from tests.support.traces import Launch, write_trace

NVBENCH = json.dumps(sweep([0.002]), indent=2)
GOOGLE = json.dumps(
    {
        "benchmarks": [
            result("K/iterations:1", 4.0, FLOPS=1e12),
            result("K/iterations:9", 2.0),
            result("L", 1.0, ratio="NAN"),
        ]
    }
).replace('"NAN"', "-nan")
NO_FIGURES = [
    '{"devices": ["cuda:0"], "benchmarks": ["gemm"]}\n',
    'starting\n[{"name": "a", "value": 1, "unit": "ms"}, {"name": "b"}]\n',
    '[{"name": "lr", "value": 0.1, "unit": ""}, ...]\n',
    '[{"name": "lr", "value": 0.1}] loaded\n',
    json.dumps(entries("W", cap=300)) + "\n",
    NVBENCH[:-40] + "\n",
    NVBENCH + "\n",
]


@pytest.fixture(autouse=True)
def trace():
    return write_trace("run/1_kernel_trace.csv", [Launch("k", 1000)])


def id_of(*paths, **options):
    return identify(read_run(list(map(Path, paths)), **options), Provenance(Group("bench")))[0]


@pytest.mark.parametrize("content", NO_FIGURES)
def test_json_in_a_log_leaves_its_printed_figures_as_they_are(trace, content):
    log = Path("run/job.log")
    log.write_text(BABELSTREAM)
    expected = id_of("run")
    log.write_text(content + BABELSTREAM)
    given = Path("job.out")
    given.write_text(content + BABELSTREAM)
    assert [id_of("run"), id_of(trace, log), id_of(trace, logs=[given])] == [expected] * 3


@pytest.mark.parametrize("name", ["env.json", "results.json"])
@pytest.mark.parametrize("content", [*NO_FIGURES, GOOGLE])
def test_a_file_that_is_not_named_gives_no_figures(trace, name, content):
    Path("run", name).write_text(content)
    assert id_of("run") == id_of(trace)


def test_a_harnesss_file_that_is_passed_over_is_pointed_out():
    write("run/out.json", sweep([0.002]))
    (warning,) = read_run([Path("run")]).warnings
    assert "run/out.json: NVBench JSON beside a trace is passed over; name it" in warning


def test_a_damaged_file_given_as_a_log_is_warned_of(trace):
    Path("out.json").write_text(NVBENCH[:-40])
    assert "cut short" in read_run([trace], logs=[Path("out.json")]).warnings[0]


def test_google_benchmarks_log_gives_the_figures_that_ids_have_hashed():
    Path("run/job.log").write_text(GOOGLE)
    run = read_run([Path("run")])
    assert run.metrics.select("name", "value").rows() == [("K time", 0.003)]
    assert "Several benchmarks are called K" in run.warnings[0]

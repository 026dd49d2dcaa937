"""Jobs without a profiler."""

import json
from pathlib import Path

import pytest

from tests.collecting.conftest import cluster, runner, running_cluster, ssh  # noqa: F401
from tests.results.harnesses import entries, sweep, write
from tests.support.histories import History, alerts
from tests.support.sites import Repository

PRINTS = f"echo starting; echo '{json.dumps(entries(solve=10))}'"


def outcomes(cli):
    return cli.sql("SELECT status, cause FROM collections WHERE kind = 'collection' ORDER BY finished_at")


@pytest.mark.slow
def test_figures_come_from_output_and_files_on_every_runner(cli, site, runner):  # noqa: F811
    site.config["runners"]["gpu"]["profiler_path"] = "/no/such/profiler"
    source = write(site.folder / "source.json", sweep([0.002]))
    command = f"{PRINTS}; cp {source} out.json; echo notes > notes.txt"
    site.job(profiler="none", command=command, artifacts=["out.json", "notes.txt"])
    assert "warning" not in cli("collect").err
    assert cli.sql("SELECT name, value FROM metrics ORDER BY 1") == [
        ("copy Device=0 Size=0 time", 0.002),
        ("solve", 0.01),
    ]
    assert cli.sql("SELECT timing, gpu_arch, node NOTNULL FROM runs") == [("none", "sm_90", True)]
    assert "has the profiler" not in cli("doctor").out


def test_a_jobs_profiler_holds_over_its_runners(cli, site):
    site.runner("gpu", profiler="none").job("bare", command=PRINTS)
    site.job("traced", profiler="nsys", command=f"{site.replay()}; {PRINTS}")
    cli("collect")
    assert cli.sql("SELECT benchmark, timing FROM runs ORDER BY 1") == [("bare", "none"), ("traced", "trace")]


@pytest.mark.parametrize(
    ("profiler", "command", "cause"),
    [
        ("nsys", PRINTS, "no kernel timings"),
        ("rocprofv3", PRINTS, "no kernel timings"),
        ("none", "echo hello", "name its result files in `artifacts`"),
        ("none", f"{PRINTS}; exit 3", "exited with 3"),
        ("none", f"""{PRINTS}; echo '[{{"name": "a", "value": 1' > out.json""", "cut short"),
    ],
)
def test_a_collection_without_what_it_is_for_fails(cli, site, profiler, command, cause):
    site.runner("gpu", profiler=profiler).job(command=command, artifacts="*.json")
    cli("collect", expect=2)
    ((status, said),) = outcomes(cli)
    assert status == "failed" and cause in said
    assert cli.sql("SELECT count(*) FROM runs") == [(0,)]


@pytest.mark.parametrize("artifacts", ["old results/out.json", "old results", "old*/"])
def test_a_file_that_the_run_did_not_write_is_not_read(cli, site, artifacts):
    source, work = write(site.folder / "source.json", entries(solve=10)), site.folder / "work"
    (work / "old results").mkdir(parents=True)
    command = f"[ ! -e {source} ] || cp -p {source} 'old results/out.json'"
    site.runner("gpu", profiler="none").job(command=command, workdir=work, artifacts=[artifacts])
    cli("collect")
    cli("collect")  # the same bytes with the same date, but written anew
    source.unlink()
    cli("collect", expect=2)
    assert outcomes(cli) == [
        ("ok", None),
        ("ok", None),
        ("failed", "the benchmark: it did not write out.json, and an earlier file is not read"),
    ]


def test_warnings_name_the_job_and_no_temporary_folder(cli, site):
    write(site.folder / "work/old.json", entries(stale=1))
    command = f"echo '{json.dumps(entries('%', share=3))}' > new.json"
    site.runner("gpu", profiler="none").job(command=command, workdir=site.folder / "work", artifacts="*.json")
    first, second = (line for line in cli("collect").err.splitlines() if "warning" in line)
    assert "bench on gpu: artifacts/new.json: Lower is taken" in first
    assert "bench on gpu: it did not write old.json" in second
    assert cli.sql("SELECT name FROM metrics") == [("share",)]


def test_a_job_that_drops_its_profiler_fails(cli, site):
    History().levels(10)
    site.runner("gpu", profiler="none").job(command=PRINTS)
    cli("collect", expect=2)
    ((status, said),) = outcomes(cli)
    assert status == "failed" and "bench on gpu had kernels at r0" in said
    assert cli.sql("SELECT timing FROM runs") == [("trace",)]


@pytest.mark.slow
def test_a_slowdown_is_rerun_and_bisected_once_for_all_its_figures(cli, site):
    def results(ms):
        return json.dumps(entries(**{f"case{n}": ms * n for n in range(1, 7)}, steady=5))

    repository = Repository(site.folder / "app")
    repository.commit("Start", results=results(10))
    site.save(builds={"app": {"repository": repository.folder, "command": "true"}})
    site.runner("gpu", profiler="none").job(builds=["app"], command='cat "$KERNELWATCH_BUILD_APP/results"')
    Path("old.json").write_text(results(10))
    for night in range(1, 9):
        cli("ingest", "old.json", "--benchmark", "bench", "--runner", "gpu", "--time", f"2026-01-0{night}")
    cli("collect")
    commits = [repository.commit(f"Change {n}", results=results(10.8 if n >= 2 else 10)) for n in range(6)]
    cli("collect", expect=None)
    (incident,) = cli("incidents", "--format", "json", expect=None).json()
    assert {finding["cause"] for finding in alerts(cli)} == {"code"}
    cli("bisect", incident["id"])
    assert [finding["culprit"] for finding in alerts(cli)] == [commits[2]] * 6
    assert cli.sql("SELECT count(*) < 50 FROM runs") == [(True,)]

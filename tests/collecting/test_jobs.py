"""Jobs and builds, on a local runner."""

import re
import subprocess
from pathlib import Path

import pytest

from kernelwatch.config import load_config
from tests.support.needs import REPOSITORY
from tests.support.sites import Repository

PROFILERS = ["nsys", "rocprofv3", "rocprof"]


@pytest.mark.parametrize("profiler", PROFILERS)
def test_each_profiler_gives_a_run_only_when_all_ranks_succeed_with_kernels(cli, site, profiler):
    replay = site.replay(profiler=profiler)
    site.runner("gpu", profiler, launcher="mpirun -np 2")
    site.job("good", command=replay)
    site.job("crash", command=f'{replay}; [ "$OMPI_COMM_WORLD_RANK" = 0 ] | cat')
    site.job("idle", command="true")
    outcomes = {row["job"]: row for row in cli("collect", "--format", "json", expect=2).json()}
    assert "exited with 1" in outcomes["crash"]["cause"]
    assert "no kernel" in outcomes["idle"]["cause"]
    assert cli.sql("SELECT benchmark, ranks, launch_count FROM runs") == [("good", 2, 6)]


def test_a_report_left_in_the_working_folder_is_never_taken_for_a_new_one(cli, site):
    site.runner("gpu").job(command="true", workdir=site.trace().parent)
    assert "no kernel" in cli("collect", expect=2).out


def test_a_matrix_runs_one_point_at_a_time_with_warm_up_and_overrides(cli, site):
    note = f'echo "$size $mode $FLAVOUR ${{STAND_IN_REPORT:+timed}}" >> {site.folder}/$KERNELWATCH_RUNNER.txt'
    busy = f"{site.folder}/$KERNELWATCH_RUNNER.busy"
    site.runner("a").runner("b").job(
        command=f"mkdir {busy}; {note}; {site.replay()}; rmdir {busy}",
        matrix={"size": [1, 2], "mode": {"fast": "-x; y"}},
        env={"FLAVOUR": "plain"},
        on={"b": {"env": {"FLAVOUR": "spicy"}, "warmup": True}},
    )
    cli("collect")
    assert Path("a.txt").read_text().splitlines() == ["1 -x; y plain timed", "2 -x; y plain timed"]
    assert Path("b.txt").read_text().splitlines()[:2] == ["1 -x; y spicy ", "1 -x; y spicy timed"]
    assert cli.sql("SELECT DISTINCT variant FROM runs ORDER BY 1") == [("size=1,fast",), ("size=2,fast",)]


def test_the_dry_run_prints_the_script_that_runs(cli, site):
    site.runner("gpu").job(command=site.replay())
    Path("script.sh").write_text(cli("collect", "--dry-run").out)
    assert not Path(".kernelwatch").exists()
    subprocess.run(["sh", "script.sh"], check=True)
    (trace,) = Path("remote").glob("*/collections/*/out/trace")
    assert "3 launches" in cli("ingest", trace, "--benchmark", "b").out


def test_a_benchmark_never_sees_the_notifiers_secrets(cli, site, slack):
    site.save(notify={"slack": {}}).runner("gpu").job(command=f"env; {site.replay()}")
    cli("collect")
    assert not [
        path for path in Path(".kernelwatch").rglob("*") if path.is_file() and b"s3cr3t" in path.read_bytes()
    ]


def test_assembly_is_kept_and_read(cli, site):
    assembly = REPOSITORY / "tests/evidence/fixtures/bucket_sort_lds.s"
    site.runner("gpu").job(
        command=f"cp {assembly} a.s; echo junk > b.s; {site.replay()}", code="*.s", artifacts="absent*"
    )
    cli("collect")
    assert cli.sql("SELECT symbol FROM kernel_code") == [("bucket_sort",)]
    assert all(
        words in " ".join(cli.sql("SELECT warnings FROM runs")[0][0])
        for words in ("b.s", "nothing matches absent*")
    )


@pytest.mark.slow
def test_a_failed_build_alerts_once_and_old_builds_are_removed(cli, site, slack):
    compiler, application = (Repository(site.folder / name) for name in ("compiler", "application"))
    application.commit("First")
    builds = {
        "cc": {"repository": compiler.folder, "command": "sh ./configure", "keep": 2},
        "app": {
            "repository": application.folder,
            "needs": "cc",
            "command": 'cp "$KERNELWATCH_BUILD_CC/configure" .',
            "keep": 1,
        },
    }
    site.save(builds=builds, notify={"slack": {}}).runner("gpu").job(command=site.replay(), builds="app")
    commits = []
    for configure, status in [
        ("true", 0),
        ("echo no such header >&2; false", 2),
        ("false", 2),
        ("true", 0),
        (":", 0),
    ]:
        commits.append(compiler.commit("Change", configure=configure))
        cli("collect", expect=status)
        cli("check", "--notify")
    assert [body["text"] for body in slack.bodies] == ["[warning] the build cc failed on gpu"]
    assert "no such header" in str(slack.bodies[0])
    assert cli.sql("SELECT revision FROM runs ORDER BY started_at, ingested_at") == [
        (commits[n],) for n in (0, 3, 4)
    ]
    kept = {path.name.split("-")[1] for path in Path("remote").glob("*/builds/cc-*")}
    assert kept == {commit[:12] for commit in commits[2:]}


def test_a_build_that_is_reused_is_not_said_to_start(cli, site):
    compiler = Repository(site.folder / "compiler")
    build = f"build cc {compiler.commit('First')[:12]} on gpu: "
    site.save(builds={"cc": {"repository": compiler.folder, "command": "true"}})
    site.runner("gpu").job(command=site.replay(), builds="cc")
    for expected in ["started", "done"], ["already built"]:
        assert [
            line.removeprefix(build) for line in cli("collect").err.splitlines() if build in line
        ] == expected


def test_repeated_failures_alert_once(cli, site, slack):
    site.save(notify={"slack": {}}).runner("gpu").job(command="false", matrix={"n": [1, 2]})
    for heard in (0, 1, 1):
        cli("collect", expect=2)
        cli("tick")
        assert len(slack.bodies) == heard
    assert "collection is failing" in slack.bodies[0]["text"] and "Likewise" in str(slack.bodies[0])
    assert "the last collection failed" in cli("doctor", expect=2).out


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"comand": "x"}, "jobs.bench.comand: unknown setting; did you mean 'command'?"),
        (
            {"command": "x", "on": {"gpu": {"timeuot": 5}}},
            "jobs.bench.on.gpu.timeuot: unknown setting; did you mean 'timeout'?",
        ),
        (
            {"command": "x", "runners": ["gpus"]},
            "jobs.bench.runners: no runner is called 'gpus'; did you mean 'gpu'?",
        ),
        ({"command": "x", "schedule": "0 25 * * *"}, "jobs.bench.schedule: the hour should be from 0 to 23"),
        ({"command": "x", "timeout": "soon"}, "jobs.bench.timeout: should be a number of seconds"),
        ({"command": "x", "timezone": "Mars/Olympus"}, "jobs.bench.timezone: should be a time zone"),
        (
            {"command": "x", "env": {"A B": "x"}},
            "jobs.bench.env.A B: should be the name of an environment variable",
        ),
        ({}, "jobs.bench.command: is required"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_place(cli, site, job, message):
    site.runner("gpu").job(**job)
    assert message in cli("collect", expect=2).err


def test_init_writes_a_configuration_whose_comments_are_valid_settings(cli):
    cli("init")
    cli("doctor")
    path = Path("kernelwatch.toml")
    path.write_text(re.sub(r"(?m)^#(?=[\[a-z])", "", path.read_text()))
    assert list(load_config(None).jobs["nightly"].variants()) == ["size=1000", "size=100000"]
    assert "exists already" in cli("init", expect=2).err


def test_the_scripts_own_names_do_not_touch_the_users(cli, site):
    (site.bin / "validate").write_text('#!/bin/sh\necho "$rank $out $folder $code" > "$1"\n')
    (site.bin / "validate").chmod(0o755)
    site.runner("gpu").job(
        command=f"validate {site.folder}/seen; {site.replay()}",
        validate=f"validate {site.folder}/validated",
        matrix={"rank": [4]},
        env={"out": "a", "folder": "b", "code": "c", "profiler": "d"},
    )
    cli("collect")
    assert Path("seen").read_text() == Path("validated").read_text() == "4 a b c\n"


def test_a_wrong_result_alerts_though_a_pipe_and_a_later_repeat_succeed(cli, site, slack):
    only_the_first_fails = f"sh -c '! mkdir {site.folder}/validated' | cat"
    site.save(notify={"slack": {}}).runner("gpu").job(
        command=site.replay(), validate=only_the_first_fails, repeats=2
    )
    assert [row["status"] for row in cli("collect", "--format", "json", expect=2).json()] == [
        "wrong result",
        "ok",
    ]
    cli("check", "--notify")
    assert [body["text"] for body in slack.bodies] == ["[critical] bench on gpu: wrong result"]

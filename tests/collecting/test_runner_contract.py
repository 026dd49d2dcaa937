"""What every kind of runner must do, against a real sshd and a real Slurm."""

import json
import signal
import time
from pathlib import Path

import pytest

from tests.collecting.gated import gated, nothing_is_left, started
from tests.support.cli import spawn
from tests.support.receivers import wait_until
from tests.support.service import YEARLY, miss_schedule
from tests.support.sites import Repository

pytestmark = pytest.mark.slow


def outcomes(cli):
    return cli.sql("SELECT status, cause FROM collections WHERE kind = 'collection' ORDER BY finished_at")


def test_a_build_is_made_once_and_its_run_is_stored_with_all_that_describes_it(cli, site, runner):
    repository = Repository(site.folder / "repository")
    commit = repository.commit("First", app=site.replay())
    awkward = 'it\'s $(touch pwned) `a` "b"\nEND'
    site.save(
        builds={"app": {"repository": repository.folder, "command": f"echo built >> {site.folder}/builds"}}
    )
    site.job(
        builds=["app"],
        env={"AWKWARD": awkward},
        command='printf %s "$AWKWARD" > "seen it.txt"; cat > stdin.txt; sh "$KERNELWATCH_BUILD_APP/app"',
        revisions={"data": "echo v7"},
        labels={"queue": "night"},
        artifacts=["seen *.txt", "stdin.txt"],
        repeats=2,
    )
    cli("collect")
    runs = cli("runs", "--format", "json").json()
    assert [(run["revision"], run["revisions"], run["labels"], run["kernel_ns"]) for run in runs] == [
        (commit, {"app": commit, "data": "v7"}, {"queue": "night"}, 30_000_000)
    ] * 2
    assert runs[0]["versions"]["profiler"].startswith("nsys 20") and runs[0]["node"]
    kept = Path(".kernelwatch/artifacts", runs[0]["collection_id"])
    assert {path.name: path.read_text() for path in kept.iterdir()} == {
        "seen it.txt": awkward,
        "stdin.txt": "",
    }
    cli("collect")
    assert Path("builds").read_text() == "built\n"
    assert cli.sql("SELECT kind, count(*) FROM collections GROUP BY 1 ORDER BY 1") == [
        ("build", 1),
        ("collection", 4),
    ]
    assert not list(Path("remote").glob("*/collections/*")) and not list(Path().rglob("pwned"))


def test_a_failing_benchmark_keeps_its_log_and_is_no_run(cli, site, runner):
    site.job(command=f"{site.replay()}; echo halfway; echo out of memory >&2; exit 3")
    assert "the benchmark exited with 3" in cli("collect", expect=2).out
    ((log,),) = cli.sql("SELECT log FROM collections")
    assert all(words in Path(".kernelwatch", log).read_text() for words in ("halfway", "out of memory"))
    assert cli.sql("SELECT count(*) FROM runs") == [(0,)]


def test_a_wrong_result_alerts_and_stays_out_of_baselines(cli, site, runner, slack):
    site.save(notify={"slack": {}})
    site.job(command=f"{site.replay()}; echo k = 0.5", validate='grep "k = 1.0" "$KERNELWATCH_LOG"')
    cli("collect", expect=2)
    cli("check", "--notify")
    assert [body["text"] for body in slack.bodies] == ["[critical] bench on gpu: wrong result"]
    assert cli.sql("SELECT wrong_result, (SELECT count(*) FROM history) FROM runs") == [(True, 0)]


def test_a_timeout_leaves_nothing_running(cli, site, runner):
    site.job(command=gated(site), timeout=6)
    cli("collect", expect=2)
    assert outcomes(cli) == [("timeout", "the benchmark was stopped at the limit of 6 s")]
    assert nothing_is_left(started())


def test_sigterm_leaves_nothing_running(cli, site, runner):
    site.job(command=gated(site), repeats=2, workdir=site.folder)
    with spawn("collect") as collect:
        pids = started()
        collect.send_signal(signal.SIGTERM)
        collect.communicate(timeout=60)
    assert collect.returncode == 2 and nothing_is_left(pids)
    assert [status for status, _ in outcomes(cli)] == ["cancelled"] * 2


def test_a_restart_in_mid_job_picks_it_up(cli, site, runner):
    site.job(command=gated(site))
    with spawn("collect") as collect:
        pids = started()
        collect.kill()
    cli("tick")
    Path("go").touch()
    wait_until(lambda: cli("tick") and outcomes(cli), what="the run to be gathered")
    assert (outcomes(cli), len(Path("starts").read_text().split())) == ([("ok", None)], 1)
    assert nothing_is_left(pids)


def test_two_stores_with_one_job_and_schedule_leave_each_other_alone(cli, site, runner):
    here = site.folder
    command = f"echo $$ >> {here}/starts; until [ -e {here}/go ]; do sleep 0.05; done; {site.replay()}"
    site.job(command=command, schedule=YEARLY)
    stores = "staging", "production"
    for store in stores:
        site.save(store=store)
        miss_schedule(site, days=400)
        cli("tick")
        wait_until(Path("starts").exists, what="the first benchmark to start")
    Path("go").touch()
    for store in stores:
        site.save(store=store)
        wait_until(lambda: cli("tick") and outcomes(cli), what="the run to be gathered")
        assert outcomes(cli) == [("ok", None)]
    assert len(Path("starts").read_text().split()) == 2


@pytest.mark.parametrize("runner", ["ssh", "slurm over ssh"], indirect=True)
def test_a_dropped_connection_loses_nothing(cli, site, runner, ssh):
    site.job(command=gated(site))
    with spawn("collect") as collect:
        pids = started()
        wait_until(lambda: site.collector().ledger.unfinished()[0].state == "started")
        ssh.stop()
        wait_until(lambda: site.collector().ledger.unfinished()[0].unreachable_since)
        Path("go").touch()
        nothing_is_left(pids)
        ssh.start()
        collect.communicate(timeout=60)
    assert (collect.returncode, outcomes(cli), len(Path("starts").read_text().split())) == (
        0,
        [("ok", None)],
        1,
    )


def test_doctor_passes_a_sound_runner_and_names_a_missing_profiler(cli, site, runner):
    site.job(command="true")
    assert "has the profiler nsys 20" in cli("doctor").out
    site.config["runners"]["gpu"]["profiler_path"] = "/opt/absent/nsys"
    site.save()
    assert "/opt/absent/nsys is not on the PATH" in cli("doctor", expect=2).out


@pytest.mark.parametrize("runner", ["ssh"], indirect=True)
def test_an_unknown_host_key_is_refused_and_holds_up_no_other_runner(cli, site, runner):
    site.config["runners"]["gpu"]["ssh_args"] += ["-o", "UserKnownHostsFile=/dev/null"]
    site.runner("healthy").job(command=site.replay())
    cli("collect", expect=2)
    (healthy, refused) = outcomes(cli)
    assert (healthy, refused[0]) == (
        ("ok", None),
        "unreachable",
    ) and "Host key verification failed" in refused[1]


@pytest.mark.parametrize("runner", ["slurm"], indirect=True)
def test_a_queued_job_is_submitted_once_and_its_wait_is_not_run_time(cli, site, runner, cluster):
    site.job(command=site.replay(), timeout=6)
    cluster.hold()
    with spawn("collect") as collect:
        (task,) = wait_until(
            lambda: [t for t in site.collector().ledger.unfinished() if t.state == "started"]
        )
        collect.kill()
    # As if the process had died between sbatch and noting that it had been called.
    task.state = "starting"
    site.collector().ledger.tasks.put(task.id, task)
    wait_until(lambda: cli("tick") and task.created_at + 7 < time.time())
    cluster.release()
    wait_until(lambda: cli("tick") and outcomes(cli))
    assert outcomes(cli) == [("ok", None)]
    assert [state for _, name, state in cluster.jobs() if task.id in name] == ["COMPLETED"]


@pytest.mark.parametrize("runner", ["slurm"], indirect=True)
def test_a_preempted_job_is_retried(cli, site, runner, cluster):
    site.job(command=gated(site))
    with spawn("collect") as collect:
        started()
        cluster.preempt()
        Path("go").touch()
        collect.communicate(timeout=60)
    assert (outcomes(cli), len(Path("starts").read_text().split())) == ([("ok", None)], 2)


@pytest.mark.parametrize("runner", ["slurm"], indirect=True)
def test_each_slurm_rank_has_its_own_output_and_bad_arguments_are_reported(cli, site, runner):
    site.job(command=site.replay(), launcher="srun -n 2")
    cli("collect")
    assert cli.sql("SELECT ranks, launch_count FROM runs") == [(2, 6)]
    site.job(command="true", sbatch_args=["--partition=absent"])
    assert "nvalid partition" in cli("collect", expect=2).out


def test_a_stored_task_keeps_its_field_names_and_is_submitted_with_its_arguments(cli, site):
    site.runner("gpu", kind="slurm", sbatch_args="--gpus=1").job(command="true", sbatch_args="--qos=low")
    assert "# Submitted as: sbatch --time=65 --gpus=1 --qos=low " in cli("collect", "--dry-run").out
    collector = site.collector()
    collector.ledger.submit(collector.plan("bench", ["gpu"], "last night", {}))
    (file,) = Path(".kernelwatch/queue").glob("*.json")
    stored = json.loads(file.read_text())
    assert stored["sbatch_args"] == ["--gpus=1", "--qos=low"]
    file.write_text(json.dumps(stored | {"sbatch_args": ["--account=earlier"]}))
    (task,) = collector.ledger.unfinished()
    assert "sbatch --time=65 --account=earlier " in collector.executors["gpu"].dry_run(task)

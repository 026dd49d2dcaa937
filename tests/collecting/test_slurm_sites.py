"""Slurm as sites set it up: with limits, hidden partitions, accounting or none, and users' own defaults."""

import os
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from kernelwatch.ingest.collecting import dispatch
from kernelwatch.ingest.collecting.runners import pending, sbatch
from tests.collecting.gated import gated, nothing_is_left, started
from tests.collecting.test_back_to_back import four_runs, statuses
from tests.collecting.test_runner_contract import outcomes
from tests.support.receivers import wait_until
from tests.support.service import YEARLY, miss_schedule
from tests.support.sites import Repository
from tests.support.slurm import slurm

pytestmark = pytest.mark.slow

NOBODY = "65534"
PARTITIONS = """\
PartitionName=hour Nodes=node MaxTime=60
PartitionName=twohours Nodes=node MaxTime=120
PartitionName=secret Nodes=node Hidden=YES State=DOWN
PartitionName=theirs Nodes=node AllowAccounts=others
PartitionName=grace Nodes=node GraceTime=30
"""


def started_cluster(**options):
    # Not under pytest's folder, which only its owner may enter.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        with slurm(folder, **options) as cluster:
            yield cluster


@pytest.fixture(scope="module")
def accounted():
    yield from started_cluster(accounting=True, settings=PARTITIONS)


@pytest.fixture(scope="module")
def strict():
    """It has no accounting, and refuses at submission what its partitions do not allow."""
    yield from started_cluster(settings=f"{PARTITIONS}EnforcePartLimits=ALL\n")


@pytest.fixture
def cluster(request, monkeypatch, site):
    own = request.getfixturevalue(getattr(request, "param", "accounted"))
    monkeypatch.setenv("PATH", f"{own.bin}{os.pathsep}{os.environ['PATH']}")
    site.runner("gpu", kind="slurm")
    yield own
    monkeypatch.undo()
    own.run("scancel", "--user=root")
    wait_until(lambda: not own.run("squeue", "--noheader"), what="the queue to empty")
    own.release()


on_both = pytest.mark.parametrize("cluster", ["accounted", "strict"], indirect=True)


def submit(cli, site):
    collector = site.collector()
    collector.ledger.submit(tasks := collector.plan("bench", ["gpu"], "last night", {}))
    cli("tick")
    return tasks[-1]


def states(cluster, task):
    return [state for _, name, state in cluster.jobs() if task.id in name]


def last_limit(cluster):
    return cluster.run("squeue", "--noheader", "--states=all", "--sort=i", "--format=%l").split()[-1]


def program(site, monkeypatch, name, text):
    (site.bin / name).write_text(f"#!/bin/sh\n{text}\n")
    (site.bin / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{site.bin}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize("cluster", ["strict"], indirect=True)
def test_a_job_in_a_hidden_partition_is_seen_and_submitted_once(site, cluster, monkeypatch):
    # Root sees every partition.
    with tempfile.TemporaryDirectory() as folder, monkeypatch.context() as patch:
        Path(folder).chmod(0o755)
        patch.chdir(folder)
        patch.setenv("CLIENT_USER", NOBODY)
        program(site, patch, "id", f"echo {NOBODY}")
        site.runner("gpu", kind="slurm", directory=folder, sbatch_args="--partition=secret").job(
            command="true"
        )
        collector = site.collector()
        (task,), executor = collector.plan("bench", ["gpu"], "last night", {}), collector.executors["gpu"]
        executor.start(task)
        executor.start(task)
        assert states(cluster, task) == []
        assert [sighting.state for sighting in executor.look([task])] == ["active"]
        executor.stop(task)
    assert states(cluster, task) == ["CANCELLED"]


def test_a_users_defaults_neither_hide_a_job_nor_spare_it_but_still_shape_the_request(
    site, cluster, monkeypatch
):
    defaults = "SQUEUE_PARTITION=urgent SQUEUE_STATES=R SCANCEL_STATE=RUNNING SCANCEL_PARTITION=urgent"
    defaults += " SBATCH_WAIT=1 SBATCH_ARRAY_INX=1-3 SBATCH_PARTITION=secret"
    collector = (
        site.runner("gpu", kind="slurm", login_setup=f"export {defaults}").job(command="true").collector()
    )
    (task,), executor = collector.plan("bench", ["gpu"], "last night", {}), collector.executors["gpu"]
    executor.start(task)
    executor.start(task)
    assert [sighting.state for sighting in executor.look([task])] == ["active"]
    assert cluster.run("squeue", "--noheader", "--array", "--format=%P") == "secret\n"
    executor.stop(task)
    assert states(cluster, task) == ["CANCELLED"]


@pytest.mark.parametrize(
    ("cluster", "argument"),
    [("accounted", "--partition=hour"), ("accounted", "--qos=hour"), ("strict", "--partition=hour")],
    indirect=["cluster"],
)
def test_the_default_timeout_fits_a_limit_of_an_hour(cli, site, cluster, argument):
    site.job(command=site.replay(), sbatch_args=argument)
    assert "takes the request of jobs.bench" in cli("doctor").out
    was_queued = "slurmdbd" in cluster.run("scontrol", "show", "config")
    assert ("asking for less time" in cli("collect").err) is was_queued
    assert (outcomes(cli), last_limit(cluster)) == ([("ok", None)], "1:00:00")


@on_both
def test_runs_back_to_back_take_the_time_that_the_partition_allows(cli, site, cluster):
    collector = site.job(command=site.replay(), sbatch_args="--partition=twohours").collector()
    collector.run_to_the_end(four_runs(collector, usual_seconds=3000))
    assert (statuses(cli), last_limit(cluster)) == (["ok"] * 4, "2:00:00")


@pytest.mark.parametrize(
    ("arguments", "reason", "remedy"),
    [
        ("--partition=hour", "PartitionTimeLimit", "Lower the timeout"),
        ("--qos=hour -t 61", "QOSMaxWallDurationPerJobLimit", "Lower the timeout"),
        ("--qos=small -n8", "QOSMaxCpuPerJobLimit", "fit the limits"),
        ("--partition=theirs", "not permitted", "Name an account"),
    ],
)
def test_a_job_that_would_never_start_is_ended_and_alerts(
    cli, site, cluster, slack, arguments, reason, remedy
):
    site.save(notify={"slack": {}, "failures": 1})
    site.job(command="true", timeout=7200, sbatch_args=arguments.split(), schedule=YEARLY)
    miss_schedule(site, days=400)
    ((status, cause),) = wait_until(lambda: cli("tick") and outcomes(cli))
    assert status == "unreachable" and reason in cause and remedy in cause
    assert cluster.run("squeue", "--noheader") == "" and site.collector().ledger.unfinished() == []
    assert [body["text"] for body in slack.bodies] == ["[warning] bench on gpu: collection is failing"]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("--qos=paused", "QOSMaxJobsPerUserLimit"),
        ("--hold", "JobHeldUser"),
        ("--partition=secret", "PartitionDown"),
        ("--partition=theirs,secret", ""),
    ],
)
def test_a_reason_that_may_clear_is_told_and_waited_for(cli, site, cluster, arguments, reason):
    site.job(command="true", sbatch_args=arguments, schedule=YEARLY)
    miss_schedule(site, days=800)
    wait_until(lambda: f"keeps a job pending ({reason}" in cli("tick").err)
    miss_schedule(site, days=400)
    assert f"has not finished; Slurm keeps a job pending ({reason}" in cli("tick").err
    (task,) = site.collector().ledger.unfinished()
    assert (states(cluster, task), outcomes(cli)) == (["PENDING"], [])


def test_slurms_first_guess_at_a_reason_counts_only_if_it_lasts(cli, site, cluster, monkeypatch):
    site.job(command="true", sbatch_args="--hold")
    submit(cli, site)
    program(site, monkeypatch, "squeue", f'{cluster.bin}/squeue "$@" | sed s/JobHeldUser/PartitionConfig/')
    cli("tick")
    assert outcomes(cli) == []
    monkeypatch.setattr(dispatch, "_TENTATIVE_SECONDS", 0)
    cli("tick")
    assert "(PartitionConfig)" in outcomes(cli)[0][1]


@on_both
def test_doctor_tries_each_jobs_and_builds_own_request(cli, site, cluster):
    repository = Repository(site.folder / "repository")
    repository.commit("First", app="")
    site.runner("gpu", kind="slurm", sbatch_args="--partition=hour")
    site.save(builds={"app": {"repository": repository.folder, "command": "true"}})
    site.job("fits", command="true", builds="app").job("long", command="true", timeout="61m")
    site.job("own", command="true", sbatch_args=["-t", "2:00:00"]).job(
        "big", command="true", sbatch_args="-n99"
    )
    site.job("cut", command="true", timeout="9h", sbatch_args="--time=30")
    before = cluster.jobs()
    said = cli("doctor", expect=2).out
    assert all(f"takes the request of jobs.{job}" in said for job in ("fits", "cut"))
    assert all(
        f"sbatch_args of {key} fit" in said for key in ("jobs.long", "jobs.own", "jobs.big", "builds.app")
    )
    assert cluster.jobs() == before


@pytest.fixture
def forget(site, cluster, monkeypatch):
    """A function that has `squeue` know no ended job, as after MinJobAge, which Slurm acts on only once a minute."""

    def forget(task):
        wait_until(lambda: set(states(cluster, task)) <= {"CANCELLED", "PREEMPTED"})
        program(site, monkeypatch, "squeue", f'exec {cluster.bin}/squeue "$@" --states=PD,R,CG')

    monkeypatch.setattr(dispatch, "_TENTATIVE_SECONDS", 0)
    return forget


@pytest.mark.parametrize(
    ("cluster", "has_begun", "cause"),
    [
        ("accounted", False, "ended the job as CANCELLED"),
        ("accounted", True, "ended the job as CANCELLED"),
        ("strict", False, "was it cancelled?"),
        ("strict", True, "ended the job as CANCELLED"),
    ],
    indirect=["cluster"],
)
def test_a_cancelled_job_is_not_resubmitted_once_slurm_has_forgotten_it(
    cli, site, cluster, forget, has_begun, cause
):
    site.job(command=gated(site), sbatch_args=[] if has_begun else ["--hold"])
    task = submit(cli, site)
    pids = started() if has_begun else []
    job = cluster.jobs()[-1][0]
    cluster.run("scancel", job)
    forget(task)
    if not has_begun and "CANCELLED" in cause:
        wait_until(lambda: "CANCELLED" in cluster.run("sacct", "--jobs", job))
    cli("tick")
    ((status, said),) = outcomes(cli)
    assert (status, states(cluster, task)) == ("failed", ["CANCELLED"]) and cause in said
    assert nothing_is_left(pids)


@on_both
def test_a_preempted_job_is_retried_even_when_slurm_has_forgotten_it(cli, site, cluster, forget):
    site.job(command=gated(site))
    task = submit(cli, site)
    started()
    cluster.preempt()
    forget(task)
    Path("go").touch()
    assert wait_until(lambda: cli("tick") and outcomes(cli)) == [("ok", None)]


@on_both
def test_a_job_that_was_requeued_and_then_cancelled_stays_cancelled(cli, site, cluster, forget):
    site.job(command=gated(site))
    task = submit(cli, site)
    started()
    job = cluster.jobs()[-1][0]
    cluster.run("scontrol", "requeuehold", job)
    wait_until(lambda: states(cluster, task) == ["PENDING"])
    assert "requeued in held state" in cli("tick").err
    cluster.run("scancel", job)
    forget(task)
    cli("tick")
    assert (outcomes(cli), states(cluster, task)) == (
        [("failed", "Slurm ended the job as CANCELLED")],
        ["CANCELLED"],
    )


def test_a_job_that_ends_in_its_grace_time_is_retried(cli, site, cluster):
    site.job(command=gated(site), sbatch_args="--partition=grace", launcher="srun")
    submit(cli, site)
    started()
    cluster.preempt()
    Path("go").touch()
    assert wait_until(lambda: cli("tick") and outcomes(cli)) == [("ok", None)]


def test_a_result_is_gathered_while_the_controller_is_down(cli, site, cluster, monkeypatch):
    site.job(command=gated(site))
    task = submit(cli, site)
    started()
    program(site, monkeypatch, "squeue", "echo Unable to contact slurm controller >&2; exit 1")
    cli("tick")
    assert outcomes(cli) == [] and site.collector().ledger.tasks.get(task.id).unreachable_since
    Path("go").touch()
    assert wait_until(lambda: cli("tick") and outcomes(cli)) == [("ok", None)]
    assert len(states(cluster, task)) == 1


def test_a_job_that_fails_by_sigterm_of_its_own_is_not_retried(cli, site, cluster):
    site.job(command="echo rank 1 aborted >&2; exit 143", sbatch_args="--partition=grace")
    task = submit(cli, site)
    assert "rank 1 aborted" in wait_until(lambda: cli("tick") and outcomes(cli))[0][1]
    assert states(cluster, task) == ["FAILED"]


@pytest.mark.parametrize(
    ("reason", "lasts"),
    [
        ("Job's account not known, so it can't use this partition (gpu allows admins)", True),
        (
            "Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority partitions",
            False,
        ),
        ("ReqNodeNotAvail, Reserved for maintenance", False),
        ("PartitionInactive", False),
    ],
)
def test_maintenance_is_waited_for_and_a_missing_account_is_not(reason, lasts):
    assert bool(pending.remedy_for(reason)) is lasts


@pytest.mark.parametrize(("is_awaited", "looks"), [(False, 2), (True, 13)])
def test_a_runner_is_asked_about_all_its_jobs_at_once_and_seldom(
    site, cluster, monkeypatch, is_awaited, looks
):
    began = time.time()
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now, time=lambda: began + clock.now)
    monkeypatch.setattr(dispatch, "time", clock)
    collector = site.job(command="true", repeats=4, sbatch_args="--hold").collector()
    collector.ledger.submit(tasks := collector.plan("bench", ["gpu"], "last night", {}))
    before = cluster.calls("squeue")
    for tick in range(121):
        clock.now = tick / 2
        collector.dispatchers["gpu"].advance({task.id for task in tasks} if is_awaited else None)
    assert cluster.calls("squeue") - before == len(tasks) + looks


@pytest.mark.parametrize(
    "arguments", ["-Mfar", "-M far", "--clusters=far", "--cluster far --cluster-constraint=x"]
)
def test_other_commands_ask_the_cluster_that_sbatch_was_given(arguments):
    assert sbatch.clusters(["--gpus=1", *arguments.split()]) == "--clusters=far"

"""Several runs in one job, on every kind of runner."""

import os
import threading
from pathlib import Path

import pytest

from kernelwatch.collection.bisecting.bisector import Bisector
from kernelwatch.monitors.findings.finding import load_findings
from tests.bisecting.lab import Lab
from tests.collecting.gated import gated, nothing_is_left, started
from tests.support.receivers import wait_until
from tests.support.slurm import slurm

pytestmark = pytest.mark.slow


def four_runs(collector, usual_seconds=1):
    order = collector.planner.order("bench", "gpu", "default", "a test", {}, "confirmation")
    return collector.planner.back_to_back([order] * 4, 0, usual_seconds)


def statuses(cli):
    return [status for (status,) in cli.sql("SELECT status FROM collections ORDER BY id")]


def counting(site):
    """Shell text that sets `number` to that of the run."""
    return f"echo ${{SLURM_JOB_ID:-none}} >> {site.folder}/jobs; number=$(wc -l < {site.folder}/jobs)"


@pytest.mark.usefixtures("runner")
def test_each_run_has_an_empty_folder_a_log_and_an_outcome_of_its_own(cli, site):
    site.job(command=f"{counting(site)}; mkdir mine; echo run $number; [ $number != 2 ]; {site.replay()}")
    collector = site.collector()
    collector.run_to_the_end(four_runs(collector))
    assert statuses(cli) == ["ok", "failed", "ok", "ok"]
    logs = cli.sql("SELECT log FROM collections ORDER BY id")
    assert all(f"run {n}" in Path(".kernelwatch", log).read_text() for n, (log,) in enumerate(logs, 1))
    assert cli.sql("SELECT count(DISTINCT task_id), count(DISTINCT run_id) FROM collections") == [(1, 3)]
    assert len(set(Path("jobs").read_text().split())) == 1
    assert not list(Path("remote").glob("*/collections/*"))


@pytest.mark.usefixtures("runner")
def test_a_run_that_hangs_ends_the_job_and_the_earlier_ones_are_kept(cli, site):
    site.job(
        command=f"{counting(site)}; if [ $number = 1 ]; then {site.replay()}; else {gated(site)}; fi",
        timeout=10,
    )
    collector = site.collector()
    collector.run_to_the_end(four_runs(collector))
    assert statuses(cli) == ["ok", "timeout", "cancelled", "cancelled"]
    assert nothing_is_left(started())


def test_cancelling_it_leaves_nothing_running(cli, site, runner):
    # This Slurm kills the script itself before the script has given up on a process that ignores SIGTERM.
    site.job(command=gated(site) if "slurm" in runner else f"trap '' TERM; {gated(site)}")
    collector = site.collector()
    worker = threading.Thread(target=collector.run_to_the_end, args=[four_runs(collector)])
    worker.start()
    try:
        pids = started()
    finally:
        collector.processes.stop.set()
        worker.join()
    assert nothing_is_left(pids) and statuses(cli) == ["cancelled"] * 4
    assert len(Path("starts").read_text().split()) == 1


@pytest.mark.parametrize("runner", ["slurm"], indirect=True)
@pytest.mark.parametrize(
    ("ending", "expected", "runs"),
    [("pre-empt", ["ok"] * 4, 2 + 4), ("cancel", ["ok", *["cancelled"] * 3], 2)],
)
@pytest.mark.usefixtures("runner")
def test_slurm_may_end_it_halfway_and_then_no_run_is_kept_for_another_allocation(
    cli, site, cluster, ending, expected, runs
):
    site.job(command=f"{counting(site)}; if [ $number = 2 ]; then {gated(site)}; else {site.replay()}; fi")
    collector = site.collector()
    collector.ledger.submit(four_runs(collector))
    cli("tick")
    started()
    if ending == "cancel":
        cluster.run("scancel", cluster.jobs()[-1][0])
    else:
        cluster.preempt()
    wait_until(lambda: cli("tick") and statuses(cli))
    assert (statuses(cli), len(Path("jobs").read_text().split())) == (expected, runs)


def test_a_bisection_on_slurm_is_not_misled_by_jobs_that_change_nodes(
    cli, site, tmp_path_factory, monkeypatch
):
    with slurm(tmp_path_factory.mktemp("slurm"), second_node=True) as two:
        monkeypatch.setenv("PATH", f"{two.bin}{os.pathsep}{os.environ['PATH']}")
        lab = Lab(site)
        site.runner("gpu", kind="slurm", launcher="srun", sbatch_args=["--partition=both", "--gpus=1"])
        lab.job("bench", confirm=0, before=f"[ $(uname -n) = node ] || echo 1.04 > {site.folder}/once")
        two.only("node")
        lab.history(cli, 10)
        commits = lab.commits(8, {6: {"slowdown": 1.06}})
        cli("collect")
        cli("collect")
        collector, nodes = site.collector(), ["node", "other", "other", "node", "other"]
        bisector, waiting = Bisector(collector), iter(nodes)
        with collector.workspace.open() as db:
            bisection = bisector.prepare(db, load_findings(db))
        while not (step := bisector.advance(bisection)).conclusion:
            two.only(next(waiting))
            collector.run_to_the_end(step.tasks)
    assert step.conclusion.commit == commits[6]
    assert step.conclusion.sentences[1].endswith("3 pairs of runs, back to back on other).")
    query = """SELECT string_agg(DISTINCT node) FROM collections c JOIN runs USING (run_id)
        WHERE c.purpose = 'bisect' GROUP BY task_id ORDER BY min(finished_at)"""
    assert [node for (node,) in cli.sql(query)] == nodes


@pytest.mark.parametrize(("usual_seconds", "minutes"), [(60, 60), (570, 80), (3000, 240)])
def test_slurm_is_asked_for_more_time_only_if_the_runs_need_it(site, usual_seconds, minutes):
    collector = site.runner("gpu", kind="slurm").job(command="true").collector()
    (task,) = four_runs(collector, usual_seconds)
    assert f"sbatch --time={minutes + 5} --parsable" in collector.executors["gpu"].dry_run(task)

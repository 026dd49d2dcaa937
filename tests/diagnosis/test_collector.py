"""From a slow commit to its diagnosis, with nobody involved."""

import json
import shutil
from pathlib import Path

import pytest

from kernelwatch.collection.counter_passes import plan_counter_passes
from kernelwatch.ingest.collecting.counting import launches_to_count
from kernelwatch.ingest.merging import read_run
from tests.bisecting.lab import Lab
from tests.support.counters import write_rocprofv3_counters
from tests.support.histories import MS, alerts
from tests.support.profilers import install_ncu, trace_for
from tests.support.receivers import wait_until
from tests.support.service import YEARLY, miss_schedule
from tests.support.sites import Repository
from tests.support.stand_in_smi import install_smi
from tests.support.toolchains import amdgpu_code_object, cuda_binary
from tests.support.traces import Launch, write_csv

pytestmark = pytest.mark.slow

BANKED = "banked(float *, const float *, int)"
PASSES = "SELECT status FROM collections WHERE kind = 'collection' AND purpose = 'counters' ORDER BY sequence"


class Project:
    """Its file `side` says which trace, and which counters, its benchmark gives."""

    def __init__(self, cli, site, own, profiler="nsys", ratio=4, good_name=BANKED, **job):
        self.cli, self.site, self.repository = cli, site, Repository(site.folder / "app")
        install_ncu(site.bin)
        for side, ms, conflicts in ("good", 1, 0), ("slow", ratio, 1e8):
            Path(side).mkdir()
            name = good_name if side == "good" else BANKED
            launches = [Launch(name, ms * MS), Launch("steady(float *, const float *)", MS)] * 3
            trace = trace_for(profiler, Path(side, "trace"), launches)
            Path(side, "path").write_text(str(trace))
            counters, path = {"SQ_INSTS_VALU": 1e7, "SQ_LDS_BANK_CONFLICT": conflicts}, f"{trace}.counters"
            if profiler == "nsys":
                shutil.copyfile(own / side / "ncu-raw.csv", path)
            elif profiler == "rocprofv3":
                write_rocprofv3_counters(path, {BANKED: counters})
            else:
                write_csv(
                    path,
                    f"Index,KernelName,gpu-id,obj,{','.join(counters)}",
                    [(0, BANKED, 0, "0x1", *counters.values())],
                )
        self.repository.commit("Start", side="good")
        site.save(
            builds={"app": {"repository": self.repository.folder, "command": "true"}}, notify={"slack": {}}
        )
        site.runner("gpu", profiler)
        command = (
            f'cat {site.folder}/$(cat $KERNELWATCH_BUILD_APP/side)/path > "${{STAND_IN_REPORT:-/dev/null}}"'
        )
        site.job(builds="app", command=command, schedule=YEARLY, confirm=1, **job)

    def night(self, slack, messages):
        miss_schedule(self.site, days=4000)
        tasks = self.site.collector().ledger.tasks
        wait_until(lambda: self.cli("tick") and len(slack.bodies) >= messages and not tasks.names(), 180)
        self.cli("tick")
        return [body["text"].split()[0] for body in slack.bodies]


def test_a_slow_commit_ends_as_one_incident_with_its_culprit_and_diagnosis(cli, site, own, slack):
    project = Project(cli, site, own, bisect=True)
    cli("collect")
    project.repository.commit("Tidy up")
    culprit = project.repository.commit("Change the stride", side="slow")
    project.repository.commit("Tidy more")
    assert project.night(slack, 2) == ["[critical]", "[bisection]"]
    (finding,) = alerts(cli)
    assert (finding["culprit"], finding["diagnosis"]) == (culprit, ["bank-conflicts"])
    assert "has more bank conflicts: 118 million a launch" in json.dumps(slack.bodies[1])
    assert cli.sql(PASSES) == [("ok",)] * 2
    assert cli.sql("SELECT DISTINCT kernel FROM counters") == [("banked",)]
    assert cli.sql("SELECT DISTINCT timing FROM runs") == [("trace",)]


@pytest.mark.parametrize("profiler", ["nsys", "rocprofv3", "rocprof"])
def test_without_a_bisection_the_diagnosis_follows_a_critical_message_once(cli, site, own, slack, profiler):
    project = Project(cli, site, own, profiler)
    cli("collect")
    project.repository.commit("Change the stride", side="slow")
    assert project.night(slack, 2) == ["[critical]", "[diagnosis]"]
    assert "bank conflicts" in json.dumps(slack.bodies[1])
    cli("collect")
    cli("tick")
    assert (len(slack.bodies), cli.sql(PASSES)) == (2, [("ok",)] * 2)


def test_a_warning_waits_for_its_counters_and_is_one_message(cli, site, own, slack):
    project = Project(cli, site, own, ratio=1.3, repeats=5)
    cli("collect")
    project.repository.commit("Change the stride", side="slow")
    assert project.night(slack, 1) == ["[warning]"]
    assert "bank conflicts" in json.dumps(slack.bodies[0])


def test_a_kernel_that_replaces_another_is_counted_with_it(cli, site, own, slack):
    project = Project(cli, site, own, good_name="spread(float *, const float *, int)", repeats=5)
    cli("collect")
    project.repository.commit("Use another kernel", side="slow")
    cli("collect")
    assert [finding["change"] for finding in alerts(cli)] == ["replaced"]
    assert len(cli.sql(PASSES)) == 2


def test_a_pass_finds_every_kernel_of_real_models_by_its_name(recordings):
    paths = recordings("workloads").glob("*/baseline/run00*")
    names = {name for path in paths for name in read_run([path]).kernels["raw_name"]}
    assert len(names) > 100 and [name for name in names if not launches_to_count([name], {name: 5})] == []


def test_a_denial_is_told_once_with_its_remedy_and_the_bisection_goes_on(cli, site, own, slack):
    project = Project(cli, site, own, bisect=True)
    (site.bin / "ncu-denied").touch()
    cli("collect")
    project.repository.commit("Change the stride", side="slow")
    assert project.night(slack, 3) == ["[critical]", "[notice]", "[bisection]"]
    assert "NVreg_RestrictProfilingToAdminUsers=0" in json.dumps(slack.bodies[1])
    assert "ERR_NVGPUCTRPERM" in cli("doctor").out
    for side in "good", "slow":
        project.repository.commit(f"Be {side}", side=side)
        cli("collect")
    cli("check", "--notify", expect=1)
    assert sum("ERR_NVGPUCTRPERM" in json.dumps(body) for body in slack.bodies) == 1
    assert cli.sql(PASSES) == [("failed",), ("cancelled",)]


@pytest.mark.parametrize(("job", "passes"), [({"launcher": "mpirun -n 2"}, 2), ({"counters": False}, 0)])
def test_collect_counts_the_first_rank_unless_told_not_to(cli, site, own, job, passes):
    project = Project(cli, site, own, **job)
    cli("collect")
    project.repository.commit("Change the stride", side="slow")
    cli("collect")
    assert cli.sql(PASSES) == [("ok",)] * passes
    assert cli.sql("SELECT DISTINCT launches FROM counters") == [(3,)] * bool(passes)


def test_a_slowdown_that_the_clock_accounts_for_is_neither_counted_nor_bisected(cli, site, slack):
    lab = Lab(site, schedule=YEARLY, confirm=0, bisect=True, env={"KERNELWATCH_SAMPLER_WAIT": 60})
    install_ncu(site.bin)
    smi = install_smi(site.bin, clock=1800)
    cli("collect")
    lab.commits(3)
    Path("machine").write_text("2")
    smi.set(clock=900, mask=0x20)
    miss_schedule(site, days=4000)
    wait_until(lambda: cli("tick") and slack.bodies)
    cli("tick")
    assert "900 MHz while busy, held down by heat, against 1,800 MHz before" in json.dumps(slack.bodies)
    assert cli.sql("SELECT DISTINCT purpose FROM collections") == [("regular",)]
    assert (len(slack.bodies), site.collector().ledger.tasks.names()) == (1, [])


def test_a_process_that_was_there_before_disturbs_a_collected_run(cli, site):
    site.runner("gpu", env={"KERNELWATCH_SAMPLER_WAIT": 60}).job(command=site.replay())
    smi = install_smi(site.bin)
    cli("collect")
    smi.set(processes=[(4_000_000, "/opt/miner")])
    cli("collect", "--no-confirm")
    query = "SELECT disturbed, others FROM runs JOIN telemetry USING (run_id) ORDER BY ingested_at"
    assert cli.sql(query) == [(False, []), (True, ["miner"])]


@pytest.mark.parametrize("fault", ["fail", "chatter", "hang"])
def test_an_odd_tool_fails_no_collection(cli, site, fault):
    site.runner("gpu").job(command=site.replay())
    install_smi(site.bin, faults={"nvidia-smi": fault})
    assert [row["status"] for row in cli("collect", "--format", "json").json()] == ["ok"]


def test_a_jobs_binary_is_disassembled_on_the_runner_for_the_kernels_that_ran(cli, site):
    source = "kernel void k(global float *v) { *v *= 2; } kernel void idle(global float *v) { *v = 1; }"
    built = amdgpu_code_object(source, site.folder / "my app.co")
    site.runner("gpu", "rocprofv3").job(command=site.replay(profiler="rocprofv3"), binary=[built, "/absent"])
    assert "/absent: " in cli("collect").err
    assert cli.sql("SELECT symbol, arch, registers > 0, fingerprint NOTNULL FROM kernel_code") == [
        ("k", "gfx90a", True, True)
    ]


def test_a_slow_disassembler_does_not_cost_the_run(cli, site):
    for name in "a", "b":
        (site.folder / f"{name}.so").write_bytes(
            cuda_binary("__global__ void k() {}", site.folder / "k", "-cubin").read_bytes()
        )
    (site.bin / "cuobjdump").write_text("#!/bin/sh\nexec sleep 600\n")
    (site.bin / "cuobjdump").chmod(0o755)
    site.runner("gpu", env={"CUDA_HOME": site.folder}).job(
        command=site.replay(), binary=f"{site.folder}/*.so", timeout=15
    )
    assert cli("collect").err.count("its disassembly did not fit into the timeout") == 2
    assert cli.sql("SELECT count(*) FROM runs") == [(1,)]


def test_a_pass_is_limited_by_the_runs_usual_length(cli, site, own):
    project = Project(cli, site, own, timeout="8h")
    cli("collect")
    project.repository.commit("Change the stride", side="slow")
    cli("collect", "--no-confirm")
    collector = site.collector()
    with collector.workspace.open() as db:
        *_, task = plan_counter_passes(collector, db, set())
    longest = max(seconds for (seconds,) in cli.sql("SELECT seconds FROM collections"))
    assert [300 < part.timeout <= 300 + 10 * max(longest, 1) for part in task.parts] == [True, True]


def test_ncu_is_the_programs_parent_and_knows_when_it_has_enough(cli, site, own):
    """With a shell in between, the real one stalls on a program of many launches unless it reaches its count."""
    project = Project(cli, site, own)
    Path("app.sh").write_text(
        f"echo $PPID > {site.folder}/parent\n{site.config['jobs']['bench']['command']}\n"
    )
    site.config["jobs"]["bench"]["command"] = f"sh '{site.folder}/app.sh'\n"
    site.save()
    cli("collect")
    project.repository.commit("Change the stride", side="slow")
    cli("collect")
    assert cli.sql(PASSES) == [("ok",)] * 2
    assert (site.bin / "ncu-asked").read_text().split() == [Path("parent").read_text().strip(), "3"]

"""What `try` builds, runs and says."""

import json
import re
import signal
from pathlib import Path

import pytest

from tests.support.cli import spawn
from tests.support.histories import MS
from tests.support.needs import program
from tests.support.profilers import trace_for
from tests.support.receivers import wait_until
from tests.support.sites import is_running
from tests.support.toolchains import LLVM
from tests.support.traces import Launch
from tests.trying.patches import REQUEST, Patches, quick_try, totals

pytestmark = pytest.mark.slow
TRIED = f"app={REQUEST}"


def test_a_slow_patch_is_held_against_where_it_left_main(cli, lab):
    base = lab.tip()
    patch = lab.request({"slowdown": 1.5}, {"readme": "words"})
    lab.commits(1, {0: {"slowdown": 3}})
    result = cli("try", TRIED, expect=1)
    assert f"bench on gpu: {base[:12]} (6 runs) → {patch[:12]} (6 runs): 1 regression" in result.out
    assert re.search(r"slower +k +10 ms +15 ms +1\.50×", result.out)
    assert f"patch: app {patch[:12]}: Patch 1\nbase: app {base[:12]}: Start app\n" in result.err
    assert sorted(lab.builds()) == sorted([base, patch])
    ran = cli.sql("SELECT task_id, commits['app'] FROM collections WHERE run_id NOTNULL ORDER BY sequence")
    assert len({task for task, _ in ran}) == 1
    assert [commit for _, commit in ran] == [base, patch, patch, base] * 3
    assert [run["purpose"] for run in cli("runs", "--format", "json").json()] == ["trial"] * 12


def test_a_harmless_patch_passes_and_is_built_once(cli, lab):
    lab.commits(1, {0: {"slowdown": 2}})
    lab.request()
    lab.commits(1, {0: {"slowdown": 1}})
    assert totals(quick_try(cli, TRIED, expect=0))["bench", "gpu"]["ratio"] == 1
    assert "no regression" in cli("try", TRIED, "--pairs", 1, "--format", "markdown").out
    assert len(lab.builds()) == 2
    assert totals(quick_try(cli, TRIED, "--base", "main", expect=1))["bench", "gpu"]["ratio"] == 2


def test_one_disturbed_run_hides_no_slowdown(cli, lab):
    lab.request({"slowdown": 1.2})
    Path("once").write_text("2")
    assert totals(cli("try", TRIED, "--format", "json", expect=1))["bench", "gpu"]["ratio"] == 1.2


def test_other_builds_stay_where_they_last_worked_and_dependants_are_rebuilt(cli, site):
    lab = Patches(site, builds=("lib", "llvm", "app"))
    site.config["builds"]["app"]["needs"] = ["llvm"]
    site.config["builds"]["app"]["command"] += "; cp $KERNELWATCH_BUILD_LLVM/slowdown bench"
    lab.job("bench", builds=["lib", "app"])
    lab.job("apart", builds=["lib"])
    cli("collect")
    lib, base, app = (lab.tip(name) for name in ("lib", "llvm", "app"))
    lab.commits(1, {0: {"builds": "false"}}, build="lib")
    patch = lab.request({"slowdown": 2}, build="llvm")
    before = len(lab.builds())
    result = cli("try", f"llvm={REQUEST}", "--pairs", 1, expect=1)
    assert f"bench on gpu: {base[:12]} → {patch[:12]}: 1 regression" in result.out
    assert lab.builds()[before:] == [patch, app]
    assert cli.sql("SELECT benchmark, revisions FROM runs WHERE purpose = 'trial' ORDER BY kernel_ns") == [
        ("bench", {"lib": lib, "llvm": side, "app": app}) for side in (base, patch)
    ]


def test_a_jobs_binary_gives_the_code_and_a_diagnosis(cli, lab):
    def side(name, suffix, ms):
        damp = f"for (int k = 0; k < n; k++) x = x * 0.99{suffix} + 0.01{suffix};"
        source = f"kernel void damp(global float *v, int n) {{ float x = *v; {damp} *v = x; }}"
        launches = [Launch("damp", ms * MS), Launch("same", MS)] * 3
        return {
            "k.cl": f"{source} kernel void same(global float *v) {{ *v *= 2; }}",
            "trace": trace_for("rocprofv3", lab.site.folder / name, launches),
        }

    program(f"ld.lld-{LLVM}")
    build = f"{program(f'clang-{LLVM}')} --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -O2 k.cl -o k.co"
    lab.site.runner("gpu", "rocprofv3").job(
        builds="app",
        command="cat $KERNELWATCH_BUILD_APP/trace > $STAND_IN_REPORT",
        binary="$KERNELWATCH_BUILD_APP/k.co",
    )
    lab.commits(1, {0: side("base", "f", 10) | {"builds": build}})
    lab.request(side("patch", "", 20))
    kernels = [row for row in quick_try(cli, TRIED, expect=1).json() if row["kind"] == "kernel"]
    assert [(row["subject"], row["code"], row["diagnosis"][:1]) for row in kernels] == [
        ("damp", "differs", ["double-precision"]),
        ("same", "identical", []),
    ]


def test_a_job_without_a_profiler_is_compared_by_its_figures(cli, lab):
    def results(seconds):
        return {"results.json": json.dumps([{"name": "solve", "value": seconds, "unit": "s"}])}

    lab.site.runner("gpu", "none").job(
        builds="app", command="cp $KERNELWATCH_BUILD_APP/results.json .", artifacts="results.json"
    )
    lab.commits(1, {0: results(2)})
    lab.request(results(3))
    [row] = quick_try(cli, TRIED, expect=1).json()
    assert (row["subject"], row["ratio"], row["regression"]) == ("solve", 1.5, True)
    lab.request(results(1))
    assert "no regression" in cli("try", TRIED, "--pairs", 1).out
    lab.request({"results.json": ""})
    assert "The patch failed" in cli("try", TRIED, "--pairs", 1, expect=1).out


def test_jobs_runners_and_variants_are_chosen_by_patterns(cli, lab):
    lab.site.runner("other")
    lab.job("bench", matrix={"SIZE": {"small": 1, "large": 2}})
    lab.job("sort")
    lab.request()
    quick_try(cli, TRIED, "be*", "--runner", "o*", "--variant", "l*", expect=0)
    assert cli.sql("SELECT DISTINCT benchmark, runner, variant FROM runs") == [("bench", "other", "large")]


def test_runners_work_at_the_same_time(cli, lab):
    lab.site.runner("other")
    folder = lab.site.folder
    meet = f"touch {folder}/at-$KERNELWATCH_RUNNER; until ls {folder}/at-gpu {folder}/at-other; do sleep 0.1; done"
    lab.job("bench", before=meet, timeout=60)
    lab.request()
    assert len(totals(quick_try(cli, TRIED, expect=0))) == 2


@pytest.mark.parametrize(
    ("script", "sentence"),
    [
        ("builds", "The patch does not build (app): the build exited with 3: no luck."),
        ("runs", "The patch failed in 1 of 1 runs: the benchmark exited with 3: no luck."),
        ("checks", "The patch gave a wrong result in 1 of 1 runs: the validation exited with 3: no luck."),
    ],
)
def test_a_patch_that_breaks_on_one_runner_fails_and_the_other_is_shown(cli, lab, script, sentence):
    lab.site.runner("other")
    lab.commits(1, {0: {"runs": "true", "checks": "true"}})
    lab.job("bench", before="sh $KERNELWATCH_BUILD_APP/runs || exit")
    lab.site.config["jobs"]["bench"]["validate"] = "sh $KERNELWATCH_BUILD_APP/checks"
    lab.site.save()
    lab.request({script: '[ "$KERNELWATCH_RUNNER" = gpu ] || { echo no luck >&2; exit 3; }'})
    result = quick_try(cli, TRIED, expect=1)
    rows = totals(result)
    assert rows["bench", "gpu"]["ratio"] == 1
    said, log = rows["bench", "other"]["evidence"][0].split(" Log: ")
    assert said == sentence and "no luck" in Path(log).read_text()
    assert "| no luck" in result.err and result.err.count("warning: ") == 1


def test_a_patch_that_hangs_is_named(cli, lab):
    lab.job("bench", before="sh $KERNELWATCH_BUILD_APP/runs", timeout=6)
    lab.commits(1, {0: {"runs": "true"}})
    lab.request({"runs": "sleep 600"})
    assert "The patch timed out in 1 of 6 runs" in cli("try", TRIED, expect=1).out


@pytest.mark.parametrize("fault", [{"builds": "false"}, {"answer": 41}])
def test_a_patch_is_not_blamed_for_its_base(cli, lab, fault):
    lab.commits(1, {0: fault})
    lab.request()
    row = totals(quick_try(cli, TRIED, expect=2))["bench", "gpu"]
    assert row["verdict"] == "not judged" and row["evidence"][0].startswith("The base ")


def test_a_runner_that_does_not_answer_never_passes(cli, lab):
    Path("a-file").touch()
    lab.site.runner("other", directory=lab.site.folder / "a-file")
    lab.job("bench")
    lab.request()
    rows = totals(quick_try(cli, TRIED, expect=2))
    assert rows["bench", "gpu"]["verdict"] == "same"
    assert re.match("It was not measured: .*other did not take", rows["bench", "other"]["evidence"][0])


@pytest.mark.parametrize("script", ["builds", "runs"])
def test_ctrl_c_stops_its_tasks(cli, lab, script):
    lab.job("bench", before="sh $KERNELWATCH_BUILD_APP/runs")
    lab.commits(1, {0: {"runs": "true"}})
    pid = lab.site.folder / "pid"
    lab.request({script: f"echo $$ > {pid}.new; mv {pid}.new {pid}; exec sleep 600"})
    with spawn("try", TRIED, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        wait_until(pid.exists, what="the patch to hang")
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=60)
    assert (process.returncode, out) == (2, "") and "interrupted" in err
    assert not is_running(int(pid.read_text()))
    assert lab.site.collector().ledger.unfinished() == []

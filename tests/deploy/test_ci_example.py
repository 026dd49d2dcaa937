"""The examples' shell steps, run as GitHub and GitLab run them, with a stand-in for nsys and mocks of the forges."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from tests.support import forges
from tests.support.histories import MS
from tests.support.markdown import Page
from tests.support.needs import REPOSITORY
from tests.support.profilers import install_profilers, trace_for
from tests.support.prometheus import DEPLOY
from tests.support.service import serving
from tests.support.sites import Repository
from tests.support.traces import Launch

pytestmark = pytest.mark.slow

BASH = "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c"
SECRETS = {
    "KERNELWATCH_TOKEN": "uploads-0123456789abcdef",
    "KERNELWATCH_READ_TOKEN": "gates-0123456789abcdef",
}


def example(name):
    return yaml.safe_load((DEPLOY / "ci" / name).read_text())


class Project(Repository):
    """Main runs in 10 ms, and then slows to 20 ms after `fork`, where requests leave it."""

    def __init__(self, folder):
        super().__init__(folder)
        self.first = self.change(10, Makefile="bench: bench.sh\n\tinstall bench.sh bench")
        self.fork = self.commit("never measured")
        self.tip = self.change(20)

    def change(self, ms, again_ms=None, **files):
        """`again_ms` is the time of a second run in the same checkout."""
        number = self.git("rev-list", "--all", "--count")
        first, second = (
            trace_for("nsys", f"trace{number}-{run}", [Launch("solve", own * MS + run)] * 20)
            for run, own in enumerate((ms, again_ms or ms))
        )
        script = f'if [ -e ran ]; then echo {second}; else echo {first}; fi > "$STAND_IN_REPORT"; touch ran'
        return self.commit(f"{ms} ms", **{"bench.sh": f"#!/bin/sh\n{script}"}, **files)

    def request(self, ms=None, again_ms=None):
        """The pushed commit, and its merge into main."""
        self.git("checkout", "--detach", self.fork)
        pushed = self.change(ms, again_ms) if ms else self.commit("harmless", README="words")
        self.git("checkout", "--detach", self.tip)
        self.git("merge", "--no-ff", "--no-edit", "--strategy-option=theirs", pushed)
        return pushed, self.git("rev-parse", "HEAD")

    def check_out(self, commit, folder, depth):
        Path(folder).parent.mkdir(exist_ok=True)
        clone = Repository(Path(folder).absolute())
        clone.git("fetch", f"--depth={depth}", f"file://{self.folder}", commit)
        clone.git("checkout", "--detach", commit)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def machine(tmp_path):
    """A runner's environment, where making a virtual environment gives the one that the tests run in."""
    programs = install_profilers("bin")
    scripts = {
        "python3": f'mkdir -p "$3/bin"; ln -s {sys.prefix}/bin/kernelwatch {programs}/pip "$3/bin"',
        "pip": 'test "$3" = "$KERNELWATCH_SOURCE"',
    }
    for name, script in scripts.items():
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)
    own = {name: value for name, value in os.environ.items() if not name.startswith(("GITHUB_", "CI_"))}
    return own | {"PATH": f"{programs}:{Path(sys.executable).parent}:{os.environ['PATH']}"}


@pytest.fixture
def server(monkeypatch):
    for name, value in SECRETS.items():
        monkeypatch.setenv(name, value)
    with serving() as process:
        for name in SECRETS:
            monkeypatch.delenv(name)
        yield process.url


@pytest.fixture
def github():
    with forges.serving(forges.MockGitHub()) as mock:
        yield mock


@pytest.fixture
def workflow(run, project, machine, github, tmp_path):
    """Runs a workflow's only job. Gives what its last step printed, and the job's summary."""

    def workflow(name, commit, pushed=None, expect=0, server="", benchmark="gemm"):
        (job,) = example(name)["jobs"].values()
        temp = tmp_path / "temp"
        for folder in (temp, tmp_path / "workspace"):
            shutil.rmtree(folder, ignore_errors=True)
        temp.mkdir()
        context = {f"secrets.{name}": value for name, value in SECRETS.items()} | {
            "vars.KERNELWATCH_SOURCE": str(tmp_path / "checkout"),
            "vars.KERNELWATCH_SERVER": server,
            "matrix.benchmark": benchmark,
            "runner.temp": str(temp),
            "github.token": forges.TOKEN,
            "github.event.pull_request.head.sha": pushed,
        }
        given = machine | github.environment(commit=pushed or commit)
        del given["GITHUB_TOKEN"]
        given |= {
            "RUNNER_TEMP": str(temp),
            "GITHUB_SHA": commit,
            "GITHUB_EVENT_NAME": "pull_request" if pushed else "push",
            "GITHUB_STEP_SUMMARY": str(temp / "summary"),
        }

        def expanded(text):
            return re.sub(r"\$\{\{ (\S+) \}\}", lambda match: context[match[1]], text)

        condition = f"github.event_name == '{given['GITHUB_EVENT_NAME']}'"
        steps = [step for step in job["steps"] if step.get("if", condition) == condition]
        for step in steps:
            if "uses" in step:
                folder = Path("workspace", step["with"].get("path", ""))
                project.check_out(commit, folder, step["with"].get("fetch-depth", 1))
                continue
            own = {name: expanded(value) for name, value in (job["env"] | step.get("env", {})).items()}
            folder = expanded(step.get("working-directory", "workspace"))
            done = run(
                *BASH, step["run"], expect=expect if step is steps[-1] else 0, cwd=folder, env=given | own
            )
        return done.stdout, (temp / "summary").read_text() if pushed else ""

    return workflow


def verdicts(forge):
    return [
        re.sub(r"\S+( \(\d+ runs\))? → \S+( \(\d+ runs\):)? ", "", text)
        for text in Page(forge.body).texts("h3")
    ]


def test_a_regression_fails_the_job_and_is_in_its_summary_and_comment(workflow, project, github):
    for name in ("python3", "pip"):
        Path("bin", name).unlink()
    left_out = shutil.ignore_patterns(".*", "build", "*.egg-info")
    shutil.copytree(REPOSITORY, "checkout", symlinks=True, ignore=left_out)
    pushed, merge = project.request(ms=40)
    printed, summary = workflow("github-actions.yml", merge, pushed, expect=1)
    assert "::error::GPU performance regressed" in printed
    assert "base → branch: 1 regression" in summary and "solve" in summary and "2.00×" in summary
    assert summary in github.body


def test_mains_slowdown_is_not_blamed_on_a_request_and_nor_is_a_broken_trace(workflow, project, github):
    pushed, merge = project.request()
    assert "no regression" in workflow("github-actions.yml", merge, pushed)[1]
    merge = project.commit("no work", **{"bench.sh": "#!/bin/sh"})
    assert "::error::The traces could not be compared" in workflow("github-actions.yml", merge, pushed, 2)[0]
    assert verdicts(github) == ["default: not judged"]


def test_github_uploads_main_and_gates_requests(cli, workflow, project, server, github):
    for commit in (project.first, project.tip):
        workflow("github-gate.yml", commit, server=server)
    assert github.calls == []
    project.tip = project.commit("not measured yet")
    pushed, merge = project.request()
    assert pushed[:12] in workflow("github-gate.yml", merge, pushed, server=server)[1]
    printed, _ = workflow("github-gate.yml", merge, pushed, 2, server, benchmark="attention")
    assert "::error::The run could not be judged" in printed
    assert verdicts(github) == ["attention on h100: not judged", "gemm on h100: no regression"]
    pushed, merge = project.request(ms=40)
    assert "::error::GPU performance regressed" in workflow("github-gate.yml", merge, pushed, 1, server)[0]
    assert verdicts(github)[1] == "gemm on h100: 1 regression"
    pushed, merge = project.request(ms=40, again_ms=20)
    assert "(2 runs): no regression" in workflow("github-gate.yml", merge, pushed, server=server)[1]
    assert cli.sql("SELECT count(*) FROM runs") == [(2,)]


def test_gitlab_uploads_main_and_gates_both_kinds_of_pipeline(cli, run, project, machine, server):
    jobs = example("gitlab-ci.yml")

    def job(name, commit, expect=0, **variables):
        own = jobs[jobs[name]["extends"]] | jobs[name]
        shutil.rmtree("workspace", ignore_errors=True)
        project.check_out(commit, "workspace", own["variables"]["GIT_DEPTH"])
        given = machine | gitlab.environment(commit=commit) | own["variables"] | SECRETS | variables
        given |= {"BENCHMARK": "gemm", "KERNELWATCH_SOURCE": "checkout", "KERNELWATCH_SERVER": server}
        given["CI_PIPELINE_SOURCE"] = "merge_request_event" if name == "gate" else "push"
        run(*BASH, "\n".join(own["before_script"] + own["script"]), expect=expect, cwd="workspace", env=given)

    with forges.serving(forges.MockGitLab()) as gitlab:
        for commit in (project.first, project.tip):
            job("upload", commit)
        plain = {"CI_MERGE_REQUEST_DIFF_BASE_SHA": project.fork, "KERNELWATCH_TOKEN": ""}
        pushed, merge = project.request()
        merged = {
            "CI_MERGE_REQUEST_TARGET_BRANCH_SHA": project.tip,
            "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": pushed,
        }
        job("gate", merge, **plain, **merged)
        assert verdicts(gitlab) == ["gemm on h100: no regression"] and f"at {pushed[:12]}." in gitlab.body
        job("gate", project.request(ms=40)[0], expect=1, **plain)
        assert verdicts(gitlab) == ["gemm on h100: 1 regression"] and "4.00×" in gitlab.body
        assert "(2 runs)" in gitlab.body
    assert cli.sql("SELECT count(*) FROM runs") == [(2,)]

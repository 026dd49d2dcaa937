"""The workflow's shell steps, run as GitHub runs them, with a stand-in for nsys."""

import os
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.histories import MS
from tests.support.needs import REPOSITORY
from tests.support.profilers import install_profilers, trace_for
from tests.support.prometheus import DEPLOY
from tests.support.traces import Launch

pytestmark = pytest.mark.slow

JOB = yaml.safe_load((DEPLOY / "ci/github-actions.yml").read_text())["jobs"]["compare"]
STEPS = {step["name"]: step for step in JOB["steps"] if "run" in step}


@pytest.fixture
def step(run, tmp_path):
    (tmp_path / "temp").mkdir()
    environment = JOB["env"] | {
        "RUNNER_TEMP": str(tmp_path / "temp"),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md"),
        "KERNELWATCH_SOURCE": str(tmp_path / "checkout"),
        "PATH": f"{install_profilers('bin')}:{Path(sys.executable).parent}:{os.environ['PATH']}",
    }

    def step(name, expect=0):
        folder = STEPS[name].get("working-directory", ".").replace("${{ runner.temp }}", "temp")
        command = "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", STEPS[name]["run"]
        return run(*command, expect=expect, cwd=folder, env=os.environ | environment)

    return step


def build_and_profile(step, branch_ms):
    for side, ms in (("base", 10), ("branch", branch_ms)):
        Path(side).mkdir()
        trace = trace_for("nsys", f"{side}/trace", [Launch("solve", ms * MS)] * 20)
        Path(side, "bench.sh").write_text(f'#!/bin/sh\necho {trace} > "$STAND_IN_REPORT"\n')
        Path(side, "Makefile").write_text("bench:\n\tinstall bench.sh bench\n")
    step("Build")
    step("Profile")


def test_a_regression_fails_the_job_and_is_in_its_summary(step):
    left_out = shutil.ignore_patterns(".*", "build", "*.egg-info")
    shutil.copytree(REPOSITORY, "checkout", symlinks=True, ignore=left_out)
    step("Install Kernelwatch")
    build_and_profile(step, branch_ms=20)
    assert "::error::GPU performance regressed" in step("Compare", expect=1).stdout
    summary = Path("summary.md").read_text()
    assert "base → branch: 1 regression" in summary
    assert "solve" in summary


def test_equal_times_pass_and_a_broken_trace_is_not_called_a_regression(step):
    Path("temp/venv").symlink_to(sys.prefix)
    build_and_profile(step, branch_ms=10)
    step("Compare")
    assert "no regression" in Path("summary.md").read_text()
    Path("temp/traces/branch/report.sqlite").write_bytes(b"")
    assert "::error::The traces could not be compared" in step("Compare", expect=2).stdout

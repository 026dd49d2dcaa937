"""What users install runs the demo, away from the checkout."""

import shutil
import subprocess
import sys

import pytest

from tests.support.needs import REPOSITORY, program

pytestmark = pytest.mark.slow


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), text=True, capture_output=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def checkout(tmp_path):
    copy = tmp_path / "checkout"
    shutil.copytree(
        REPOSITORY, copy, symlinks=True, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info")
    )
    return copy


def wheel(checkout):
    run(sys.executable, "-m", "build", checkout)  # The wheel is built from the sdist, which tries both.
    return next((checkout / "dist").glob("*.whl"))


def git_url(checkout):
    git = [program("git"), "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init"], ["add", "."], ["commit", "-m", "All"]):
        run(*git, *command)
    return f"git+file://{checkout}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_a_clean_installation_runs_the_demo(source, checkout, tmp_path):
    environment, elsewhere = tmp_path / "environment", tmp_path / "elsewhere"
    run(sys.executable, "-m", "venv", environment)
    run(
        environment / "bin/pip",
        "install",
        "--no-compile",
        "-c",
        REPOSITORY / "constraints.txt",
        source(checkout),
    )
    elsewhere.mkdir()
    assert "process_calculate_xs_events_fuel: 1.96× slower" in run(
        environment / "bin/kernelwatch", "demo", cwd=elsewhere
    )
    (site,) = environment.glob("lib/python*/site-packages")
    assert not {"ingest", "monitors", "dashboards", "tests"} & {path.name for path in site.iterdir()}

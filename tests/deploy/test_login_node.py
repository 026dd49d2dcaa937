"""The systemd unit and the crontab, in a home folder laid out as the manual says."""

import os
import sys
from pathlib import Path

import pytest

from tests.support.needs import program
from tests.support.prometheus import DEPLOY
from tests.support.traces import ingest_case_one


@pytest.fixture
def environment(tmp_path, monkeypatch):
    (tmp_path / "kernelwatch").mkdir()
    monkeypatch.chdir(tmp_path / "kernelwatch")
    Path("venv").symlink_to(sys.prefix)
    return {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path), "PATH": os.defpath}


def mailed_by_cron(run, environment):
    command = (DEPLOY / "crontab").read_text().splitlines()[-1].split(maxsplit=5)[5]
    done = run("/bin/sh", "-c", command, env=environment, cwd=environment["HOME"])
    return done.stdout + done.stderr


def test_systemd_finds_no_fault_in_the_unit(run, environment):
    unit = DEPLOY / "systemd/kernelwatch.service"
    # An unknown setting only gets a warning.
    assert unit.name not in run(program("systemd-analyze"), "--user", "verify", unit, env=environment).stderr


@pytest.mark.slow
def test_the_crontab_line_alerts_with_the_secret_from_the_file(run, cli, environment, slack):
    ingest_case_one(cli)
    Path("kernelwatch.toml").write_text('[notify.slack]\nwebhook_url_env = "FROM_THE_FILE"\n')
    Path("secrets.env").write_text(f"FROM_THE_FILE='{slack.url}'\n")
    assert mailed_by_cron(run, environment) == ""
    assert "1.88×" in str(slack.bodies)


@pytest.mark.slow
def test_the_crontab_line_prints_why_tick_could_not_start(run, environment):
    Path("kernelwatch.toml").write_text("[notify")
    Path("secrets.env").touch()
    assert "kernelwatch.toml" in mailed_by_cron(run, environment)

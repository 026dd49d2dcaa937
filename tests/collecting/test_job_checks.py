"""What `doctor` says of the jobs and their schedule."""

import socket
from datetime import UTC, datetime, timedelta

import pytest

from kernelwatch.ingest.store.record import Record
from kernelwatch.service.lease import LastService
from tests.support.service import serving

SHARED = "jobs.bench and jobs.copy: they share the history of bench on gpu"


def in_twelve_hours():
    return (datetime.now(UTC) + timedelta(hours=12)).replace(minute=0)


def schedule_line(cli):
    (line,) = (line for line in cli("doctor").out.splitlines() if line[8:].startswith("schedule: "))
    return line


def two_jobs(site, **second):
    command = site.replay()
    site.runner("gpu").job(command=command).job("copy", command=command, benchmark="bench", **second)


def test_two_jobs_in_one_history_are_called_out_and_still_run(cli, site):
    two_jobs(site)
    doctor = cli("doctor").out
    assert f"WARNING {SHARED}" in doctor and "its own `variant`" in doctor
    for command in "collect", "tick":
        said = cli(command).err
        assert said.count(f"warning: {SHARED}") == 1 and "its own `variant`" in said
    assert cli.sql("SELECT count(*) FROM runs") == [(2,)]


@pytest.mark.slow
def test_serve_warns_of_two_jobs_in_one_history_and_counts_as_having_run(cli, site):
    two_jobs(site)
    with serving():
        assert SHARED in (site.folder / "serve.txt").read_text()
        assert "last ran at" in schedule_line(cli)


@pytest.mark.parametrize(
    "second", [{"variant": "release"}, {"matrix": {"n": [1]}}, {"on": {"gpu": {"variant": "release"}}}]
)
def test_jobs_with_a_variant_each_get_no_warning(cli, site, second):
    two_jobs(site, **second)
    assert "WARNING" not in cli("doctor").out and cli("tick").err == ""


def test_doctor_says_whether_the_schedule_is_being_served(cli, site):
    due, command = in_twelve_hours(), site.replay()
    site.runner("gpu").job(command=command, schedule=f"0 {due.hour} * * *").job("manual", command=command)
    rest = f"; next is bench at {due:%Y-%m-%d %H:%M} UTC; without a `schedule`, only `collect` runs manual"
    assert schedule_line(cli) == f"WARNING schedule: `tick` or `serve` has not run yet{rest}"

    cli("tick")
    line = schedule_line(cli)
    assert line.startswith("ok") and line.endswith(f" UTC on {socket.gethostname()}{rest}")

    journal = Record(site.folder / ".kernelwatch").journal("locks", LastService)
    for hours, verdict in (6, "ok     "), (24, "WARNING"):
        at = datetime.now(UTC) - timedelta(hours=hours)
        journal.put("last-service", LastService(at, "login1"))
        ran = f"last ran at {at:%Y-%m-%d %H:%M} UTC on login1"
        assert schedule_line(cli) == f"{verdict} schedule: `tick` or `serve` {ran}{rest}"


def test_a_revision_that_finds_nothing_gets_the_stored_values_and_another_way(cli, site):
    site.runner("gpu").job(command=site.replay(10))
    cli("collect")
    site.job(command=site.replay(20), revisions={"rocm": "echo 7.1.0-20"})
    cli("collect")
    advice = "Stored runs have rocm=7.1.0-20. You can also give an id from `kernelwatch check`."
    misspelt = cli("accept", "--revision", "rocm=7.1", expect=2).err
    assert "no run has the revision rocm=7.1;" in misspelt and advice in misspelt
    too_late = cli("accept", "--revision", "rocm=7.1.0-20", expect=2).err
    assert "only if the run before the slowdown recorded another" in too_late and advice in too_late
    cli("accept", cli.findings()[0]["incident"])
    cli("check")

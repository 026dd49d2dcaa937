import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from kernelwatch.cli.dating import TimeSource, time_of
from kernelwatch.ingest.errors import InputError
from tests.support.clocks import set_clock
from tests.support.histories import MS, History, alerts, brief
from tests.support.traces import Launch, write_trace

NOW = datetime.now(UTC)
ORDER = "SELECT revision FROM runs ORDER BY started_at, ingested_at"


def add(history, level, time):
    return history.add(history.kernel("k", level), history.kernel("steady", 5), time=time)


def baseline(ahead=timedelta()):
    history = History()
    for days in range(8, 0, -1):
        add(history, 10, NOW + ahead - timedelta(days=days))
    return history


@pytest.mark.parametrize("each_judged_at_once", [True, False])
@pytest.mark.parametrize("ahead", [timedelta(hours=9), timedelta(days=20_000)])
def test_a_run_from_the_future_hides_no_later_regression(cli, ahead, each_judged_at_once):
    history = baseline()
    wrong = add(history, 10, NOW + ahead)
    for level in 10, 20, 20:
        if each_judged_at_once:
            cli("check", expect=None)
        add(history, level, datetime.now(UTC))
    assert brief(alerts(cli), "subject", "status", "first_bad_revision") == [("k", "open", "r10")]
    assert (
        f"Run {wrong} is dated {NOW + ahead:%Y-%m-%d %H:%M} UTC, which cannot" in cli("check", expect=1).err
    )
    assert cli.sql("SELECT run_id, started_at = ingested_at FROM runs WHERE misdated NOTNULL") == [
        (wrong, True)
    ]
    assert "misdated" in cli("runs").out


@pytest.mark.parametrize("year", [1, 1970, 1980, 2000])
def test_a_slow_run_from_a_clock_that_was_never_set_is_judged_as_the_latest(cli, year):
    history = baseline()
    add(history, 20, datetime(year, 1, 1, tzinfo=UTC))
    assert brief(alerts(cli), "subject", "status", "first_bad_revision") == [("k", "open", "r8")]


@pytest.mark.parametrize(
    "wrong", [NOW + timedelta(hours=9), NOW + timedelta(days=20_000), datetime(1970, 1, 1, tzinfo=UTC)]
)
def test_a_wrong_date_among_runs_that_arrive_long_after_theirs(cli, wrong):
    history = History().levels(*[10] * 8)
    for _ in range(2):
        add(history, 10, wrong)
    cli("check")
    history.levels(20, 20)
    assert brief(alerts(cli), "subject", "status", "first_bad_revision") == [("k", "open", "r10")]
    assert cli.sql(ORDER) == [(f"r{number}",) for number in range(12)]


def test_older_history_that_follows_a_misdated_run_leaves_it_the_latest(cli):
    history = baseline()
    add(history, 20, NOW + timedelta(hours=9))
    add(history, 10, NOW - timedelta(days=100))
    assert brief(alerts(cli), "subject", "status", "first_bad_revision") == [("k", "open", "r8")]


def test_where_every_run_lacks_its_zone_a_corrected_one_keeps_its_place(cli):
    history = baseline(timedelta(hours=9))
    for ahead in timedelta(hours=9), timedelta(days=400), timedelta(hours=9):
        add(history, 10, datetime.now(UTC) + ahead)
    assert [row[0] for row in cli.sql(ORDER)][-3:] == ["r8", "r9", "r10"]
    assert cli.sql("SELECT revision FROM runs WHERE misdated NOTNULL") == [("r9",)]


def test_dates_stand_if_it_is_this_machine_that_is_behind(cli):
    history = History()
    for days in 32, 30, 31:
        add(history, 10, NOW + timedelta(days=days))
    assert cli.sql(ORDER) == [("r1",), ("r2",), ("r0",)]


def test_a_clock_that_is_a_minute_fast_is_not_worth_a_word(cli):
    history = History()
    add(history, 10, datetime.now(UTC) + timedelta(minutes=1))
    add(history, 10, NOW - timedelta(days=1))
    assert cli("check").err == "" and "misdated" not in cli("runs").out


def test_a_storing_clock_that_was_never_set_hides_no_regression(cli, monkeypatch):
    history = baseline()
    set_clock(monkeypatch, "kernelwatch.workspace", datetime(1970, 1, 2, tzinfo=UTC))
    undated = add(history, 20, None)
    assert f"run {undated} was stored while a clock said 1970" in cli("check", "--strict", expect=2).out
    cli("amend", undated, "--time", NOW.isoformat())
    assert "Blind" not in cli("check", expect=1).out


def test_a_misdated_run_is_warned_of_and_can_be_amended(cli):
    trace = write_trace("kernel_trace.csv", [Launch("k", MS)])

    def ingest(time):
        return cli("ingest", trace, "--benchmark", "b", "--time", time)

    assert "time zone missing" in ingest((NOW + timedelta(hours=9)).replace(tzinfo=None).isoformat()).err
    first = ingest("1970-01-01")
    assert "a clock that was never set" in first.err
    cli("amend", first.out.split()[0], "--time", "2024-05-06")
    assert cli.sql("SELECT amended['time'], misdated FROM runs WHERE year(started_at) = 2024") == [
        ("1970-01-01T00:00:00", None)
    ]
    assert "already stored" in ingest("2024-05-06").out
    assert "dated" not in ingest(datetime.now(UTC).isoformat()).err


@pytest.mark.parametrize("time", ["0001-01-01T00:00+05:00", "9999-12-31T23:59-05:00"])
def test_a_time_outside_the_calendar_is_refused(cli, time):
    trace = write_trace("kernel_trace.csv", [Launch("k", MS)])
    assert f"--time {time}" in cli("ingest", trace, "--benchmark", "b", "--time", time, expect=2).err


@pytest.mark.parametrize("time", ["0001-01-01", "9999-12-31T23:59"])
def test_a_time_at_the_end_of_the_calendar_breaks_no_command(cli, slack, time):
    Path("kernelwatch.toml").write_text('[notify.slack]\nwebhook_url_env = "SLACK_WEBHOOK_URL"')
    add(baseline(), 20, datetime.fromisoformat(time))
    cli("check", "--notify", expect=1)
    for command in "runs", "report", "metrics", "backfill", "digest", "incidents":
        cli(command)


def test_a_jump_of_the_storing_clock_is_a_blind_spot_until_amended(cli, monkeypatch):
    history = baseline()
    with monkeypatch.context() as patch:
        set_clock(patch, "kernelwatch.workspace", NOW + timedelta(days=400))
        wrong = add(history, 10, None)
    assert f"run {wrong} was stored while a clock said" in cli("check", "--strict", expect=2).out
    cli("amend", wrong, "--time", NOW.isoformat())
    cli("check", "--strict")
    Path("kernelwatch.toml").write_text('[notify]\nstale_after = "1d"')
    set_clock(monkeypatch, "kernelwatch.blind_spots", NOW + timedelta(days=3))
    assert "stale since" in cli("check").out


def old_folders():
    """Slow at first, and long since mended."""
    paths = []
    for day, level in (1, 20), (2, 20.01), (3, 20.02):
        path = Path(write_trace(f"old/2020-03-0{day}/kernel_trace.csv", [Launch("k", level * MS)] * 4))
        os.utime(path, (datetime(2020, 3, day, tzinfo=UTC).timestamp(),) * 2)
        paths.append(path.parent)
    return ["ingest", "--each", *reversed(paths), "--benchmark", "bench", "--runner", "gpu"]


@pytest.mark.parametrize("source", TimeSource)
def test_each_old_run_gets_its_own_date(cli, source):
    baseline()
    assert "no date" not in cli(*old_folders(), "--time-from", source).err
    dates = cli.sql("SELECT revision, started_at::DATE::TEXT FROM runs ORDER BY started_at LIMIT 3")
    assert dates == [(f"2020-03-0{day}",) * 2 for day in (1, 2, 3)] and not alerts(cli)


def test_several_runs_without_a_date_get_a_warning(cli):
    assert "3 runs have no date" in cli(*old_folders()).err
    assert "no date" not in cli(*old_folders(), "--revision", "v1").err
    assert "not both" in cli(*old_folders(), "--time", "2020-01-01", "--time-from", "name", expect=2).err


@pytest.mark.parametrize(
    ("path", "time"),
    [
        ("nightly-2026-03-01", "2026-03-01"),
        ("run_20260301_0215/out", "2026-03-01T02:15"),
        ("2026/03/01/trace.csv", "2026-03-01"),
        ("2025-12-31/2026_03_01.csv", "2026-03-01"),
        ("2026-03-01T02:15:09+01:00", "2026-03-01T01:15:09"),
        ("2026-03-01_02-15-09", "2026-03-01T02:15:09"),
        ("2026-03-01-7dbd6cd", "2026-03-01"),
        ("2026-03-01-1234abc", "2026-03-01"),
        ("2026-03-01/job-20269999", "2026-03-01"),
        ("2026-03-01/a20250102f3", "2026-03-01"),
    ],
)
def test_dates_in_paths(path, time):
    assert time_of([Path("/results", path)], TimeSource.NAME) == datetime.fromisoformat(time)


def test_a_path_without_a_date_is_refused():
    with pytest.raises(InputError, match="run-7: its path has no date"):
        time_of([Path("/results/run-7")], TimeSource.NAME)

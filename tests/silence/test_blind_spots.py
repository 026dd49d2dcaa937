import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

import kernelwatch
from tests.support.clocks import set_clock
from tests.support.histories import MS, History
from tests.support.traces import Launch, write_trace

SLACK = '[notify.slack]\nwebhook_url_env = "SLACK_WEBHOOK_URL"\n'
RULE = r"""
[[figure]]
name = "{name}"
pattern = '(?P<name>\w+) took (?P<value>\S+)'
unit = "s"
"""


@pytest.fixture(autouse=True)
def configuration(slack):
    Path("kernelwatch.toml").write_text(SLACK + RULE)


def configure(text):
    Path("kernelwatch.toml").write_text(SLACK + RULE + text)


def spots(cli, *options):
    """As `check` prints them, which only --strict takes for a failure."""
    lines = [line for line in cli("check", *options).out.splitlines() if line.startswith("Blind spot: ")]
    cli("check", "--strict", *options, expect=2 if lines else 0)
    return lines


def with_ranks(history, *counts):
    for count in counts:
        history.add(ranks=[history.kernel("k", 10) for _ in range(count)])
    return history


def printing(history, *runs):
    for names in runs:
        history.add(history.kernel("k", 10), log="".join(f"{name} took 2.000\n" for name in names) or "done")
    return history


def test_a_rank_that_leaves_no_trace_is_shown_at_once_and_sent_once_it_repeats(cli, slack):
    history = with_ranks(History(), 4, 4, 4, 4)
    assert spots(cli) == []
    with_ranks(history, 3)
    [line] = spots(cli, "--notify")
    assert "bench on gpu: the latest run, r4, has too few ranks: 3 now, and 4 before." in line
    assert slack.bodies == [] and 'cause="ranks"' not in cli("metrics").out
    assert cli("check").out.endswith("0 open findings in 5 runs, but 1 blind spot.\n")
    for _ in range(3):
        with_ranks(history, 3)
        spots(cli, "--notify")
    assert [body["text"] for body in slack.bodies] == ["[warning] bench on gpu: not all of it is watched"]
    assert (
        'cause="ranks"' in cli("metrics").out
        and "WARNING bench on gpu: each of the 4 runs since r4" in cli("doctor").out
    )
    cli("report")
    assert "too few ranks" in Path("kernelwatch-report.html").read_text()
    with_ranks(history, 4)
    assert spots(cli) == []


def test_what_was_never_usual_or_has_long_been_missing_is_no_blind_spot(cli):
    with_ranks(History(runner="once"), 1, 1, 2, 1)
    history = with_ranks(History(), 2, 2, *[1] * 20)
    assert len(spots(cli)) == 1
    with_ranks(history, 1)
    assert spots(cli) == []


@pytest.mark.parametrize(
    "counts", [(2, 2, 2, 1, 2, 1, 1), (2, 2, 1, 2, 1, 2, 1, 1), (2, 2, 1, 1) * 3 + (2, 1, 1)]
)
def test_a_rank_that_falters_before_it_is_lost(cli, counts):
    with_ranks(History(), *counts)
    assert "each of the 2 runs since" in spots(cli)[0]


def test_a_figure_that_stays_away_every_weekend_is_lost_only_when_it_stays_away_longer(cli):
    history = printing(History(), *(["ab"] * 5 + ["a"] * 2) * 3)
    assert spots(cli) == []
    printing(history, "a", "a")
    assert spots(cli) == []
    printing(history, "a")
    assert "each of the 5 runs since r19 lacks 1 watched figure" in spots(cli)[0]


def test_what_a_retired_benchmark_lacked_is_no_blind_spot(cli, slack, monkeypatch):
    with monkeypatch.context() as patch:
        set_clock(patch, "kernelwatch.workspace", datetime.now(UTC) - timedelta(days=40))
        with_ranks(History(benchmark="retired"), 2, 2, 1, 1)
    History().levels(10)
    assert spots(cli, "--notify") == [] and slack.bodies == []


def test_a_rare_benchmark_is_not_stale_before_its_time(cli, monkeypatch):
    configure('[notify]\nstale_after = "90d"')
    History().levels(10, 10)
    set_clock(monkeypatch, "kernelwatch.blind_spots", datetime.now(UTC) + timedelta(days=40))
    assert spots(cli) == []


def test_a_copy_that_has_the_date_of_a_long_past_original(cli, caplog):
    history = History().levels(*[10] * 30)
    kernelwatch.Store().ingest(
        "runs/gpu/default/1", benchmark="bench", runner="gpu", revision="new", time="2026-01-02"
    )
    assert "the latest run, new, has the very trace of r1" in caplog.text
    assert "the very trace of r1" in spots(cli)[0]
    history.levels(10)
    assert spots(cli) == []


def test_a_figure_that_is_no_longer_printed(cli):
    printing(History(), "ab", "ab", "ab", "a", "a")
    [line] = spots(cli)
    assert "each of the 2 runs since r3 lacks 1 watched figure: 'b'." in line
    assert "lacks 1 watched figure" in cli("check", "--format", "json").err
    configure('[[detection.override]]\nkernel = "b"\nwatch = false')
    assert spots(cli) == []


def test_renamed_figures_are_still_watched_and_a_lost_log_is_not(cli):
    history = printing(History(), "ab", "ab", "ab", "ac", "ac", "ac")
    assert spots(cli) == []
    printing(history, "")
    assert "lacks 2 watched figures: 'a', 'c'" in spots(cli)[0]


def test_one_trace_under_new_revisions_is_warned_of_and_sent_by_the_next_night(cli, slack, monkeypatch):
    trace = write_trace("kernel_trace.csv", [Launch("k", MS), Launch("other", MS)])

    def ingest(revision):
        return cli("ingest", trace, "--benchmark", "b", "--revision", revision).err

    assert ingest("v1") == "" and ingest("v1") == ""
    assert "the latest run, v2, has the very trace of v1" in ingest("v2")
    assert len(spots(cli, "--notify")) == 1 and slack.bodies == []
    for night in 1, 2:
        for module in "workspace", "notify":
            set_clock(monkeypatch, f"kernelwatch.{module}", datetime.now(UTC) + timedelta(days=night))
        ingest(f"night{night}")
        cli("check", "--notify")
    [body] = slack.bodies
    assert "2 runs up to night1 have the very trace of v1" in str(body)


def test_equal_totals_at_other_instants_are_no_copy(cli):
    header = "Kind,Agent_Id,Queue_Id,Kernel_Id,Kernel_Name,Start_Timestamp,End_Timestamp\n"
    for start in 1000, 9000:
        Path("kernel_trace.csv").write_text(f"{header}KERNEL_DISPATCH,1,1,1,k,{start},{start + 512}\n")
        cli("ingest", "kernel_trace.csv", "--benchmark", "b", "--revision", start)
    assert spots(cli) == []


@pytest.mark.parametrize("file", ["run", "kernels", "shapes", "launches"])
def test_a_file_that_is_damaged_after_its_run_was_judged(cli, slack, file):
    history = History().levels(10, 10, 10)
    History(benchmark="other").levels(10)
    assert spots(cli) == []
    path = Path(f".kernelwatch/runs/run_id={history.run_ids[1]}/{file}.parquet")
    path.unlink()
    path.write_text("gone")
    assert f"{file}.parquet is damaged" in spots(cli, "--notify")[0] and len(slack.bodies) == 1
    assert spots(cli, "--benchmark", "other") == []


def test_only_strict_verifies_old_runs(cli, monkeypatch):
    monkeypatch.setattr("kernelwatch.blind_spots._NEWEST_RUNS", 2)
    history = History().levels(10, 10, 10)
    cli("check")
    Path(f".kernelwatch/runs/run_id={history.run_ids[0]}/kernels.parquet").unlink()
    assert "Blind" not in cli("check").out and "Blind" in cli("check", "--strict", expect=2).out


def test_a_run_that_could_never_be_read_is_sent_whatever_the_route(cli, slack):
    Path("kernelwatch.toml").write_text(SLACK + 'benchmarks = "bench"')
    history = History().levels(10, 10)
    Path(f".kernelwatch/runs/run_id={history.run_ids[1]}/run.parquet").unlink()
    cli("check", "--notify", expect=2)
    assert history.run_ids[1] in str(slack.bodies)


def test_stale_and_retired_benchmarks(cli, monkeypatch):
    configure('[notify]\nstale_after = "2d"')
    History().levels(10, 10)
    assert spots(cli) == []
    for days, said in (3, "stale since"), (60, "no run has arrived since"):
        set_clock(monkeypatch, "kernelwatch.blind_spots", datetime.now(UTC) + timedelta(days=days))
        assert said in spots(cli)[0]
    set_clock(monkeypatch, "kernelwatch.workspace", datetime.now(UTC) + timedelta(days=60))
    History(benchmark="live").levels(10)
    assert spots(cli) == [] and len(spots(cli, "--benchmark", "bench")) == 1


def test_a_regression_outranks_a_blind_spot(cli):
    history = printing(History(), *["a"] * 6)
    history.add(history.kernel("k", 20))
    assert "1 blind spot" in cli("check", "--strict", expect=1).out


def test_many_blind_spots_take_few_lines(cli):
    for number in range(7):
        with_ranks(History(runner=f"gpu{number}"), 2, 2, 1)
    lines = spots(cli)
    assert len(lines) == 6 and "2 more" in lines[-1]


@pytest.mark.parametrize("configured", [True, False])
def test_a_benchmark_whose_collections_fail(cli, site, configured):
    def collect(command, expect):
        site.runner("gpu").job(command=command)
        cli("collect", expect=expect)
        if not configured:
            Path("kernelwatch.toml").unlink()

    collect("echo no GPU >&2; false", 2)
    assert "no GPU" in cli("check", expect=2).err
    collect(site.replay(), 0)
    assert spots(cli) == []
    collect("echo no GPU >&2; false", 2)
    [line] = spots(cli)
    assert "bench on gpu: the last collection failed" in line and "no GPU" in line


@pytest.mark.slow
@pytest.mark.parametrize("hours", [0.5, 2, 10_000, -10_000])
def test_the_last_collection_is_the_last_whatever_the_clock_said(cli, site, monkeypatch, hours):
    def is_failing_after(*, works, off_by=0):
        site.runner("gpu").job(command=site.replay() if works else "false")
        now = datetime.now(UTC) + timedelta(hours=off_by)
        clock = SimpleNamespace(now=lambda _: now, fromtimestamp=datetime.fromtimestamp)
        monkeypatch.setattr("kernelwatch.ingest.collecting.gathering.datetime", clock)
        cli("collect", expect=0 if works else 2)
        return any("the last collection failed" in line for line in spots(cli))

    assert not is_failing_after(works=True, off_by=hours)
    assert is_failing_after(works=False)
    assert not is_failing_after(works=True)
    assert is_failing_after(works=False, off_by=hours)
    assert not is_failing_after(works=True)


@pytest.mark.slow
def test_a_failure_comes_after_an_older_releases_success_that_is_dated_ahead(cli, site):
    site.runner("gpu").job(command=site.replay())
    cli("collect")
    [path] = Path(".kernelwatch/collections").iterdir()
    outcome = json.loads(path.read_text()) | {"finished_at": "2099-01-01T00:00:00Z"}
    del outcome["sequence"]
    path.unlink()
    path.write_text(json.dumps(outcome))
    site.job(command="false")
    cli("collect", expect=2)
    assert "the last collection failed" in spots(cli)[0]

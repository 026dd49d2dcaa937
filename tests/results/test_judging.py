"""Histories without a trace, as they are judged and shown."""

import random
import re
from pathlib import Path

import pytest

from tests.results.harnesses import Results, entries, sweep, write
from tests.support.histories import alerts, brief

NOTHING_MEASURED = re.compile(r"\b0 (kernels|launches|n?s)\b|[Kk]ernel time is")


def suite(runs, ratio=1.0, since=0, series=200):
    """Times from microseconds to tens of milliseconds, with noise from 0.2% to 3%."""
    chance = random.Random(1)
    levels = [(10 ** chance.uniform(-6, -1.5), chance.choice([0.002, 0.01, 0.03])) for _ in range(series)]
    return [
        sweep([level * chance.gauss(1, noise) * (ratio if at >= since else 1) for level, noise in levels])
        for at in range(runs)
    ]


def test_the_shortest_of_a_suite_is_critical_as_soon_as_it_doubles(cli):
    Results().add_files(sweep([1.0, 2e-6]), sweep([1.0, 4e-6]))
    assert brief(alerts(cli), "subject", "severity", "ratio") == [
        ("copy Device=0 Size=1 time", "critical", 2)
    ]


def test_a_small_step_in_a_quiet_figure_is_found_and_resolved(cli):
    chance = random.Random(1)
    rates = [100] * 12 + [94] * 4 + [100] * 3
    Results().add_files(*(entries("tokens/s", rate=rate * chance.gauss(1, 0.004)) for rate in rates))
    assert brief(alerts(cli), "severity", "first_bad_revision", "resolved_revision") == [
        ("warning", "r12", "r16")
    ]


@pytest.mark.slow
def test_two_hundred_series_that_slow_together_are_one_incident_and_one_message(cli, slack):
    Path("kernelwatch.toml").write_text("[notify.slack]")
    files = suite(36, 1.08, since=24)
    history = Results().add_files(*files[:24])
    assert alerts(cli) == []
    for first in range(24, 36, 3):
        history.add_files(*files[first : first + 3])
        cli("check", "--notify", expect=None)
    (incident,) = cli("incidents", "--format", "json", expect=None).json()
    assert len(incident["findings"]) > 180 and incident["first_bad_revision"] == "r24"
    assert re.search(r"and 1\d\d others 1\.\d\d× to 1\.\d\d× slower$", incident["title"])
    assert len(slack.bodies) == 1


def test_a_later_step_in_one_series_is_an_incident_of_its_own(cli):
    steps = [[1.0] * 9] * 8 + [[2.0] * 8 + [1.0]] + [[2.0] * 8 + [1.2]] * 3
    Results().add_files(*map(sweep, steps))
    incidents = cli("incidents", "--format", "json", expect=None).json()
    assert sorted((own["first_bad_revision"], len(own["findings"])) for own in incidents) == [
        ("r8", 8),
        ("r9", 1),
    ]


@pytest.mark.parametrize(
    "values",
    [
        [("us", 1500), ("ms", 1.5), ("ns", 3e6)],
        [("GFLOP/s", 2000), ("TFLOPS", 2), ("TFLOP/s", 1)],
        [("ns/iter", 1500), ("us/iter", 1.5), ("us", 3)],
        [("", 1.5), ("s", 1.5), ("s", 3)],
    ],
)
def test_a_series_outlasts_a_change_of_unit(cli, values):
    Results().add_files(*(entries(unit, x=value) for unit, value in values))
    assert brief(alerts(cli), "ratio", "first_bad_revision") == [(2, "r2")]
    rows = cli("compare", "results/0.json", "results/2.json", "--format", "json", expect=1).out
    assert '"ratio": 2' in rows


@pytest.mark.parametrize(("before", "after"), [(("ms", 5), ("MB", 70)), (("", 12), ("ms", 12))])
def test_a_figure_that_measures_something_else_starts_afresh_and_says_so(cli, before, after):
    Results().add_files(*(entries(unit, x=value) for unit, value in [before] * 2 + [after] * 2))
    assert "A new baseline starts here for x" in cli("check").err
    assert cli.sql("SELECT max(ratio), min(ratio) FROM history") == [pytest.approx((1, 1))]


def test_a_series_that_vanishes_is_a_blind_spot(cli):
    Results().add_files(*[entries(a=1, b=2)] * 4, entries(a=1))
    assert "lacks 1 watched figure: 'b'" in cli("check", "--strict", expect=2).out


def test_a_copied_file_is_a_blind_spot_and_steady_round_figures_are_none(cli):
    Results(benchmark="round").add_files(*[entries(a=1, b=2, c=3)] * 3)
    history = Results().add_files(*suite(2, series=5))
    cli("check", "--strict")
    history.add_files(suite(2, series=5)[1])
    assert "r2, has the very results of r1" in cli("check", "--strict", expect=2).out


def test_nothing_that_is_shown_speaks_of_kernels_that_never_were(cli):
    Results().add_files(*suite(8, 2, since=6, series=8))
    (incident,) = cli("incidents", "--format", "json", expect=None).json()
    assert incident["impacts"] == []
    commands = [["check"], ["runs"], ["digest"], ["history", "copy Size=3"], ["report", incident["id"]]]
    shown = [cli(*command, expect=None).out for command in commands]
    assert all(shown) and not NOTHING_MEASURED.search("".join(shown))
    assert "And 3 more figures:" in shown[0]
    for command in ("metrics", "backfill"):
        exported = cli(command).out
        assert 'figure="copy Device=0 Size=3 time"' in exported and "run_kernel_seconds{" not in exported


@pytest.mark.slow
def test_figures_that_come_in_turns_keep_their_findings_until_one_stops(cli):
    def night(number, level, programs):
        for program in programs:
            file = write(f"results/{number}-{program}.json", entries(**{f"case{program}": level}))
            history.add_paths([file], day=number + program / 100, revisions={"revision": f"r{number}"})

    history = Results()
    for number, level in enumerate([1, 1, 1, 2]):
        night(number, level, range(11))
    night(4, 2, range(1, 11))
    (incident,) = cli("incidents", "--format", "json", expect=None).json()
    assert incident["first_bad_revision"] == "r3"
    assert [own["status"] for own in alerts(cli)] == ["open"] * 11
    for number in range(5, 15):
        night(number, 2, range(1, 11))
    assert [own["subject"] for own in alerts(cli) if own["status"] == "resolved"] == ["case0"]

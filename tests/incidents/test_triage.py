from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from kernelwatch.ingest.run import Group
from tests.incidents.test_grouping import incidents, measure
from tests.support.clocks import set_clock
from tests.support.service import DAILY
from tests.support.suites import Suite

ISSUE = "https://example.org/issues/12"


def statuses(cli):
    return {(own["benchmark"], own["runner"]): own["status"] for own in cli.findings("--all")}


def test_an_acknowledged_incident_has_an_owner_and_covers_those_that_join_it(cli, notify):
    suite = Suite(2).quiet(2)
    measure(suite, "b00", [2], [2])
    notify()
    (incident,) = incidents(cli)
    said = cli("ack", incident["id"], "--owner", "ana", "--issue", ISSUE).out
    assert said == f"{incident['id']} acknowledged: gemm in b00 on h100\n"
    for group in suite.groups[1:]:
        suite.add(group, 2, 2)
    assert notify() == [] and "[ana]" in cli("check").out.splitlines()[0]
    assert [(own["status"], own["owner"], own["issue"]) for own in incidents(cli, "--owner", "a*")] == [
        ("acknowledged", "ana", ISSUE)
    ]
    assert incidents(cli, "--owner", "bo") == []

    late = next(own for own in cli.findings() if (own["benchmark"], own["runner"]) == ("b01", "mi250x"))
    cli("ack", late["id"], "--undo")
    assert [group for group, status in statuses(cli).items() if status == "open"] == [("b01", "mi250x")]
    cli("ack", incident["id"], "--note", "still on it")
    assert [(own["status"], own["owner"]) for own in incidents(cli)] == [("acknowledged", "ana")]
    cli("ack", incident["id"], "--undo")
    assert set(statuses(cli).values()) == {"open"} and incidents(cli)[0]["owner"] is None


@pytest.mark.parametrize(
    ("acknowledged", "known", "night", "slower", "kernel"),
    [
        ("id", 1.2, 6, 1.2, "gemm"),
        ("incident", 1.4, 6, 1.6, "gemm"),
        ("incident", 1.6, 6, 10, "gemm"),
        ("incident", 1.6, 9, 1.6, "steady"),
    ],
)
def test_an_acknowledgement_covers_only_more_of_the_same(cli, acknowledged, known, night, slower, kernel):
    suite = Suite(2, ["h100"]).quiet(6)
    suite.add(suite.groups[0], 6, known)
    cli("ack", cli.findings()[0][acknowledged])
    suite.add(suite.groups[1], night, slower, kernel=kernel)
    assert len(incidents(cli)) == 1
    assert statuses(cli) == {("b00", "h100"): "acknowledged", ("b01", "h100"): "open"}


def test_it_comes_back_when_its_acknowledgement_ends(cli, hook, notify, monkeypatch):
    Suite(2).quiet(2).night(2)
    notify()
    cli("ack", hook.bodies[0]["incident"], "--owner", "ana", "--until", "14d")
    assert notify() == []
    cli("check")
    set_clock(monkeypatch, "kernelwatch.monitors.findings.decisions", datetime.now(UTC) + timedelta(days=14))
    (title,) = notify()
    assert title.startswith("[reopened, critical] gemm") and notify() == []
    assert "Its acknowledgement ended" in hook.bodies[-1]["text"] and "Owner: ana" in hook.bodies[-1]["text"]
    assert [(own["status"], own["owner"]) for own in incidents(cli)] == [("open", "ana")]


def test_accepting_a_revision_takes_what_began_with_it_and_nothing_later(cli):
    suite = Suite(3, ["h100"])
    for night in range(8):
        revisions = {"rocm": "7.1" if night >= 3 else "7.0", "app": f"c{night}"}
        for group, since in zip(suite.groups, (3, 3, 6), strict=True):
            if group.benchmark != "b01" or night in (0, 7):
                suite.add(group, night, 2 if night >= since else 1, revisions)
    suite.add(suite.groups[2], 8, 6, revisions)
    cli("accept", "--revision", "c3", "--benchmark", "b01")
    assert sorted(statuses(cli).values()) == ["accepted", "open", "open"]
    cli("accept", "--revision", "rocm=7.1")
    assert statuses(cli) == {
        ("b00", "h100"): "accepted",
        ("b01", "h100"): "accepted",
        ("b02", "h100"): "open",
    }
    assert [own["benchmark"] for own in cli.findings()] == ["b02", "b02"]
    assert "accepted already" in cli("accept", "--revision", "7.1", expect=2).err
    cli("accept", "--revision", "7.1", "--undo")
    assert set(statuses(cli).values()) == {"open"}


def test_an_id_from_an_old_alert_still_names_the_incident(cli, hook, notify):
    suite = Suite(1, ["h100"])
    measure(suite, "b00", [0, 1, 4], [4])
    notify()
    measure(suite, "b00", [3], [3])
    assert incidents(cli)[0]["id"] != hook.bodies[0]["incident"] and notify() == []
    cli("ack", hook.bodies[0]["findings"][0]["id"], "--undo")
    cli("ack", hook.bodies[0]["incident"])
    cli("check")


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["ack", "i0000000"], "no incident has the id i0000000"),
        (["ack", "{id}", "f0000000"], "no finding has the id f0000000"),
        (["ack", "{id}", "--until", "soon"], "--until soon: should be a period such as 14d"),
        (["ack", "{id}", "--until", "2020-01-01"], "that time has passed"),
        (["ack", "{id}", "--until", "99999999d"], "at most 36500d"),
        (["ack", "{id}", "--issue", "javascript:x"], "should start with http"),
        (["accept"], "name an incident, a finding or a --revision"),
        (["accept", "--revision", "c9"], "no run has the revision c9"),
        (["accept", "--revision", "c0"], "c0 has no finding"),
        (["accept", "{id}", "--runner", "a100"], "has no finding within these filters"),
    ],
)
def test_a_decision_that_cannot_be_made_changes_nothing(cli, arguments, error):
    Suite(1, ["h100"]).quiet(1).night(2)
    (incident,) = incidents(cli)
    assert error in cli(*(own.format(id=incident["id"]) for own in arguments), expect=2).err
    assert incidents(cli) == [incident]


def test_check_and_the_bug_report_lead_with_the_incident(cli):
    suite = Suite(3).quiet(1).night(2, lambda group: group.runner == "mi250x")
    suite.add(Group("b00", "h100"), 2, 3, kernel="steady")
    found = incidents(cli)
    lines = cli("check", expect=1).out.splitlines()
    assert lines[:3] == [*(f"{own['id']}  critical  open  {own['title']}" for own in found), ""]
    assert all(any(line.startswith(own["id"]) for line in lines) for own in cli.findings())
    wide = max(found, key=lambda own: len(own["findings"]))
    report = cli("report", wide["id"]).out
    assert report.startswith(f"# {wide['title']}\n") and report.count("on mi250x | gemm |") == 3
    assert "with no finding: b01 on h100, b02 on h100." in report and "## Evidence" in report


def busy_fortnight():
    """b00 slowed ten days ago and b01 three days ago, and b02 got faster."""
    suite = Suite(3, ["h100"], start=datetime.now(UTC) - timedelta(days=16.5))
    for night in range(16):
        levels = (2 if night >= 6 else 1, 3 if night >= 13 else 1, 0.5 if night >= 12 else 1)
        for group, slower in zip(suite.groups, levels, strict=True):
            suite.add(group, night, slower)


def test_the_digest_gives_losses_gains_and_open_incidents_with_their_owners(cli):
    busy_fortnight()
    old, new = sorted(incidents(cli), key=lambda own: own["raised_at"])
    cli("ack", old["id"], "--owner", "ana", "--issue", ISSUE)
    title, losses, gains, older, measured = cli("digest", "--since", "7d").out.split("\n\n")
    assert title.endswith("1 loss, 1 gain, 2 open incidents")
    assert new["id"] in losses and "From c13" in losses and "with no owner" in losses
    assert "b02 on h100" in gains and "× faster. From c12" in gains
    assert old["id"] in older and f"acknowledged, owned by ana, {ISSUE}" in older
    assert measured == "Measured: 18 runs of 3 benchmarks on h100.\n"
    entries = cli("digest", "--since", "30d", "--benchmark", "b00", "--format", "json").json()
    assert [(own["topic"], own["incident"], own["owner"]) for own in entries] == [("loss", old["id"], "ana")]
    assert "Nothing was measured" in cli("digest", "--since", "1h").out


def test_the_digest_is_sent_once_for_each_firing_within_each_route(cli, hook, notify, monkeypatch):
    busy_fortnight()
    channels = '[[notify.webhook]]\nbenchmarks = "b02"\n[[notify.webhook]]\nname = "pager"\n'
    channels += 'benchmarks = "b02"\nmin_severity = "critical"\n'
    Path("kernelwatch.toml").write_text(f'{channels}[notify.digest]\nschedule = "{DAILY}"')
    (title,) = notify()
    assert title.startswith("[digest] Since") and title.endswith("0 losses, 1 gain, 0 open incidents")
    assert notify() == []
    set_clock(monkeypatch, "kernelwatch.notify", datetime.now(UTC) + timedelta(days=1))
    assert len(notify()) == 1 and notify() == []
    Path("kernelwatch.toml").write_text(f'{channels}[notify.digest]\nschedule = "@weekly"\nchannels = "pagr"')
    assert "a channel called 'pagr'" in cli("check", expect=2).err


def test_going_back_to_the_bad_revision_reopens_what_was_acknowledged_and_resolved(cli, hook, notify):
    suite = Suite(2, ["h100"]).quiet(6).night(2)
    notify()
    cli("ack", hook.bodies[0]["incident"])
    for _ in range(12):
        suite.night(2 if suite.nights < 12 else 1)
    assert notify() == ["[resolved] 2 benchmarks on h100: gemm"]
    for _ in range(3):
        suite.night(2, revisions={"revision": "c6"})
    (title,) = notify()
    assert (
        title.startswith("[reopened, critical]") and hook.bodies[-1]["incident"] == hook.bodies[0]["incident"]
    )


def test_undoing_one_kind_of_decision_leaves_the_other(cli):
    Suite(2, ["h100"]).quiet(2).night(2)
    name = incidents(cli)[0]["id"]
    assert "has no ack to undo" in cli("ack", name, "--undo", expect=2).err
    cli("accept", name, "--benchmark", "b00")
    cli("ack", name)
    cli("ack", name, "--undo")
    assert statuses(cli) == {("b00", "h100"): "accepted", ("b01", "h100"): "open"}
    cli("ack", name)
    cli("accept", name, "--undo")
    assert statuses(cli) == {("b00", "h100"): "open", ("b01", "h100"): "acknowledged"}


def test_undoing_an_acceptance_returns_to_the_acknowledgement_before_it(cli):
    Suite(2, ["h100"]).quiet(2).night(2)
    name = incidents(cli)[0]["id"]
    cli("ack", name, "--owner", "ana", "--issue", ISSUE, "--until", "14d", "--note", "on it")
    acknowledged = cli.findings()
    for _ in range(2):
        cli("accept", name)
        assert cli("accept", name, "--undo").out.startswith(f"{name} acknowledged again: ")
        assert cli.findings() == acknowledged
    cli("ack", name, "--undo")
    cli("accept", name)
    assert cli("accept", name, "--undo").out.startswith(f"{name} reopened: ")
    assert set(statuses(cli).values()) == {"open"}


def test_a_later_acknowledgement_says_that_it_drops_the_end(cli):
    Suite(1, ["h100"]).quiet(2).night(2)
    name = incidents(cli)[0]["id"]
    cli("ack", name, "--until", "7d")
    assert "no end" not in cli("ack", name, "--until", "2999-01-01").out
    assert "until 2999-01-01 00:00 UTC, and now has no end" in cli("ack", name, "--owner", "bob").out
    assert "no end" not in cli("ack", name, "--owner", "ana").out


def test_check_counts_acknowledged_findings_and_excluded_runs(cli):
    Suite(2, ["h100"]).quiet(3).night(2)
    cli("ack", next(own["id"] for own in cli.findings() if own["benchmark"] == "b00"))
    cli("exclude", "--revision", "c0", "--benchmark", "b00")
    assert "2 open findings (1 acknowledged) in 8 runs (1 excluded)" in cli("check", expect=1).out
    assert "1 open finding in 4 runs." in cli("check", "--benchmark", "b01", expect=1).out


def test_an_acknowledged_drift_does_not_hide_another(cli, notify):
    suite = Suite(2, ["h100"])
    for night in range(45):
        suite.add(suite.groups[0], night, 1 + 0.008 * min(max(night - 8, 0), 12))
    cli("ack", incidents(cli)[0]["id"])
    for night in range(45):
        suite.add(suite.groups[1], night, 1 + 0.006 * max(night - 14, 0), kernel="steady")
    assert {own["change"] for own in cli.findings()} == {"drift"} and len(incidents(cli)) == 1
    (title,) = notify()
    assert "b01 on h100: steady" in title

"""A retried job of an older revision changes nothing. A rollback does, and so does a label that is used again."""

import random
from dataclasses import fields
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from kernelwatch.monitors.health.baselines import latest_set_aside
from kernelwatch.monitors.measuring.retries import set_aside
from kernelwatch.monitors.measuring.runs import RunInfo
from kernelwatch.workspace import Workspace
from tests.support.histories import History, alerts, brief, said

GOOD = [10] * 8
MARKS = {"!": {"excluded": True}, "?": {"purpose": "confirmation"}, "~": {"purpose": "bisect"}}


def runs_of(story, hours):
    """A word is a run's revisions, joined by +, or - for none. It may end in one of MARKS."""
    runs = []
    for at, word in enumerate(story.split()):
        names = word.strip("!?~*-")
        revisions = dict(zip(("llvm", "app"), names.split("+"), strict=False)) if names else {}
        known = {"run_id": str(at), "revisions": revisions, "revision": revisions.get("llvm")}
        known |= {"started_at": datetime(2026, 1, 1) + timedelta(hours=at * hours), "purpose": "regular"}
        known |= MARKS.get(word.rstrip("*")[-1], {})
        runs.append(RunInfo(**dict.fromkeys(field.name for field in fields(RunInfo)) | known))
    return runs


@pytest.mark.parametrize(
    ("hours", "story"),
    [
        pytest.param(24, "a b c b* d", id="a retry"),
        pytest.param(24, "a b c b* c b* d", id="two retries on other days"),
        pytest.param(0.1, "a b c d a* b* c* e", id="several jobs are retried at once"),
        pytest.param(0.1, "a a a b b b c c c b* b* b* d", id="a job with repeats is retried"),
        pytest.param(0.1, "a a b b c c b* b* b* b* b", id="a rollback of a job with repeats"),
        pytest.param(0.1, "a b c b* b* b b d", id="a rollback lasts three runs"),
        pytest.param(24, "a b c b* b b d", id="a rollback lasts two nights"),
        pytest.param(24, "a b c b* b c* b", id="what was rolled back is retried"),
        pytest.param(24, "a b c b* b c* c", id="what was rolled back lands again"),
        pytest.param(24, "main main main main", id="one label"),
        pytest.param(24, "A B A* B A* B A B A B", id="two labels take turns"),
        pytest.param(1, "main p main* q main* r main s main", id="a label between new revisions"),
        pytest.param(24, "x y z x* y* z x* y* z x y z", id="three labels take turns"),
        pytest.param(24, "a b c d e a* b* c c", id="nothing but older revisions for days"),
        pytest.param(24, "abc1234 p abc1234* q abc1234* r abc1234*", id="a hash is never a label"),
        pytest.param(24, "a+x b+x a+y b+y", id="one of two revisions goes back"),
        pytest.param(24, "a+x a+y a+x* a+z", id="both revisions were run together before"),
        pytest.param(24, "- a - a - b -", id="no revision"),
        pytest.param(24, "a b! c b*", id="an excluded run makes its revision known"),
        pytest.param(24, "a b! a b", id="an excluded run supersedes nothing"),
        pytest.param(24, "a b b? a?* a?* a?* a~ b", id="reruns are no rollback"),
    ],
)
def test_which_runs_are_set_aside(hours, story):
    starred = [str(at) for at, word in enumerate(story.split()) if word.endswith("*")]
    assert list(set_aside(runs_of(story, hours))) == starred


def test_no_answer_depends_on_a_later_run():
    chance = random.Random(1)
    for _ in range(50):
        words = [chance.choice("abcde-") + chance.choice(["", "", "", *MARKS]) for _ in range(25)]
        runs = runs_of(" ".join(words), chance.choice([1, 7, 24]))
        whole = set_aside(runs)
        for end in range(len(runs)):
            assert set_aside(runs[:end]) == {run: why for run, why in whole.items() if int(run) < end}


def test_the_reason_names_the_revision_that_differs():
    assert "since app y came after app x." in set_aside(runs_of("a+x a+y a+x", 1))["2"]


def run_at(history, revision, ms):
    return history.add(history.kernel("k", ms), history.kernel("steady", 5), revisions={"revision": revision})


def test_a_retry_of_the_last_good_commit_leaves_the_finding_as_it_was(cli):
    history = History().levels(*GOOD, 20, 20)
    cli("ack", alerts(cli)[0]["id"])
    before = alerts(cli)
    retry = run_at(history, "r7", 10)
    assert alerts(cli) == before
    assert cli.sql("SELECT round(ratio, 1) FROM series WHERE subject = 'k'") == [(2,)]
    reason = "Set aside as a retry, since r9 came after r7. A rollback counts once it has lasted."
    assert cli.sql("SELECT run_id, set_aside FROM runs WHERE set_aside NOTNULL") == [(retry, reason)]
    assert f"run {retry} of 2026-01-11: Set aside" in cli("history", "k").out
    with Workspace.load(None, None).open() as db:
        assert latest_set_aside(db) == [(history.group, f"The latest run is not judged. {reason}")]
    history.levels(20)
    with Workspace.load(None, None).open() as db:
        assert latest_set_aside(db) == []
    assert brief(alerts(cli), "id", "status", "last_good_revision", "first_bad_revision") == [
        (before[0]["id"], "acknowledged", "r7", "r8")
    ]


def test_a_retry_of_a_slow_commit_after_its_fix_raises_nothing(cli):
    history = History().levels(*GOOD, 20, 20, 10, 10)
    run_at(history, "r8", 20)
    assert brief(alerts(cli), "status", "resolved_revision") == [("resolved", "r10")]


def test_a_retry_is_not_the_last_good_run_of_the_next_regression(cli):
    history = History().levels(*GOOD)
    run_at(history, "r2", 10)
    history.levels(20)
    assert brief(alerts(cli), "last_good_revision", "first_bad_revision") == [("r7", "r9")]


def test_a_rollback_resolves_once_it_has_lasted_however_the_runs_are_loaded(cli):
    history, statuses = History().levels(*GOOD, 20, 20), []
    for _ in range(2):
        run_at(history, "r7", 10)
        statuses += brief(alerts(cli), "status", "resolved_revision")
    assert statuses == [("open", None), ("resolved", "r7")]
    tables = [f"FROM {table} ORDER BY ALL" for table in ("findings", "history", "runs")]
    run_by_run = [cli.sql(query) for query in tables]
    Path(".kernelwatch/kernelwatch.duckdb").unlink()
    assert [cli.sql(query) for query in tables] == run_by_run


def test_a_run_counts_again_when_what_superseded_it_is_excluded(cli):
    history = History().levels(*GOOD, 10)
    run_at(history, "r7", 20)
    assert alerts(cli) == []
    cli("exclude", "r8")
    assert brief(alerts(cli), "first_bad_revision") == [("r7",)]
    assert cli.sql("SELECT count(set_aside) FROM runs") == [(0,)]


def test_a_run_counts_once_its_mistyped_revision_is_amended(cli):
    mistyped = run_at(History().levels(*GOOD), "r1", 20)
    assert alerts(cli) == []
    cli("amend", mistyped, "--revision", "r10")
    assert brief(alerts(cli), "first_bad_revision") == [("r10",)]


def test_labels_that_take_turns_hide_no_regression(cli):
    history = History()
    for label, ms in zip("ABABABABA", [*GOOD, 20], strict=True):
        run_at(history, label, ms)
    assert brief(alerts(cli), "first_bad_run") == [(history.run_ids[-1],)]


def test_a_retry_does_not_close_a_gap_between_variants(cli):
    Path("kernelwatch.toml").write_text(
        '[[pair]]\nbenchmark = "bench"\nvariant = "sycl"\nreference = "cuda"\nsubject = "k"\nlimit = 1.2'
    )
    History(variant="cuda").levels(10, 10, 10)
    run_at(History(variant="sycl").levels(10, 10, 14), "r1", 10)
    gaps = [finding for finding in alerts(cli) if finding["change"] == "gap"]
    assert brief(gaps, "status", "first_bad_revision") == [("open", "r2")]


def test_a_retry_does_not_stand_for_the_slow_revisions_on_another_runner(cli):
    run_at(History(runner="a").levels(*GOOD, 20), "r3", 10)
    History(runner="b").levels(*GOOD)
    assert "b has not run these revisions yet" in said(alerts(cli)[0])

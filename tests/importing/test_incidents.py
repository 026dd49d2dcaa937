"""One cause is one incident and one message, in figures that are noisy or old."""

import math
from datetime import datetime
from pathlib import Path

from tests.importing.sheets import nights, write

NOISE = [round(10 + 0.28 * math.sin(2.4 * night), 3) for night in range(30)]  # a sigma of 2%


def step(ratio, since=20, **changed):
    levels = [level * (ratio if night >= since else 1) for night, level in enumerate(NOISE)]
    for name, level in changed.items():
        levels[int(name[1:])] = level
    return levels


def load(cli, **benchmarks):
    cli("import", write([row for name, own in benchmarks.items() for row in nights(*own, benchmark=name)]))


def incidents(cli):
    listed = cli("incidents", "--format", "json", expect=None).json()
    return sorted(
        (own["last_good_revision"], own["first_bad_revision"], len(own["findings"])) for own in listed
    )


def test_a_start_that_is_in_doubt_joins_the_others(cli):
    load(cli, early=step(1.08, v19=10.5), late=step(1.08, v20=10.3))
    assert len(incidents(cli)) == 2
    load(cli, a=step(1.08), b=step(1.09), c=step(1.5))
    assert incidents(cli) == [("v19", "v20", 5)]
    findings = {own["benchmark"]: own for own in cli.findings()}
    assert {own["first_bad_revision"] for own in findings.values()} == {"v20"}
    assert "would start it at v21" in findings["late"]["evidence"][-1]
    for name in ("early", "late"):
        cli("accept", findings[name]["id"])
    load(cli, early=[*step(1.08, v19=10.5), 10], late=[*step(1.08, v20=10.3), 10])
    assert cli.sql("SELECT benchmark FROM findings WHERE status = 'accepted' ORDER BY 1") == [
        ("early",),
        ("late",),
    ]
    assert cli.sql("SELECT count(*) FROM findings WHERE resolved_run IS NOT NULL") == [(0,)]


def test_an_acknowledgement_does_not_cover_a_finding_that_only_may_share_its_start(cli, slack):
    Path("kernelwatch.toml").write_text("[notify.slack]")
    levels = {"a": step(1.5), "b": step(1.09, since=21, v20=10.35)}

    def load_nights(count):
        rows = [
            row for name, own in levels.items() for row in nights(*own[:count], benchmark=name, metric=name)
        ]
        cli("import", write(rows))

    load_nights(21)
    cli("check", "--notify", expect=1)
    cli("ack", cli.findings()[0]["incident"])
    load_nights(30)
    cli("check", "--notify", expect=1)
    assert {own["benchmark"]: own["status"] for own in cli.findings()} == {"a": "acknowledged", "b": "open"}
    assert len(slack.bodies) == 2


def test_a_spike_that_is_over_draws_no_later_step(cli):
    load(cli, a=step(1, v20=15), b=step(1.09, since=21, v20=10.35))
    assert incidents(cli) == [("v20", "v21", 1)]


def test_clear_steps_on_consecutive_nights_stay_two(cli):
    load(cli, a=step(1.15), b=step(1.15), c=step(1.15), later=step(1.15, since=21))
    assert incidents(cli) == [("v19", "v20", 3), ("v20", "v21", 1)]


def test_a_channel_hears_when_others_have_moved_what_it_was_told(cli, slack):
    Path("kernelwatch.toml").write_text("[notify.slack]")
    figures = {"first": step(1.08, v19=10.5, v20=11.2), **dict.fromkeys("abc", step(1.09, v21=10.3))}
    for length in (22, 30, 30):
        rows = [row for name, own in figures.items() for row in nights(*own[:length], metric=name)]
        cli("import", write(rows))
        cli("check", "--notify", expect=1)
    first, update = map(str, slack.bodies)
    assert "first bad v19" in first and "[update" in update and "first bad v19" not in update


def test_old_steps_share_a_message_and_a_recent_one_has_its_own(cli, slack):
    def history(length, **steps):
        levels = {name: [10] * since + [20] * (length - since) for name, since in steps.items()}
        return [row for name, own in levels.items() for row in nights(*own, metric=name)]

    Path("kernelwatch.toml").write_text("[notify.slack]")
    retired = nights(1, 1, 2, 2, revisions="wxyz", benchmark="retired", first=datetime(2023, 1, 1))
    cli("import", write(retired + history(80, a=10, b=30, c=75)))
    for _ in range(2):
        cli("check", "--notify", expect=1)
    old, recent = slack.bodies
    assert "[history] 3 old incidents in 2 benchmarks" in old["text"]
    assert all(f"first bad {revision}:" in str(old) for revision in ("y", "v10", "v30"))
    assert "[critical] bench on gpu: c 2.00× slower" in recent["text"]
    cli("import", write(history(84, b=30, c=75) + nights(*[10] * 84, metric="a")[80:]))
    cli("check", "--notify", expect=1)
    assert [own["text"].splitlines()[0] for own in slack.bodies[2:]] == ["[resolved] bench on gpu: a"]


def test_a_title_keeps_both_ends_of_a_long_figure(cli):
    name = "copy_sweep_grid_shape Device=0 BlockSize=2^10 NumBlocks=2^6 Out=F32 time"
    cli("import", write(nights(1, 1, 2, metric=name)))
    [incident] = cli("incidents", "--format", "json", expect=None).json()
    assert (
        ": copy_sweep_grid_shape " in incident["title"]
        and "NumBlocks=2^6 Out=F32 time 2.00×" in incident["title"]
    )

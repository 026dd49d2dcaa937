"""Reruns and alerts, with the order of events fixed where a busy machine would decide it."""

from pathlib import Path

import pytest

from kernelwatch.collection.bisecting.bisector import Bisector, Step
from kernelwatch.collection.bisecting.search import Answer
from kernelwatch.ingest.collecting.dispatch import Dispatcher
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.monitors.notifiers.outbox import Outbox
from kernelwatch.service import evaluation
from tests.bisecting.lab import Lab
from tests.support.receivers import wait_until
from tests.support.service import YEARLY, miss_schedule

pytestmark = pytest.mark.slow


@pytest.fixture
def lab(cli, site):
    lab = Lab(site, schedule=YEARLY, confirm=1, bisect="warning")
    lab.history(cli)
    return lab


def posted(collector):
    return [envelope.message.title for envelope in Outbox(collector.workspace.record).envelopes()]


def queued(collector):
    return [task.order.purpose for task in collector.ledger.unfinished() if task.order.kind == "collection"]


def fail(*_):
    raise KernelwatchError("the follow-up failed")


def test_a_run_that_arrives_between_follow_up_and_alerts_still_waits_for_its_reruns(cli, lab, monkeypatch):
    collector = lab.site.collector()
    Path("once").write_text("1.2")
    with monkeypatch.context() as patch:
        patch.setattr(evaluation, "start_bisections", lambda *_: cli("collect", "--no-confirm"))
        evaluation.evaluate(collector)
    assert [finding["severity"] for finding in cli.findings()] == ["warning"]
    assert (posted(collector), queued(collector)) == ([], [])
    evaluation.evaluate(collector)
    assert (posted(collector), queued(collector)) == ([], ["confirmation"])


def test_a_warning_waits_for_its_reruns_though_no_bisection_can_be_started(cli, lab, monkeypatch):
    collector = lab.site.collector()
    Path("once").write_text("1.2")
    cli("collect", "--no-confirm")
    monkeypatch.setattr(evaluation, "start_bisections", fail)
    with pytest.raises(KernelwatchError, match="the follow-up failed"):
        evaluation.evaluate(collector)
    assert (posted(collector), queued(collector)) == ([], ["confirmation"])


def test_a_warning_does_not_wait_for_a_rerun_that_was_removed(cli, lab):
    lab.site.config["jobs"]["bench"]["bisect"] = False
    collector = lab.site.save().collector()
    Path("machine").write_text("1.2")
    cli("collect")
    ((rerun,),) = cli.sql("SELECT run_id FROM runs WHERE purpose = 'confirmation'")
    cli("remove", rerun)
    evaluation.evaluate(collector)
    assert len(posted(collector)) == 1


def test_tick_sends_alerts_though_the_follow_up_fails(cli, lab, slack, monkeypatch):
    Path("once").write_text("1.2")
    cli("collect", "--no-confirm")
    monkeypatch.setattr(evaluation, "queue_reruns", fail)
    assert "the follow-up failed" in cli("tick", expect=2).err
    assert [body["text"] for body in slack.bodies] == ["[warning] bench on gpu: k 1.20× slower"]


@pytest.mark.parametrize(
    ("slowdown", "titles"), [(1.2, []), (2, ["[critical] bench on gpu: k 2.00× slower"])]
)
def test_tick_follows_up_on_a_run_that_ends_while_it_works(cli, lab, slack, monkeypatch, slowdown, titles):
    Path("once").write_text(str(slowdown))
    miss_schedule(lab.site, days=4000)
    collector, advance, calls = lab.site.collector(), Dispatcher.advance, []

    def end_the_run_just_after_the_first_pass(dispatcher):
        calls.append(dispatcher)
        if len(calls) != 2:
            return False
        regular = {task.id for task in collector.ledger.unfinished()}
        return wait_until(lambda: advance(dispatcher, regular) and not collector.ledger.unfinished())

    monkeypatch.setattr(Dispatcher, "advance", end_the_run_just_after_the_first_pass)
    cli("tick")
    assert cli.sql("SELECT count(*) FROM runs") == [(8,)]
    assert ([body["text"] for body in slack.bodies], queued(collector)) == (titles, ["confirmation"])


def test_tick_sends_the_conclusion_that_it_reaches(cli, lab, slack, monkeypatch):
    lab.commits(1, {0: {"slowdown": 2}})
    lab.site.config["jobs"]["bench"]["confirm"] = 0
    lab.site.save()
    cli("collect")
    answer = Answer("inconclusive", "No answer.")
    monkeypatch.setattr(Bisector, "advance", lambda self, own: Step([], [], self.conclude(own, answer)))
    cli("tick")
    assert [body["text"] for body in slack.bodies] == [
        "[critical] bench on gpu: k 2.00× slower",
        "[bisection] bench on gpu: No answer.",
    ]

from pathlib import Path

import pytest

from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.notifiers.channels.slack import Slack
from kernelwatch.monitors.notifiers.message import plain_alert, section
from kernelwatch.monitors.notifiers.outbox import Outbox
from tests.support.cli import spawn
from tests.support.receivers import free_port, notify_tables, smtp_server, wait_until
from tests.support.traces import ingest_case_one


class Clock:
    now = 1000.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def outbox(clock):
    outbox = Outbox(Record(Path("store")), clock)
    for title in ("first", "second"):
        outbox.post(title, "slack", plain_alert("test", "warning", title, section("heading", [])))
    return outbox


def sent_after(seconds, outbox, clock, back_off=True):
    clock.now += seconds
    return outbox.deliver([Slack()], back_off=back_off)["slack"].sent


def test_retries_back_off_and_keep_the_order(outbox, clock, slack):
    slack.replies = [(500, {})] * 2
    assert [sent_after(seconds, outbox, clock) for seconds in (0, 14, 1, 29, 1)] == [0, 0, 0, 0, 2]
    assert [body["text"] for body in slack.bodies] == ["first", "second"]
    assert outbox.states()["slack"].failed_attempts == 2


def test_retry_after_holds_even_for_a_check_run_by_hand(outbox, clock, slack):
    slack.replies = [(429, {"Retry-After": "120"})]
    assert [sent_after(seconds, outbox, clock, back_off=False) for seconds in (0, 119, 1)] == [0, 0, 2]


def test_a_refused_message_holds_up_no_other(outbox, clock, slack):
    slack.replies = [(400, {})]
    assert sent_after(0, outbox, clock) == 1
    assert [envelope.id for envelope in outbox.waiting()] == ["first"]


def test_a_redirect_is_no_delivery(outbox, clock, slack):
    slack.replies = [(302, {"Location": slack.url})]
    assert sent_after(0, outbox, clock) == 0


def test_a_channel_that_was_down_catches_up_alone(cli, slack):
    port = free_port()
    Path("kernelwatch.toml").write_text(notify_tables(port))
    ingest_case_one(cli)
    assert "email: 127.0.0.1" in cli("check", "--notify", expect=1).err
    with smtp_server(port) as mailbox:
        cli("check", "--notify", expect=1)
    assert (len(slack.bodies), len(mailbox.mails)) == (1, 1)


def test_processes_that_notify_at_once_send_once(cli, slack):
    Path("kernelwatch.toml").write_text("[notify.slack]")
    ingest_case_one(cli)
    slack.delay = 0.5
    checks = [spawn("check", "--notify") for _ in range(4)]
    assert [check.communicate() and check.returncode for check in checks] == [1] * 4
    assert len(slack.bodies) == 1


def test_a_message_whose_sender_was_killed_is_sent_by_the_next(cli, slack):
    Path("kernelwatch.toml").write_text("[notify.slack]")
    ingest_case_one(cli)
    slack.replies, slack.delay = [(500, {})], 3
    with spawn("check", "--notify") as check:
        wait_until(lambda: not slack.replies)
        check.kill()
    slack.delay = 0
    cli("check", "--notify", expect=1)
    assert len(slack.bodies) == 1


def test_a_new_alias_does_not_alert_again(cli, slack):
    Path("kernelwatch.toml").write_text("[notify.slack]")
    ingest_case_one(cli)
    cli("check", "--notify", expect=1)
    Path("kernelwatch.toml").write_text('[notify.slack]\n[[alias]]\nkernel = "fuel"\nmatch = "*_fuel"')
    assert "  fuel: 1.88×" in cli("check", "--notify", expect=1).out
    assert len(slack.bodies) == 1

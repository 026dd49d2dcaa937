from pathlib import Path

import pytest

from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.notifiers.channels.slack import Slack
from kernelwatch.monitors.notifiers.message import plain_alert, section
from kernelwatch.monitors.notifiers.outbox import Outbox
from tests.support.histories import History
from tests.support.receivers import Mailbox, notify_tables, smtp_server


def post(title, channel="slack"):
    message = plain_alert("test", "warning", title, section(f"all about {title}", []))
    Outbox(Record(Path(".kernelwatch"))).post(title, channel, message)


def listed(cli):
    return {row["id"]: row["status"] for row in cli("notify", "list", "--format", "json").json()}


def heard(slack):
    return [body["text"] for body in slack.bodies]


@pytest.fixture(autouse=True)
def quiet_store(own_working_folder):
    Path("kernelwatch.toml").write_text("[notify.slack]")
    History().levels(10)


@pytest.fixture
def set_aside(cli, slack):
    post("first")
    slack.replies = [(400, {}, "invalid_payload")]
    return cli("check", "--notify", expect=2)


def test_a_refusal_for_good_is_said_once_and_the_message_is_kept(cli, slack, set_aside):
    assert "(invalid_payload); refused for good" in set_aside.err and "next try" not in set_aside.err
    assert cli("check", "--notify").err == "" and heard(slack) == []
    assert listed(cli) == {"first": "set aside"}
    assert "all about first" in cli("notify", "list", "first").out
    assert "notify list" in cli("doctor", expect=2).out
    assert 'notifications_waiting{channel="slack"} 1.0' in cli("metrics").out


def test_it_can_be_sent_again(cli, slack, set_aside):
    slack.replies = [(413, {})]
    assert "HTTP 413" in cli("notify", "retry", "first", expect=2).err
    cli("check", "--notify")
    cli("notify", "retry")
    assert (heard(slack), listed(cli)) == (["first"], {})


def test_it_can_be_dropped(cli, slack, set_aside):
    assert "no undelivered message" in cli("notify", "drop", "first", "other", expect=2).err
    cli("notify", "drop", "first")
    post("first")
    cli("notify", "retry")
    cli("doctor")
    assert (heard(slack), listed(cli)) == ([], {})
    metrics = cli("metrics").out
    assert 'sent_total{channel="slack"} 0.0' in metrics and 'failures_total{channel="slack"} 1.0' in metrics


def test_it_is_left_alone_once_the_channel_has_taken_another(cli, slack, set_aside):
    post("second")
    slack.replies = [(400, {})]
    cli("check", "--notify")
    post("third")
    cli("check", "--notify")
    assert (heard(slack), listed(cli)) == (["second", "third"], {"first": "set aside"})


def test_a_channel_that_refuses_everything_is_called_broken_and_catches_up(cli, slack, set_aside):
    post("second")
    slack.replies = [(400, {})] * 2
    cli("check", "--notify", expect=2)
    assert "refused its last 2 messages, and may be broken" in cli("check", "--notify").err
    post("third")
    cli("check", "--notify")
    assert heard(slack) == ["first", "second", "third"]


def test_the_service_does_not_keep_sending_it_while_another_waits(slack, set_aside):
    post("second")
    outbox = Outbox(Record(Path(".kernelwatch")), clock=lambda: 4e9)
    slack.replies = [(400, {}), (503, {})]
    assert [outbox.deliver([Slack()], back_off=True)["slack"].sent for _ in range(3)] == [0, 0, 0]


def test_an_attempt_made_while_the_clock_was_ahead_holds_nothing_up(cli, slack):
    post("first")
    slack.replies = [(503, {})]
    Outbox(Record(Path(".kernelwatch")), clock=lambda: 4e9).deliver([Slack()], back_off=True)
    cli("check", "--notify")
    assert heard(slack) == ["first"]


@pytest.mark.parametrize(
    ("status", "word", "lasts"),
    [
        (400, "user_not_found", True),
        (400, "invalid_token", True),
        (403, "action_prohibited", True),
        (404, "no_service", True),
        (410, "channel_is_archived", True),
        (401, "", True),
        (429, "rate_limited", False),
        (500, "rollup_error", False),
    ],
)
def test_a_broken_webhook_fails_every_check_and_loses_nothing(cli, slack, status, word, lasts):
    post("first")
    post("second")
    slack.replies = [(status, {}, word)] * 2
    for _ in range(2):
        assert ("until the channel is fixed" in cli("check", "--notify", expect=2).err) == lasts
    cli("check", "--notify")
    assert heard(slack) == ["first", "second"]


def mail_to(server):
    Path("kernelwatch.toml").write_text("".join(notify_tables(server.port).partition("[notify.email]")[1:]))
    post("first", "email")


@pytest.mark.parametrize(
    ("command", "reply", "status"),
    [
        ("DATA", "554 5.7.1 Looks like spam", "set aside"),
        ("DATA", "451 4.3.0 Try later", "waiting"),
        ("MAIL", "530 5.7.0 Authentication required", "waiting"),
        ("RCPT", "550 5.1.1 No such user", "waiting"),
        ("RCPT", "450 4.2.0 Greylisted", "waiting"),
    ],
)
def test_only_a_mail_servers_5xx_to_the_text_sets_a_message_aside(cli, monkeypatch, command, reply, status):
    async def refuse_text(self, server, session, envelope):
        return reply

    async def refuse_address(self, server, session, envelope, address, options):
        return reply

    with monkeypatch.context() as patch:
        hook = refuse_text if command == "DATA" else refuse_address
        patch.setattr(Mailbox, f"handle_{command}", hook, raising=False)
        with smtp_server() as server:
            mail_to(server)
            assert reply in cli("check", "--notify", expect=2).err
            cli("check", "--notify", expect=2 if status == "waiting" else 0)
    assert listed(cli) == {"first": status}
    with smtp_server(server.port) as mended:
        cli("notify", "retry")
    assert [mail["Subject"] for mail in mended.mails] == ["first"]


def test_a_mail_that_is_too_large_is_set_aside(cli):
    with smtp_server(data_size_limit=100) as server:
        mail_to(server)
        assert "552" in cli("check", "--notify", expect=2).err
    assert listed(cli) == {"first": "set aside"}

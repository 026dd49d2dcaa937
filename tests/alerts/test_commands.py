"""The command in an alert works wherever it is pasted."""

import re
import shlex
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.support.clocks import set_clock
from tests.support.histories import History
from tests.support.receivers import webhook_receiver


@pytest.fixture
def hook(monkeypatch):
    with webhook_receiver() as receiver:
        monkeypatch.setenv("HOOK", receiver.url)
        yield receiver


def configure(path, store):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(f'store = "{store}"\n[notify.webhook]\nurl_env = "HOOK"')


def offered(body):
    return re.findall(r"^  \$ kernelwatch (.*)", body["text"], re.MULTILINE)


def go_elsewhere(monkeypatch):
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")


@pytest.mark.parametrize("store", ["data", "the team's  store"])
def test_an_acknowledgement_finds_a_store_that_is_not_the_default(cli, hook, monkeypatch, store):
    configure("kernelwatch.toml", store)
    History().levels(10, 20)
    cli("check", "--notify", expect=1)
    [[command]] = map(offered, hook.bodies)
    go_elsewhere(monkeypatch)
    cli(*shlex.split(command))
    assert [own["status"] for own in cli.findings("--store", f"../{store}")] == ["acknowledged"]


def test_the_default_store_is_not_named(cli, hook):
    configure("kernelwatch.toml", ".kernelwatch")
    History().levels(10, 20)
    cli("check", "--notify", expect=1)
    assert offered(hook.bodies[0]) == [f"ack {cli.findings()[0]['incident']}"]


def test_a_footer_names_the_store(cli, hook, monkeypatch):
    configure("kernelwatch.toml", "data")
    history = History()
    for level in 10, 20:
        history.add(*(history.kernel(f"k{n}", level if n < 9 else 10) for n in range(30)))
    cli("check", "--notify", expect=1)
    [command] = re.findall(r"see `kernelwatch ([^`]+)`", hook.bodies[0]["text"])
    go_elsewhere(monkeypatch)
    assert "9 open findings" in cli(*shlex.split(command), expect=1).out


def test_doctor_is_given_the_configuration(cli, hook, monkeypatch):
    configure("etc/site.toml", "data")
    with Path("etc/site.toml").open("a") as file:
        file.write('\n[notify]\nstale_after = "1d"')
    History(store=Path("etc/data")).levels(10, 10)
    set_clock(monkeypatch, "kernelwatch.notify", datetime.now(UTC) + timedelta(days=3))
    cli("check", "--notify", "--config", "etc/site.toml")
    [[command]] = map(offered, hook.bodies)
    go_elsewhere(monkeypatch)
    assert "webhook" in cli(*shlex.split(command), expect=None).out

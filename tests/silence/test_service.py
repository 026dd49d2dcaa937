import urllib.error
import urllib.request
from pathlib import Path

import pytest

from kernelwatch.monitors.notifiers.settings import NotifySettings
from kernelwatch.service.alarm import Alarm
from tests.support.histories import History
from tests.support.receivers import wait_until
from tests.support.service import get, serving


def health(service):
    try:
        with urllib.request.urlopen(f"{service.url}/healthz") as response:
            return response.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.read().decode()


@pytest.mark.parametrize("replaced", [False, True])
def test_a_store_that_is_moved_away_is_a_fault_until_it_is_back(replaced):
    History().levels(10, 10)
    store = Path(".kernelwatch")
    with serving() as service:
        store.rename("elsewhere")
        if replaced:
            History().levels(10)
        wait_until(lambda: "evaluation: " in health(service))
        assert "moved, deleted or replaced" in health(service) and get(f"{service.url}/metrics") is None
        assert store.exists() == replaced
        if replaced:
            store.rename("new")
        Path("elsewhere").rename(store)
        wait_until(lambda: 'variant="default"} 2.0' in (get(f"{service.url}/metrics") or ""))


def test_serve_says_when_it_makes_a_store():
    with serving():
        assert "an empty one is made" in Path("serve.txt").read_text()


def test_a_lasting_fault_and_its_end_are_each_told_once_without_the_store(slack, monkeypatch):
    faults = ["the disk is full"]
    settings = NotifySettings.model_validate({"slack": {"webhook_url_env": "SLACK_WEBHOOK_URL"}})
    alarm = Alarm(settings, lambda: faults[-1])
    alarm.watch()
    assert slack.bodies == []
    monkeypatch.setattr("kernelwatch.service.alarm._PATIENCE_SECONDS", 0)
    slack.replies = [(503, {})]
    for fault in [faults[0]] * 3 + [None] * 2:
        faults.append(fault)
        alarm.watch()
    titles = ["[critical] Kernelwatch has stopped watching", "[resolved] Kernelwatch is watching again"]
    assert [body["text"] for body in slack.bodies] == titles and "the disk is full" in str(slack.bodies[0])

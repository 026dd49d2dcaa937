import urllib.error
import urllib.request
from pathlib import Path

import pytest

from kernelwatch.service.alarm import Alarm
from kernelwatch.workspace import Workspace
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
    faults = ["the store is gone"]
    Path("kernelwatch.toml").write_text("[notify.slack]")
    alarm = Alarm(Workspace.load(None, None), lambda: faults[-1])
    alarm.watch()
    assert slack.bodies == []
    monkeypatch.setattr("kernelwatch.service.alarm._PATIENCE_SECONDS", 0)
    slack.replies = [(503, {})]
    for fault in [faults[0]] * 3 + [None] * 2:
        faults.append(fault)
        alarm.watch()
    titles = ["[critical] Kernelwatch has stopped watching", "[resolved] Kernelwatch is watching again"]
    assert [body["text"] for body in slack.bodies] == titles and "the store is gone" in str(slack.bodies[0])


def test_a_full_disk_is_told_once_even_while_nothing_has_to_be_written(slack, monkeypatch):
    History().levels(10)
    Path("kernelwatch.toml").write_text("[notify.slack]")
    monkeypatch.setattr("kernelwatch.service.alarm._PATIENCE_SECONDS", 0)
    monkeypatch.setattr("kernelwatch.ingest.store.files.StoreFiles.has_room", lambda *_: False)
    alarm = Alarm(Workspace.load(None, None), lambda: None)
    alarm.watch()
    alarm.watch()
    [body] = slack.bodies
    assert "the disk is full" in str(body)

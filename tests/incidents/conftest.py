from pathlib import Path

import pytest

from tests.support.receivers import webhook_receiver


@pytest.fixture
def hook(monkeypatch):
    """A webhook channel that carries everything. `said()` gives the titles since it was last called."""
    with webhook_receiver() as receiver:
        monkeypatch.setenv("KERNELWATCH_WEBHOOK_URL", receiver.url)
        Path("kernelwatch.toml").write_text("[notify.webhook]\n")
        read = []

        def said():
            new = receiver.bodies[len(read) :]
            read.extend(new)
            return [body["title"] for body in new]

        receiver.said = said
        yield receiver


@pytest.fixture
def notify(cli, hook):
    def check():
        cli("check", "--notify", expect=None)
        return hook.said()

    return check

import time
from types import SimpleNamespace

import pytest

from tests.support.forges import MockGitHub, MockGitLab, serving


@pytest.fixture(params=[MockGitHub, MockGitLab], ids=["github", "gitlab"])
def forge(request):
    with serving(request.param()) as mock:
        yield mock


@pytest.fixture
def github():
    with serving(MockGitHub()) as mock:
        yield mock


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The pauses before requests are tried again. None is really waited, and nor is a write's settling."""
    waits = []
    monkeypatch.setattr("kernelwatch.forges.rest.time", SimpleNamespace(sleep=waits.append, time=time.time))
    monkeypatch.setattr("kernelwatch.forges.forge.SETTLING_SECONDS", (0, 0))
    return waits

import os
import tarfile

import pytest
from hypothesis import settings

from tests.support.cli import Cli
from tests.support.needs import shared_folder
from tests.support.receivers import smtp_server, webhook_receiver
from tests.support.sites import Site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    return shared_folder()


@pytest.fixture(scope="session")
def corpus(shared):
    return shared / "corpus"


@pytest.fixture(scope="session")
def recordings(shared, tmp_path_factory):
    """recordings("history") is that archive's folder, unpacked once."""
    root = tmp_path_factory.mktemp("recordings")

    def unpack(name):
        if not (root / name).exists():
            with tarfile.open(shared / "recordings" / f"{name}.tar.xz") as archive:
                archive.extraction_filter = getattr(tarfile, "data_filter", None)
                archive.extractall(root)
        return root / name

    return unpack


@pytest.fixture(autouse=True)
def own_working_folder(tmp_path, monkeypatch):
    """No test sees a developer's store, configuration or tokens, or goes through a proxy."""
    monkeypatch.chdir(tmp_path)
    for name in "KERNELWATCH_TOKEN", "KERNELWATCH_READ_TOKEN":
        monkeypatch.delenv(name, raising=False)
    for name in [name for name in os.environ if name.lower() in ("http_proxy", "https_proxy", "all_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def cli(capsys):
    return Cli(capsys)


@pytest.fixture
def slack(monkeypatch):
    with webhook_receiver() as hook:
        monkeypatch.setenv("SLACK_WEBHOOK_URL", hook.url)
        yield hook


@pytest.fixture
def mailbox():
    with smtp_server() as server:
        yield server


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)

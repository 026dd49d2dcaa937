import json

import pytest

from kernelwatch.dashboards.grafana.files import packaged
from tests.support.grafana import TOKEN, grafana_server


@pytest.fixture
def grafana(monkeypatch):
    monkeypatch.setenv("GRAFANA_TOKEN", TOKEN)
    with grafana_server() as server:
        yield server


@pytest.fixture
def dashboards():
    return {name.removesuffix(".json"): json.loads(text) for name, text in packaged().items()}

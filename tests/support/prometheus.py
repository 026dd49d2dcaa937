"""A real Prometheus on loopback, with the shipped configuration."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

import yaml

from tests.support.needs import REPOSITORY, program
from tests.support.receivers import free_port, wait_until
from tests.support.service import get

DEPLOY = REPOSITORY / "deploy"


@dataclass
class Prometheus:
    url: str

    def query(self, expression):
        answer = get(f"{self.url}/api/v1/query?{urlencode({'query': expression})}")
        assert answer, f"Prometheus did not answer {expression}"
        return json.loads(answer)["data"]["result"]


@contextmanager
def running(name, folder, *arguments):
    """Prometheus or Alertmanager, which start alike. Yields its HOST:PORT."""
    address, log = f"127.0.0.1:{free_port()}", folder / f"{name}.txt"
    command = [program(name), f"--web.listen-address={address}", *arguments]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            wait_until(lambda: get(f"http://{address}/-/ready") or process.poll() is not None, what=name)
            assert process.poll() is None, log.read_text()
            yield address
        finally:
            process.kill()
            print(log.read_text())


@contextmanager
def prometheus(folder, target, alertmanager=None):
    """Both addresses are HOST:PORT. Blocks that are already in `folder`/data are served too."""
    folder = Path(folder).absolute()
    shutil.copytree(DEPLOY / "prometheus", folder, dirs_exist_ok=True)
    file = folder / "prometheus.yml"
    config = yaml.safe_load(file.read_text())
    config["global"] |= {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["scrape_configs"][0]["static_configs"][0]["targets"] = [target]
    if alertmanager:
        config["alerting"]["alertmanagers"][0]["static_configs"][0]["targets"] = [alertmanager]
    else:
        del config["alerting"]
    file.write_text(yaml.safe_dump(config))
    rules = folder / "rules.yml"
    text = rules.read_text()
    for shipped, shorter in {"for: 10m": "for: 1s", "for: 11m": "for: 4s", "[1h]": "[5s]"}.items():
        text = text.replace(shipped, shorter)
    rules.write_text(text)
    storage = f"--storage.tsdb.path={folder / 'data'}", "--storage.tsdb.retention.time=5y"
    with running("prometheus", folder, f"--config.file={file}", *storage) as address:
        yield Prometheus(f"http://{address}")

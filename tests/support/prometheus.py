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
def running(name, folder, *arguments, launcher=None, env=None):
    """Prometheus or Alertmanager, which start alike. Yields its HOST:PORT. `launcher` replaces the program."""
    address, log = f"127.0.0.1:{free_port()}", folder / f"{name}.txt"
    command = [*(launcher or [program(name)]), f"--web.listen-address={address}", *arguments]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output, env=env) as process:
        try:
            wait_until(lambda: get(f"http://{address}/-/ready") or process.poll() is not None, what=name)
            assert process.poll() is None, log.read_text()
            yield address
        finally:
            process.kill()
            print(log.read_text())


@contextmanager
def prometheus(folder, target=None, alertmanager=None, instance=None, shipped=DEPLOY / "prometheus"):
    """Both addresses are HOST:PORT. Blocks that are already in `folder`/data are served too."""
    folder = Path(folder).absolute()
    shutil.copytree(shipped, folder, dirs_exist_ok=True)
    file = folder / "prometheus.yml"
    config = yaml.safe_load(file.read_text())
    config["global"] |= {"scrape_interval": "1s", "evaluation_interval": "1s"}
    labels = {"instance": instance} if instance else {}
    config["scrape_configs"][0]["static_configs"] = (
        [{"targets": [target], "labels": labels}] if target else []
    )
    if alertmanager:
        config["alerting"]["alertmanagers"][0]["static_configs"][0]["targets"] = [alertmanager]
    else:
        del config["alerting"]
    file.write_text(yaml.safe_dump(config))
    rules = folder / "rules.yml"
    text = rules.read_text()
    for wait, shorter in {"for: 10m": "for: 1s", "for: 11m": "for: 4s", "[1h]": "[5s]"}.items():
        text = text.replace(wait, shorter)
    rules.write_text(text)
    storage = f"--storage.tsdb.path={folder / 'data'}", "--storage.tsdb.retention.time=5y"
    with running("prometheus", folder, f"--config.file={file}", *storage) as address:
        yield Prometheus(f"http://{address}")


def configure_alertmanager(folder, smtp_port):
    """Points a copy of the shipped folder at loopback, and at secrets in that folder. Returns the server's options."""
    file = folder / "alertmanager.yml"
    config = yaml.safe_load(file.read_text().replace("/run/secrets", str(folder)))
    config["global"] |= {"smtp_smarthost": f"127.0.0.1:{smtp_port}", "smtp_require_tls": False}
    for route in (config["route"], *config["route"]["routes"]):
        route |= {"group_wait": "5s", "group_interval": "1s"}
    file.write_text(yaml.safe_dump(config))
    return f"--config.file={file}", f"--storage.path={folder / 'data'}", "--cluster.listen-address="

"""What can be checked of the image and the Compose stack without a Docker engine."""

import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from tests.support.needs import REPOSITORY, program
from tests.support.prometheus import DEPLOY
from tests.support.receivers import free_port
from tests.support.service import serving

DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]


@pytest.mark.slow
def test_compose_accepts_the_stack_only_with_a_password(run, deploy):
    command = program("docker-compose"), "config"
    options = {"cwd": deploy, "env": {"PATH": os.environ["PATH"]}}
    assert "GRAFANA_ADMIN_PASSWORD" in run(*command, expect=1, **options).stderr
    (deploy / ".env").write_text("GRAFANA_ADMIN_PASSWORD=chosen\n")
    services = yaml.safe_load(run(*command, **options).stdout)["services"]
    assert services["grafana"]["environment"]["GF_SECURITY_ADMIN_PASSWORD"] == "chosen"


@pytest.mark.parametrize("service", SERVICES.values(), ids=SERVICES)
def test_a_service_is_pinned_on_loopback_and_mounts_what_exists(service):
    assert service.get("pull_policy") == "build" or re.search(r":v?\d+\.\d+\.\d+$", service["image"])
    assert all(port.startswith("127.0.0.1:") for port in service["ports"])
    for source in (volume.partition(":")[0] for volume in service["volumes"] if volume.startswith(".")):
        assert (DEPLOY / source).exists() or source.startswith("./secrets/")


@pytest.mark.slow
def test_what_the_image_copies_builds_the_whole_package(run, tmp_path):
    copied = " ".join(re.findall(r"^COPY (?!--)(.+) \S+$", DOCKERFILE, re.MULTILINE)).split()
    assert {f"!{name}" for name in copied} <= set((REPOSITORY / ".dockerignore").read_text().split())
    source = tmp_path / "source"
    source.mkdir()
    for path in (REPOSITORY / name for name in copied):
        if path.is_dir():
            shutil.copytree(path, source / path.name, symlinks=True)
        else:
            shutil.copy(path, source)
    run(sys.executable, "-m", "build", "--wheel", source)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        packaged = set(wheel.namelist())
    assert {f"kernelwatch/{name}/__init__.py" for name in ("ingest", "monitors", "dashboards")} <= packaged


@pytest.mark.slow
def test_the_health_check_follows_the_service(run, monkeypatch):
    for name in ("GRAFANA_TOKEN", "SLACK_WEBHOOK_URL"):
        monkeypatch.delenv(name, raising=False)
    port = free_port()
    check = re.search(r'CMD \["python", "-c", "(.+)"\]', DOCKERFILE)[1].replace("9469", str(port))
    shutil.copy(DEPLOY / "kernelwatch/kernelwatch.toml", Path())
    with serving(port=port):
        run(sys.executable, "-c", check)
    run(sys.executable, "-c", check, expect=1)

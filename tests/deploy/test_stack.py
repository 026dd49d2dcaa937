"""The Compose stack's own files, with `serve`, Prometheus and Alertmanager on loopback in place of containers."""

import json
import os
import re
import sys
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml

from tests.deploy.test_alerting import alert, attachments, post
from tests.grafana.viewer import Viewer
from tests.support.grafana import TOKEN, grafana_server
from tests.support.histories import History
from tests.support.needs import program
from tests.support.prometheus import configure_alertmanager, prometheus, running
from tests.support.receivers import wait_until
from tests.support.service import get, serving, status_of
from tests.support.traces import write_trace

pytestmark = pytest.mark.slow

# Runs a command in the folder where that service's container would start.
DOCKER = """#!/bin/sh
case "$1 $2 $3" in "compose exec -T") shift 3 ;; "exec kernelwatch "*) shift ;; *) exit 9 ;; esac
case $1 in kernelwatch) cd "{home}" ;; prometheus) cd "{home}/prometheus/data" ;; *) exit 9 ;; esac
shift
exec "$@"
"""


class Stack:
    def __init__(self, deploy, run, monkeypatch, mailbox, grafana):
        self.deploy, self._run, self._monkeypatch, self._mailbox = deploy, run, monkeypatch, mailbox
        self.grafana = grafana
        tools = Path("bin").absolute()
        tools.mkdir()
        (tools / "docker").write_text(DOCKER.format(home=Path.cwd()))
        (tools / "docker").chmod(0o755)
        for name, real in {"alertmanager": "prometheus-alertmanager", "promtool": "promtool"}.items():
            (tools / name).symlink_to(program(real))
        self.path = {
            "PATH": os.pathsep.join([str(tools), str(Path(sys.executable).parent), os.environ["PATH"]])
        }
        settings = (deploy / "kernelwatch/kernelwatch.toml").read_text()
        Path("kernelwatch.toml").write_text(settings.replace("http://grafana:3000", grafana.url))
        scrape = yaml.safe_load((deploy / "prometheus/prometheus.yml").read_text())["scrape_configs"][0]
        (self.instance,) = scrape["static_configs"][0]["targets"]

    @contextmanager
    def up(self, **secrets):
        lines = [f"{name}={value}\n" for name, value in {"GRAFANA_ADMIN_PASSWORD": "x", **secrets}.items()]
        (self.deploy / ".env").write_text("".join(lines))
        config = self._run(program("docker-compose"), "config", cwd=self.deploy, env=self.path).stdout
        services = yaml.safe_load(config.replace("$$", "$"))["services"]
        assert services["kernelwatch"]["container_name"] == "kernelwatch"
        for name, value in services["kernelwatch"]["environment"].items():
            self._monkeypatch.setenv(name, value)
        folder, own = self.deploy / "alertmanager", services["alertmanager"]
        start = {"launcher": self._entrypoint(own, folder), "env": self.path | own["environment"]}
        options = configure_alertmanager(folder, self._mailbox.port)
        with (
            serving() as self.service,
            running("alertmanager", folder, *options, **start) as self.alertmanager,
        ):
            target = self.service.url.removeprefix("http://")
            shipped = self.deploy / "prometheus"
            with prometheus(
                "prometheus", target, self.alertmanager, self.instance, shipped
            ) as self.prometheus:
                yield

    def _entrypoint(self, service, folder):
        """With the container's paths turned into the host's. Docker makes a folder for a source that is missing."""
        mounted = self.deploy / "mounted"
        mounted.mkdir()
        for source, target, _ in (own.split(":") for own in service["volumes"] if ":/run/mounted/" in own):
            if not Path(source).exists():
                Path(source).mkdir(parents=True)
            (mounted / Path(target).name).symlink_to(source)
        words = (word.replace("/run/secrets", str(folder)) for word in service["entrypoint"])
        return [word.replace("/run/mounted", str(mounted)) for word in words]

    def write_secret_files(self, url):
        """As the manual of version 0.1.0 says."""
        (self.deploy / "secrets").mkdir(0o700)
        (self.deploy / "secrets/slack_webhook_url").write_text(f"{url}\n")
        (self.deploy / "secrets/smtp_password").write_text("from the file")

    def shorten(self, wait):
        rules = self.deploy / "prometheus/rules.yml"
        rules.write_text(rules.read_text().replace(f"for: {wait}", "for: 1s"))

    def alerts(self, name):
        return json.loads(get(f"http://{self.alertmanager}/api/v2/alerts?filter=alertname%3D{name}"))

    def receivers(self, name):
        return [receiver["name"] for own in self.alerts(name) for receiver in own["receivers"]]

    def paste(self, command):
        """On the host, and far from the store."""
        return self._run("sh", "-c", command, cwd=self.deploy, env=os.environ | self.path).stdout


@pytest.fixture
def stack(deploy, run, monkeypatch, mailbox):
    with grafana_server() as grafana:
        yield Stack(deploy, run, monkeypatch, mailbox, grafana)


def slow_down():
    """The kernel `k` doubles at r2, with its registers."""
    history = History()
    for days, ms, registers in ((3, 10, 64), (2, 10, 64), (1, 20, 128)):
        time = datetime.now(UTC) - timedelta(days=days)
        history.add(history.kernel("k", ms, registers=registers), time=time)
    return history


def test_with_its_secrets_an_incident_is_one_message_with_evidence(cli, stack, slack, mailbox):
    history = slow_down()
    stack.write_secret_files(f"{slack.url}/replaced")
    with stack.up(
        SLACK_WEBHOOK_URL=slack.url, GRAFANA_TOKEN=TOKEN, KERNELWATCH_TOKEN="upload", SMTP_PASSWORD="p"
    ):
        assert (stack.deploy / "alertmanager/slack_webhook_url").read_text() == slack.url
        assert wait_until(lambda: stack.receivers("IncidentOpen"), what="the alert") == ["nobody"]
        # This later alert has waited as long as the incident's would have.
        post(stack.alertmanager, alert("KernelwatchUnhealthy", "a loop"))
        wait_until(lambda: len(slack.bodies) > 1 and mailbox.mails, what="Alertmanager's message")
        own, other = (json.dumps(body) for body in slack.bodies)
        assert "KernelwatchUnhealthy" in other and len(mailbox.mails) == 1
        assert "Last good r1, first bad r2" in own and "rose from 64 to 128" in own
        (note,) = wait_until(lambda: stack.grafana.find(["subject:k"]), what="the annotation")
        assert "rose from 64 to 128" in note["text"]

        stack.paste(re.search(r'"(docker exec [^"]+ ack \w+)"', own)[1])
        assert [incident["status"] for incident in cli("incidents", "--format", "json").json()] == [
            "acknowledged"
        ]
        trace = write_trace(Path("new/0_kernel_trace.csv"), history.kernel("k", 10))
        cli("ingest", trace, "--benchmark", "uploaded", "--server", stack.service.url)
        assert cli.sql("SELECT count(*) FROM runs WHERE benchmark = 'uploaded'") == [(1,)]


def test_a_stack_of_version_0_1_0_goes_on_delivering_with_its_secret_files(stack, slack, mailbox):
    slow_down()
    stack.write_secret_files(slack.url)
    with stack.up():
        wait_until(lambda: slack.bodies and mailbox.mails, what="Alertmanager's messages")
        (message,) = attachments(slack)
        assert "First bad: r2" in message["text"]
        assert (stack.deploy / "alertmanager/smtp_password").read_text() == "from the file"
        (doubled,) = wait_until(lambda: stack.alerts("KernelDoubled"), what="the kernel's alert")
        released = "alertname severity job instance benchmark runner variant kernel subject"
        assert set(doubled["labels"]) == set(released.split())


def test_a_channel_that_was_not_asked_to_replace_alertmanager_does_not(stack, slack, mailbox):
    slow_down()
    Path("kernelwatch.toml").write_text("[notify.slack]")
    with stack.up(SLACK_WEBHOOK_URL=slack.url):
        (mail,) = wait_until(lambda: mailbox.mails, what="Alertmanager's mail")
        assert "First bad: r2" in mail.get_body("plain").get_content()
        wait_until(lambda: any("blocks" in body for body in slack.bodies), what="Kernelwatch's message")


def test_a_broken_slack_url_is_reported_by_mail(stack, mailbox):
    slow_down()
    stack.shorten("30m")
    with stack.up(SLACK_WEBHOOK_URL="pasted-wrongly"):
        (mail,) = wait_until(lambda: mailbox.mails, what="Alertmanager's mail")
        assert "Messages for slack have been waiting" in mail.get_body("plain").get_content()


def test_without_secrets_it_is_healthy_marks_findings_and_can_be_backfilled(stack, mailbox):
    slow_down()
    with stack.up():
        (mail,) = wait_until(lambda: mailbox.mails, what="Alertmanager's mail")
        text = mail.get_body("plain").get_content()
        assert "First bad: r2" in text
        assert "rose from 64 to 128" in stack.paste(re.search(r"The evidence: (.+?)\r?\n", text)[1])
        assert get(f"{stack.service.url}/healthz") == "ok\n" and not stack.grafana.writes
        assert not stack.prometheus.query("kernelwatch_notifications_waiting")
        assert status_of(f"{stack.service.url}/api/v1/runs", body=b"") == 403
        (mark,) = Viewer(stack.prometheus, "history").marks("Findings")
        assert "first bad r2" in mark.tags

        scraped = stack.prometheus.query("kernelwatch_run_kernel_seconds[7d]")[0]["values"]
        stack.paste("./backfill.sh")
    assert not list(Path("prometheus/data").glob("backfill*"))
    # A running Prometheus would find the blocks within a minute.
    with prometheus("prometheus") as server:
        (joined,) = server.query("kernelwatch_run_kernel_seconds[7d]")
        assert joined["values"][3 : 3 + len(scraped)] == scraped
        points = Viewer(server, "history").points("Kernel time")
        assert [(round(value, 2), commit) for value, commit in points[:3]] == [
            (0.04, "r0"),
            (0.04, "r1"),
            (0.08, "r2"),
        ]


def test_backfill_fails_without_a_store_and_adds_nothing(stack, run):
    Path("prometheus/data").mkdir(parents=True)
    done = run(stack.deploy / "backfill.sh", expect=2, env=os.environ | stack.path)
    assert "no store" in done.stderr and not list(Path("prometheus/data").iterdir())

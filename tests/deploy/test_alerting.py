"""The shipped rules and Alertmanager configuration, in the real servers."""

import json
import re
from pathlib import Path
from urllib.request import Request, urlopen

import pytest
import yaml

from tests.support.needs import program
from tests.support.prometheus import DEPLOY, prometheus, running
from tests.support.receivers import notify_tables, wait_until
from tests.support.service import get, serving
from tests.support.traces import FUEL, ingest_case_one

RULES = [
    rule
    for group in yaml.safe_load((DEPLOY / "prometheus/rules.yml").read_text())["groups"]
    for rule in group["rules"]
]


@pytest.fixture
def alertmanager(deploy, slack, mailbox):
    folder = deploy / "alertmanager"
    file = folder / "alertmanager.yml"
    (folder / "slack_webhook_url").write_text(f"{slack.url}\n")
    (folder / "smtp_password").write_text("unused")
    config = yaml.safe_load(file.read_text().replace("/run/secrets", str(folder)))
    config["global"] |= {"smtp_smarthost": f"127.0.0.1:{mailbox.port}", "smtp_require_tls": False}
    config["route"] |= {"group_wait": "1s", "group_interval": "1s"}
    file.write_text(yaml.safe_dump(config))
    options = f"--config.file={file}", f"--storage.path={folder / 'data'}", "--cluster.listen-address="
    with running("prometheus-alertmanager", folder, *options) as address:
        yield address


def post(address, *alerts):
    body, headers = json.dumps(alerts).encode(), {"Content-Type": "application/json"}
    urlopen(Request(f"http://{address}/api/v2/alerts", body, headers), timeout=30).close()


def alert(name, summary="", **labels):
    return {"labels": {"alertname": name, **labels}, "annotations": {"summary": summary}}


def attachments(slack):
    return [body["attachments"][0] for body in slack.bodies]


def test_the_configurations_are_valid(run):
    run(program("promtool"), "check", "config", "--lint-fatal", DEPLOY / "prometheus/prometheus.yml")
    run(program("amtool"), "check-config", DEPLOY / "alertmanager/alertmanager.yml")


@pytest.mark.slow
def test_the_rules_pass_their_unit_tests(run):
    run(program("promtool"), "test", "rules", DEPLOY / "prometheus/rules.test.yml")


def test_every_rule_is_described_and_tested_firing_and_quiet():
    tests = yaml.safe_load((DEPLOY / "prometheus/rules.test.yml").read_text())["tests"]
    tested = {(case["alertname"], "exp_alerts" in case) for test in tests for case in test["alert_rule_test"]}
    assert tested == {(rule["alert"], fires) for rule in RULES for fires in (True, False)}
    for rule in RULES:
        assert rule["labels"]["severity"]
        assert set(rule["annotations"]) == {"summary", "description"}


@pytest.mark.slow
def test_the_rules_name_only_metrics_that_are_exported(cli, slack, mailbox):
    Path("kernelwatch.toml").write_text(notify_tables(mailbox.port))
    ingest_case_one(cli)
    with serving() as service:
        exported = set(re.findall(r"^# TYPE (\w+)", get(f"{service.url}/metrics"), re.MULTILINE))
    named = {name for rule in RULES for name in re.findall(r"kernelwatch_\w+", rule["expr"])}
    assert named
    assert named - exported == set()


@pytest.mark.slow
def test_a_doubled_kernel_is_told_once_and_ends_when_acknowledged(cli, alertmanager, slack, mailbox):
    with (
        serving() as service,
        prometheus("prometheus", service.url.removeprefix("http://"), alertmanager) as server,
    ):
        wait_until(lambda: server.query("up == 1"), what="a scrape")
        ingest_case_one(cli)
        wait_until(lambda: slack.bodies and mailbox.mails, what="the alert")
        firing = server.query('ALERTS{alertstate="firing"}')
        assert {(row["metric"]["alertname"], row["metric"]["runner"]) for row in firing} == {
            ("KernelDoubled", "mi250"),
            ("RegressionOpen", "mi250"),
        }
        (message,), (mail,) = attachments(slack), mailbox.mails
        assert message["title"] == "openmc: 1 firing"
        assert mail["Subject"] == "[Kernelwatch] openmc: 1 firing"
        for text in (message["text"], mail.get_body("plain").get_content()):
            assert f"[firing] KernelDoubled on mi250: {FUEL} takes 1.88× its usual time" in text
            assert "RegressionOpen" not in text

        (finding,) = cli.findings()
        cli("ack", finding["id"])
        wait_until(lambda: len(slack.bodies) > 1 and len(mailbox.mails) > 1, what="the end of the alert")
        assert attachments(slack)[1]["title"] == "openmc: resolved"
        assert mailbox.mails[1]["Subject"] == "[Kernelwatch] openmc: resolved"


@pytest.mark.slow
def test_names_stay_text_and_a_slack_message_is_bounded(alertmanager, slack, mailbox):
    name, escaped = "k<!channel>&<b>", "k&lt;!channel&gt;&amp;&lt;b&gt;"
    labels = {"benchmark": name, "runner": name, "variant": name}
    post(alertmanager, *(alert("KernelDoubled", name, subject=str(n), **labels) for n in range(12)))
    wait_until(lambda: slack.bodies and mailbox.mails, what="the alert")
    message, mail = attachments(slack)[0], mailbox.mails[0]
    assert "<" not in json.dumps(message)
    assert message["title"] == f"{escaped}: 12 firing"
    assert message["text"].count(f"on {escaped} ({escaped}): {escaped}\n") == 10
    assert message["text"].endswith("These are 10 of 12 alerts.")
    assert mail["Subject"] == f"[Kernelwatch] {name}: 12 firing"
    assert mail.get_body("plain").get_content().count(name) == 36
    assert mail.get_body("html").get_content().count(escaped) == 36


@pytest.mark.slow
def test_an_alert_silences_only_what_it_explains(alertmanager):
    def audible():
        alerts = json.loads(get(f"http://{alertmanager}/api/v2/alerts?inhibited=false"))
        return {alert["annotations"]["summary"] for alert in alerts}

    here = {"instance": "a", "benchmark": "b", "runner": "r"}
    fuel = here | {"kind": "kernel", "subject": "fuel"}
    post(
        alertmanager,
        alert("KernelDoubled", "doubled", **fuel),
        alert("RegressionOpen", "the same kernel", **fuel),
        alert("RegressionOpen", "another kernel", **fuel | {"subject": "advance"}),
        alert("RegressionOpen", "another runner", **fuel | {"runner": "s"}),
        alert("CollectorFailing", "failing", **here),
        alert("BenchmarkStale", "stale for that reason", **here),
        alert("KernelwatchDown", "down", instance="z"),
        alert("RegressionOpen", "from the one that is down", **fuel | {"instance": "z"}),
    )
    wait_until(lambda: audible() == {"doubled", "another kernel", "another runner", "failing", "down"}, 10)
    post(alertmanager, alert("KernelwatchDown", "absent"))
    wait_until(lambda: audible() == {"down", "absent"}, 10)

"""The shipped rules and Alertmanager configuration, in the real servers."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.request import Request, urlopen

import pytest
import yaml

from tests.support.needs import program
from tests.support.prometheus import DEPLOY, configure_alertmanager, prometheus, running
from tests.support.receivers import notify_tables, wait_until
from tests.support.service import get, serving
from tests.support.suites import Suite
from tests.support.traces import FUEL, ingest_case_one

RULES = [
    rule
    for group in yaml.safe_load((DEPLOY / "prometheus/rules.yml").read_text())["groups"]
    for rule in group["rules"]
]


@pytest.fixture
def alertmanager(deploy, slack, mailbox):
    folder = deploy / "alertmanager"
    (folder / "slack_webhook_url").write_text(f"{slack.url}\n")
    (folder / "smtp_password").write_text("unused")
    options = configure_alertmanager(folder, mailbox.port)
    with running("prometheus-alertmanager", folder, *options) as address:
        yield address


def post(address, *alerts):
    body, headers = json.dumps(alerts).encode(), {"Content-Type": "application/json"}
    urlopen(Request(f"http://{address}/api/v2/alerts", body, headers), timeout=30).close()


def alert(name, summary="", **labels):
    return {"labels": {"alertname": name, **labels}, "annotations": {"summary": summary}}


def attachments(slack):
    return [body["attachments"][0] for body in slack.bodies]


def told(slack, mailbox, count):
    """The title and text of the latest of exactly `count` messages, which both channels have alike."""
    wait_until(lambda: len(slack.bodies) >= count and len(mailbox.mails) >= count, what=f"message {count}")
    assert len(slack.bodies) == len(mailbox.mails) == count
    message, mail = attachments(slack)[-1], mailbox.mails[-1]
    assert mail["Subject"] == f"[Kernelwatch] {message['title']}"
    return message["title"], message["text"], mail.get_body("plain").get_content().replace("\r", "")


@contextmanager
def watched(alertmanager):
    with (
        serving() as service,
        prometheus("prometheus", service.url.removeprefix("http://"), alertmanager) as server,
    ):
        yield server


@contextmanager
def textfile_server(path):
    """Lets a test decide what each scrape sees. Yields HOST:PORT."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(path.read_bytes())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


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
        assert set(rule["annotations"]) >= {"summary", "description"}


@pytest.mark.slow
def test_the_rules_name_only_metrics_that_are_exported(cli, slack, mailbox):
    Path("kernelwatch.toml").write_text(notify_tables(mailbox.port))
    ingest_case_one(cli)
    with serving() as service:
        exported = set(re.findall(r"^# TYPE (\w+)", get(f"{service.url}/metrics"), re.MULTILINE))
    named = {name for rule in RULES for name in re.findall(r"kernelwatch_\w+", str(rule))}
    assert named
    assert named - exported == set()


@pytest.mark.slow
def test_a_doubled_kernel_is_told_once_and_ends_when_acknowledged(cli, alertmanager, slack, mailbox):
    ingest_case_one(cli)
    (incident,) = cli("incidents", "--format", "json").json()
    with watched(alertmanager) as server:
        title, *texts = told(slack, mailbox, 1)
        firing = {row["metric"]["alertname"] for row in server.query('ALERTS{alertstate="firing"}')}
        assert firing == {"IncidentOpen", "KernelDoubled", "RegressionOpen"}
        assert title == f"[critical] {incident['title']}" and FUEL in title
        for text in texts:
            assert text.startswith("Last good: good\nFirst bad: bad\n")
            assert text.strip().endswith(f"To acknowledge: kernelwatch ack {incident['id']}")

        cli("ack", *incident["findings"])
        title, *texts = told(slack, mailbox, 2)
        assert title == f"[resolved] The incident {incident['id']} in openmc on mi250"
        assert all("acknowledged" in text for text in texts)


@pytest.mark.slow
def test_a_commit_that_slows_a_suite_is_one_message_and_its_revert_one_more(
    cli, alertmanager, slack, mailbox
):
    suite = Suite(20).quiet(2).night(2)
    (incident,) = cli("incidents", "--format", "json").json()
    with watched(alertmanager) as server:
        title, text, _ = told(slack, mailbox, 1)
        assert len(server.query('ALERTS{alertname="RegressionOpen"}')) == 40
        assert title == f"[critical] {incident['title']}" and "20 benchmarks on h100 and mi250x" in title
        assert len(re.findall(r"(?m)^- b\d\d on \w+: gemm 2\.0\d×$", text)) == 5
        suite.quiet(1)
        title, _, _ = told(slack, mailbox, 2)
        assert title == f"[resolved] The incident {incident['id']} in 20 benchmarks on h100 and mi250x"


@pytest.mark.slow
def test_benchmarks_that_join_an_incident_are_one_update(cli, alertmanager, slack, mailbox):
    suite, file = Suite(20).quiet(2), Path("kernelwatch.prom").absolute()

    def arrive(groups, night, slower):
        for group in groups:
            suite.add(group, night, slower)
        cli("metrics", "--output", file)

    arrive(suite.groups[:1], 2, 2)
    with textfile_server(file) as target, prometheus("prometheus", target, alertmanager):
        assert told(slack, mailbox, 1)[0].startswith("[critical] b00 on h100: gemm")
        arrive(suite.groups[1:], 2, 2)
        title, _, _ = told(slack, mailbox, 2)
        assert (
            title.startswith("[critical, has grown] gemm") and "in 20 benchmarks on h100 and mi250x" in title
        )
        arrive(suite.groups[:30], 3, 1)
        arrive(suite.groups[30:], 3, 1)
        assert told(slack, mailbox, 3)[0].endswith(" in 20 benchmarks on h100 and mi250x")


@pytest.mark.slow
def test_an_outage_of_a_suite_is_one_message(cli, alertmanager, slack, mailbox):
    Path("kernelwatch.toml").write_text("[notify]\nstale_after = 0.001")
    Suite(20).quiet(1)
    with watched(alertmanager):
        title, text, mail = told(slack, mailbox, 1)
    assert title == "[firing] 40 × BenchmarkStale"
    assert text.count("BenchmarkStale in b") == 10 and "These are 10 of 40 firing alerts." in text
    assert (mail.count("BenchmarkStale in b"), mail.count("A regression would go unseen")) == (40, 1)


@pytest.mark.slow
def test_stale_and_failing_benchmarks_share_a_message_and_incidents_do_not(alertmanager, slack):
    outage = [
        ("BenchmarkStale", "a"),
        ("CollectorFailing", "b"),
        ("CollectorFailing", "c"),
        ("BuildFailing", ""),
    ]
    post(
        alertmanager,
        *(alert(name, benchmark=benchmark, runner="r") for name, benchmark in outage),
        *(alert("IncidentOpen", name, incident=name, severity="warning") for name in ("i1", "i2")),
    )
    wait_until(lambda: len(slack.bodies) >= 3, what="the alerts")
    assert sorted(message["title"] for message in attachments(slack)) == [
        "[firing] 4 × stale or failing on r",
        "[warning] i1",
        "[warning] i2",
    ]


@pytest.mark.slow
def test_names_stay_text_and_a_slack_message_is_bounded(alertmanager, slack, mailbox):
    name, escaped = "k<!channel>&<b>", "k&lt;!channel&gt;&amp;&lt;b&gt;"
    labels = {"benchmark": name, "runner": name, "variant": name}
    post(alertmanager, *(alert("KernelDoubled", name, subject=str(n), **labels) for n in range(12)))
    wait_until(lambda: slack.bodies and mailbox.mails, what="the alert")
    message, mail = attachments(slack)[0], mailbox.mails[0]
    assert message["title"] == f"[firing] 12 × KernelDoubled in {escaped} on {escaped}"
    assert message["text"].count(f"in {escaped} on {escaped} ({escaped}): {escaped}\n") == 10
    assert message["text"].endswith("These are 10 of 12 firing alerts.\n")
    assert mail["Subject"] == f"[Kernelwatch] [firing] 12 × KernelDoubled in {name} on {name}"
    assert mail.get_body("plain").get_content().count(name) == 48
    assert mail.get_body("html").get_content().count(escaped) == 48

    incident = alert("IncidentOpen", incident="i1", severity="warning", instance="another")
    incident["annotations"] = dict.fromkeys(("summary", "description", "ended"), name)
    post(alertmanager, incident)
    wait_until(lambda: len(slack.bodies) > 1, what="the incident")
    post(alertmanager, incident | {"endsAt": "2020-01-01T00:00:00Z"})
    wait_until(lambda: len(slack.bodies) > 2, what="its end")
    _, opened, ended = attachments(slack)
    assert (opened["title"], opened["text"]) == (f"[warning] {escaped}", escaped)
    assert ended["title"] == f"[resolved] {escaped}"
    assert "<" not in json.dumps(slack.bodies)


@pytest.mark.slow
def test_huge_names_leave_a_slack_message_within_its_limit(alertmanager, slack):
    def many(name, count, **more):
        labels = dict.fromkeys(("benchmark", "runner", "variant"), name)
        texts = [{"summary": name, "description": f"kernelwatch ack {n} {name}"} for n in range(count)]
        return [
            alert("RegressionOpen", id=str(n), **labels) | {"annotations": own, **more}
            for n, own in enumerate(texts)
        ]

    huge, commands = "&" * 5000, "The evidence: kernelwatch report i1\nTo acknowledge: kernelwatch ack i1"
    incident = alert("IncidentOpen", incident="i1", severity="warning", instance="another")
    incident["annotations"] = {"summary": huge, "description": f"{huge}\n" * 11 + commands}
    post(alertmanager, incident, *many(huge, 60))
    wait_until(lambda: len(slack.bodies) == 2, what="both messages")
    post(alertmanager, *many(huge, 30, endsAt="2020-01-01T00:00:00Z"))
    wait_until(lambda: any("resolved alerts" in own["text"] for own in attachments(slack)), what="the update")
    assert max(len(json.dumps(body, ensure_ascii=False)) for body in slack.bodies) < 12_000
    texts = [own["text"] for own in attachments(slack)]
    assert all(own["title_link"] for own in attachments(slack))
    assert not re.search("&(?!amp;)", "".join(texts))
    assert sum(text.endswith(f"&amp;…\n{commands}") for text in texts) == 1
    shown = texts[-1].count("[firing]")
    assert f"These are {shown} of 30 firing alerts." in texts[-1] and texts[-1].startswith("kernelwatch ack ")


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
        alert("IncidentOpen", "its incident", instance="z", incident="i1"),
        alert("IncidentOpen", "critical", instance="c", incident="i1", severity="critical"),
        alert("IncidentOpen", "what it was before", instance="c", incident="i1", severity="warning"),
        alert("IncidentOpen", "warning", instance="c", incident="i2", severity="warning"),
        alert("KernelDoubled", "part of an incident", **fuel | {"instance": "c"}),
        alert("BenchmarkStale", "taken over", instance="d", benchmark="b", sent_by="kernelwatch"),
        alert("BenchmarkStale", "before it was taken over", instance="d", benchmark="b"),
        alert("BenchmarkStale", "without a deadline", instance="d", benchmark="c"),
    )
    expected = {"doubled", "another kernel", "another runner", "failing", "down", "critical", "warning"}
    expected |= {"taken over", "without a deadline"}
    wait_until(lambda: audible() == expected, 10)
    post(alertmanager, alert("KernelwatchDown", "absent"))
    wait_until(lambda: audible() == {"down", "absent"}, 10)

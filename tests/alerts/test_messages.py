import json
import ssl
import subprocess
from pathlib import Path

import pytest
from aiosmtpd.smtp import AuthResult

from tests.support.histories import MS, History
from tests.support.needs import program
from tests.support.receivers import free_port, notify_tables, smtp_server, webhook_receiver
from tests.support.traces import ingest_case_one, write_stats

GOOD = [10] * 6


def titles(hook):
    return [body["text"] for body in hook.bodies]


def test_one_message_for_a_run_worst_first_and_within_slacks_limits(cli, slack):
    Path("kernelwatch.toml").write_text('[notify]\nurl = "https://watch.example.org/"\n[notify.slack]')
    history = History()
    for run in (0, 1):
        kernels = {f"k{n}": (1, MS * (1 + run * (1 + n))) for n in range(70)}
        history.add_paths(
            [write_stats("r.stats.csv", kernels)], labels={f"<&{n}>" * 40: str(run) for n in range(30)}
        )
    worst = cli("check", "--notify", "--format", "json", expect=1).json()[0]
    (body,) = slack.bodies
    header, *blocks = body["blocks"]
    assert header["text"]["text"] == "[critical] bench on gpu: k69 71.0× slower, and 67 more"
    texts = [
        text["text"]
        for block in blocks
        for text in block.get("elements") or filter(None, [block.get("text")])
    ]
    assert len(blocks) < 50 and all(0 < len(text) <= 3000 for text in texts)
    assert texts[0].startswith("The run loses 2.485 s of kernel time") and "+70 ms  k69" in texts[0]
    assert texts[1].startswith("k69: ") and "Last good r0, first bad r1" in texts[1]
    assert f"Finding {worst['id']}." in texts[1]
    assert texts.pop(-3).startswith("Left out to fit Slack: ")
    assert texts[-3:] == [
        f"kernelwatch ack {worst['incident']}",
        "And 60 more findings: see `kernelwatch check --all`.",
        f"<https://watch.example.org/#{worst['incident']}|Open the report>",
    ]


def test_a_resolution_is_told_only_to_those_who_heard_of_the_regression(cli, slack):
    Path("kernelwatch.toml").write_text("[notify.slack]")
    history = History().levels(*GOOD, *[30] * 5, *GOOD)
    cli("check", "--notify")
    assert slack.bodies == []
    for level in (20, 20, 10, 10):
        history.levels(level)
        cli("check", "--notify", expect=None)
    assert titles(slack) == ["[critical] bench on gpu: k 2.00× slower", "[resolved] bench on gpu: k"]


def test_user_text_stays_text(cli, slack, mailbox):
    Path("kernelwatch.toml").write_text(notify_tables(mailbox.port))
    benchmark = "<!channel>\r\nBcc: x@example.org =?utf-8?q?=0A?="
    for ms in (1, 2):
        stats = write_stats("r.stats.csv", {"k": (1, ms * MS)})
        cli("ingest", stats, "--benchmark", benchmark, "--revision", f"r=<b onclick=x>{ms}&")
    cli("check", "--notify", expect=1)
    assert "<" not in json.dumps(slack.bodies) and "&lt;!channel&gt;" in slack.bodies[0]["text"]
    (mail,) = mailbox.mails
    assert "Bcc" not in mail and "\n" not in mail["Subject"] and "<!channel> Bcc:" in mail["Subject"]
    html = mail.get_body("html").get_content()
    assert "&lt;b onclick=x&gt;2&amp;" in html and "<b onclick" not in html
    assert "<b onclick=x>2&" in mail.get_body("plain").get_content()


def test_routes_choose_by_benchmark_and_severity(cli, slack, monkeypatch):
    with webhook_receiver() as pager:
        Path("pager.url").write_text(pager.url + "\n")
        Path("kernelwatch.toml").write_text(
            '[[notify.slack]]\nname = "all"\n[[notify.slack]]\nname = "other"\nbenchmarks = "other*"\n'
            '[notify.webhook]\nurl_file = "pager.url"\nmin_severity = "critical"'
        )
        history = History().levels(*GOOD, 11)
        cli("check", "--notify", expect=1)
        assert (len(slack.bodies), pager.bodies) == (1, [])
        history.levels(30)
        cli("check", "--notify", expect=1)
        assert [
            (body["event"], [f["first_bad_revision"] for f in body["findings"]]) for body in pager.bodies
        ] == [("regression", ["r7"])]
        assert cli("notify", "test").out == "all: sent\nother: sent\nwebhook: sent\n"
        assert (len(slack.bodies), len(pager.bodies)) == (4, 2)


@pytest.mark.parametrize(
    "url",
    [
        "http://127.0.0.1:{port}/s3cr3t",
        "htp://s3cr3t",
        "http://127.0.0.1:x/s3cr3t",
        "http://127.0.0.1/s3cr3t a",
        "",
    ],
)
def test_a_secret_reaches_no_error_and_no_file(cli, monkeypatch, url):
    Path("kernelwatch.toml").write_text("[notify.slack]")
    monkeypatch.setenv("SLACK_WEBHOOK_URL", url.format(port=free_port()))
    History().levels(10, 20)
    results = [cli("check", "--notify", expect=1), cli("notify", "test", expect=2), cli("doctor", expect=2)]
    assert "kept for the next try" in results[0].err and "FAILED" in results[1].out
    assert "s3cr3t" not in repr(results)
    assert not [
        path for path in Path(".kernelwatch").rglob("*") if path.is_file() and b"s3cr3t" in path.read_bytes()
    ]


@pytest.fixture
def tls():
    options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    options += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [program("openssl"), "req", *options.split(), "-keyout", "key.pem", "-out", "ca.pem"],
        check=True,
        capture_output=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("ca.pem", "key.pem")
    return context


def test_a_webhooks_certificate_is_verified(cli, tls, monkeypatch):
    with webhook_receiver(tls) as hook:
        monkeypatch.setenv("SLACK_WEBHOOK_URL", hook.url)
        Path("kernelwatch.toml").write_text("[notify.slack]")
        assert "certificate verify failed" in cli("notify", "test", expect=2).out
        Path("kernelwatch.toml").write_text('[notify.slack]\nca_file = "ca.pem"')
        cli("notify", "test")
    assert len(hook.bodies) == 1


@pytest.mark.filterwarnings("ignore:Session.login_data")
@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_mail_is_sent_over_verified_tls_with_a_password(cli, tls, monkeypatch, security):
    def authenticator(server, session, envelope, mechanism, login):
        return AuthResult(success=login.password == b"s3cr3t", handled=False)

    options = (
        {"tls_context": tls} if security == "starttls" else {"ssl_context": tls, "auth_require_tls": False}
    )
    with smtp_server(authenticator=authenticator, **options) as mailbox:
        table = notify_tables(mailbox.port).partition("[notify.email]")[2].replace('"none"', f'"{security}"')
        Path("kernelwatch.toml").write_text(f'[notify.email]{table}username = "me"\n')
        monkeypatch.setenv("SMTP_PASSWORD", "wrong")
        assert "certificate verify failed" in cli("notify", "test", expect=2).out
        Path("kernelwatch.toml").write_text(f'[notify.email]{table}username = "me"\nca_file = "ca.pem"')
        assert "refused the username or password" in cli("notify", "test", expect=2).out
        monkeypatch.setenv("SMTP_PASSWORD", "s3cr3t")
        ingest_case_one(cli)
        cli("check", "--notify", expect=1)
    assert len(mailbox.mails) == 1

"""A secret that was written where the name of its file or variable belongs."""

import json
from pathlib import Path

import pytest

from tests.support.histories import History
from tests.support.receivers import free_port

URL = "https://hooks.invalid/services/T0/B0/s3cr3t"
MAIL = '[notify.email]\nfrom = "a@example.org"\nto = "b@example.org"\nport = {port}\n'


def stored():
    return b"".join(path.read_bytes() for path in Path(".kernelwatch").rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("table", "key", "value"),
    [
        ("[notify.slack]\n", "webhook_url_file", URL),
        ("[notify.slack]\n", "webhook_url_file", "/T0/B0/s3cr3t"),
        ("[notify.slack]\n", "webhook_url_env", "s3cr3t"),
        ("[notify.slack]\n", "ca_file", "-----BEGIN PRIVATE KEY-----" + "s3cr3t" * 60),
        ("[notify.webhook]\n", "url_file", URL),
        (MAIL, "host", "smtp://me:s3cr3t@127.0.0.1"),
    ],
    ids=lambda value: value[:20],
)
def test_a_channels_reaches_no_output_and_no_file(cli, slack, table, key, value):
    Path("kernelwatch.toml").write_text(f'{table.format(port=free_port())}{key} = "{value}"')
    History().levels(10, 20)
    results = [cli("check", "--notify", expect=1), cli("notify", "test", expect=2)]
    results += [cli("doctor", expect=2), cli("notify", "list")]
    assert all(key in result.out + result.err for result in results)
    assert "s3cr3t" not in repr(results) and b"s3cr3t" not in stored()


@pytest.mark.parametrize("key", ["password_env", "password_file"])
def test_a_mail_password_is_not_shown(cli, mailbox, monkeypatch, key):
    monkeypatch.setattr("smtplib.SMTP.starttls", lambda *_, **__: None)
    table = MAIL.format(port=mailbox.port) + 'host = "127.0.0.1"\nusername = "me"\n'
    Path("kernelwatch.toml").write_text(f'{table}{key} = "s3cr3t"')
    said = cli("notify", "test", expect=2).out
    assert key in said and "s3cr3t" not in said


@pytest.mark.parametrize("key", ["token_env", "token_file", "ca_file"])
def test_grafanas_is_not_shown(cli, monkeypatch, key):
    monkeypatch.setenv("GRAFANA_TOKEN", "token")
    Path("kernelwatch.toml").write_text(f'[grafana]\n{key} = "glsa_s3cr3t_5b582697"')
    for login in ("me:pw@", ""):
        said = cli("grafana", "push", "--url", f"http://{login}127.0.0.1:{free_port()}", expect=2).err
        assert "s3cr3t" not in said
    assert key in said


@pytest.mark.parametrize("value", ["~s3cr3t", "s3cr3t\\u0000"])
def test_one_that_cannot_be_a_path_is_refused_unquoted(cli, value):
    Path("kernelwatch.toml").write_text(f'[notify.slack]\nwebhook_url_file = "{value}"')
    said = cli("notify", "test", expect=2).err
    assert "webhook_url_file: should be a path" in said and "s3cr3t" not in said


@pytest.mark.parametrize(("key", "name"), [("webhook_url_env", "MY_HOOK"), ("webhook_url_file", "empty.txt")])
def test_a_real_name_is_still_shown(cli, key, name):
    Path("empty.txt").touch()
    Path("kernelwatch.toml").write_text(f'[notify.slack]\n{key} = "{name}"')
    assert f"{name} is empty or not set" in cli("notify", "test", expect=2).out


def test_one_that_an_earlier_release_stored_is_not_shown_and_goes_at_the_next_try(cli):
    Path("kernelwatch.toml").write_text(f'[notify.slack]\nwebhook_url_file = "{URL}"')
    History().levels(10, 20)
    cli("check", "--notify", expect=1)
    (path,) = Path(".kernelwatch/outbox/attempts").iterdir()
    attempt = json.loads(path.read_text()) | {"error": f"{Path.cwd() / URL}: No such file or directory"}
    path.unlink()
    path.write_text(json.dumps(attempt))
    assert "s3cr3t" not in repr([cli("doctor", expect=2), cli("notify", "list")])
    cli("check", "--notify", expect=1)
    assert b"s3cr3t" not in stored()

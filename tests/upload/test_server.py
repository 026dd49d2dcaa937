"""Runners that reach the store over HTTP."""

import base64
import json
import os
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from kernelwatch.ingest.merging import read_run
from kernelwatch.ingest.run import Group, Provenance
from kernelwatch.ingest.store.record import Record
from kernelwatch.upload.client import Server
from tests.gating.test_gate import files_of_store, request
from tests.support.needs import program
from tests.support.receivers import free_port, wait_until
from tests.support.service import get, serving, status_of

pytestmark = pytest.mark.slow

TOKEN = "c0rrect-h0rse"
BENCH = "--benchmark", "bench", "--runner", "gpu"


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("KERNELWATCH_TOKEN", TOKEN)


@contextmanager
def on_a_runner(monkeypatch):
    """In a folder of its own, which must stay without a store."""
    Path("runner").mkdir(exist_ok=True)
    with monkeypatch.context() as patch:
        patch.chdir("runner")
        yield
        assert not Path(".kernelwatch").exists()


def test_from_an_empty_folder_to_an_alert_and_a_gated_request(cli, slack, monkeypatch):
    rule = '[[figure]]\nname = "Setup"\npattern = "setup (\\\\S+)"\nunit = "s"\n'
    Path("kernelwatch.toml").write_text(f"[notify.slack]\n{rule}")
    with serving() as service, on_a_runner(monkeypatch):
        remote = *BENCH, "--server", service.url
        assert "no history" in cli("gate", request(10), *remote, expect=2).err
        for number, ms in enumerate([10, 10.01, 9.99, 10, 10.02, 20]):
            (request(ms) / "stdout.log").write_text("setup 2.5\n")
            assert " stored: request" in cli("ingest", "request", *remote, "--revision", f"r{number}").out
        assert "already stored" in cli("ingest", "request", *remote, "--revision", "r5").out
        wait_until(lambda: slack.bodies, what="the alert")
        assert slack.bodies[0]["text"].startswith("[critical] bench on gpu: k 2.00× slower")
        cli("gate", request(20), *remote)
        asked = "gate", Path("request").absolute(), *BENCH, "--base", "r4", "--format"
        printed = {
            form: cli(*asked, form, "--server", service.url, expect=1).out
            for form in ("table", "markdown", "json", "csv")
        }
        late = cli(
            "ingest",
            request(10, "old"),
            "--benchmark",
            "old",
            "--time",
            "1971-01-01",
            "--server",
            service.url,
        )
        assert "is dated 1971" in late.err
        Path("results.json").write_text(json.dumps([{"name": "sort", "value": 1, "unit": "ms"}]))
        assert (
            "results.json: this run has figures but no"
            in cli("ingest", "results.json", *remote, expect=2).err
        )
    assert printed == {form: cli(*asked, form, expect=1).out for form in printed}
    assert cli.sql("SELECT count(*) FROM runs JOIN metrics USING (run_id) WHERE name = 'Setup'") == [(6,)]
    assert cli.sql("SELECT count(*) FROM runs") == [(7,)]


def test_sixteen_uploaders_and_a_server_that_is_killed(cli):
    port, runs_each = free_port(), 6
    runs = [read_run([request(10 + n / 1000, f"run{n}")]) for n in range(runs_each)]
    acknowledged, half_done, killed = [], threading.Event(), threading.Event()

    def upload(number):
        server = Server(f"http://127.0.0.1:{port}", allow_http=False, retry_seconds=300)
        for at, run in enumerate(runs):
            if at == runs_each - 1:
                killed.wait(300)
            named = Provenance(Group("bench", f"gpu{number % 4}"), {"revision": f"{number}-{at}"})
            acknowledged.append(server.add(run, named)[0])
            if len(acknowledged) >= 30:
                half_done.set()

    with ThreadPoolExecutor(16) as uploaders:
        try:
            with serving(port=port) as service:
                work = [uploaders.submit(upload, number) for number in range(16)]
                assert half_done.wait(120)
                service.kill()
                service.wait()
        finally:
            killed.set()
        assert set(acknowledged) <= set(Record(Path(".kernelwatch")).run_ids())
        with serving(port=port):
            for own in work:
                own.result()
    totals = "SELECT count(*), sum(launch_count), sum(kernel_ns) FROM runs"
    assert cli.sql(totals) == [(96, 16 * sum(r.calls for r in runs), 16 * sum(r.total_ns for r in runs))]
    assert {(run_id,) for run_id in acknowledged} == set(cli.sql("SELECT run_id FROM runs"))
    cli("doctor")


def test_scrapes_go_on_while_uploads_arrive_slowly():
    head = f"POST /api/v1/runs HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: 9999\r\n\r\nPK"
    with serving() as service:
        address = "127.0.0.1", int(service.url.rpartition(":")[2])
        uploads = [socket.create_connection(address) for _ in range(60)]
        for upload in uploads:
            upload.sendall(head.encode())
        assert "kernelwatch_service_healthy" in get(f"{service.url}/metrics")
        for upload in uploads:
            upload.close()


def test_a_wrong_token_changes_nothing(cli, monkeypatch):
    cli("ingest", request(10), *BENCH, "--bundle", "run.kw")
    with serving() as service:
        before, body = files_of_store(), Path("run.kw").read_bytes()
        for headers in {}, {"Authorization": "Bearer "}, {"Authorization": f"Bearer {TOKEN}é"}:
            assert status_of(f"{service.url}/api/v1/runs", headers, body) == 401
            assert status_of(f"{service.url}/api/v1/gate", headers, body) == 401
        right = {"Authorization": f"Bearer {TOKEN}"}
        assert status_of(f"{service.url}/api/v1/runs", right, body[:-9]) == 400
        assert status_of(f"{service.url}/api/v1/runs", right, b"") == 400
        assert status_of(f"{service.url}/api/v1/gate", right, body) == 400
        assert status_of(f"{service.url}/api/v1/runs", right | {"Content-Length": str(2**31)}, b"") == 413
        monkeypatch.setenv("KERNELWATCH_TOKEN", "wr0ng")
        said = cli("ingest", "run.kw", "--server", service.url, expect=2).err
        assert "token is wrong" in said and "wr0ng" not in said and "trying again" not in said
        assert {path for path in files_of_store() if "tmp" not in path.parts} <= before.keys()
    assert TOKEN not in Path("serve.txt").read_text()


def test_uploads_are_off_without_a_token(cli, monkeypatch):
    monkeypatch.setenv("KERNELWATCH_TOKEN", "")
    with serving() as service:
        assert status_of(f"{service.url}/api/v1/runs", {"Authorization": "Bearer "}, b"PK") == 403
        remote = "ingest", request(10), *BENCH, "--server", service.url
        assert "needs the server's token" in cli(*remote, expect=2).err
        monkeypatch.setenv("KERNELWATCH_TOKEN", TOKEN)
        assert "uploads are off" in cli(*remote, expect=2).err


def test_a_private_server_and_a_token_that_only_reads(cli, monkeypatch):
    Path("kernelwatch.toml").write_text('[server]\nprivate = true\ntoken_file = "token"\n')
    assert "token_file" in cli("serve", "--listen", "127.0.0.1:0", expect=2).err
    Path("token").write_text(f"{TOKEN}\n")
    monkeypatch.setenv("KERNELWATCH_READ_TOKEN", "reader")
    with serving() as service:
        browser = {"Authorization": f"Basic {base64.b64encode(b'anyone:reader').decode()}"}
        for route in "/", "/metrics", "/findings", "/findings/all":
            offers = {}, {"Authorization": "Bearer x"}, {"Authorization": f"Bearer {TOKEN}"}, browser
            assert [status_of(service.url + route, own) for own in offers] == [401, 401, 200, 200]
        remote = request(10), *BENCH, "--server", service.url
        cli("ingest", *remote)
        Path("token").write_text("another")
        cli("ingest", *remote, expect=2)
        monkeypatch.setenv("KERNELWATCH_TOKEN", "reader")
        cli("gate", *remote)
        assert "may not upload" in cli("ingest", *remote, "--revision", "v2", expect=2).err
    Path("kernelwatch.toml").write_text("[server]\nprivate = true\n")
    monkeypatch.delenv("KERNELWATCH_TOKEN")
    monkeypatch.delenv("KERNELWATCH_READ_TOKEN")
    assert "private needs a token" in cli("serve", "--listen", "127.0.0.1:0", expect=2).err


@contextmanager
def answering(*replies, tls=None):
    """A server that is not Kernelwatch's. It gives each status and headers in turn, and keeps the last."""
    seen, replies = [], list(replies)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.headers["Authorization"])
            status, headers = replies.pop(0) if len(replies) > 1 else replies[0]
            self.send_response(status)
            for name, value in (headers | {"Content-Length": "0"}).items():
                self.send_header(name, value)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


def failed_upload(cli, url, *options):
    return cli("ingest", request(10), *BENCH, "--server", url, *options, expect=2).err


def test_the_token_follows_no_redirect_and_goes_through_no_proxy(cli, monkeypatch):
    with answering((200, {})) as (elsewhere, reached):
        monkeypatch.setenv("http_proxy", elsewhere)
        monkeypatch.setenv("no_proxy", "")
        with answering((307, {"Location": elsewhere})) as (url, seen):
            assert "redirect" in failed_upload(cli, url)
    assert (seen, reached) == ([f"Bearer {TOKEN}"], [])


def test_the_token_travels_in_the_clear_only_when_told(cli, monkeypatch):
    with answering((200, {})) as (url, seen):
        address = "127.0.0.1", int(url.rpartition(":")[2])
        connect = socket.create_connection
        monkeypatch.setattr(socket, "create_connection", lambda _, *others: connect(address, *others))
        assert "--allow-http" in failed_upload(cli, "http://kernelwatch.example") and seen == []
        assert "does not answer as" in failed_upload(cli, "http://kernelwatch.example", "--allow-http")
        for odd in "kernelwatch.example", "", "ftp://localhost", "http://me:pass@localhost":
            assert "plain address" in failed_upload(cli, odd)
        assert len(seen) == 1


def test_a_certificate_is_checked(cli, monkeypatch):
    make = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([program("openssl"), *make.split()], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert", "key")
    with answering((404, {}), tls=context) as (url, seen):
        assert "SSL_CERT_FILE" in failed_upload(cli, url) and seen == []
        monkeypatch.setenv("SSL_CERT_FILE", os.fspath(Path("cert").absolute()))
        assert "HTTP 404" in failed_upload(cli, url)


def test_the_client_waits_for_a_server_and_then_gives_up(cli):
    with answering((502, {}), (503, {}), (404, {})) as (url, seen):
        assert "HTTP 404" in failed_upload(cli, url) and len(seen) == 3
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        said = failed_upload(cli, f"http://127.0.0.1:{closed.getsockname()[1]}", "--retry-for", "0.3s")
    assert "trying again" in said and said.endswith("cannot be reached: Connection refused\n")

"""A webhook receiver and a real SMTP server, on loopback."""

import email
import email.policy
import json
import socket
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60, what="the condition"):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.05)
    return result


class Hook:
    """Answers with the next of `replies`, a status with headers and perhaps a text, and then with 200."""

    def __init__(self):
        self.url = ""
        self.bodies = []
        self.replies = []
        self.delay = 0


@contextmanager
def webhook_receiver(tls=None):
    hook = Hook()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, headers, *text = hook.replies.pop(0) if hook.replies else (200, {})
            answer = (text[0] if text else "ok").encode()
            if status == 200:
                hook.bodies.append(body)
            time.sleep(hook.delay)
            with suppress(ConnectionError):  # Some tests kill the sender.
                self.send_response(status)
                for name, value in {**headers, "Content-Length": str(len(answer))}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        hook.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/services/T0/B0/s3cr3t"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hook
        finally:
            server.shutdown()


class Mailbox:
    def __init__(self, port):
        self.port = port
        self.mails = []

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@contextmanager
def smtp_server(port=None, **options):
    mailbox = Mailbox(port or free_port())
    controller = Controller(
        mailbox, hostname="127.0.0.1", port=mailbox.port, server_hostname="localhost", **options
    )
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()


def notify_tables(smtp_port):
    return f"""
[notify.slack]
webhook_url_env = "SLACK_WEBHOOK_URL"

[notify.email]
host = "127.0.0.1"
port = {smtp_port}
security = "none"
from = "kernelwatch@example.org"
to = ["perf@example.org"]
"""

"""Mocks of GitHub's issue comments and GitLab's notes, on loopback, written from the two APIs' documentation."""

import json
import re
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from kernelwatch import forges

TOKEN = "s3cr3t-t0ken"
BOT, PERSON = 41898282, 7
LOST = "the connection is closed without an answer"


@dataclass
class Call:
    method: str
    path: str
    query: dict
    headers: dict
    body: dict | None


class MockForge:
    """`before(call)` may answer in the forge's place, and `after(call)` in place of what it has done."""

    def __init__(self):
        self.url = ""
        self.comments = {}  # by id: [author, body]
        self.calls = []
        self.user = BOT
        self.is_read_only = False
        self.before = self.after = lambda call: None
        self._ids = count(1001)
        self._lock = threading.Lock()

    def add(self, body, author=PERSON):
        number = next(self._ids)
        self.comments[number] = [author, body]
        return number

    @property
    def writes(self):
        return [call.method for call in self.calls if call.method != "GET"]

    @property
    def body(self):
        """That of the token's only comment."""
        (body,) = [body for author, body in self.comments.values() if author == self.user]
        return body

    def answer(self, call):
        self.calls.append(call)
        if early := self.before(call):
            return early
        with self._lock:
            answer = self._route(call)
        return self.after(call) or answer

    def _route(self, call):
        if not self.is_authorized(call.headers):
            return 401, {}, {"message": self.UNAUTHORIZED}
        if call.path == f"{self.ROOT}/user":
            return self.who()
        if self.is_read_only and call.method != "GET":
            return 403, self.USUAL_HEADERS, self.FORBIDDEN
        if call.body and len(call.body["body"]) > self.LONGEST:
            return self.TOO_LONG
        if call.path == self.ROOT + self.ALL and call.method == "GET":
            return self._page(call)
        if call.path == self.ROOT + self.ALL and call.method == "POST":
            return 201, {}, self.shown(self.add(self.saved(call.body["body"]), self.user))
        one = re.fullmatch(rf"{self.ROOT}{self.ONE}/(\d+)", call.path)
        if not one or int(one[1]) not in self.comments or call.method not in ("GET", "DELETE", self.EDIT):
            return 404, {}, {"message": "Not Found"}
        if call.method == "DELETE":
            del self.comments[int(one[1])]
            return 204, {}, None
        if call.method == self.EDIT:
            self.comments[int(one[1])][1] = self.saved(call.body["body"])
        return 200, {}, self.shown(int(one[1]))

    def _page(self, call):
        page, size = int(call.query.get("page", 1)), min(int(call.query.get("per_page", self.PAGE)), 100)
        ids = sorted(self.comments, reverse=self.is_newest_first(call.query))
        following = page + 1 if page * size < len(ids) else None
        pages = {"prev": page - 1, "next": following, "first": 1}
        links = [
            f'<{self.url}{call.path}?{urlencode(call.query | {"page": number})}>; rel="{name}"'
            for name, number in pages.items()
            if number
        ]
        headers = self.USUAL_HEADERS | {"Link": ", ".join(links)} | self.page_headers(following)
        return 200, headers, [self.shown(number) for number in ids[(page - 1) * size : page * size]]


class MockGitHub(MockForge):
    ROOT, ALL, ONE = (
        "/api/v3",
        "/repos/acme/kernels/issues/12/comments",
        "/repos/acme/kernels/issues/comments",
    )
    EDIT, PAGE, LONGEST = "PATCH", 30, 65536
    UNAUTHORIZED, FORBIDDEN = "Bad credentials", {"message": "Resource not accessible by integration"}
    TOO_LONG = 422, {}, {"message": "Validation Failed", "errors": [{"message": "Body is too long"}]}
    USUAL_HEADERS = {"x-ratelimit-remaining": "999", "x-ratelimit-reset": "4000000000"}  # noqa: RUF012

    def environment(self, pipeline=100, commit="a" * 40):
        event = Path(f"event-{commit}.json").absolute()
        event.write_text(json.dumps({"number": 12, "pull_request": {"number": 12, "head": {"sha": commit}}}))
        return {
            "GITHUB_API_URL": self.url + self.ROOT,
            "GITHUB_REPOSITORY": "acme/kernels",
            "GITHUB_EVENT_PATH": str(event),
            "GITHUB_REF": "refs/pull/12/merge",
            "GITHUB_RUN_ID": str(pipeline),
            "GITHUB_TOKEN": TOKEN,
        }

    def is_authorized(self, headers):
        return headers.get("authorization") == f"Bearer {TOKEN}" and "user-agent" in headers

    def who(self):
        return (403, self.USUAL_HEADERS, self.FORBIDDEN) if self.user == BOT else (200, {}, {"id": self.user})

    def link_to(self, number):
        return f"https://forge.example/acme/kernels/pull/12#issuecomment-{number}"

    def shown(self, number):
        author, body = self.comments[number]
        user = author and {"id": author, "type": "Bot" if author == BOT else "User"}
        return {"id": number, "body": body, "user": user, "html_url": self.link_to(number)}

    def saved(self, body):
        return body

    def is_newest_first(self, query):
        return False

    def page_headers(self, following):
        return {}


class MockGitLab(MockForge):
    ROOT, ALL, ONE = "/api/v4", "/projects/34/merge_requests/12/notes", "/projects/34/merge_requests/12/notes"
    EDIT, PAGE, LONGEST = "PUT", 20, 1_000_000
    UNAUTHORIZED, FORBIDDEN = "401 Unauthorized", {"error": "insufficient_scope"}
    TOO_LONG = 400, {}, {"message": {"note": ["is too long"]}}
    USUAL_HEADERS = {"RateLimit-Remaining": "1999", "RateLimit-Reset": "4000000000"}  # noqa: RUF012

    def environment(self, pipeline=100, commit="a" * 40):
        return {
            "CI_API_V4_URL": self.url + self.ROOT,
            "CI_PROJECT_ID": "99",  # a fork's
            "CI_MERGE_REQUEST_PROJECT_ID": "34",
            "CI_MERGE_REQUEST_PROJECT_URL": "https://forge.example/acme/kernels",
            "CI_MERGE_REQUEST_IID": "12",
            "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": "",
            "CI_PIPELINE_ID": str(pipeline),
            "CI_COMMIT_SHA": commit,
            "CI_JOB_TOKEN": "of-no-use",
            "GITLAB_TOKEN": TOKEN,
        }

    def is_authorized(self, headers):
        return headers.get("private-token") == TOKEN

    def who(self):
        return 200, {}, {"id": self.user}

    def link_to(self, number):
        return f"https://forge.example/acme/kernels/-/merge_requests/12#note_{number}"

    def shown(self, number):
        author, body = self.comments[number]
        return {"id": number, "body": body, "author": {"id": author}, "system": False}

    def saved(self, body):
        return body.replace("\r", "").rstrip()

    def is_newest_first(self, query):
        return query.get("sort", "desc") == "desc"

    def page_headers(self, following):
        return {"x-next-page": str(following or "")}


def keep(forge, section, markdown, **push):
    return forges.from_environment(forge.environment(**push)).keep(section, markdown)


@contextmanager
def serving(forge, tls=None):
    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            url, sent = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            body = json.loads(sent) if sent else None
            answer = forge.answer(Call(self.command, url.path, dict(parse_qsl(url.query)), headers, body))
            if answer == LOST:
                return
            status, headers, body = answer
            data = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
            with suppress(ConnectionError):
                self.send_response(status)
                for name, value in {**headers, "Content-Length": str(len(data))}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(data)

        do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = respond

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        forge.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield forge
        finally:
            server.shutdown()

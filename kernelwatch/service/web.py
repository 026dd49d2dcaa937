"""The service's read-only HTTP interface."""

import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import NamedTuple

from kernelwatch.ingest.errors import KernelwatchError


class Page(NamedTuple):
    content: bytes
    type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK


class WebServer(ThreadingHTTPServer):
    def __init__(self, address: tuple[str, int], routes: Mapping[str, Callable[[], Page]]) -> None:
        self.routes = routes
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        try:
            super().__init__(address, _Handler)
        except OSError as error:
            raise KernelwatchError(f"cannot listen on {address[0]}:{address[1]}: {error.strerror}") from error

    def server_bind(self) -> None:
        # The base class would also look up the host's full name, which can take long.
        TCPServer.server_bind(self)

    @property
    def url(self) -> str:
        host, port = self.socket.getsockname()[:2]
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Handler(BaseHTTPRequestHandler):
    server: WebServer
    timeout = 30

    def do_GET(self) -> None:
        routes = self.server.routes
        try:
            unknown = Page(f"Try {', '.join(routes)}\n".encode(), status=HTTPStatus.NOT_FOUND)
            page = routes.get(self.path.partition("?")[0], lambda: unknown)()
        except KernelwatchError as error:
            page = Page(f"{error}\n".encode(), status=HTTPStatus.SERVICE_UNAVAILABLE)
        with suppress(ConnectionError, TimeoutError):
            self.send_response(page.status)
            self.send_header("Content-Type", page.type)
            self.send_header("Content-Length", str(len(page.content)))
            self.send_header("X-Content-Type-Options", "nosniff")
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(page.content)

    def do_HEAD(self) -> None:
        self.do_GET()

    def log_message(self, format: str, *args: object) -> None:
        pass

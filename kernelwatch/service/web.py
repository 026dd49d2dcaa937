"""The service's HTTP interface."""

import logging
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any, NamedTuple

from flask import Flask, Response, request
from waitress import wasyncore
from waitress.server import create_server
from werkzeug.exceptions import HTTPException, NotFound

from kernelwatch.ingest.bundle.manifest import PACKED_BYTES
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.service.access import Access
from kernelwatch.upload.routes import MOST_WAITING, upload_routes
from kernelwatch.workspace import Workspace

HEALTH_ROUTE = "/healthz"

_READING_THREADS = 8  # which uploads never take
_MOST_CONNECTIONS = 400  # each can hold a file open too, and a process may have only 1,024
_IDLE_SECONDS = 60
_BYTES_WITHOUT_TOKEN = 2**20  # a server that takes no uploads has no use for a body


class Page(NamedTuple):
    content: bytes
    type: str = "text/plain; charset=utf-8"
    status: int = HTTPStatus.OK


def web_application(workspace: Workspace, access: Access, pages: Mapping[str, Callable[[], Page]]) -> Flask:
    application = Flask(__name__, static_folder=None)
    application.register_blueprint(upload_routes(workspace, access))

    def show() -> Response:
        # A supervisor has no token, and "ok" gives nothing away.
        if request.path == HEALTH_ROUTE and (page := pages[HEALTH_ROUTE]()).status == HTTPStatus.OK:
            return _response(page)
        access.require("read")
        try:
            return _response(pages[request.path]())
        except KernelwatchError as error:
            return _response(Page(f"{error}\n".encode(), status=HTTPStatus.SERVICE_UNAVAILABLE))

    for route in pages:
        application.add_url_rule(route, route, show)

    @application.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        said = f"Try {', '.join(pages)}" if isinstance(error, NotFound) else error.description
        response = _response(
            Page(f"{said}\n".encode(), status=error.code or HTTPStatus.INTERNAL_SERVER_ERROR)
        )
        response.headers.extend(own for own in error.get_headers() if own[0] != "Content-Type")
        return response

    return application


def _response(page: Page) -> Response:
    return Response(page.content, page.status, {"X-Content-Type-Options": "nosniff"}, content_type=page.type)


def listen(address: tuple[str, int]) -> socket.socket:
    """Connections wait in it until it is served."""
    try:
        return socket.create_server(address, family=socket.AF_INET6 if ":" in address[0] else socket.AF_INET)
    except OSError as error:
        cause = (error.strerror or "").partition(" (while")[0]
        raise KernelwatchError(f"cannot listen on {address[0]}:{address[1]}: {cause}") from error


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def serving(application: Flask, listener: socket.socket, *, takes_bundles: bool) -> Iterator[None]:
    """Waitress receives a whole request before it gives it a thread, so a slow client holds none."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    channels: dict[int, Any] = {}
    server: Any = create_server(
        application,
        channels,
        sockets=[listener],
        threads=MOST_WAITING + _READING_THREADS,
        connection_limit=_MOST_CONNECTIONS,
        channel_timeout=_IDLE_SECONDS,
        max_request_body_size=PACKED_BYTES + 1 if takes_bundles else _BYTES_WITHOUT_TOKEN,
        recv_bytes=2**18,
        asyncore_use_poll=True,
        ident="kernelwatch",
    )
    loop = threading.Thread(target=server.run, daemon=True)
    loop.start()
    try:
        yield
    finally:
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda: wasyncore.close_all(channels))
        loop.join()

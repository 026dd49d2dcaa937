"""The runner's side: it sends runs, and tries again while the server is away."""

import os
import random
import ssl
import time
from collections.abc import Sequence
from dataclasses import replace
from http import HTTPStatus
from http.client import HTTPException
from typing import Any, TypeVar
from urllib.error import URLError
from urllib.request import Request as HttpRequest

import msgspec
from pydantic import ValidationError

from kernelwatch.gate import Request
from kernelwatch.ingest.bundle.manifest import NamedRun
from kernelwatch.ingest.bundle.packing import pack
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.figures import FigureRule
from kernelwatch.ingest.run import Group, Provenance, Run
from kernelwatch.intake import RefusedRunError
from kernelwatch.judgement import Judgement
from kernelwatch.upload import protocol
from kernelwatch.upload.protocol import Judged, Refusal, Stored
from kernelwatch.web_client import is_safe_for_a_token, opener_for, origin_of
from kernelwatch.workspace import log

T = TypeVar("T")

_SILENT_SECONDS = 300  # a gate can wait its turn behind others, and for a long history to be judged
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 5
_PASSING = 408, 429, 502, 503, 504  # as a proxy answers during a restart, and the server when it is busy


class ServerError(KernelwatchError):
    """The server cannot be used at all."""


class _AwayError(Exception):
    pass


class Server:
    def __init__(self, url: str, *, allow_http: bool, retry_seconds: float) -> None:
        origin = origin_of(url)
        if origin is None or origin[0] not in ("http", "https") or "?" in url or "#" in url:
            raise ServerError("--server should be a plain address such as https://kernelwatch.example.org")
        if not (allow_http or is_safe_for_a_token(url)):
            remedy = "use https://, or give --allow-http on a network that you trust"
            raise ServerError(f"{url}: the token would travel unencrypted, without TLS; {remedy}")
        token = os.environ.get(protocol.TOKEN_VARIABLE, "").strip()
        if not token:
            raise ServerError(f"--server needs the server's token in the variable {protocol.TOKEN_VARIABLE}")
        if not token.isprintable():
            raise ServerError(f"the token in {protocol.TOKEN_VARIABLE} should be one line of text")
        self._url, self._opener, self._retry_seconds = url.rstrip("/"), opener_for(url), retry_seconds
        self._headers = {
            "Authorization": f"Bearer {token}".encode().decode("latin-1"),
            "Content-Type": "application/zip",
            "User-Agent": "kernelwatch",
        }

    def figure_rules(self) -> list[FigureRule]:
        """The store's, so that a runner needs no configuration. Asking also shows early that the token is right."""
        rules = self._ask(protocol.RULES_ROUTE, None, list[dict[str, Any]])
        try:
            return [FigureRule.model_validate(rule) for rule in rules]
        except ValidationError:
            raise ServerError(f"{self._url} has [[figure]] rules that this release cannot read") from None

    def add(self, run: Run, provenance: Provenance) -> tuple[str, bool]:
        """The run's id, and whether it is new. It is on the server's disk when this returns."""
        stored = self._ask(protocol.RUNS_ROUTE, pack([NamedRun(run, provenance)]), Stored)
        _warn(stored.warnings)
        return stored.runs[0].run_id, stored.runs[0].is_new

    def finish(self) -> None:
        """The server judges new runs by itself."""

    def judge(self, request: Request) -> Judgement:
        unnamed = Provenance(Group(request.question.benchmark))
        runs = [NamedRun(replace(run, launches=run.launches.clear()), unnamed) for run in request.repeats]
        judged = self._ask(protocol.GATE_ROUTE, pack(runs, request.question), Judged)
        _warn(judged.warnings)
        return judged.judgement

    def _ask(self, route: str, body: bytes | None, shape: type[T]) -> T:
        """Asking twice does no harm: a run's id is a hash of it, and a gate stores nothing."""
        deadline, pause = None, _FIRST_PAUSE_SECONDS
        while True:
            try:
                return self._ask_once(route, body, shape)
            except _AwayError as error:
                if deadline is None:
                    deadline = time.monotonic() + self._retry_seconds
                    log.info(f"{self._url}: {error}; trying again for up to {self._retry_seconds:g} s")
                if (left := deadline - time.monotonic()) <= 0:
                    raise ServerError(f"{self._url}: {error}") from None
            # At random, so that the runners that one restart held up do not all return at once.
            time.sleep(min(random.uniform(pause / 2, pause), left))
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _ask_once(self, route: str, body: bytes | None, shape: type[T]) -> T:
        request = HttpRequest(self._url + route, body, self._headers)
        try:
            with self._opener.open(request, timeout=_SILENT_SECONDS) as response:
                status, answer = response.status, response.read()
        except (OSError, HTTPException) as error:
            cause = error.reason if isinstance(error, URLError) else error
            if isinstance(cause, ssl.SSLCertVerificationError):
                remedy = "SSL_CERT_FILE can name your own authority"
                raise ServerError(f"{self._url}: {cause.verify_message}; {remedy}") from None
            if isinstance(cause, ssl.SSLError) and getattr(cause, "reason", "") == "WRONG_VERSION_NUMBER":
                raise ServerError(f"{self._url}: the server does not speak TLS") from None
            raise _AwayError(f"cannot be reached: {getattr(cause, 'strerror', None) or cause}") from None
        if status != HTTPStatus.OK:
            raise self._refusal(status, answer)
        try:
            return msgspec.json.decode(answer, type=shape)
        except msgspec.DecodeError:
            raise ServerError(f"{self._url} does not answer as `kernelwatch serve` does") from None

    def _refusal(self, status: int, answer: bytes) -> Exception:
        try:
            cause = msgspec.json.decode(answer, type=Refusal).error
        except msgspec.DecodeError:
            cause = f"answered HTTP {status}{_hint(status)}"
        if status in _PASSING:
            return _AwayError(cause)
        if status == HTTPStatus.UNPROCESSABLE_ENTITY:
            return RefusedRunError(cause)
        return ServerError(f"{self._url}: {cause}")


def _hint(status: int) -> str:
    if 300 <= status < 400:
        return ", a redirect, which is not followed with a token; give --server the final address"
    if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        return ": the run is too large for the server, or for a proxy in front of it"
    return (
        "; is this `kernelwatch serve`, in a release that takes uploads?" if status in (404, 405, 501) else ""
    )


def _warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        log.warning(warning)

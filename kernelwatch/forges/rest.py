"""What GitHub's and GitLab's REST APIs share: a token, pages, redirects and rate limits."""

import re
import ssl
import time
from collections.abc import Iterator, Mapping
from email.message import Message
from http.client import HTTPException
from typing import NamedTuple, TypeVar
from urllib.error import URLError
from urllib.parse import urljoin, urlsplit
from urllib.request import Request

import msgspec

from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.monitors.evidence.formatting import one_line, shortened
from kernelwatch.web_client import opener_for, origin_of

_TIMEOUT_SECONDS = 30  # GitHub itself gives up on a request after 10
_MOST_SECONDS_WAITED = 300  # in all: the job holds a GPU meanwhile
_MOST_FAILURES = 5  # of one method in a row, which are 15 seconds apart from first to last
_UNSTATED_LIMIT_SECONDS = 60  # what GitHub asks for when a rate limit names no time
_MOST_REDIRECTS = 5
_MOST_PAGES = 200  # of 100: far more comments than either forge allows on a request
_MESSAGE_LENGTH = 200
_NEXT_LINK = re.compile(r'<([^>]*)>\s*;\s*rel="next"')

T = TypeVar("T")


class ForgeError(KernelwatchError):
    """The comment cannot be kept."""


class RefusedError(ForgeError):
    """An answer that asking again would not change."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _Answer(NamedTuple):
    status: int
    headers: Message
    body: bytes
    url: str


class Rest:
    def __init__(self, url: str, token: str, headers: Mapping[str, str], ca_file: str | None = None) -> None:
        self._url, self._token = url.rstrip("/") + "/", token
        self._headers = {"User-Agent": "kernelwatch", "Content-Type": "application/json", **headers}
        self._host = urlsplit(url).netloc
        self._opener = opener_for(url, ca_file)
        self._failures = dict[str, int]()
        self._seconds_waited = 0.0

    def read(self, path: str, shape: type[T]) -> T:
        return self._decoded(self._get(self._url + path), shape)

    def read_pages(self, path: str, shape: type[list[T]]) -> Iterator[T]:
        """`path` has a query already."""
        url = self._url + path
        for _ in range(_MOST_PAGES):
            answer = self._get(url)
            yield from self._decoded(answer, shape)
            # GitLab's number comes first, since behind a proxy its links can name another host.
            if page := answer.headers.get("X-Next-Page"):
                url = f"{self._url}{path}&page={page}"
            elif link := _NEXT_LINK.search(answer.headers.get("Link", "")):
                url = urljoin(answer.url, link[1])
            else:
                return
        raise ForgeError(f"{self._host} lists more than {_MOST_PAGES} pages of comments")

    def write(self, method: str, path: str, body: object = None) -> bool:
        """Tries once. False, after a pause, for a passing failure: only reading tells whether it took effect."""
        encoded = None if body is None else msgspec.json.encode(body)
        return self._attempt(method, self._url + path, encoded) is not None

    def _get(self, url: str) -> _Answer:
        while True:
            if answer := self._attempt("GET", url, None):
                return answer

    def _attempt(self, method: str, url: str, body: bytes | None) -> _Answer | None:
        """None, after a pause, if it is worth another try."""
        failures = self._failures.pop(method, 0)
        pause: float = 2**failures
        try:
            answer = self._exchange(method, url, body)
        except (OSError, HTTPException) as error:
            reason = error.reason if isinstance(error, URLError) else error
            cause = f"{self._host} cannot be reached: {self._quoted(str(reason))}"
            if isinstance(reason, ssl.SSLCertVerificationError):
                raise ForgeError(f"{cause}; SSL_CERT_FILE can name your own authority") from None
        else:
            if answer.status < 300:
                return answer
            cause = f"{self._host} answered HTTP {answer.status}{self._explanation(answer)}"
            if _is_rate_limit(answer):
                pause = _stated_wait(answer.headers) or pause * _UNSTATED_LIMIT_SECONDS
                cause += f", and its rate limit asks for a wait of {pause:.0f} s"
            elif answer.status < 500:
                raise RefusedError(cause, answer.status)
        self._failures[method] = failures + 1
        self._seconds_waited += pause
        if self._failures[method] >= _MOST_FAILURES or self._seconds_waited > _MOST_SECONDS_WAITED:
            raise ForgeError(cause)
        time.sleep(pause)
        return None

    def _exchange(self, method: str, url: str, body: bytes | None) -> _Answer:
        """A redirect, as for a renamed repository, is followed with the same method and body."""
        for _ in range(_MOST_REDIRECTS):
            if origin_of(url) != origin_of(self._url):
                raise ForgeError(f"{self._host} points to {self._quoted(url)}, where its token is not sent")
            request = Request(url, body, self._headers, method=method)
            with self._opener.open(request, timeout=_TIMEOUT_SECONDS) as response:
                answer = _Answer(response.status, response.headers, response.read(), url)
            if answer.status not in (301, 302, 307, 308) or "Location" not in answer.headers:
                return answer
            url = urljoin(url, answer.headers["Location"])
        raise ForgeError(f"{self._host} redirects without end")

    def _decoded(self, answer: _Answer, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(answer.body, type=shape)
        except msgspec.DecodeError as error:
            raise ForgeError(f"{self._host} does not answer as its API should: {error}") from None

    def _explanation(self, answer: _Answer) -> str:
        try:
            fields = msgspec.json.decode(answer.body, type=dict[str, object])
        except msgspec.DecodeError:
            return ""
        said = [str(fields[name]) for name in ("message", "error", "errors") if name in fields]
        return f" ({self._quoted(': '.join(said))})" if said else ""

    def _quoted(self, text: str) -> str:
        return shortened(one_line(text.replace(self._token, "***")), _MESSAGE_LENGTH)


def _is_rate_limit(answer: _Answer) -> bool:
    """GitHub also answers 403 to a token that lacks a permission."""
    is_told = _stated_wait(answer.headers) is not None or b"rate limit" in answer.body.lower()
    return answer.status == 429 or (answer.status == 403 and is_told)


def _stated_wait(headers: Message) -> float | None:
    if (seconds := headers.get("Retry-After", "")).isdecimal():
        return max(float(seconds), 1)
    for prefix in ("X-RateLimit", "RateLimit"):
        reset = headers.get(f"{prefix}-Reset", "")
        if headers.get(f"{prefix}-Remaining") == "0" and reset.isdecimal():
            return max(float(reset) - time.time(), 0) + 1
    return None

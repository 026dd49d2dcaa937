"""Posting JSON to an address that is itself a secret."""

import ssl
import time
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, HTTPSHandler, Request, build_opener

import msgspec

from kernelwatch.monitors.notifiers.channels.channel import TIMEOUT_SECONDS, DeliveryError, file_called

_LONGEST_WAIT_SECONDS = 6 * 3600  # a wrong Retry-After must not silence a channel for days
_MESSAGE_AT_FAULT = (400, 413, 422)
_PASSING = (408, 409, 423, 425, 429)  # and every status from 500 on
# Slack's words for a webhook that takes no message at all, whichever status they come with.
_WEBHOOK_AT_FAULT = """action_prohibited channel_is_archived channel_not_found invalid_token no_active_hooks
    no_service no_service_id no_team posting_to_general_channel_denied team_disabled user_not_found"""


class _NoRedirects(HTTPRedirectHandler):
    """Following one would turn the POST into a GET, and lose the message with a 200."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def checked_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        usable = usable and not parts.username
    except ValueError:
        usable = False
    if not (usable and url.isascii() and url.isprintable() and " " not in url):
        raise DeliveryError("the webhook's address is not a plain http:// or https:// URL")
    return url


def tls_context(ca_file: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        assert ca_file
        raise DeliveryError(
            f"{file_called('ca_file', ca_file)}: not usable as ca_file: {error.strerror}"
        ) from None


def post_json(url: str, body: object, ca_file: Path | None) -> None:
    headers = {"Content-Type": "application/json", "User-Agent": "kernelwatch"}
    request = Request(checked_url(url), msgspec.json.encode(body), headers)
    opener = build_opener(_NoRedirects, HTTPSHandler(context=tls_context(ca_file)))
    # No cause is chained, and no reply is quoted at length: either can repeat the address.
    try:
        opener.open(request, timeout=TIMEOUT_SECONDS).close()
    except HTTPError as error:
        with error:
            raise _refusal(error, _error_word(error, url)) from None
    except (OSError, HTTPException, ValueError) as error:
        cause = error.reason if isinstance(error, URLError) else error
        detail = cause.strerror if isinstance(cause, OSError) and cause.strerror else type(cause).__name__
        raise DeliveryError(f"the server cannot be reached: {detail}") from None


def _refusal(error: HTTPError, word: str) -> DeliveryError:
    cause = f"the server answered HTTP {error.code}" + (f" ({word})" if word else "")
    return DeliveryError(
        cause,
        retry_after=_seconds(error.headers.get("Retry-After")),
        refused=error.code in _MESSAGE_AT_FAULT and word not in _WEBHOOK_AT_FAULT.split(),
        for_good=error.code < 500 and error.code not in _PASSING,
    )


def _error_word(error: HTTPError, url: str) -> str:
    """Slack explains itself in one word, such as `channel_is_archived`."""
    try:
        word = error.read(60).decode(errors="replace").strip()
    except (OSError, HTTPException):
        return ""
    return word if word.replace("_", "").isalpha() and word not in url else ""


def _seconds(retry_after: str | None) -> float | None:
    if not retry_after:
        return None
    try:
        if retry_after.isdecimal():
            return min(int(retry_after), _LONGEST_WAIT_SECONDS)
        wait = parsedate_to_datetime(retry_after).timestamp() - time.time()
    except ValueError:
        return None
    return min(max(wait, 0), _LONGEST_WAIT_SECONDS)

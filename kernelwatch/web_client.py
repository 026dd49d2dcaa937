"""Where a token may be sent, and how."""

import ssl
from ipaddress import ip_address
from urllib.parse import urlsplit
from urllib.request import HTTPHandler, HTTPSHandler, OpenerDirector, ProxyHandler

from kernelwatch.ingest.errors import KernelwatchError


def is_safe_for_a_token(url: str) -> bool:
    """Whether it is a plain address, reached over TLS or on this machine."""
    origin = origin_of(url)
    if origin is None:
        return False
    scheme, host, _ = origin
    try:
        is_loopback = host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        is_loopback = False
    return scheme == "https" or (scheme == "http" and is_loopback)


def origin_of(url: str) -> tuple[str, str, int] | None:
    try:
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return None
    is_plain = url.isascii() and url.isprintable() and " " not in url and "@" not in parts.netloc
    return (parts.scheme, parts.hostname, port) if parts.hostname and is_plain else None


def opener_for(url: str, ca_file: str | None = None) -> OpenerDirector:
    """It follows no redirect, takes no status for an error, and shows a proxy nothing but TLS."""
    opener = OpenerDirector()
    if urlsplit(url).scheme == "http":
        opener.add_handler(HTTPHandler())
        return opener
    context = ssl.create_default_context()
    try:
        if ca_file:
            context.load_verify_locations(ca_file)
    except OSError as error:
        raise KernelwatchError(
            f"{ca_file}: not usable as a certificate authority: {error.strerror}"
        ) from None
    opener.add_handler(ProxyHandler())
    opener.add_handler(HTTPSHandler(context=context))
    return opener

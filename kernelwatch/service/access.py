"""Who may read, gate and upload."""

import hmac
import os
from typing import Literal

from flask import request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, ServiceUnavailable, Unauthorized

from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.monitors.notifiers.channels.channel import DeliveryError, SecretSource
from kernelwatch.service.settings import ServerSettings

Action = Literal["read", "gate", "upload"]


class Access:
    def __init__(self, settings: ServerSettings) -> None:
        """Raises a `KernelwatchError` if the settings ask for a token that is not there."""
        self._is_private = settings.private
        self._full = SecretSource("token", settings.token_env, settings.token_file)
        self._reading = SecretSource("read_token", settings.read_token_env, settings.read_token_file)
        try:
            self.takes_uploads, self.takes_bundles = bool(self._tokens("upload")), bool(self._tokens("gate"))
        except DeliveryError as error:
            raise KernelwatchError(f"server: {error}") from None
        if self._is_private and not self.takes_bundles:
            raise KernelwatchError(f"server.private needs a token, and {self._full} is empty or not set")

    def require(self, action: Action) -> None:
        """Raises an `HTTPException` unless the request in hand may do this."""
        if action == "read" and not self._is_private:
            return
        try:
            tokens = self._tokens(action)
        except DeliveryError:
            raise ServiceUnavailable("the server cannot read its token") from None
        if not tokens:
            raise Forbidden(
                "uploads are off, since the server has no token; set [server] token_env or token_file"
            )
        if not any(hmac.compare_digest(_offered(), token.encode()) for token in tokens):
            # Basic makes a browser ask for it.
            challenge = WWWAuthenticate("basic", {"realm": "Kernelwatch"})
            cause = "the token is wrong" + (", or may not upload" if action == "upload" else "")
            raise Unauthorized(cause, www_authenticate=challenge)

    def _tokens(self, action: Action) -> list[str]:
        """Read each time, so that a file's token can be changed without a restart."""
        sources = [self._full] if action == "upload" else [self._full, self._reading]
        return [own.read() for own in sources if own.file or os.environ.get(own.variable, "").strip()]


def _offered() -> bytes:
    """A bearer token, or the password of any user."""
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip().encode("latin-1")
    return ((request.authorization and request.authorization.password) or "").encode()

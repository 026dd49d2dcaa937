"""Email, as text and HTML."""

import smtplib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from email.message import EmailMessage
from email.utils import formatdate, parseaddr
from typing import Annotated, Literal, Self

from jinja2 import Environment, PackageLoader
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from kernelwatch.ingest.settings import UserPath, VariableName, as_list
from kernelwatch.monitors.evidence.formatting import one_line
from kernelwatch.monitors.notifiers.channels.channel import (
    TIMEOUT_SECONDS,
    Channel,
    DeliveryError,
    SecretSource,
)
from kernelwatch.monitors.notifiers.channels.http import tls_context
from kernelwatch.monitors.notifiers.message import Message

_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_TOO_LARGE = 552  # a server that is told the size says so before it has seen the text


def _checked_address(text: str) -> str:
    if "@" not in parseaddr(text)[1] or not text.isprintable():
        raise ValueError("should be one email address")
    return text


Address = Annotated[str, AfterValidator(_checked_address)]


class Email(Channel):
    kind = "email"

    host: str = Field(min_length=1)
    port: int | None = Field(None, gt=0, lt=65536)
    security: Literal["starttls", "tls", "none"] = "starttls"
    sender: Address = Field(alias="from")
    to: Annotated[list[Address], BeforeValidator(as_list)] = Field(min_length=1)
    username: str | None = None
    password_env: VariableName = "SMTP_PASSWORD"
    password_file: UserPath | None = None

    @model_validator(mode="after")
    def _no_password_in_the_clear(self) -> Self:
        if self.username and self.security == "none":
            raise ValueError(
                'a username needs security = "starttls" or "tls", or the password would travel bare'
            )
        return self

    def check(self) -> None:
        with self._session() as server:
            server.noop()

    def send(self, message: Message, message_id: str) -> None:
        mail = self._mail(message, message_id)
        with self._session() as server:
            refused = server.send_message(mail)
        if refused:
            raise DeliveryError(f"{self.host} refused the recipients {', '.join(refused)}", partly_sent=True)

    @contextmanager
    def _session(self) -> Iterator[smtplib.SMTP]:
        if "/" in self.host or "@" in self.host:  # not quoted: as a URL it may hold the password
            raise DeliveryError("host should be a server's name alone, such as smtp.example.org")
        place = f"{self.host}:{self._port}"
        try:
            with closing(self._connect()) as server:
                if self.security == "starttls":
                    server.starttls(context=tls_context(self.ca_file))
                if self.username:
                    password = SecretSource("password", self.password_env, self.password_file).read()
                    server.login(self.username, password)
                yield server
                with suppress(OSError):
                    server.quit()
        except UnicodeError:
            raise DeliveryError(f"{place} refused the username or password", for_good=True) from None
        except OSError as error:
            raise _failure(place, error) from None

    @property
    def _port(self) -> int:
        return self.port or _PORTS[self.security]

    def _connect(self) -> smtplib.SMTP:
        if self.security == "tls":
            context = tls_context(self.ca_file)
            return smtplib.SMTP_SSL(self.host, self._port, timeout=TIMEOUT_SECONDS, context=context)
        return smtplib.SMTP(self.host, self._port, timeout=TIMEOUT_SECONDS)

    def _mail(self, message: Message, message_id: str) -> EmailMessage:
        mail = EmailMessage()
        # "=?" would start an encoded word, which mail programs decode into anything at all.
        # A plain x keeps most subjects ASCII, and so easy to filter.
        mail["Subject"] = message.title.replace("=?", "= ?").replace("×", "x")
        mail["From"] = self.sender
        mail["To"] = ", ".join(self.to)
        mail["Date"] = formatdate(localtime=True)
        mail["Message-ID"] = f"<{message_id}@kernelwatch.invalid>"
        mail["Auto-Submitted"] = "auto-generated"
        templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
        html = templates.get_template("mail.html").render(message=message)
        mail.set_content(message.as_text(), cte="quoted-printable")
        mail.add_alternative(html, subtype="html", cte="quoted-printable")
        return mail


def _failure(place: str, error: OSError) -> DeliveryError:
    """A reply of 4xx passes, and one of 5xx is for good. It is about the message if it follows its text or size."""
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        replies = error.recipients.items()
        causes = ", ".join(f"{address} ({_reply(*reply)})" for address, reply in replies)
        for_good = all(code >= 500 for _, (code, _) in replies)
        return DeliveryError(f"{place} refused the recipients {causes}", for_good=for_good)
    if not isinstance(error, smtplib.SMTPResponseException):
        return DeliveryError(f"{place}: {error}")
    code = error.smtp_code
    if isinstance(error, smtplib.SMTPAuthenticationError):  # its reply may repeat the password
        cause = (
            "refused the username or password" if code >= 500 else f"cannot check the password now ({code})"
        )
    else:
        cause = f"answered {_reply(code, error.smtp_error)}"
    refused = isinstance(error, smtplib.SMTPDataError) or code == _TOO_LARGE
    return DeliveryError(f"{place} {cause}", refused=refused, for_good=code >= 500)


def _reply(code: int, text: bytes | str) -> str:
    return one_line(f"{code} {text.decode(errors='replace') if isinstance(text, bytes) else text}")

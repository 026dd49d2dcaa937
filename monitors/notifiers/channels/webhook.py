"""Any service that takes JSON."""

from kernelwatch.ingest.settings import UserPath, VariableName
from kernelwatch.monitors.notifiers.channels.channel import Channel, SecretSource
from kernelwatch.monitors.notifiers.channels.http import checked_url, post_json
from kernelwatch.monitors.notifiers.message import Message


class Webhook(Channel):
    kind = "webhook"

    url_env: VariableName = "KERNELWATCH_WEBHOOK_URL"
    url_file: UserPath | None = None

    def _url(self) -> str:
        return checked_url(SecretSource("url", self.url_env, self.url_file).read())

    def check(self) -> None:
        self._url()

    def send(self, message: Message, message_id: str) -> None:
        body = {
            "id": message_id,
            "event": message.event,
            "severity": message.severity,
            "title": message.title,
            "text": message.as_text(),
            "url": message.link and message.link.url,
            "findings": message.findings,
            "incident": message.incident,
        }
        post_json(self._url(), body, self.ca_file)

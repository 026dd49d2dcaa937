"""Slack, through an incoming webhook."""

from typing import Any
from urllib.parse import quote

from kernelwatch.ingest.settings import UserPath, VariableName
from kernelwatch.monitors.notifiers.channels.channel import Channel, SecretSource
from kernelwatch.monitors.notifiers.channels.http import checked_url, post_json
from kernelwatch.monitors.notifiers.message import Link, Message

_TEXT_LIMIT = 3000  # Slack's limit for a section

Block = dict[str, Any]


class Slack(Channel):
    kind = "slack"

    webhook_url_env: VariableName = "SLACK_WEBHOOK_URL"
    webhook_url_file: UserPath | None = None

    def _url(self) -> str:
        return checked_url(SecretSource("webhook_url", self.webhook_url_env, self.webhook_url_file).read())

    def check(self) -> None:
        self._url()

    def send(self, message: Message, message_id: str) -> None:
        post_json(self._url(), payload(message), self.ca_file)


def payload(message: Message) -> Block:
    """Names go in plain text only: mrkdwn has no escape for `_` and `*`, of which kernel names are full."""
    blocks: list[Block] = [{"type": "header", "text": _plain(message.title, 150)}]
    for section in message.sections:
        text = "\n".join([section.heading, *(f"• {line}" for line in section.lines)])
        blocks += [{"type": "divider"}, {"type": "section", "text": _plain(text)}]
        extras = [*map(_link, section.links), *([_plain(section.command)] if section.command else [])]
        blocks += _context(extras)
    footer = [_plain(message.footer)] if message.footer else []
    blocks += _context([*footer, _link(message.link)] if message.link else footer)
    return {"text": _escaped(message.title), "mrkdwn": False, "unfurl_links": False, "blocks": blocks}


def _context(elements: list[Block]) -> list[Block]:
    return [{"type": "context", "elements": elements}] if elements else []


def _plain(text: str, limit: int = _TEXT_LIMIT) -> Block:
    escaped = _escaped(text)
    if len(escaped) > limit:
        escaped = escaped[: limit - 1]
        if "&" in escaped[-4:].rpartition(";")[2]:
            escaped = escaped.rpartition("&")[0]
        escaped += "…"
    return {"type": "plain_text", "text": escaped, "emoji": False}


def _link(link: Link) -> Block:
    url = _escaped(quote(link.url, safe=":/?#@!$&'()*+,;=%[]"))
    if len(url) > _TEXT_LIMIT - 100:
        return _plain(link.label)
    return {"type": "mrkdwn", "text": f"<{url}|{_escaped(link.label)}>", "verbatim": True}


def _escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")

"""Slack, through an incoming webhook."""

import json
import os
from bisect import bisect_left
from collections.abc import Collection
from typing import Any
from urllib.parse import quote

from kernelwatch.ingest.settings import UserPath, VariableName
from kernelwatch.monitors.evidence.formatting import counted
from kernelwatch.monitors.notifiers.channels.channel import Channel, SecretSource
from kernelwatch.monitors.notifiers.channels.http import checked_url, post_json
from kernelwatch.monitors.notifiers.message import Link, Message, Section

_TEXT_LIMIT = 3000  # Slack's limit for a section
_MOST_BLOCKS = 50  # and for a message
_MESSAGE_LIMIT = 12_000  # characters of JSON. Slack documents no such limit, but refuses about 13,200.
_FOOTER_LIMIT = 1500  # leaves a title, a command and a link room within the message's limit
_WHOLE_SECTIONS = (
    2  # usually the breakdown and the worst finding, which are worth more than any later heading
)
_LEADING_LINES = 2  # of a later section: the diagnosis and the revisions

Block = dict[str, Any]
Place = tuple[int, int]  # a section's index, and the index of a line in it, where 0 is its heading


class Slack(Channel):
    kind = "slack"

    webhook_url_env: VariableName = "SLACK_WEBHOOK_URL"
    webhook_url_file: UserPath | None = None
    optional: bool = False

    @property
    def is_off(self) -> bool:
        return self.optional and not (
            self.webhook_url_file or os.environ.get(self.webhook_url_env, "").strip()
        )

    def _source(self) -> SecretSource:
        return SecretSource("webhook_url", self.webhook_url_env, self.webhook_url_file)

    def check(self) -> None:
        checked_url(self._source().read())

    def send(self, message: Message, message_id: str) -> None:
        post_json(self._source().read(), payload(message), self.ca_file)


def payload(message: Message) -> Block:
    """As much of the message as Slack takes. The title, the first command and the link always stay."""
    places = sorted(_places(message), key=_by_importance)

    def fits(dropped: int) -> bool:
        body = _payload(message, places[: len(places) - dropped])
        size = len(json.dumps(body, ensure_ascii=False))
        return size <= _MESSAGE_LIMIT and len(body["blocks"]) <= _MOST_BLOCKS

    dropped = 0 if fits(0) else bisect_left(range(len(places)), True, key=fits)
    return _payload(message, places[: len(places) - dropped])


def _lines(section: Section) -> list[str]:
    return [section.heading, *(f"• {line}" for line in section.lines)]


def _places(message: Message) -> list[Place]:
    """Of the headings, and of the lines that their section has room for."""
    places = []
    for index, section in enumerate(message.sections):
        room = _TEXT_LIMIT + 1
        for number, line in enumerate(_lines(section)):
            room -= len(_escaped(line)) + 1
            if room >= 0 or number == 0:
                places.append((index, number))
    return places


def _by_importance(place: Place) -> tuple[bool, Place]:
    return place[0] >= _WHOLE_SECTIONS and place[1] > _LEADING_LINES, place


def _payload(message: Message, shown: Collection[Place]) -> Block:
    """Names go in plain text only: mrkdwn has no escape for `_` and `*`, of which kernel names are full."""
    shown, left_out = set(shown), 0
    first_command = next((own for own in message.sections if own.command), None)
    blocks: list[Block] = [{"type": "header", "text": _plain(message.title, 150)}]
    for index, section in enumerate(message.sections):
        lines = [line for number, line in enumerate(_lines(section)) if (index, number) in shown]
        left_out += len(section.lines) + 1 - len(lines)
        command = [_plain(section.command)] if section.command else []
        if lines:
            blocks += [{"type": "divider"}, {"type": "section", "text": _plain("\n".join(lines))}]
            blocks += _context([*map(_link, section.links), *command])
        elif section is first_command:
            blocks += _context(command)
    closing = [_plain(f"Left out to fit Slack: {counted(left_out, 'line')}.")] if left_out else []
    closing += [_plain(message.footer, _FOOTER_LIMIT)] if message.footer else []
    blocks += _context([*closing, _link(message.link)] if message.link else closing)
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

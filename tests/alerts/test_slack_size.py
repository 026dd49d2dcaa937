import json
import re

import pytest

from kernelwatch.monitors.notifiers.channels.slack import payload
from kernelwatch.monitors.notifiers.message import Link, Message, section

LINK, COMMAND = Link("Open the report", "https://watch.example.org/#i1"), "kernelwatch ack i1"


def message(sections, lines, name):
    """The command comes last, as it does for an incident in one benchmark."""
    commits = [Link("Commits", "https://forge.example.org/compare/a...b")]
    parts = [
        section(f"heading {n} {name}", [f"line {k} {name}" for k in range(lines)], commits)
        for n in range(sections - 1)
    ]
    parts.append(section(f"heading last {name}", [f"line {k} {name}" for k in range(lines)], command=COMMAND))
    return Message(event="regression", severity="critical", title=name[:150], sections=parts, link=LINK)


def texts(body):
    blocks = body["blocks"][1:]
    return [
        own["text"] for block in blocks for own in block.get("elements") or filter(None, [block.get("text")])
    ]


@pytest.mark.parametrize("name", ["k" * 5000, "<&>" * 2000, '"\\' * 2000, "長" * 5000], ids=range(4))
@pytest.mark.parametrize(("sections", "lines"), [(1, 15), (9, 15), (200, 3)])
def test_a_long_message_keeps_its_command_and_link_and_counts_what_it_left_out(sections, lines, name):
    body = payload(message(sections, lines, name))
    said = texts(body)
    assert len(json.dumps(body, ensure_ascii=False)) <= 12_000 and max(map(len, said)) <= 3000
    assert COMMAND in said and said[-1] == f"<{LINK.url}|Open the report>"
    assert said[0].startswith("heading")
    shown = len(re.findall(r"(?m)^(heading|• line) ", "\n".join(said)))
    assert said[-2] == f"Left out to fit Slack: {sections * (lines + 1) - shown} lines."


def test_many_short_sections_stay_within_fifty_blocks():
    body = payload(message(40, 1, "k"))
    assert 45 < len(body["blocks"]) <= 50 and COMMAND in texts(body)


def test_later_findings_lose_their_last_lines_before_any_is_left_out():
    sections = [text for text in texts(payload(message(9, 14, "k" * 120))) if text.startswith("heading")]
    lines = [text.count("•") for text in sections]
    assert len(lines) == 9 and lines[:2] == [14, 14] and lines[-1] == 2


def test_a_message_that_fits_is_whole():
    said = "\n".join(texts(payload(message(9, 14, "k" * 40))))
    assert said.count("•") == 9 * 14 and "Left out" not in said

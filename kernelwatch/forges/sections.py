"""The comment's text: a section for each benchmark, with what it takes to merge two versions of it."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from urllib.parse import quote, unquote

from kernelwatch.dashboards.comparison import has_passed, shorter_forms
from kernelwatch.forges.rest import ForgeError

_TAG = "<!-- kernelwatch"
_MARKER = f"{_TAG} -->"
_SECTION = re.compile(
    rf"^{_TAG} section=(\S*) pipeline=(\d+) commit=(\w*) edition=(\d+) digest=(\w+) -->\n(.*?)\n{_TAG} end -->$",
    re.MULTILINE | re.DOTALL,
)
_COMMIT_LENGTH = 12


class Push(NamedTuple):
    pipeline: int  # the id of the workflow run or pipeline: higher for a later push, and 0 if unknown
    commit: str

    @classmethod
    def of(cls, pipeline: str, commit: str) -> "Push":
        is_hash = re.fullmatch("[0-9a-f]+", commit)
        return cls(int(pipeline) if pipeline.isdecimal() else 0, commit[:_COMMIT_LENGTH] if is_hash else "")


class Section(NamedTuple):
    name: str
    push: Push
    edition: int  # counts the results of one pipeline, whose jobs can be run again
    digest: str  # of the text before it was shortened
    text: str

    @classmethod
    def of(cls, name: str, markdown: str, push: Push, known: Iterable["Section"]) -> "Section":
        """It outranks the known section of that name, unless that is the same or from a later push."""
        text = markdown.replace("\r", "").replace(_TAG, f"&lt;{_TAG[1:]}").strip()
        digest = hashlib.sha256(text.encode()).hexdigest()[:8]
        for earlier in known:
            if earlier.name == name and push.pipeline in (earlier.push.pipeline, 0):
                push = push._replace(pipeline=earlier.push.pipeline)
                return cls(
                    name,
                    push,
                    earlier.edition + ((earlier.digest, earlier.push) != (digest, push)),
                    digest,
                    text,
                )
        return cls(name, push, 1, digest, text)

    @property
    def rank(self) -> tuple[int, int, str]:
        """Every job takes the same one of two versions for the later."""
        return self.push.pipeline, self.edition, self.digest


def sections_in(body: str) -> list[Section]:
    """Nothing for a comment that only quotes or mentions ours."""
    if not body.startswith(_MARKER):
        return []
    return [
        Section(unquote(name), Push(int(pipeline), commit), int(edition), digest, text.strip())
        for name, pipeline, commit, edition, digest, text in _SECTION.findall(body.replace("\r", ""))
    ]


def merged(sections: Iterable[Section]) -> list[Section]:
    """The latest of each name, and the first of equals."""
    latest: dict[str, Section] = {}
    for section in sections:
        if section.name not in latest or section.rank > latest[section.name].rank:
            latest[section.name] = section
    return list(latest.values())


def holds(body: str, sections: Iterable[Section]) -> bool:
    return {(own.name, own.rank) for own in sections} <= {(own.name, own.rank) for own in sections_in(body)}


def body_of(sections: Sequence[Section], limit: int) -> str:
    """Failures first. To fit, those that passed are shortened from the last one up, and then the others."""
    ordered = sorted(sections, key=lambda own: (has_passed(own.text), own.name))
    newest = max(own.push for own in ordered)
    blocks = [_block(own, newest) for own in ordered]
    cuts = [
        ((not has_passed(own.text), depth, -index), index, form)
        for index, own in enumerate(ordered)
        for depth, form in enumerate(shorter_forms(own.text))
    ]
    cuts.sort(reverse=True)
    while len(body := "\n\n".join([_MARKER, *blocks])) > limit:
        if not cuts:
            raise ForgeError(f"{len(ordered)} sections do not fit in a comment of {limit:,} characters")
        _, index, form = cuts.pop()
        blocks[index] = min(blocks[index], _block(ordered[index]._replace(text=form), newest), key=len)
    return body


def _block(section: Section, newest: Push) -> str:
    name, push = quote(section.name, safe=""), section.push
    fields = (
        f"pipeline={push.pipeline} commit={push.commit} edition={section.edition} digest={section.digest}"
    )
    lines = [f"{_TAG} section={name} {fields} -->", section.text, "", f"{_TAG} end -->"]
    if push.commit:
        age = "" if push.commit == newest.commit else ", **an earlier push**"
        lines += ["", f"<sub>Measured at {push.commit}{age}.</sub>"]
    return "\n".join(lines)

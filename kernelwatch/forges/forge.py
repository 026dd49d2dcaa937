"""Keeping one comment that many jobs write to, through APIs that have no conditional write."""

import random
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import ClassVar, NamedTuple

import msgspec

from kernelwatch.forges.rest import ForgeError, RefusedError, Rest
from kernelwatch.forges.sections import Push, Section, body_of, holds, merged, sections_in
from kernelwatch.web_client import is_safe_for_a_token

# A job that read before our write, and would undo it, has written by then. The spread parts jobs that collide.
SETTLING_SECONDS = (3.0, 5.0)
_MOST_ROUNDS = 30  # some job gets its way in each, and each carries all the sections that it has seen
_MOST_CREATED = 2  # a forge that hides our comments from us must not get a pile of them


class Comment(NamedTuple):
    id: int
    body: str
    url: str
    author: int | None
    is_by_a_person: bool  # False where the forge does not say


class _User(msgspec.Struct):
    id: int


class Forge(ABC):
    API_VARIABLE: ClassVar[str]
    LONGEST_BODY: ClassVar[int]

    rest: Rest
    push: Push
    advice: str  # for a token that is refused

    def keep(self, section: str, markdown: str) -> str:
        """Puts `markdown` in the request's comment, in place of that section's, and returns the comment's URL."""
        try:
            return self._keep(section, markdown)
        except ForgeError as error:
            is_denied = isinstance(error, RefusedError) and error.status in (401, 403, 404)
            advice = f"; {self.advice}" if is_denied else ""
            raise ForgeError(f"the comment could not be kept up to date: {error}{advice}") from None

    def _keep(self, name: str, markdown: str) -> str:
        comments = self._own_comments()
        known = merged(_sections_of(comments))
        known.append(Section.of(name, markdown, self.push, known))
        created = 0
        for _ in range(_MOST_ROUNDS):
            known = merged([*_sections_of(comments), *known])
            if not comments:
                if created == _MOST_CREATED:
                    break
                created += self.create(body_of(known, self.LONGEST_BODY))
            elif len(comments) == 1 and holds(comments[0].body, known):
                return comments[0].url
            else:
                known = self._repair(comments, known)
            time.sleep(random.uniform(*SETTLING_SECONDS))
            comments = self._own_comments()
        raise ForgeError("what is written to it does not stay there")

    def _repair(self, comments: list[Comment], known: list[Section]) -> list[Section]:
        """Gets all sections into the oldest comment, or else deletes the others. Returns all that it has seen."""
        oldest, *others = comments
        try:
            body = self.fetch(oldest.id).body  # the list may have taken long
            known = merged([*sections_in(body), *known])
            if not holds(body, known):
                self.edit(oldest.id, body_of(known, self.LONGEST_BODY))
            else:
                for other in others:
                    self.delete(other.id)
        except RefusedError as error:
            # 404 is for what another job has deleted, and also for what the token may not touch.
            listed = {comment.id for comment in self._own_comments()}
            if error.status != 404 or listed >= {comment.id for comment in comments}:
                raise
        return known

    def _own_comments(self) -> list[Comment]:
        marked = [comment for comment in self.comments() if sections_in(comment.body)]
        return sorted(comment for comment in marked if self._is_own(comment))

    def _is_own(self, comment: Comment) -> bool:
        return not comment.is_by_a_person if self._user is None else comment.author == self._user

    @cached_property
    def _user(self) -> int | None:
        """None for a token that is no user's, such as that of GitHub Actions."""
        with suppress(RefusedError):
            return self.rest.read("user", _User).id
        return None

    @abstractmethod
    def comments(self) -> Iterable[Comment]: ...

    @abstractmethod
    def fetch(self, comment: int) -> Comment: ...

    @abstractmethod
    def create(self, body: str) -> bool:
        """Whether the forge acknowledged it."""

    @abstractmethod
    def edit(self, comment: int, body: str) -> None: ...

    @abstractmethod
    def delete(self, comment: int) -> None: ...


def _sections_of(comments: Iterable[Comment]) -> list[Section]:
    return [section for comment in comments for section in sections_in(comment.body)]


def api_url(environment: Mapping[str, str], variable: str) -> str:
    if not is_safe_for_a_token(environment[variable]):
        raise ForgeError(f"{variable} should be a plain https:// address, since a token is sent to it")
    return environment[variable]


def required(environment: Mapping[str, str], *variables: str, advice: str = "") -> str:
    """The first of them that is set. No error repeats its value."""
    for variable in variables:
        if value := environment.get(variable, "").strip():
            if not (value.isascii() and value.isprintable()) or " " in value:
                raise ForgeError(f"{variable} holds a space or a character that does not belong there")
            return value
    raise ForgeError(f"--comment needs {' or '.join(variables)}" + (f"; {advice}" if advice else ""))

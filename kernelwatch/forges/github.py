"""A pull request's comments on GitHub."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from kernelwatch.forges.forge import Comment, Forge, api_url, required
from kernelwatch.forges.rest import ForgeError, Rest
from kernelwatch.forges.sections import Push
from kernelwatch.ingest.errors import InputError

_PASSING_THE_TOKEN = "give the step `env: {GITHUB_TOKEN: ${{ github.token }}}`"


class _Author(msgspec.Struct):
    id: int | None = None
    type: str = "User"


class _Comment(msgspec.Struct):
    id: int
    body: str = ""
    html_url: str = ""
    user: _Author | None = None  # None for a deleted account

    def plain(self) -> Comment:
        user = self.user or _Author()
        return Comment(self.id, self.body, self.html_url, user.id, is_by_a_person=user.type != "Bot")


class _Head(msgspec.Struct):
    sha: str = ""


class _PullRequest(msgspec.Struct):
    number: int | None = None
    head: _Head = msgspec.field(default_factory=_Head)


class _Event(msgspec.Struct):
    pull_request: _PullRequest = msgspec.field(default_factory=_PullRequest)


class GitHub(Forge):
    API_VARIABLE = "GITHUB_API_URL"
    LONGEST_BODY = 65_536

    advice = (
        "the job needs `permissions: pull-requests: write`, "
        "and a request from a fork or from Dependabot gets a read-only token"
    )

    def __init__(self, environment: Mapping[str, str]) -> None:
        request = _read_event(environment.get("GITHUB_EVENT_PATH")).pull_request
        ref = re.fullmatch(r"refs/pull/(\d+)/\w+", environment.get("GITHUB_REF", ""))
        number = request.number or (ref and ref[1])
        if not number:
            raise ForgeError("--comment needs a pull request: run the workflow `on: pull_request`")
        token = required(environment, "GITHUB_TOKEN", "GH_TOKEN", advice=_PASSING_THE_TOKEN)
        headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}
        self.rest = Rest(api_url(environment, self.API_VARIABLE), token, headers)
        self.push = Push.of(environment.get("GITHUB_RUN_ID", ""), request.head.sha)
        self._issues = f"repos/{required(environment, 'GITHUB_REPOSITORY')}/issues"
        self._comments = f"{self._issues}/{number}/comments"

    def comments(self) -> Iterable[Comment]:
        return map(_Comment.plain, self.rest.read_pages(f"{self._comments}?per_page=100", list[_Comment]))

    def fetch(self, comment: int) -> Comment:
        return self.rest.read(f"{self._issues}/comments/{comment}", _Comment).plain()

    def create(self, body: str) -> bool:
        return self.rest.write("POST", self._comments, {"body": body})

    def edit(self, comment: int, body: str) -> None:
        self.rest.write("PATCH", f"{self._issues}/comments/{comment}", {"body": body})

    def delete(self, comment: int) -> None:
        self.rest.write("DELETE", f"{self._issues}/comments/{comment}")


def _read_event(path: str | None) -> _Event:
    if not path:
        return _Event()
    try:
        return msgspec.json.decode(Path(path).read_bytes(), type=_Event)
    except FileNotFoundError:  # as in a container that was given only the variables
        return _Event()
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(path, f"not usable as GITHUB_EVENT_PATH: {error}") from None

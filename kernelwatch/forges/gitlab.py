"""A merge request's notes on GitLab."""

from collections.abc import Iterable, Mapping
from urllib.parse import quote

import msgspec

from kernelwatch.forges.forge import Comment, Forge, api_url, required
from kernelwatch.forges.rest import Rest
from kernelwatch.forges.sections import Push

_NO_REQUEST = (
    'run the job in a merge request pipeline, with `if: $CI_PIPELINE_SOURCE == "merge_request_event"`'
)


class _Author(msgspec.Struct):
    id: int | None = None


class _Note(msgspec.Struct):
    id: int
    body: str = ""
    author: _Author = msgspec.field(default_factory=_Author)


class GitLab(Forge):
    API_VARIABLE = "CI_API_V4_URL"
    LONGEST_BODY = 1_000_000

    advice = (
        "GITLAB_TOKEN should be an access token with the scope `api` and at least the role Reporter; "
        "CI_JOB_TOKEN cannot write notes, and a fork's pipeline does not get the project's variables"
    )

    def __init__(self, environment: Mapping[str, str]) -> None:
        number = required(environment, "CI_MERGE_REQUEST_IID", advice=_NO_REQUEST)
        project = required(environment, "CI_MERGE_REQUEST_PROJECT_ID", "CI_PROJECT_ID")
        token = required(environment, "GITLAB_TOKEN", advice=self.advice)
        url, ca_file = api_url(environment, self.API_VARIABLE), environment.get("CI_SERVER_TLS_CA_FILE")
        self.rest = Rest(url, token, {"PRIVATE-TOKEN": token}, ca_file)
        # In a merged results pipeline, CI_COMMIT_SHA is a merge that nobody pushed.
        commit = environment.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or environment.get("CI_COMMIT_SHA", "")
        self.push = Push.of(environment.get("CI_PIPELINE_ID", ""), commit)
        self._notes = f"projects/{quote(project, safe='')}/merge_requests/{number}/notes"
        site = environment.get("CI_MERGE_REQUEST_PROJECT_URL") or environment.get("CI_PROJECT_URL")
        self._page = f"{site}/-/merge_requests/{number}" if site else f"!{number}"

    def comments(self) -> Iterable[Comment]:
        # Oldest first, so that a note that comes meanwhile does not shift the pages.
        query = "per_page=100&order_by=created_at&sort=asc"
        return map(self._plain, self.rest.read_pages(f"{self._notes}?{query}", list[_Note]))

    def fetch(self, comment: int) -> Comment:
        return self._plain(self.rest.read(f"{self._notes}/{comment}", _Note))

    def create(self, body: str) -> bool:
        return self.rest.write("POST", self._notes, {"body": body})

    def edit(self, comment: int, body: str) -> None:
        self.rest.write("PUT", f"{self._notes}/{comment}", {"body": body})

    def delete(self, comment: int) -> None:
        self.rest.write("DELETE", f"{self._notes}/{comment}")

    def _plain(self, note: _Note) -> Comment:
        return Comment(
            note.id, note.body, f"{self._page}#note_{note.id}", note.author.id, is_by_a_person=False
        )

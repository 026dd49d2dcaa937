"""Finding the request, rate limits, failures, and where the token goes."""

import time
from itertools import cycle
from pathlib import Path

import pytest

from kernelwatch import KernelwatchError, forges
from tests.alerts.test_messages import tls  # noqa: F401
from tests.support.forges import LOST, TOKEN, MockGitHub, MockGitLab, keep, serving
from tests.support.receivers import free_port

SECONDARY = {"message": "You have exceeded a secondary rate limit."}


def answers(method, *replies):
    """Answers so many requests of that method, and then leaves them to the forge."""
    left = list(replies)
    return lambda call: left.pop(0) if left and call.method == method else None


def refusal(forge):
    with pytest.raises(forges.ForgeError) as caught:
        keep(forge, "a", "text")
    assert TOKEN not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        ([(403, {"retry-after": "7"}, SECONDARY)], [7]),
        ([(429, {"Retry-After": "30"}, b"Retry later\n")], [30]),
        ([(403, MockGitHub.USUAL_HEADERS, SECONDARY)] * 2, [60, 120]),
        ([(429, {}, {"message": {"error": "This endpoint has been requested too many times."}})], [60]),
        ([(502, {}, b"<html>"), (500, {}, None), LOST, (503, {}, None)], [1, 2, 4, 8]),
    ],
)
def test_it_waits_as_long_as_it_is_told_to(forge, waits, method, replies, expected):
    forge.before = answers(method, *replies)
    keep(forge, "a", "text")
    assert waits == expected and "text" in forge.body


@pytest.mark.parametrize(
    ("status", "prefix"), [(403, "x-ratelimit"), (429, "x-ratelimit"), (429, "RateLimit")]
)
def test_a_spent_quota_is_waited_for_only_if_it_is_soon_renewed(forge, waits, monkeypatch, status, prefix):
    now = int(time.time())
    monkeypatch.setattr("kernelwatch.forges.rest.time.time", lambda: now)

    def spent(seconds):
        return status, {f"{prefix}-remaining": "0", f"{prefix}-reset": str(now + seconds)}, {}

    forge.before = answers("GET", spent(1800))
    assert "its rate limit asks for a wait of 1801 s" in refusal(forge) and waits == []
    forge.before = answers("GET", spent(40), spent(-5))
    keep(forge, "a", "text")
    assert waits == [41, 1]


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize(("reply", "expected"), [((503, {}, None), 15), ((403, {}, SECONDARY), 180)])
def test_it_gives_up_within_minutes(forge, waits, method, reply, expected):
    forge.before = answers(method, *[reply] * 100)
    said = refusal(forge)
    assert f"HTTP {reply[0]}" in said and "fork" not in said and sum(waits) == expected


def test_a_limit_between_pages_does_not_start_the_list_again(forge, waits):
    for _ in range(650):
        forge.add("remark")
    replies = cycle([(429, {"Retry-After": "1"}, None), None])
    forge.before = lambda call: next(replies) if call.query else None
    keep(forge, "a", "text")
    assert len(waits) == 14 and "text" in forge.body


@pytest.mark.parametrize("reply", [LOST, (502, {}, None)])
def test_a_write_whose_answer_is_lost_is_not_repeated(forge, reply):
    forge.after = lambda call: reply if call.method != "GET" else None
    keep(forge, "a", "first")
    keep(forge, "a", "second")
    assert forge.writes == ["POST", forge.EDIT] and "second" in forge.body


def test_a_token_that_may_not_write_is_explained_at_once(forge, waits):
    keep(forge, "b", "text")
    forge.is_read_only = True
    said = refusal(forge)
    assert "HTTP 403" in said and "fork" in said and ("pull-requests: write" in said or "scope `api`" in said)
    forge.before = answers(forge.EDIT, (404, {}, {"message": f"no access for {TOKEN}\n"}))
    assert "HTTP 404 (no access for *** )" in refusal(forge)
    assert waits == [] and forge.writes == ["POST", forge.EDIT, forge.EDIT]


def test_an_address_that_is_no_api_or_is_down_is_named(forge):
    forge.before = answers("GET", (200, {}, b"<html>Sign in</html>"))
    assert "does not answer as its API should" in refusal(forge)
    forge.url = f"http://127.0.0.1:{free_port()}"
    assert f"{forge.url[7:]} cannot be reached" in refusal(forge)


def test_a_renamed_repository_is_followed_with_the_same_method(github):
    github.before = lambda call: (
        (301 if call.method == "GET" else 307, {"Location": call.path.replace("/old/", "/kernels/")}, None)
        if "/old/" in call.path
        else None
    )
    forges.from_environment(github.environment() | {"GITHUB_REPOSITORY": "acme/old"}).keep("a", "text")
    assert "text" in github.body


def test_the_token_follows_no_link_or_redirect_elsewhere_and_passes_no_proxy_in_the_clear(forge, monkeypatch):
    with serving(MockGitHub()) as elsewhere:
        monkeypatch.setenv("http_proxy", elsewhere.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        link = f'<{elsewhere.url}/x?page=2>; rel="next"'
        for reply in ((302, {"Location": elsewhere.url}, None), (200, {"Link": link}, [])):
            forge.before = answers("GET", reply)
            assert "where its token is not sent" in refusal(forge)
        forge.before = answers("GET", (200, {"Link": link, "X-Next-Page": "2"}, []))
        keep(forge, "a", "text")
    assert elsewhere.calls == []


def test_a_certificate_is_verified_before_the_token_is_sent(waits, tls):  # noqa: F811
    with serving(MockGitLab(), tls) as forge:
        assert "certificate verify failed" in refusal(forge) and forge.calls == waits == []
        forges.from_environment(forge.environment() | {"CI_SERVER_TLS_CA_FILE": "ca.pem"}).keep("a", "text")
    assert "text" in forge.body


@pytest.mark.parametrize(
    ("mock", "changes", "expected"),
    [
        (MockGitHub, {"GITHUB_API_URL": ""}, "neither GITHUB_API_URL nor CI_API_V4_URL is set"),
        (MockGitHub, {"GITHUB_API_URL": "http://forge.example"}, "should be a plain https://"),
        (MockGitHub, {"GITHUB_API_URL": "http://127.0.0.1.example"}, "should be a plain https://"),
        (MockGitHub, {"GITHUB_API_URL": f"https://me:{TOKEN}@forge.example"}, "should be a plain https://"),
        (MockGitHub, {"GITHUB_TOKEN": ""}, "needs GITHUB_TOKEN or GH_TOKEN"),
        (MockGitHub, {"GITHUB_TOKEN": f"{TOKEN}\nx"}, "GITHUB_TOKEN holds a space or"),
        (MockGitHub, {"GITHUB_REPOSITORY": ""}, "needs GITHUB_REPOSITORY"),
        (
            MockGitHub,
            {"GITHUB_EVENT_PATH": "push.json", "GITHUB_REF": "refs/heads/main"},
            "needs a pull request",
        ),
        (MockGitHub, {"GITHUB_EVENT_PATH": "torn.json"}, "torn.json: not usable as GITHUB_EVENT_PATH"),
        (MockGitLab, {"CI_API_V4_URL": "http://forge.example/api/v4"}, "should be a plain https://"),
        (MockGitLab, {"CI_MERGE_REQUEST_IID": ""}, "merge request pipeline"),
        (MockGitLab, {"GITLAB_TOKEN": ""}, "CI_JOB_TOKEN cannot write notes"),
    ],
)
def test_a_job_that_cannot_comment_is_told_why_before_anything_is_sent(mock, changes, expected):
    Path("push.json").write_text('{"ref": "refs/heads/main"}')
    Path("torn.json").write_text('{"pull_')
    with serving(mock()) as forge, pytest.raises(KernelwatchError, match=expected) as caught:
        forges.from_environment(forge.environment() | changes)
    assert TOKEN not in str(caught.value) and forge.calls == []


@pytest.mark.parametrize(
    "changes",
    [
        {"GITHUB_EVENT_PATH": "absent.json"},
        {"GITHUB_REF": "refs/heads/main"},
        {"GITHUB_TOKEN": "", "GH_TOKEN": f"{TOKEN}\n"},
    ],
)
def test_either_of_githubs_variables_will_do(github, changes):
    forges.from_environment(github.environment() | changes).keep("a", "text")
    assert "text" in github.body

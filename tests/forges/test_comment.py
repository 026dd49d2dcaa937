"""One comment, whichever jobs write to it and in whatever order."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from kernelwatch import forges
from tests.support.forges import BOT, PERSON, keep
from tests.support.histories import MS
from tests.support.markdown import Page
from tests.support.traces import write_stats


def passing(name):
    return f"### {name}: no regression\n\nAll is well with {name}.\n"


def failing(name):
    return f"### {name}: 1 regression\n\nSomething is wrong with {name}.\n"


def headings(forge):
    return Page(forge.body).texts("h3")


def test_sections_share_a_comment_and_are_replaced_in_place_with_failures_first(forge):
    url = keep(forge, "b", passing("b"))
    assert url == forge.link_to(*forge.comments)
    assert keep(forge, "a", passing("a")) == keep(forge, "c", failing("c")) == url
    assert headings(forge) == ["c: 1 regression", "a: no regression", "b: no regression"]
    keep(forge, "c", passing("c"))
    keep(forge, "b", failing("b"))
    assert headings(forge) == ["b: 1 regression", "a: no regression", "c: no regression"]
    assert forge.writes == ["POST", *[forge.EDIT] * 4]
    assert "kernelwatch" not in Page(forge.body).text


def test_the_same_result_is_not_written_again_even_after_an_edit_in_a_browser(forge):
    keep(forge, "a", passing("a"))
    (comment,) = forge.comments.values()
    comment[1] = comment[1].replace("\n", "\r\n")
    keep(forge, "a", passing("a"))
    assert forge.writes == ["POST"]


def test_a_job_of_an_earlier_push_does_not_overwrite_a_later_one(forge):
    keep(forge, "a", passing("a"), pipeline=1000, commit="b" * 40)
    keep(forge, "a", failing("a"), pipeline=999, commit="a" * 40)
    assert forge.writes == ["POST"]
    keep(forge, "slow", passing("slow"), pipeline=999, commit="a" * 40)
    assert Page(forge.body).texts("sub") == [
        "Measured at bbbbbbbbbbbb.",
        "Measured at aaaaaaaaaaaa, an earlier push.",
    ]
    keep(forge, "a", failing("a"), pipeline="", commit="c" * 40)
    assert headings(forge)[0] == "a: 1 regression"


@pytest.mark.parametrize("name", ["a --> b", "ü\n%20 [x] on y", ""])
def test_no_name_or_text_can_pose_as_another_section(forge, name):
    keep(forge, "other", passing("other"))
    posing = forge.body.replace("pipeline=100", "pipeline=999")
    keep(forge, name, f"### first\n\n{posing}")
    keep(forge, name, "### second")
    keep(forge, "other", failing("other"))
    assert sorted(headings(forge)) == ["other: 1 regression", "second"]


@pytest.mark.parametrize("user", [BOT, 555], ids=["app", "personal token"])
def test_nobody_elses_comment_is_touched_whatever_it_quotes(forge, user):
    forge.user = user
    keep(forge, "a", passing("a"))
    ours = forge.comments.popitem()[1][1]
    forge.add(ours, PERSON)
    forge.add(ours, None)
    forge.add("> " + ours.replace("\n", "\n> ") + "\n\nWhy?", user)
    forge.add(ours.splitlines()[0] + " is how its comments begin", user)
    theirs = {number: list(comment) for number, comment in forge.comments.items()}
    assert keep(forge, "a", failing("a")) == keep(forge, "b", failing("b"))
    assert len(forge.comments) == 5 and {number: forge.comments[number] for number in theirs} == theirs


def test_it_is_found_on_a_later_page(forge):
    for number in range(250):
        forge.add(f"remark {number}")
    url = keep(forge, "a", passing("a"))
    for number in range(120):
        forge.add(f"reply {number}")
    forge.calls.clear()
    assert keep(forge, "a", failing("a")) == url
    assert headings(forge) == ["a: 1 regression"]
    assert [call.query.get("page") for call in forge.calls[:4]] == [None, "2", "3", "4"]


def test_a_comment_that_someone_deletes_meanwhile_is_made_again(forge):
    keep(forge, "a", passing("a"))
    forge.before = lambda call: forge.comments.clear() if call.method == forge.EDIT else None
    keep(forge, "b", passing("b"))
    assert headings(forge) == ["a: no regression", "b: no regression"]


def test_a_forge_that_hides_the_comment_gets_no_pile_of_them(forge):
    forge.before = lambda call: (200, {}, []) if call.query else None
    with pytest.raises(forges.ForgeError, match="does not stay there"):
        keep(forge, "a", passing("a"))
    assert len(forge.comments) == 2


@pytest.mark.parametrize("exists", [False, True], ids=["all create it", "all edit it"])
def test_jobs_that_all_read_before_any_writes_end_with_one_whole_comment(forge, monkeypatch, exists):
    """Each job's pause ends once no other is between a read and its write, as the real pause assumes."""
    names = [f"job{number:02}" for number in range(12)]
    if exists:
        keep(forge, "zero", passing("zero"))
    jobs = [forges.from_environment(forge.environment()) for _ in names]
    all_have_read, calm = threading.Barrier(len(names), timeout=60), threading.Condition()
    state = SimpleNamespace(busy=len(names), round=0)

    def hold_the_first_writes(call):
        if call.method != "GET" and state.round == 0:
            all_have_read.wait()

    def rest(*, until_next_round):
        with calm:
            began, state.busy = state.round, state.busy - 1
            if not state.busy:
                state.round, state.busy = began + 1, len(running)
                calm.notify_all()
            assert not until_next_round or calm.wait_for(lambda: state.round > began, 60)

    def work(job, name):
        try:
            return job.keep(name, passing(name))
        finally:
            with calm:
                running.remove(name)
                rest(until_next_round=False)

    running = set(names)
    forge.before = hold_the_first_writes
    monkeypatch.setattr(
        "kernelwatch.forges.forge.time", SimpleNamespace(sleep=lambda _: rest(until_next_round=True))
    )
    with ThreadPoolExecutor(len(names)) as pool:
        urls = set(pool.map(work, jobs, names))
    assert urls == {forge.link_to(*forge.comments)}
    assert headings(forge) == [f"{name}: no regression" for name in [*names, *["zero"] * exists]]


def test_a_section_is_put_back_for_a_job_that_has_ended(forge):
    keep(forge, "a", passing("a"))
    stale = forge.body
    keep(forge, "ended", passing("ended"))

    def undo_once(call):
        if call.method == forge.EDIT:
            forge.after = lambda call: None
            next(iter(forge.comments.values()))[1] = stale

    forge.after = undo_once
    keep(forge, "b", passing("b"))
    assert headings(forge) == ["a: no regression", "b: no regression", "ended: no regression"]


def test_sections_are_shortened_to_fit_and_those_that_passed_go_first(github):
    def long(text):
        return f"{text}\n{'word ' * 400}\n\n<details><summary>Details</summary>\n\n{'row ' * 2000}\n\n</details>\n"

    keep(github, "z", long(failing("z")))
    for number in range(40):
        keep(github, f"b{number:02}", long(passing(f"b{number:02}")))
    page = Page(github.body)
    assert len(page.texts("h3")) == 41 and len(page.texts("details")) == 1
    assert page.text.count("row") == 2000 and page.text.index("row ") < page.text.index("b00")
    assert "All is well with b00" in page.text and "All is well with b39" not in page.text
    assert page.text.count("Shortened to fit") == 40
    github.calls.clear()
    keep(github, "b39", long(passing("b39")))
    assert github.writes == []
    with pytest.raises(forges.ForgeError, match="42 sections do not fit in a comment of 65,536 characters"):
        keep(github, "n" * 60_000, passing("n"))


def test_compare_keeps_its_verdict_whether_or_not_it_can_comment(cli, forge, monkeypatch):
    fast, slow = (write_stats(f"{ms}.stats.csv", {"solve": (5, ms * MS)}) for ms in (10, 20))
    for name in ("GITHUB_API_URL", "CI_API_V4_URL"):
        monkeypatch.delenv(name, raising=False)
    assert (
        "needs a job of GitHub Actions or GitLab CI" in cli("compare", "no", "no", "--comment", expect=2).err
    )
    for name, value in forge.environment().items():
        monkeypatch.setenv(name, value)
    result = cli("compare", fast, slow, "--comment", "--format", "json", expect=1)
    assert result.json() and f"the comment is at {forge.link_to(*forge.comments)}" in result.err
    cli("compare", slow, fast, "--comment", "--benchmark", "other")
    cli("compare", slow, slow, "--comment")
    assert headings(forge) == [
        "20.stats.csv → 20.stats.csv: no regression",
        "other: 20.stats.csv → 10.stats.csv: no regression",
    ]
    cli("compare", fast, "/close now", "--comment", expect=2)
    assert headings(forge)[0] == "default: not judged" and "\n/" not in forge.body
    assert Page(forge.body).texts("p")[0].startswith("/close now: no such file")
    forge.is_read_only = True
    result = cli("compare", fast, slow, "--comment", expect=1)
    assert "1 regression" in result.out and "warning: the comment could not be kept" in result.err
    assert "fork" in result.err
    cli("compare", fast, fast, "--comment")

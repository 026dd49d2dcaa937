"""What the arguments of `try` stand for."""

import pytest

from kernelwatch.collection.trial_commits import Source
from tests.trying.patches import REQUEST, Patches


def source_of(lab):
    collector = lab.site.collector()
    workspace = collector.workspace
    return Source(workspace.record, collector.processes, "app", workspace.config.builds["app"])


def test_each_kind_of_reference(lab):
    repository, start = lab.repositories["app"], lab.tip()
    request = lab.request({"a": 1}, {"a": 2})
    merge_request = lab.request({"a": 3}, ref="refs/merge-requests/7/head")
    branch = lab.request({"a": 4}, ref="refs/heads/user/fix")
    lab.request({"a": 5}, ref="refs/heads/other/user/fix")
    tagged, unnamed = lab.request({"a": 6}, ref="refs/heads/gone"), lab.request({"a": 7}, ref="refs/x/y")
    repository.git("tag", "--annotate", "--message=A release", "v1.0", tagged)
    repository.git("branch", "--delete", "--force", "gone")
    first, second = lab.commits(2)
    source = source_of(lab)
    meant = {
        branch[:8]: (branch, start),
        REQUEST: (request, start),
        "pull/7/head": (request, start),
        "refs/merge-requests/7/head": (merge_request, start),
        "user/fix": (branch, start),
        "v1.0": (tagged, start),
        unnamed: (unnamed, start),
        "main": (second, first),
        "HEAD~1": (first, start),
        f"{second[:7].upper()}^": (first, start),
    }
    found = {reference: source.commit(reference) for reference in meant}
    assert {reference: (commit, source.base_of(commit)) for reference, commit in found.items()} == meant


def test_a_request_that_took_in_main_has_that_as_its_base(lab):
    repository, request = lab.repositories["app"], lab.request({"a": 1})
    [taken_in] = lab.commits(1)
    repository.git("checkout", "-b", "fix", request)
    repository.git("merge", "--no-edit", "main")
    repository.git("checkout", "main")
    lab.commits(1)
    source = source_of(lab)
    assert source.base_of(source.commit("fix")) == taken_in


def test_a_request_that_was_pushed_again_is_read_again(lab):
    first = lab.request({"a": 1})
    assert source_of(lab).commit(REQUEST) == first
    second = lab.request({"a": 2})
    assert source_of(lab).commit(REQUEST) == second


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ("app", "app: should be NAME=REF"),
        ("app=", "app=: should be NAME=REF"),
        ("ap=main", "no build is called 'ap'; did you mean 'app'?"),
        ("app=main bnech", "no job is called 'bnech'; did you mean 'bench'?"),
        ("lib=main bench", "the job bench does not use the build lib"),
        ("lib=main", "no job uses the build lib"),
        ("app=main --runner cpu", "no job uses the build app with that runner and variant"),
        ("app=refs/pull/8/head", "app=refs/pull/8/head: its repository has no branch, tag or ref"),
        ("app=--upload-pack=false", "has no branch, tag or ref '--upload-pack=false'"),
        ("app=ma*", "has no branch, tag or ref 'ma*'"),
        ("app=abcdef12", "has no single commit 'abcdef12' on a branch or tag; give its whole hash"),
        (f"app={'1' * 40}", f"app={'1' * 40}: "),
        ("app=main~5", "has no single commit 'main~5'"),
        ("app=main", "app=main: it is the first commit of main, so give --base"),
        ("app=orphan", "app=orphan: it shares no history with main, so give --base"),
        ("app=orphan --base mian", "--base mian: its repository has no branch, tag or ref 'mian'"),
        ("app=main --base HEAD", "--base HEAD: that is the patch itself"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_queued(cli, site, arguments, error):
    lab = Patches(site, builds=("app", "lib"))
    lab.job("bench", builds=["app"])
    repository = lab.repositories["app"]
    repository.git("branch", "orphan", repository.git("commit-tree", "-m", "Apart", "main^{tree}"))
    assert error in cli("try", *arguments.split(), expect=2).err
    assert site.collector().ledger.tasks.entries() == []


def test_a_repository_that_cannot_be_read_is_named(cli, lab):
    lab.repositories["app"].folder.rename("moved")
    assert "error: builds.app: " in cli("try", "app=main", expect=2).err

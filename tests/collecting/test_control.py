"""Which earlier build a rerun is paired with."""

from kernelwatch.collection.reruns import Occasion, _last_good_commits
from kernelwatch.ingest.run import Group


def test_a_night_that_is_slow_and_still_waiting_is_not_taken_for_the_last_good_one():
    *earlier, latest = (
        {"run_id": commit, "commits": {"app": commit}, "suspects": suspects}
        for commit, suspects in (("c1", []), ("c2", []), ("c3", ["k"]), ("c4", ["k"]))
    )
    assert _last_good_commits(Occasion(Group("bench"), "tonight", [latest], earlier), []) == {"app": "c2"}

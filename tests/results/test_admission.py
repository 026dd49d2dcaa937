"""A run without a trace may come before its group's runs with kernels, and not after one."""

import pytest

from kernelwatch.admission import TracedGroups, require_kernels
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.merging import read_run
from kernelwatch.ingest.run import Group, Provenance
from kernelwatch.intake import Intake, RefusedRunError
from kernelwatch.workspace import Workspace
from tests.figures.test_figures import result
from tests.results.harnesses import Results, entries, write
from tests.support.histories import History
from tests.support.traces import Launch, write_trace

INGEST = ("ingest", "a.json", "--benchmark", "bench", "--runner", "gpu")


def dated(date):
    return read_run([write("a.json", {"context": {"date": date}, "benchmarks": [result(date, 1)]})])


def test_older_results_are_taken_and_later_ones_are_not(cli):
    History().levels(10, 10, 10)  # from 2026-01-01
    write("a.json", entries(solve=3))
    cli(*INGEST, "--time", "2024-01-01")
    for time in ([], ["--time", "2026-01-01"], ["--time", "2026-01-02T12:00"]):
        assert "had kernels at r0 (2026-01-01 00:00 UTC)" in cli(*INGEST, *time, expect=2).err
    cli(*INGEST, "--variant", "bare")


def test_a_later_run_without_a_trace_does_not_open_the_way(cli):
    history = Results().levels(10)
    history.add_paths([write("later.json", entries(solve=3))], day=30)
    write("a.json", entries(solve=4))
    assert "had kernels" in cli(*INGEST, expect=2).err


def test_a_run_that_is_not_sound_bars_nothing(cli):
    history = History()
    history.add(history.kernel("k", 10), wrong_result=True)
    write("a.json", entries(solve=3))
    cli(*INGEST)


def test_a_stored_run_may_be_sent_again(cli):
    write("a.json", entries(solve=3))
    cli(*INGEST)
    History().levels(10)
    assert "already stored" in cli(*INGEST).out


def test_each_run_of_a_load_is_held_to_its_own_date_without_opening_the_store(monkeypatch):
    named, load, loads = Provenance(History().levels(10).group), TracedGroups.load, []
    monkeypatch.setattr(TracedGroups, "load", lambda db: loads.append(db) or load(db))
    intake = Intake(Workspace.load(None, None))
    assert all(intake.add(dated(f"2025-01-0{day}"), named)[1] for day in (1, 2, 3))
    with pytest.raises(RefusedRunError):
        intake.add(dated("2026-06-01"), named)
    assert len(loads) == 1


def test_a_trace_in_the_same_load_counts():
    intake, named = Intake(Workspace.load(None, None)), Provenance(Group("bench"))
    intake.add(dated("2025-01-01"), named)
    traced = read_run([write_trace("1_kernel_trace.csv", [Launch("k", 1000)])])
    intake.add(traced, Provenance(named.group, time=dated("2025-02-01").started_at))
    with pytest.raises(RefusedRunError):
        intake.add(dated("2025-03-01"), named)


def test_a_request_follows_all_runs_whatever_its_date():
    group, run = History().levels(10).group, dated("2020-01-01")
    with Workspace.load(None, None).open() as db:
        require_kernels(db, group._replace(variant="bare"), run)
        with pytest.raises(KernelwatchError, match=r"had kernels at r0.*--variant"):
            require_kernels(db, group, run)

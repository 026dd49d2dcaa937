import inspect
from datetime import UTC, date, datetime
from pathlib import Path

import pytest

import kernelwatch
from kernelwatch import KernelwatchError
from kernelwatch.ingest.run import Group, Provenance
from kernelwatch.workspace import Workspace
from tests.support.traces import Launch, write_trace

TRACE = "kernel_trace.csv"


@pytest.fixture
def store():
    write_trace(TRACE, [Launch("k", 1000)])
    return kernelwatch.Store()


def test_a_time_is_the_same_as_text_a_date_or_on_the_command_line(cli, store):
    times = "2026-03-01", "2026-03-01T01:00+01:00", date(2026, 3, 1), datetime(2026, 3, 1, tzinfo=UTC)
    (run_id,) = {store.ingest(TRACE, benchmark="b", time=time) for time in times}
    assert f"{run_id} already stored" in cli("ingest", TRACE, "--benchmark", "b", "--time", times[0]).out
    store.amend(run_id, time="2026-03-02T09:00+09:00")
    assert store.sql("SELECT started_at::VARCHAR FROM runs").item() == "2026-03-02 00:00:00"


def test_a_whole_number_stands_for_its_digits(store):
    first = store.ingest(TRACE, benchmark="b", variant=256, revision=41, labels={"in": Path("a")}, code=None)
    assert first == store.ingest(TRACE, benchmark="b", variant="256", revision="41", labels={"in": "a"})
    store.ingest(TRACE, benchmark="b", variant=256, revision={"build": 42})
    assert [row["regression"] for row in store.compare(41, 42, variant=256)][:1] == [False]
    assert store.exclude(revision=41) == [first]


def test_a_run_with_numbers_for_labels_keeps_the_id_that_it_was_stored_with(store):
    labels, workspace = {"n": 5, "fast": True}, Workspace(None)
    run_id, _ = workspace.add(workspace.read([Path(TRACE)]), Provenance(Group("b"), labels=labels))
    assert store.ingest(TRACE, benchmark="b", labels=labels) == run_id


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("time", "last night"),
        ("time", 1772323200),
        ("time", datetime.fromisoformat("0001-01-01T00:00+05:00")),
        ("benchmark", None),
        ("runner", ["a"]),
        ("variant", 6.10),
        ("node", "\udc80"),
        ("revision", ["ab", "cd"]),
        ("revision", b"7dbd6cd"),
        ("revision", {"llvm": None}),
        ("labels", "k=v"),
        ("labels", {"k": [1]}),
        ("log", 1),
        ("paths", []),
        ("paths", "a\0b"),
    ],
    ids=ascii,
)
def test_a_wrong_argument_is_refused_by_name_before_anything_is_stored(store, name, value):
    with pytest.raises(KernelwatchError, match=name):
        store.ingest(**{"paths": TRACE, "benchmark": "b", name: value})
    assert not Path(".kernelwatch").exists()


def test_no_run_is_not_taken_for_every_run(store):
    store.ingest(TRACE, benchmark="b")
    with pytest.raises(KernelwatchError, match="runs should be"):
        store.remove(None, benchmark="b")


def test_no_argument_raises_another_error_or_harms_the_store(cli, store):
    run_id = store.ingest(TRACE, benchmark="b")
    chosen = {"runs": run_id}
    calls = {
        kernelwatch.read: {},
        kernelwatch.Store: {},
        store.ingest: {"paths": TRACE, "benchmark": "b"},
        store.compare: {"before": TRACE, "after": TRACE},
        store.sql: {},
        store.findings: {},
        store.exclude: chosen,
        store.remove: chosen,
        store.removed: {},
        store.amend: chosen | {"runner": "other"},
    }
    for function, valid in calls.items():
        for name in inspect.signature(function).parameters.keys() - {"undo", "closed"}:
            for value in (1.5, [[1.5]], {"a": object()}, object(), b"\0"):
                with pytest.raises(KernelwatchError):
                    function(**valid | {name: value})
    cli("doctor")

"""The catalog is a function of the record and the remembered settings, whatever happened on the way."""

import random
import shutil
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import duckdb
import pytest

import kernelwatch
from kernelwatch.triage import Choice, Terms, decide_on_findings
from kernelwatch.workspace import Workspace
from tests.support.histories import History, alerts, brief

STORE, AWAY = Path(".kernelwatch"), Path("away")
CATALOG = STORE / "kernelwatch.duckdb"
PAIR = '[[pair]]\nbenchmark = "bench"\nvariant = "other"\nreference = "default"\n'
ALIAS = '[[alias]]\nkernel = "joined"\nmatch = ["k", "k2"]\n'


def contents():
    """Every table that people can query, after the catalog has caught up."""
    with Workspace(None, STORE).open() as db:
        names = db.column("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'main'")
        return {name: db.rows(f"FROM {name} ORDER BY ALL") for name in names}


def rebuilt():
    """The same from nothing. The catalog that was kept up step by step is put back afterwards."""
    CATALOG.rename("kept")
    try:
        return contents()
    finally:
        Path("kept").replace(CATALOG)


def move(run_ids, source, target):
    target.mkdir(exist_ok=True)
    for run_id in run_ids:
        (source / f"run_id={run_id}").rename(target / f"run_id={run_id}")


def ids_in(folder):
    return sorted(path.name.removeprefix("run_id=") for path in folder.glob("run_id=*"))


class Walk:
    """Things that people do to a store, each chosen and done by chance."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        groups = [("gpu", "default"), ("gpu", "other"), ("elsewhere", "default")]
        self.histories = [History(runner=runner, variant=variant, seed=seed) for runner, variant in groups]
        for history in self.histories:
            history.levels(10, 10, 20)
        self.configure()

    def add(self):
        history, chance = self.chance.choice(self.histories), self.chance
        kernel = history.kernel(chance.choice(["k", "k", "k", "k2"]), chance.choice([10, 20, 20, 40]))
        history.add(kernel, history.kernel("steady", 5), day=chance.choice([None, None, chance.random() * 3]))

    def lose(self):
        stored = ids_in(STORE / "runs")
        whole_group = set(self.chance.choice(self.histories).run_ids).intersection(stored)
        some = self.chance.sample(stored, min(len(stored), 2))
        move(self.chance.choice([some, some[:1], whole_group]), STORE / "runs", AWAY)

    def restore(self):
        away = ids_in(AWAY)
        move(self.chance.choice([away, away[:1]]), AWAY, STORE / "runs")

    def decide(self):
        findings = kernelwatch.Store().findings(closed=True)
        for finding in self.chance.sample(findings, min(len(findings), 1)):
            is_open = finding["status"] in ("open", "acknowledged")
            action = self.chance.choice(["ack", "accept"]) if is_open else "ack"
            decide_on_findings(
                Workspace(None, STORE), action, Choice([finding["id"]]), Terms(), undo=not is_open
            )

    def some_runs(self):
        stored = kernelwatch.Store().sql("SELECT run_id FROM runs ORDER BY 1")["run_id"].to_list()
        return self.chance.sample(stored, min(len(stored), self.chance.choice([1, 1, 2])))

    def exclude(self):
        if run_ids := self.some_runs():
            kernelwatch.Store().exclude(run_ids, undo=self.chance.random() < 1 / 3)

    def configure(self):
        Path("own.toml").write_text(self.chance.choice([PAIR, PAIR + ALIAS, ALIAS]))
        Workspace.load(STORE, Path("own.toml")).refresh()

    def step(self):
        steps = [self.add, self.lose, self.restore, self.decide, self.exclude, self.configure]
        (chosen,) = self.chance.choices(steps, weights=[4, 3, 3, 4, 1, 1])
        chosen()
        return chosen.__name__


class WalkWithRepairs(Walk):
    def remove(self):
        chosen = self.chance.choice(
            [{"runs": self.some_runs()}] * 3 + [{"runner": "else*"}, {"revision": "r2"}]
        )
        kernelwatch.Store().remove(**chosen)

    def amend(self):
        chance = self.chance
        chosen = chance.choice(
            [{"runs": self.some_runs()}] * 2 + [{"from_benchmark": "bench"}, {"from_runner": "gpu"}]
        )
        time = datetime(2026, 1, 1) + timedelta(days=chance.random() * 5)
        names = {"benchmark": "second"}, {"runner": "elsewhere"}, {"variant": "other"}, {"revision": "r1"}
        kernelwatch.Store().amend(**chosen, **chance.choice([*names, {"time": time}]))

    def undo(self):
        store = kernelwatch.Store()
        store.remove(benchmark="*", undo=True) if store.removed() else store.amend(
            from_benchmark="*", undo=True
        )

    def step(self):
        steps = [self.add, self.lose, self.restore, self.decide, self.remove, self.amend, self.undo]
        (chosen,) = self.chance.choices(steps, weights=[3, 1, 1, 4, 2, 5, 3])
        with suppress(kernelwatch.KernelwatchError):  # there may be nothing to repair
            chosen()
        return chosen.__name__


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", [Walk, WalkWithRepairs])
def test_after_any_steps_the_catalog_equals_one_rebuilt_from_nothing(caplog, kind, seed):
    walk, taken, had_findings = kind(seed), [], False
    for _ in range(8):
        for _ in range(2):
            taken.append(walk.step())
            kept = contents()
        assert kept == rebuilt(), taken
        had_findings |= bool(kept["findings"])
    with Workspace(None, STORE).open() as db:
        assert had_findings and db.rows("FROM internal.failures") == []
    assert any(STORE.glob("repairs/*.json")) == (kind is WalkWithRepairs)
    assert "internal error" not in caplog.text


def test_runs_that_were_away_for_a_while_come_back_with_their_finding(cli):
    History(runner="elsewhere").levels(10, 10)
    history = History().levels(10, 10, 20)
    before = contents()
    move(history.run_ids, STORE / "runs", AWAY)
    cli("runs")
    assert cli.sql("SELECT count(DISTINCT run_id) FROM history") == [(2,)]
    move(history.run_ids, AWAY, STORE / "runs")
    assert contents() == before
    assert brief(alerts(cli), "subject", "severity", "status") == [("k", "critical", "open")]


@pytest.mark.parametrize("deleted", range(5))
def test_a_finding_stays_accepted_when_any_one_run_is_deleted(cli, deleted):
    history = History().levels(10, 10, 20, 20, 20)
    (finding,) = alerts(cli)
    cli("accept", finding["id"])
    history.levels(20)
    shutil.rmtree(STORE / "runs" / f"run_id={history.run_ids[deleted]}")
    assert brief(alerts(cli), "id", "status") == [(finding["id"], "accepted")]
    assert cli.sql("SELECT count(DISTINCT run_id) FROM history") == [(5,)]


def test_a_run_that_is_deleted_and_ingested_again_takes_its_new_time(cli):
    History().levels(10, 20)
    again = ["ingest", "runs/gpu/default/0", "--benchmark", "other"]
    run_id = cli(*again).out.split()[0]
    shutil.rmtree(STORE / "runs" / f"run_id={run_id}")
    cli(*again)
    assert contents() == rebuilt()


def test_a_command_without_a_configuration_uses_the_settings_last_given(cli):
    History().levels(10, 10, 20)
    Path("team.toml").write_text(ALIAS + '[notify.slack]\nwebhook_url_env = "PRIVATE"')
    cli("runs", "--config", "team.toml")
    written = CATALOG.stat().st_ino, CATALOG.stat().st_mtime_ns
    assert brief(alerts(cli), "subject") == brief(kernelwatch.Store().findings(), "subject") == [("joined",)]
    assert (CATALOG.stat().st_ino, CATALOG.stat().st_mtime_ns) == written
    with duckdb.connect(CATALOG, read_only=True) as client:
        assert client.sql("SELECT subject FROM findings").fetchall() == [("joined",)]
    CATALOG.unlink()
    assert brief(alerts(cli), "subject") == [("joined",)]
    assert "PRIVATE" not in (STORE / "settings/last.json").read_text()

    Path("team.toml").write_text("[detection]\ncritical_ratio = 3")
    assert "this configuration replaces the settings" in cli("runs", "--config", "team.toml").err
    assert cli("runs", "--config", "team.toml").err == ""
    assert brief(alerts(cli), "subject", "severity") == [("k", "warning")]


def test_remembered_figure_rules_read_later_logs(cli):
    History().levels(10)
    Path("team.toml").write_text(
        '[[figure]]\nname = "solve"\npattern = \'took (\\S+)\'\nunit = "s"\nbetter = "lower"'
    )
    cli("runs", "--config", "team.toml")
    Path("runs/gpu/default/0/out.log").write_text("took 1.5\n")
    cli("ingest", "runs/gpu/default/0", "--benchmark", "other")
    assert cli.sql("SELECT name, value FROM metrics") == [("solve", 1.5)]


@pytest.mark.parametrize("damage", ["{", '{"alias": 5}'])
def test_damaged_remembered_settings_are_named_and_replaced_by_the_next_configuration(cli, damage):
    History().levels(10)
    Path("team.toml").write_text(ALIAS)
    cli("runs", "--config", "team.toml")
    (STORE / "settings/last.json").unlink()
    (STORE / "settings/last.json").write_text(damage)
    assert "settings/last.json: damaged" in cli("runs", expect=2).err
    cli("runs", "--config", "team.toml")
    assert cli.sql("SELECT min(kernel) FROM kernel_stats") == [("joined",)]

"""Settings that apply to nothing, which is what a misspelt name does without a word."""

from collections.abc import Iterator, Sequence
from functools import cache

from kernelwatch.doctor.check import Check
from kernelwatch.ingest.patterns import matches
from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.checkpoints import failures, runs_by_group
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.ingest.store.naming import unaliased_names
from kernelwatch.monitors.measuring.kinds import KERNEL_TIME
from kernelwatch.monitors.measuring.observation import IDLE
from kernelwatch.monitors.notifiers.routes import picked, route_faults, unmatched
from kernelwatch.monitors.settings import Pair
from kernelwatch.workspace import Workspace

_REMEDY = (
    "Correct the patterns, unless that is meant. `kernelwatch runs` and `kernelwatch history` show the names."
)
# What is not watched has no history, so each name is sought where it came from too.
_SUBJECTS = (
    ("subject", "history"),
    ("kernel", "kernel_stats"),
    ("former_name", "kernel_stats"),
    ("name", "metrics"),
    ("direction", "transfers"),
)


def check_rules(workspace: Workspace, db: Database | None) -> Iterator[Check]:
    """Against what is stored or has a job. Before there is either, nothing can be said."""
    known = _Known(workspace, db)
    if not known.groups:
        return
    own = workspace.settings
    by_table = {
        "alias": [known.faults([rule.benchmark], ["*"], "match", rule.match) for rule in own.alias],
        "figure": [unmatched([rule.benchmark], ["*"], known.groups) for rule in own.figure],
        "detection.override": [
            known.faults(rule.benchmark, rule.runner, "kernel", [rule.kernel])
            for rule in own.detection.override
        ],
        "pair": [known.faults_of_pair(pair) for pair in own.pair],
    }
    faults = list(route_faults(workspace.config.notify.channels, known.groups))
    for table, rules in by_table.items():
        faults += [(f"{table}[{number}]", fault) for number, found in enumerate(rules, 1) for fault in found]
    yield from (Check(subject, fault, _REMEDY, is_warning=True) for subject, fault in faults)


class _Known:
    def __init__(self, workspace: Workspace, db: Database | None) -> None:
        self._db = db
        self._runs = runs_by_group(db) if db else {}
        self.groups = self._runs.keys() | workspace.collected_groups().keys()
        for group in failures(db) if db else ():  # whose names may be what failed
            self._runs.pop(group, None)
        self._names = cache(lambda source, group: source(db, self._runs[group]))

    def faults(
        self, benchmarks: Sequence[str], runners: Sequence[str], key: str, patterns: Sequence[str]
    ) -> list[str]:
        """Of a rule whose `key` has these patterns for the names of subjects."""
        if faults := unmatched(benchmarks, runners, self.groups):
            return faults
        chosen = picked(benchmarks, runners, self.groups)
        # What a job has yet to run may have any name.
        if not self._db or chosen - self._runs.keys() or list(patterns) == ["*"]:
            return []
        source = unaliased_names if key == "match" else _subjects
        names = {name for group in chosen for name in self._names(source, group)}
        unused = [own for own in patterns if not any(matches(own, name) for name in names)]
        return [f"{key} '{own}' matches nothing that has run there" for own in unused]

    def faults_of_pair(self, pair: Pair) -> list[str]:
        if faults := self.faults(pair.benchmark, pair.runner, "subject", [pair.subject]):
            return faults
        chosen = picked(pair.benchmark, pair.runner, self.groups)
        variants = sorted({group.variant for group in chosen})
        if missing := [name for name in (pair.variant, pair.reference) if name not in variants]:
            return [f"no variant is called '{name}'; there are: {', '.join(variants)}" for name in missing]
        if not self._db or chosen - self._runs.keys():
            return []
        query = "SELECT DISTINCT benchmark, runner, variant FROM variant_ratios WHERE variant = ? AND reference = ?"
        compared = {Group(*row) for row in self._db.rows(query, pair.variant, pair.reference)}
        return (
            []
            if chosen & compared
            else ["its variants have no runs to compare: they need one runner, GPU and subject"]
        )


def _subjects(db: Database, run_ids: Sequence[str]) -> set[str]:
    chosen = f"run_id IN {listed(run_ids)}"
    query = " UNION ".join(f"SELECT {name} FROM {table} WHERE {chosen}" for name, table in _SUBJECTS)
    return {KERNEL_TIME, IDLE, *filter(None, db.column(query))}

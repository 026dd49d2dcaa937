"""A nightly suite: many benchmarks on several runners, all at the same revisions."""

import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

from kernelwatch.ingest.run import Group, Provenance
from kernelwatch.workspace import Workspace
from tests.support.histories import MS
from tests.support.traces import write_stats


class Suite:
    """The benchmarks b00, b01 and so on each have the kernels `gemm` and `steady`. Night n runs the revision cn."""

    def __init__(self, benchmarks=20, runners=("h100", "mi250x"), variants=("default",), start=None):
        names = [f"b{number:02}" for number in range(benchmarks)]
        self.groups = [
            Group(name, runner, variant) for name in names for runner in runners for variant in variants
        ]
        self.start = start or datetime(2026, 1, 1, tzinfo=UTC)
        self.nights = 0
        self.random = random.Random(1)

    def add(self, group, night, slower=1.0, revisions=None, kernel="gemm", **provenance):
        """Stores one run, in which `kernel` is that many times slower, and returns its id."""
        levels = {"gemm": 40, "steady": 20}
        levels[kernel] *= slower
        kernels = {name: (4, round(ms * MS * self.random.gauss(1, 0.001))) for name, ms in levels.items()}
        workspace = Workspace.load(None, None)
        run = workspace.read([Path(write_stats("suite.stats.csv", kernels))], group.benchmark)
        time = self.start + timedelta(days=night, minutes=self.groups.index(group))
        revisions = {"revision": f"c{night}"} if revisions is None else revisions
        return workspace.add(run, Provenance(group, revisions, **{"time": time, **provenance}))[0]

    def night(self, slower=1.0, where=lambda group: True, after_each=lambda: None, **options):
        """Every group's next run. Those that `where` picks are slower."""
        for group in self.groups:
            self.add(group, self.nights, slower if where(group) else 1.0, **options)
            after_each()
        self.nights += 1
        return self

    def quiet(self, nights):
        for _ in range(nights):
            self.night()
        return self

"""The revision that a request starts from, and the part of a history that leads up to it."""

import os
import threading
from collections.abc import Sequence

import msgspec

from kernelwatch.ingest.collecting.git import git
from kernelwatch.ingest.collecting.processes import CommandError, Processes
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.run import Group
from kernelwatch.lookup import runs_called
from kernelwatch.monitors.measuring.runs import RunInfo

MOST_ANCESTORS = 2000  # a few weeks of a busy project's commits
_SHORTEST_HASH = 7


class Base(msgspec.Struct, frozen=True):
    name: str
    lineage: list[
        str
    ] = []  # its commit and that commit's first-parent ancestors, where a checkout knows them
    fault: str = ""  # why git gave none

    @classmethod
    def named(cls, name: str) -> "Base":
        """With what the checkout in the current folder says of it, if there is one."""
        if not name.strip():
            raise KernelwatchError("the base is empty; name the revision that the request starts from")
        walk = "rev-list", "--first-parent", f"--max-count={MOST_ANCESTORS}", "--end-of-options"
        try:
            return cls(name, git(Processes(os.environ, threading.Event()), *walk, name, "--").split())
        except CommandError as error:
            return cls(name, fault=str(error))

    def __str__(self) -> str:
        return self.lineage[0] if self.lineage else self.name


def runs_up_to(base: Base, group: Group, runs: Sequence[RunInfo]) -> tuple[list[RunInfo], list[RunInfo]]:
    """Takes all runs, in order. Gives the group's runs up to the base, and those of them that are of the base."""
    own = [run for run in runs if run.group == group]
    marks = [run for run in runs if run.is_regular and not run.set_aside]
    own_marks = [run for run in marks if run.group == group]
    if at_base := runs_called(base.name, own_marks):
        return own[: own.index(at_base[-1]) + 1], at_base
    distance, nearest = _nearest(base.lineage, own_marks)
    if nearest:
        return own[: own.index(nearest[-1]) + 1], [] if distance else nearest
    # The group skipped the base, or has no commit of it, so another benchmark's run says when it was current.
    if elsewhere := runs_called(base.name, marks) or _nearest(base.lineage, marks)[1]:
        return [run for run in own if run.started_at <= elsewhere[0].started_at], []
    if base.lineage:
        fault = (
            f"no run is of {base.name} or of the {len(base.lineage) - 1} commits before it in this checkout"
        )
        raise KernelwatchError(f"{fault}; if the checkout is shallow, fetch more of it")
    raise KernelwatchError(
        f"no run has the revision {base.name}, and git does not find it here: {base.fault}"
    )


def is_before(run: RunInfo, base: Base) -> bool:
    """Whether it is known to be of an earlier commit, whenever it ran."""
    return bool(_nearest(base.lineage[1:], [run])[1])


def _nearest(lineage: Sequence[str], runs: Sequence[RunInfo]) -> tuple[int, list[RunInfo]]:
    """The first commit that has runs, as its place in the lineage, and those runs. Their hashes may be short."""
    by_start: dict[str, list[tuple[str, RunInfo]]] = {}
    for run in runs:
        for revision in run.revisions.values():
            by_start.setdefault(revision[:_SHORTEST_HASH], []).append((revision, run))
    for distance, commit in enumerate(lineage):
        alike = by_start.get(commit[:_SHORTEST_HASH], [])
        if found := [run for revision, run in alike if commit.startswith(revision)]:
            return distance, found
    return 0, []

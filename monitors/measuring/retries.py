"""Telling a retry of an older revision, which says nothing of how a benchmark stands, from a rollback."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import timedelta
from itertools import pairwise

from kernelwatch.monitors.evidence.formatting import short_revision
from kernelwatch.monitors.measuring.runs import RunInfo

Revisions = frozenset[tuple[str, str]]

_LASTING_JOBS = 3  # in a row: a job that fails is often retried twice
_LASTING_TIME = timedelta(hours=12)  # reaches the next night's run, but not a retry on the same day
_RETURNS_OF_A_LABEL = 3  # separate ones: few commits are retried so often, and "main" always comes back
_USUAL_REVISIONS = 3  # that must agree before several runs are taken for the repeats of one job
_HASH = re.compile(r"[0-9a-f]{7,64}")


def set_aside(runs: Sequence[RunInfo]) -> dict[str, str]:
    """Takes a group's runs in order, and gives the reason for each that is not to be judged, by its id.

    Those are runs of revisions that others have followed, until going back has lasted. No answer depends on
    a later run.
    """
    seen, reasons = _Revisions(), {}
    for at, run in enumerate(runs):
        if run.revisions and run.is_current and (newer := seen.take(at, run)):
            order = f"{_name(newer, run)} came after {_name(run, newer)}"
            reasons[run.run_id] = (
                f"Set aside as a retry, since {order}. A rollback counts once it has lasted."
            )
    return reasons


def rollbacks(runs: Sequence[RunInfo], retries: Collection[str]) -> set[str]:
    """The ids of the runs with which going back has lasted. `retries` are those that are set aside."""
    regular = [run for run in runs if run.is_regular and run.is_judged]
    return {
        run.run_id
        for previous, run in pairwise(regular)
        if previous.run_id in retries and run.run_id not in retries and run.revisions == previous.revisions
    }


def _name(run: RunInfo, other: RunInfo) -> str:
    """By the revisions in which it differs from the other, where there are several."""
    own = [
        f"{name} {short_revision(revision)}" for name, revision in sorted(_revisions(run) - _revisions(other))
    ]
    return ", ".join(own) if own and len(run.revisions) > 1 else run.name


class _Revisions:
    """The order in which a group has run its revisions."""

    def __init__(self) -> None:
        self._places: dict[Revisions, int] = {}  # of the first run, or of the one at which a rollback lasted
        self._newest: RunInfo | None = None
        self._repeats: list[int] = []  # the number of runs of each that has been the newest
        self._gone_back: list[RunInfo] = []  # the latest runs, if they were all set aside
        self._returns = Counter[Revisions]()

    def take(self, at: int, run: RunInfo) -> RunInfo | None:
        """The run whose revisions have superseded this one's, if it is to be set aside."""
        own, newest = _revisions(run), self._newest
        place = self._places.setdefault(own, at)
        if not run.is_judged:
            return None
        is_old = newest is not None and place < self._places[_revisions(newest)]
        if not run.is_regular:
            return newest if is_old and not self._is_a_label(own) else None
        if is_old:
            if not any(_revisions(other) == own for other in self._gone_back):
                self._returns[own] += 1
            self._gone_back.append(run)
            if self._is_a_label(own):
                self._gone_back = []
                return None
            if not self._has_lasted():
                return newest
            self._places[own] = at
        if newest is None or own != _revisions(newest):
            self._repeats.append(0)
        self._repeats[-1] += 1
        self._newest, self._gone_back = run, []
        return None

    def _is_a_label(self, revisions: Revisions) -> bool:
        """Whether it is a name that is used again for other code, which a hash cannot be."""
        is_fixed = all(_HASH.fullmatch(revision) for _, revision in revisions)
        return self._returns[revisions] >= _RETURNS_OF_A_LABEL and not is_fixed

    def _has_lasted(self) -> bool:
        """One revision needs several jobs or a long time. Several, as when a batch is retried, need both."""
        runs, repeats = self._gone_back, self._repeats[-_USUAL_REVISIONS:]
        before_last_job = (_LASTING_JOBS - 1) * (min(repeats) if len(repeats) == _USUAL_REVISIONS else 1)
        same = [run for run in runs if run.revisions == runs[-1].revisions]
        if len(same) > before_last_job or _is_long(same):
            return True
        return len(runs) > before_last_job and _is_long(runs)


def _is_long(runs: Sequence[RunInfo]) -> bool:
    return runs[-1].started_at - runs[0].started_at >= _LASTING_TIME


def _revisions(run: RunInfo) -> Revisions:
    return frozenset(run.revisions.items())

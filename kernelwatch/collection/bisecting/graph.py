"""The commits between a good and a bad one. They are read from a copy in the store, never from a checkout."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from kernelwatch.ingest.collecting.git import git
from kernelwatch.ingest.collecting.processes import CommandError, Processes
from kernelwatch.ingest.collecting.settings import Build
from kernelwatch.ingest.store.record import Record

_FETCH_SECONDS = 2 * 3600  # a first fetch of LLVM over a slow link


@dataclass(frozen=True)
class Graph:
    subjects: dict[str, str]  # parents come before their children, and the bad commit is last
    parents: dict[str, list[str]]

    def __post_init__(self) -> None:
        if not self.subjects:
            raise CommandError("the bad commit is an ancestor of the good one")

    def ancestry(self) -> dict[str, int]:
        """For each commit, one bit for itself and one for each of its ancestors."""
        bits: dict[str, int] = {}
        for index, commit in enumerate(self.subjects):
            bits[commit] = 1 << index
            for parent in self.parents[commit]:
                bits[commit] |= bits.get(parent, 0)
        return bits


GraphOf = Callable[[str, str, str], Graph]  # takes a build's name, and its good and bad commits


class Suspects:
    """The commits that may still be the first bad one."""

    def __init__(self, graph: Graph) -> None:
        self._bits = graph.ancestry()
        self.bad = next(reversed(self._bits))
        self._left = self._bits[self.bad]

    @property
    def commits(self) -> list[str]:
        return [commit for index, commit in enumerate(self._bits) if self._left >> index & 1]

    def mark(self, commit: str, *, bad: bool) -> None:
        self._left &= self._bits[commit] if bad else ~self._bits[commit]
        self.bad = commit if bad else self.bad

    def next_to_try(self, skipped: Collection[str]) -> str | None:
        """The commit that best halves them. Breakage comes in stretches, so it keeps away from skipped ones."""
        commits = self.commits
        below = {commit: (self._bits[commit] & self._left).bit_count() for commit in commits}
        broken = [below[commit] for commit in commits if commit in skipped]
        wanted_distance = min(2 ** len(broken) // 2, len(commits) // 6)

        def merit(commit: str) -> tuple[int, int]:
            distance = min((abs(below[commit] - other) - 1 for other in broken), default=0)
            return min(distance, wanted_distance), min(below[commit], len(commits) - below[commit])

        untried = [commit for commit in commits if commit != self.bad and commit not in skipped]
        return max(untried, key=merit, default=None)


def full_hash(record: Record, processes: Processes, name: str, build: Build, revision: str) -> str:
    """Of a tag or an abbreviated hash, such as an imported run has."""
    if re.fullmatch(r"[0-9a-f]{40,}", revision):
        return revision
    return _copy_with(record, processes, name, build, revision)("rev-list", "--no-walk", revision).strip()


def _copy_with(
    record: Record, processes: Processes, name: str, build: Build, *ends: str
) -> Callable[..., str]:
    """A way to ask git about the store's copy of the repository, which then has these commits."""
    with record.writing():
        mirror = str(record.files.folder("sources", f"{name}.git"))

    def ask(*arguments: str, timeout: float = 300) -> str:
        return git(processes, f"--git-dir={mirror}", *arguments, timeout=timeout)

    def lacking() -> list[str]:
        return [end for end in ends if not ask("rev-list", "--ignore-missing", "--no-walk", end)]

    ask("init", "--quiet", "--bare", "--shared=umask")
    if lacking():
        branch = f"+refs/heads/{build.branch}:refs/heads/{build.branch}"
        ask("fetch", "--quiet", build.repository, branch, timeout=_FETCH_SECONDS)
    if missing := lacking():
        ask("fetch", "--quiet", build.repository, *missing, timeout=_FETCH_SECONDS)
    return ask


def load_graph(record: Record, processes: Processes, name: str, build: Build, good: str, bad: str) -> Graph:
    ask = _copy_with(record, processes, name, build, good, bad)
    if ask("rev-list", "--max-count=1", f"{bad}..{good}"):
        raise CommandError(
            "the last good commit is no ancestor of the first bad one; was the branch rewritten?"
        )
    listing = ask("rev-list", "--topo-order", "--reverse", "--format=%P%x00%s", f"{good}..{bad}").split("\n")
    subjects, parents = {}, {}
    for heading, details in zip(listing[::2], listing[1::2], strict=False):
        commit, (earlier, subject) = heading.split()[1], details.split("\0", 1)
        subjects[commit], parents[commit] = subject, earlier.split()
    return Graph(subjects, parents)

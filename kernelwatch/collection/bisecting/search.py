"""The search itself. It is worked out afresh from all measurements at each step, which is how it resumes.

It compares only runs that were made back to back, so it does not matter which node each job is given.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from kernelwatch.collection.bisecting.comparison import (
    FEWEST_PAIRS,
    NEARLY,
    SHARE,
    Commits,
    Comparison,
    next_pairs,
    noise_within,
)
from kernelwatch.collection.bisecting.graph import GraphOf, Suspects
from kernelwatch.collection.pairs import PAIRS_IN_A_JOB
from kernelwatch.monitors.evidence.formatting import counted, factor, short_revision
from kernelwatch.monitors.findings.conclusions import Result

Mark = Literal["good", "bad", "skip"]

_ROUNDS = 2  # a machine that misleads two whole searches will mislead a third


class Need(Exception):
    """The search cannot go on until these commits have been compared in one more job."""

    def __init__(self, good: Commits, bad: Commits, so_far: Comparison, fewest: int) -> None:
        self.good, self.bad, self.pairs = dict(good), dict(bad), next_pairs(so_far, fewest)
        self.out_of_reach = so_far.out_of_reach


class Answer(NamedTuple):
    result: Result
    sentence: str
    build: str = ""
    commit: str | None = None
    subject: str | None = None
    across: Comparison | None = None  # what bore out a commit or a range


class _MisledError(Exception):
    """The steps led to a commit that does not bring the slowdown."""


class Search:
    def __init__(
        self,
        good: Commits,
        bad: Commits,
        ratio: float,
        noise: float,
        jobs: Callable[[Commits, Commits], Sequence[Comparison]],
        graph: GraphOf,
        node: str | None = None,
    ) -> None:
        """`jobs` gives those that compared two sets of commits, oldest first. `node` made the last good run."""
        self._ends = self._good, self._bad = dict(good), dict(bad)
        self._ratio, self._noise, self._node = ratio, noise, node
        self._jobs, self._graph = jobs, graph
        self._unused: dict[tuple[str, ...], Iterator[Comparison]] = {}
        self._made: list[Comparison] = []
        self._step, self._fewest = 0.0, FEWEST_PAIRS
        self.progress: list[str] = []
        self.steps = 0  # points judged, apart from the two ends
        self.narrowed_to: str | None = None
        self.is_reproduced = False  # the slowdown shows between the two ends
        self.is_verifying = False  # no step is left, only the test of where they led

    def run(self) -> Answer:
        """Raises a `Need` until there is an answer."""
        for number in range(_ROUNDS):
            self._good, self._bad = self._ends
            self._fewest = FEWEST_PAIRS + number
            try:
                return self._verify_ends() or self._isolate_build() or self._bisect()
            except _MisledError as error:
                why, self.narrowed_to, self.is_verifying = str(error), None, False
                self.progress.append(f"Not borne out: {why}.")
        sentence = (
            f"No commit is named: two searches led to none that explains the slowdown. In the second, {why}."
        )
        return Answer("inconclusive", sentence)

    def _verify_ends(self) -> Answer | None:
        expected = math.log(self._ratio)
        ends = self._compare(self._good, self._bad, expected, PAIRS_IN_A_JOB)
        if why := ends.good_broken or ends.bad_broken:
            end = "last good" if ends.good_broken else "first bad"
            return Answer("inconclusive", f"Not bisected: the {end} build cannot be measured again: {why}")
        measured = f"the first bad build is at {ends} of the last good one"
        self.progress.append(f"Both ends measured: {measured}.")
        self._step, self.is_reproduced = ends.gap, ends.gap >= expected * SHARE
        if self.is_reproduced:
            return None
        on_its_node = [pair.good_cost for pair in ends.pairs if pair.node and pair.node == self._node]
        if on_its_node and math.log(min(on_its_node)) >= expected * SHARE:
            now = f"which is itself at {factor(min(on_its_node))} of its earlier level on {self._node}"
            return Answer(
                "machine", f"Not bisected: {measured}, {now}, so what changed is not in the builds."
            )
        return Answer("inconclusive", f"Not bisected, as the slowdown does not come back: {measured}.")

    def _isolate_build(self) -> Answer | None:
        """Move one build at a time to its bad commit, until the two ends differ in only one."""
        while len(changed := self._changed()) > 1:
            for name in changed:
                probe = self._good | {name: self._bad[name]}
                mark = self._judge(probe, f"only {name} moved")
                if mark != "skip":
                    self._good, self._bad = (self._good, probe) if mark == "bad" else (probe, self._bad)
                    break
            else:
                why = f"{' and '.join(changed)} changed, and none works when moved alone"
                return Answer("inconclusive", f"Not bisected: {why}.")
        return None

    def _bisect(self) -> Answer:
        (name,) = self._changed()
        graph = self._graph(name, self._good[name], self._bad[name])
        suspects, skipped, last_good = Suspects(graph), set[str](), self._good[name]
        while True:
            commits = suspects.commits
            stretch = f"from {short_revision(commits[0])} to {short_revision(suspects.bad)}"
            self.narrowed_to = f"{counted(len(commits), f'{name} commit')}, {stretch}"
            if not (commit := suspects.next_to_try(skipped)):
                break
            mark = self._judge(
                self._good | {name: commit}, f"{name} {short_revision(commit)} ({len(commits)} left)"
            )
            if mark == "skip":
                skipped.add(commit)
            else:
                suspects.mark(commit, bad=mark == "bad")
                last_good = commit if mark == "good" else last_good
        bad, subject = suspects.bad, graph.subjects[suspects.bad]
        if len(commits) > 1:
            others = "the others there fail to build, run or validate"
            answer = Answer("range", f"The first bad commit is one of {self.narrowed_to}; {others}.", name)
            return self._verified(answer, bad, [last_good])
        sentence = f"The first bad commit is {name} {short_revision(bad)}: {subject}"
        return self._verified(
            Answer("culprit", sentence, name, bad, subject), bad, graph.parents[bad] or [last_good]
        )

    def _verified(self, answer: Answer, commit: str, parents: Sequence[str]) -> Answer:
        """The answer, if new runs of the commit and of what came before it explain the step."""
        self.is_verifying, name, comparisons = True, answer.build, []
        for parent in parents:
            sides = self._good | {name: parent}, self._good | {name: commit}
            comparisons.append(self._compare(*sides, self._step, PAIRS_IN_A_JOB))
            if why := comparisons[-1].good_broken or comparisons[-1].bad_broken:
                cannot = "the one that the steps led to cannot be run against its parent"
                return Answer("inconclusive", f"No commit is named, as {cannot}: {why}")
        # A merge is to blame only for what none of its parents has.
        across, whole = min(comparisons, key=lambda own: own.gap), factor(math.exp(self._step))
        is_slower = across.is_slower(noise_within(self._made))
        if across.gap >= self._step * SHARE:
            if is_slower:
                return answer._replace(across=across)
            raise _MisledError(
                f"the runs across the commit that the steps led to scatter too widely, around {across}"
            )
        if is_slower and across.gap >= self._step * NEARLY:
            part = f"only {across} lies across {name} {short_revision(commit)}, where it passes halfway"
            return Answer("inconclusive", f"No single commit explains the slowdown of {whole}: {part}.")
        raise _MisledError(f"the commit that the steps led to is at {across} of its parent, not {whole}")

    def _changed(self) -> list[str]:
        return [name for name in self._good if self._good[name] != self._bad[name]]

    def _judge(self, commits: Commits, what: str) -> Mark:
        against_the_end = self._compare(self._ends[0], commits, self._step, self._fewest, is_step=True)
        self.steps += 1
        if why := against_the_end.bad_broken:
            self.progress.append(f"Step {self.steps}, {what}: skipped, since {why}")
            return "skip"
        mark: Mark = "bad" if against_the_end.gap >= self._step * SHARE else "good"
        self.progress.append(f"Step {self.steps}, {what}: {mark}, {against_the_end}")
        return mark

    def _compare(
        self, good: Commits, bad: Commits, step: float, fewest: int, is_step: bool = False
    ) -> Comparison:
        """Takes as many jobs as it needs. None is used twice, so a fluke cannot bear itself out."""
        key = tuple(side[name] for side in (good, bad) for name in self._good)
        if key not in self._unused:
            self._unused[key] = iter(self._jobs(good, bad))
        so_far, noise = Comparison(), max(self._noise, noise_within(self._made))
        # In a step, the good side has been seen to work, and its failure says nothing of the commit.
        while not (so_far.bad_broken or (so_far.good_broken and not is_step)):
            if so_far.shows(step, noise, fewest) is not None:
                break
            if (job := next(self._unused[key], None)) is None:
                raise Need(good, bad, so_far, fewest)
            so_far += job
        self._made.append(so_far)
        return so_far

"""The search itself. It is worked out afresh from all measurements at each step, which is how it resumes."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from statistics import median_low
from typing import Literal, NamedTuple

from kernelwatch.collection.bisecting.graph import GraphOf, Suspects
from kernelwatch.monitors.detector.noise import scatter
from kernelwatch.monitors.evidence.formatting import counted, factor, short_revision
from kernelwatch.monitors.findings.conclusions import Result

Commits = Mapping[str, str]
Mark = Literal["good", "bad", "skip"]

END_RUNS = 3  # the fewest whose median survives one disturbed run
_FEWEST_RUNS, MOST_RUNS = 2, 7  # at a commit: one run can be a spike, and after seven the median decides
_CLEAR_ERRORS = 3  # standard errors from the threshold, since one wrong step spoils the whole search
_LEAST_NOISE = 0.002  # a few runs that happen to agree do not prove a quieter machine than any measured
_REPRODUCED_SHARE = 0.5  # of the slowdown: with less between the ends, another change is being measured
_NEARLY = 0.2  # of the slowdown: less would repeat runs for a small change's ordinary noise
_MOST_LOST_TRIES = 6  # at one commit: by then the runner is down, not merely restarting


@dataclass
class Trials:
    """All that has been tried at one set of commits."""

    costs: dict[str, float] = field(default_factory=dict)  # by run, relative to the finding's last good run
    tried: int = 0
    faults: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    """Why the runner could not be used, which says nothing about the commits."""

    @property
    def broken(self) -> str | None:
        """Why it cannot be judged. One failure among good runs is let pass."""
        return self.faults[-1] if len(self.faults) > min(len(self.costs), 1) else None

    @property
    def out_of_reach(self) -> str | None:
        return self.lost[-1] if len(self.lost) >= _MOST_LOST_TRIES else None

    @property
    def level(self) -> float:
        """On a logarithmic scale. What disturbs a run makes it slower, hence the lower median."""
        return math.log(median_low(self.costs.values()))

    @property
    def typical_run(self) -> str:
        return min(self.costs, key=lambda run_id: abs(math.log(self.costs[run_id]) - self.level))


class Need(Exception):
    """The search cannot go on until these commits have been run so many more times."""

    def __init__(self, commits: Commits, runs: int) -> None:
        self.commits, self.runs = dict(commits), runs


class Answer(NamedTuple):
    result: Result
    sentence: str
    build: str = ""
    commit: str | None = None
    subject: str | None = None
    ends: tuple[Commits, Commits] | None = None


def runs_to_judge(ratio: float, noise: float) -> int:
    """How many runs put a commit clearly on one side of such a slowdown."""
    return max(math.ceil((2 * _CLEAR_ERRORS * max(noise, _LEAST_NOISE) / math.log(ratio)) ** 2), _FEWEST_RUNS)


def shows_slowdown(good: Trials, bad: Trials, ratio: float, noise: float) -> bool | None:
    """Whether most of the slowdown lies between the two. None while more runs could tell better."""
    runs, gap, expected = min(len(good.costs), len(bad.costs)), bad.level - good.level, math.log(ratio)
    distance = gap - expected * _REPRODUCED_SHARE
    error = _CLEAR_ERRORS * max(noise, _LEAST_NOISE, _scatter_at(good, bad)) * math.sqrt(2 / runs)
    # Either run of a single pair can be a spike, so it must show the whole step, or the old level twice.
    off_by = min(abs(gap - expected), max(abs(good.level), abs(bad.level)))
    is_plausible = runs >= _FEWEST_RUNS or off_by <= expected * _NEARLY
    return distance >= 0 if runs >= MOST_RUNS or (abs(distance) >= error and is_plausible) else None


def _scatter_at(*points: Trials) -> float:
    return scatter([math.log(cost) - point.level for point in points for cost in point.costs.values()])


class Search:
    def __init__(
        self,
        good: Commits,
        bad: Commits,
        ratio: float,
        noise: float,
        trials: Callable[[Commits], Trials],
        graph: GraphOf,
    ) -> None:
        self._good, self._bad = dict(good), dict(bad)
        self._ratio, self._noise = ratio, max(noise, _LEAST_NOISE)
        self._trials, self._graph = trials, graph
        self._threshold = self._gap = 0.0
        self.progress: list[str] = []
        self.steps = 0  # points judged, apart from the two ends
        self.narrowed_to: str | None = None
        self.is_reproduced = False  # the slowdown shows between the two ends

    def run(self) -> Answer:
        """Raises a `Need` until there is an answer."""
        return self._verify_ends() or self._isolate_build() or self._bisect()

    def _verify_ends(self) -> Answer | None:
        expected = math.log(self._ratio)
        for runs in (END_RUNS, MOST_RUNS):
            good, bad = self._measured(self._good, runs), self._measured(self._bad, runs)
            if good.broken or bad.broken:
                end, why = ("last good", good.broken) if good.broken else ("first bad", bad.broken)
                return Answer(
                    "inconclusive", f"Not bisected: the {end} build cannot be measured again: {why}"
                )
            self._gap, self._threshold = bad.level - good.level, (good.level + bad.level) / 2
            noise = max(self._noise, _scatter_at(good, bad))
            if self._gap >= max(expected * _REPRODUCED_SHARE, 2 * _CLEAR_ERRORS * noise / math.sqrt(runs)):
                break
            if abs(self._gap) + _CLEAR_ERRORS * noise < expected * _REPRODUCED_SHARE:
                break
        self._noise = noise
        old, new = (factor(math.exp(end.level)) for end in (good, bad))
        levels = f"the last good build is at {old} and the first bad at {new}"
        self.progress.append(f"Both ends measured: {levels}.")
        self.is_reproduced = self._gap >= expected * _REPRODUCED_SHARE
        if self.is_reproduced:
            return None
        levels += " of the earlier level"
        if good.level >= expected * _REPRODUCED_SHARE:
            return Answer("machine", f"Not bisected: {levels}, so what changed is not in the builds.")
        return Answer("inconclusive", f"Not bisected, as the slowdown does not come back: {levels}.")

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
        suspects, skipped, last_good = Suspects(graph), set[str](), self._good
        while True:
            commits = suspects.commits
            stretch = f"from {short_revision(commits[0])} to {short_revision(suspects.bad)}"
            self.narrowed_to = f"one of {counted(len(commits), f'{name} commit')}, {stretch}"
            if not (commit := suspects.next_to_try(skipped)):
                break
            probe = self._good | {name: commit}
            mark = self._judge(probe, f"{name} {short_revision(commit)} ({len(commits)} left)")
            if mark == "skip":
                skipped.add(commit)
            else:
                suspects.mark(commit, bad=mark == "bad")
                last_good = probe if mark == "good" else last_good
        ends = last_good, self._good | {name: suspects.bad}
        if len(commits) > 1:
            sentence = f"The first bad commit is {self.narrowed_to}; the others there fail to build, run or validate."
            return Answer("range", sentence, name, ends=ends)
        subject = graph.subjects[suspects.bad]
        sentence = f"The first bad commit is {name} {short_revision(suspects.bad)}: {subject}"
        return Answer("culprit", sentence, name, suspects.bad, subject, ends)

    def _changed(self) -> list[str]:
        return [name for name in self._good if self._good[name] != self._bad[name]]

    def _judge(self, commits: Commits, what: str) -> Mark:
        trials = self._measured(commits, _FEWEST_RUNS)
        while not trials.broken and len(trials.costs) < MOST_RUNS and not self._is_clear(trials):
            trials = self._measured(commits, len(trials.costs) + 1)
        self.steps += 1
        if trials.broken:
            self.progress.append(f"Step {self.steps}, {what}: skipped, since {trials.broken}")
            return "skip"
        mark: Mark = "bad" if trials.level > self._threshold else "good"
        measured = f"{factor(math.exp(trials.level))} in {counted(len(trials.costs), 'run')}"
        self.progress.append(f"Step {self.steps}, {what}: {mark}, {measured}")
        return mark

    def _is_clear(self, trials: Trials) -> bool:
        """Far enough from the threshold, with most runs on one side of it, and not slower than the bad end."""
        distance, count = trials.level - self._threshold, len(trials.costs)
        agreeing = sum((math.log(cost) > self._threshold) == (distance > 0) for cost in trials.costs.values())
        error = _CLEAR_ERRORS * self._noise / math.sqrt(count)
        overshoots = distance > self._gap + error and count < 2 * _FEWEST_RUNS
        return abs(distance) >= error and agreeing > count / 2 and not overshoots

    def _measured(self, commits: Commits, runs: int) -> Trials:
        trials = self._trials(commits)
        if not trials.broken and len(trials.costs) < runs:
            raise Need(commits, runs - len(trials.costs))
        return trials

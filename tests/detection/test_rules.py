"""Each rule alone: a step goes in, events come out, and nothing is changed until they are applied."""

from datetime import datetime, timedelta
from itertools import permutations
from types import SimpleNamespace
from typing import get_args

import msgspec
import pytest
from msgspec.structs import replace
from pytest import approx

from kernelwatch.ingest.gpu import Gpu
from kernelwatch.ingest.run import Group
from kernelwatch.monitors.evidence import facts
from kernelwatch.monitors.evidence.facts import Remark
from kernelwatch.monitors.exporter.families import SERIES
from kernelwatch.monitors.findings.state import FindingState
from kernelwatch.monitors.judging import events, judge
from kernelwatch.monitors.judging.acceptance import Acceptance, judge_acceptances
from kernelwatch.monitors.judging.disturbance import follow_widespread, judge_disturbance
from kernelwatch.monitors.judging.endings import judge_endings, judge_other_cohorts
from kernelwatch.monitors.judging.gains import judge_lost_gains
from kernelwatch.monitors.judging.mix import mix_of
from kernelwatch.monitors.judging.portions import follow_portions, judge_departures
from kernelwatch.monitors.judging.series import judge_figures, judge_launches, judge_speeds
from kernelwatch.monitors.judging.signals import detect
from kernelwatch.monitors.judging.state import Cohort, GroupState
from kernelwatch.monitors.judging.step import Step
from kernelwatch.monitors.judging.top_down import judge_kernel_time
from kernelwatch.monitors.measuring.kinds import KINDS, Kind
from kernelwatch.monitors.measuring.meter import Meter
from kernelwatch.monitors.measuring.observation import Figure, KernelTimes, Observation
from kernelwatch.monitors.measuring.size import Size
from kernelwatch.monitors.settings import DetectionSettings

METER = Meter(Group("bench"), DetectionSettings())


def seen(copies=None, torn=False, **kernels):
    """Each kernel is its mean launch in seconds, or that with its launches and its fastest launch."""
    times = {}
    for name, given in kernels.items():
        mean, calls, fastest = (*given, None)[:3] if isinstance(given, tuple) else (given, 10, None)
        times[name] = KernelTimes(0, [(0, 0, calls, mean, fastest or mean, mean)])
    figures = [Figure("transfer", "copies", copies, "s")] if copies else []
    return Observation(sum(own.shapes[0][2] for own in times.values()), 0, torn, times, figures)


def about(at, is_regular=True, revision=None, gpu="gpu"):
    started_at, revisions = datetime(2026, 1, 1) + timedelta(hours=at), {"revision": revision or f"r{at}"}
    given = {"revisions": revisions, "started_at": started_at, "is_regular": is_regular}
    return SimpleNamespace(run_id=str(at), gpu=Gpu(gpu), timing="trace", **given)


class Past:
    """A group's state after some runs, on which one rule can be tried."""

    def __init__(self, *observations):
        self.state, self.at = GroupState(), len(observations)
        for at, observation in enumerate(observations):
            judge.Judge(METER, self.state).step(at, about(at), observation)
        self.cohort = self.state.cohorts[0]

    def step(self, observation):
        run = METER.measure(observation, self.cohort.shape_times)
        return Step(self.at, run, self.cohort, METER.limits, mix=mix_of(run, self.cohort))

    def ask(self, rule, observation, *arguments, detected=True):
        step = detect(self.step(observation)) if detected else self.step(observation)
        before = msgspec.msgpack.encode(self.state)
        returned = list(rule(step, *arguments))
        assert msgspec.msgpack.encode(self.state) == before, "a rule changes nothing"
        return returned


def told(returned):
    """Each event's type, with the subject, change and severity of its finding."""
    return [
        (type(event).__name__, event.finding.subject, event.finding.change, event.finding.severity)
        if hasattr(event, "finding")
        else (type(event).__name__,)
        for event in returned
    ]


USUAL = [seen(a=10, b=5)] * 6


def test_speeds_open_resize_and_close_a_finding():
    assert Past(*USUAL).ask(judge_speeds, seen(a=10, b=5)) == []
    assert told(Past(*USUAL).ask(judge_speeds, seen(a=11, b=5))) == [("Opened", "a", "step", "warning")]
    slow = [*USUAL, seen(a=20, b=5)]
    assert told(Past(*slow).ask(judge_speeds, seen(a=20, b=5))) == [("Resized", "a", "step", "critical")]
    assert told(Past(*slow).ask(judge_speeds, seen(a=10, b=5))) == [("Closed", "a", "step", "critical")]
    (on_top,) = Past(*slow).ask(judge_speeds, seen(a=40, b=5))
    assert (on_top.finding.notes, on_top.finding.size.ratio) == ([Remark.ON_TOP], approx(2))


def test_speeds_remember_a_gain():
    assert told(Past(*USUAL, *[seen(a=5, b=5)] * 2).ask(judge_speeds, seen(a=5, b=5))) == [("Gained",)]


def test_launches_count_unless_all_kernels_have_them_or_they_cost_nothing():
    assert told(Past(*USUAL).ask(judge_launches, seen(a=(10, 20), b=5))) == [
        ("Opened", "a", "launches", "critical")
    ]
    alike = Past(*USUAL).ask(judge_launches, seen(a=(10, 20), b=(5, 20)))
    assert told(alike) == [("Opened", name, "launches", "info") for name in "ab"]
    assert Past(*USUAL).ask(judge_launches, seen(a=(5, 20), b=5)) == []


def test_launches_wait_for_a_young_series_to_repeat_them():
    first, more = seen(a=10, b=5), seen(a=(10, 20), b=5)
    assert told(Past(first).ask(judge_launches, more)) == [("Held",)]
    assert told(Past(first, more).ask(judge_launches, more))[0] == ("Opened", "a", "launches", "critical")
    assert told(Past(first, more).ask(judge_launches, seen(a=(10, 21), b=5))) == [("Held",)]


def test_figures_count_unless_they_follow_the_launches():
    usual = [seen(a=1, copies=1)] * 6
    assert told(Past(*usual).ask(judge_figures, seen(a=1, copies=9))) == [
        ("Opened", "copies", "step", "critical")
    ]
    assert Past(*usual).ask(judge_figures, seen(a=(1, 30), copies=3)) == []


@pytest.mark.parametrize(
    ("latest", "expected"),
    [
        (seen(b=5), []),
        (seen(z=10, b=5), []),
        (seen(z=20, b=5), [("Opened", "z", "replaced", "critical")]),
        (seen(a=10, b=5, z=5), [("Opened", "kernel time", "step", "warning")]),
        (seen(a=10, b=5, z=0.1), []),
        (seen(a=11, b=1), [("Opened", "a", "step", "warning")]),
        (seen(a=(10, 12), b=(5, 6)), []),
    ],
)
def test_kernel_time(latest, expected):
    assert told(Past(*USUAL).ask(judge_kernel_time, latest)) == expected


def test_departures_move_a_finding_to_the_new_name_and_close_that_of_a_kernel_long_gone():
    assert told(Past(*USUAL).ask(judge_departures, seen(b=5))) == [("Opened", "a", "vanished", "info")]
    assert Past(*USUAL).ask(judge_departures, seen(b=5, torn=True)) == []
    slow = [*USUAL, seen(a=20, b=5)]
    assert told(Past(*slow).ask(judge_departures, seen(z=20, b=5))) == [("Moved", "a", "step", "critical")]
    assert Past(*slow, seen(b=5)).ask(judge_departures, seen(b=5)) == []
    (closed,) = Past(*slow, seen(b=5), seen(b=5)).ask(judge_departures, seen(b=5))
    assert (closed.finding.change, closed.resolution) == ("step", "The kernel no longer runs.")


def test_a_portion_is_followed_until_its_time_is_back():
    split = [*USUAL, seen(x=10, y=9, b=5)]
    assert [own[0] for own in told(Past(*split).ask(follow_portions, split[-1]))] == ["Followed", "Resized"]
    assert told(Past(*split).ask(follow_portions, seen(x=5, y=5, b=5))) == [
        ("Closed", "kernel time", "step", "critical")
    ]


def test_endings_close_what_no_series_follows():
    (back,) = Past(*USUAL, seen(b=5)).ask(judge_endings, seen(a=10, b=5))
    assert (back.finding.change, back.resolution) == ("vanished", "The kernel runs again.")
    gone = seen(b=5)
    assert Past(*USUAL, *[gone] * 19).ask(judge_endings, gone) == []
    assert told(Past(*USUAL, *[gone] * 20).ask(judge_endings, gone)) == [("Closed", "a", "vanished", "info")]
    unprinted = [*[seen(a=1, copies=1)] * 6, seen(a=1, copies=9), *[seen(a=1)] * 9]
    assert told(Past(*unprinted).ask(judge_endings, seen(a=1))) == [("Closed", "copies", "step", "critical")]


def test_the_findings_of_a_gpu_that_is_no_longer_used_close():
    past = Past(*USUAL, seen(a=20, b=5))
    elsewhere = replace(past.step(seen(a=1)), cohort=Cohort(gpu=Gpu("other"), timing="trace"))
    assert list(judge_other_cohorts(replace(elsewhere, at=35), past.state.cohorts)) == []
    closed = judge_other_cohorts(replace(elsewhere, at=36), past.state.cohorts)
    assert told(closed) == [("Closed", "a", "step", "critical")]


def three(mean, fastest=1):
    return seen(**dict.fromkeys("abc", (mean, 10, fastest)))


def test_disturbance_needs_the_fastest_launches_to_stay_and_is_raised_on_the_third_occasion():
    def ask(earlier, latest, **run):
        past = Past(*[three(1)] * 6, *earlier)
        return past.ask(judge_disturbance, latest, about(past.at, **run), detected=False)

    assert ask([], three(2, fastest=2)) == []
    assert [bool(event.counted_as) for event in ask([], three(2))] == [True]
    assert told(ask([three(2)] * 2, three(2))) == [("Opened", "all kernels", "widespread", "critical")]
    for repeat in ({"is_regular": False}, {"revision": "r7"}):
        assert [event.counted_as for event in ask([three(2)] * 2, three(2), **repeat)] == [None]


def test_a_widespread_finding_follows_the_kernels_and_covers_them():
    lasting = [*[three(1)] * 6, *[three(2)] * 3]
    (resized,) = Past(*lasting).ask(follow_widespread, three(3), detected=False)
    assert resized.size.ratio == approx(3)
    assert Past(*lasting).ask(judge_speeds, three(4)) == []
    closed = Past(*lasting).ask(follow_widespread, three(1), detected=False)
    assert told(closed) == [("Closed", "all kernels", "widespread", "critical")]


@pytest.mark.parametrize(
    ("ratio", "lasted", "companion_closed", "counts"),
    [
        (2, 5, None, True),
        (2, 4, None, False),
        (1.05, 5, None, True),
        (2, 9, 19, False),
        (2, 9, 18, True),
        (2, 9, 21, True),
    ],
)
def test_a_lost_gain_counts_if_it_had_lasted(ratio, lasted, companion_closed, counts):
    def finding(first_bad, **details):
        place = {"last_good": first_bad - 1, "first_bad": first_bad, "raised": first_bad}
        return FindingState(
            kind="kernel",
            subject="a",
            change="step",
            size=Size(1, ratio, ratio, "warning"),
            **place,
            **details,
        )

    closed = [finding(10, closed=companion_closed)] if companion_closed else []
    (noted,) = judge_lost_gains([finding(10 + lasted, undoes=10), finding(10 + lasted)], closed)
    assert (noted.fact, noted.is_note) == (facts.LostGain(lasted, counts), not counts)


def test_an_acceptance_takes_the_finding_that_spans_its_run_when_it_was_decided():
    state = Past(*USUAL, seen(a=20, b=5), seen(a=40, b=5)).state

    def taken(subject, bad, decided, at):
        accepted = judge_acceptances(state, [Acceptance("kernel", subject, "time", bad, decided)], at)
        return [event.finding.first_bad for event in accepted]

    assert (taken("a", 6, 7, at=7), taken("a", 7, 7, at=7)) == ([6], [7])
    assert taken("b", 7, 7, at=7) == taken("a", 7, 8, at=7) == taken("a", 5, 7, at=7) == []


def test_the_order_of_the_rules_in_a_list_changes_nothing(monkeypatch):
    history = [
        *[seen(a=10, b=5, c=3, copies=9)] * 6,
        *[seen(a=(20, 20), b=5, copies=90)] * 2,
        seen(z=(20, 20), b=5, c=3, copies=90),
        *[seen(z=(10, 10), b=9, copies=9)] * 4,
    ]
    outcomes = set()
    for series_rules in permutations(judge.SERIES_RULES):
        for run_rules in permutations(judge.RUN_RULES):
            monkeypatch.setattr(judge, "SERIES_RULES", series_rules)
            monkeypatch.setattr(judge, "RUN_RULES", run_rules)
            outcomes.add(frozenset(map(msgspec.msgpack.encode, Past(*history).state.findings())))
    assert [len(findings) >= 5 for findings in outcomes] == [True]


def test_applying_a_closing_twice_closes_once():
    past = Past(*USUAL, seen(a=20, b=5))
    events.apply(past.ask(judge_speeds, seen(a=10, b=5)) * 2, past.state, past.at)
    assert [finding.closed for finding in past.state.findings()] == [past.at]


def test_every_kind_has_its_traits_and_its_metrics():
    assert set(get_args(Kind)) == KINDS.keys() == SERIES.keys()

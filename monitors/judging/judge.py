"""The judge of one group: it takes each run to the rules, and applies the events that they return."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple
from functools import partial

from kernelwatch.ingest.gpu import Gpu
from kernelwatch.monitors.evidence.formatting import counted
from kernelwatch.monitors.judging.acceptance import Acceptance, judge_acceptances
from kernelwatch.monitors.judging.disturbance import ALL_KERNELS, follow_widespread, judge_disturbance
from kernelwatch.monitors.judging.endings import close_all, judge_endings, judge_other_cohorts
from kernelwatch.monitors.judging.events import Disturbed, Event, Opened, apply
from kernelwatch.monitors.judging.gains import judge_lost_gains, judge_parents_gains
from kernelwatch.monitors.judging.mix import mix_of
from kernelwatch.monitors.judging.outcome import Outcome, Point, points, remember_slowdowns, suspects
from kernelwatch.monitors.judging.portions import follow_portions, judge_departures
from kernelwatch.monitors.judging.series import judge_figures, judge_new_transfers
from kernelwatch.monitors.judging.signals import detect
from kernelwatch.monitors.judging.state import Cohort, GroupState, Series
from kernelwatch.monitors.judging.step import Step
from kernelwatch.monitors.judging.top_down import judge_kernel_time
from kernelwatch.monitors.measuring.meter import Meter
from kernelwatch.monitors.measuring.observation import Figure, Observation
from kernelwatch.monitors.measuring.runs import RunInfo
from kernelwatch.monitors.measuring.units import continuing

Rule = Callable[[Step], Iterable[Event]]

# The rules of one list all see the same state, so their order is free. `compare` uses both lists too.
SERIES_RULES: Sequence[Rule] = (judge_kernel_time, judge_figures, judge_new_transfers, judge_parents_gains)
RUN_RULES: Sequence[Rule] = (follow_portions, judge_departures, judge_endings)

_FORGOTTEN_RUNS = 200  # without a kernel, which bounds the state where names never repeat
_WAYS_OF_TIMING = {
    "trace": "a plain trace",
    "counters": "counter collection",
    "ncu": "Nsight Compute",
    "none": "a run without a profiler",
}


class Judge:
    def __init__(self, meter: Meter, state: GroupState, acceptances: Sequence[Acceptance] = ()) -> None:
        self._meter, self._state, self._acceptances = meter, state, acceptances

    def step(self, at: int, run: RunInfo, observation: Observation | None) -> tuple[Outcome, list[Point]]:
        """Takes the group's next run, with no observation if it is not to be judged, and updates the state."""
        if observation is None:
            self._accept(at, [])
            return Outcome(run.run_id), []
        cohort, note = self._cohort_of(run)
        observation, on_units = self._in_known_units(at, observation, cohort)
        note = note or on_units
        measured = self._meter.measure(observation, cohort.shape_times)
        step = Step(at, measured, cohort, self._meter.limits, self._state.closed, mix_of(measured, cohort))
        # Some run must start the baselines, or a process that is always there would keep them empty.
        starts_in_company = not cohort.runs and bool(observation.neighbours)
        # A rerun only adds evidence on what is in doubt, unless it stands in for a disturbed run.
        is_whole = run.is_regular or bool(cohort.disturbed) or not cohort.runs
        disturbance = partial(judge_disturbance, run=run, neighbours=observation.neighbours or ())
        events = self._apply(step, [disturbance, *([follow_widespread] * is_whole)])
        is_disturbed = any(isinstance(event, Disturbed) for event in events)
        if not is_disturbed:
            step = detect(step, None if is_whole else partial(_is_in_doubt, cohort))
            events += self._apply(step, SERIES_RULES)
        if is_whole and not is_disturbed:
            other_cohorts = partial(judge_other_cohorts, cohorts=self._state.cohorts)
            events += self._apply(step, [*RUN_RULES, other_cohorts])
            self._learn(step, observation)
        elif not is_disturbed:
            events += self._apply(step, [partial(follow_portions, raised_since=cohort.latest)])
        opened = [event.finding for event in events if isinstance(event, Opened)]
        apply(list(judge_lost_gains(opened, self._state.closed)), self._state, at)
        self._accept(at, events)
        remember_slowdowns(step)
        in_doubt = [ALL_KERNELS] if is_disturbed else list(suspects(step, opened))
        if any(isinstance(event, Disturbed) and event.harmless for event in events):
            in_doubt = []
        history = list(points(step, run.run_id)) if is_whole else []
        return Outcome(run.run_id, is_disturbed or starts_in_company, note, in_doubt), history

    def expect_rollback(self) -> None:
        """A slowdown that ends by going back was the code's. As a spike, it would hide that code's return."""
        for cohort in self._state.cohorts:
            for series in (*cohort.holders(), *cohort.parents.values()):
                if isinstance(series, Series):
                    series.detector.rule_out_spike()

    def _apply(self, step: Step, rules: Iterable[Rule]) -> list[Event]:
        events = [event for rule in rules for event in rule(step)]
        apply(events, self._state, step.at)
        return events

    def _accept(self, at: int, events: Iterable[Event]) -> None:
        if any(own.decided == at for own in self._acceptances) or any(isinstance(e, Opened) for e in events):
            apply(list(judge_acceptances(self._state, self._acceptances, at)), self._state, at)

    def _learn(self, step: Step, observation: Observation) -> None:
        cohort = step.cohort
        self._meter.learn(observation, step.run, cohort.shape_times)
        cohort.learn(step.at, step.run, step.mix)
        if observation.neighbours is not None:
            cohort.neighbours = dict.fromkeys(observation.neighbours, 0)
        for name in cohort.kernels.keys() - step.run.speeds.keys():
            series = cohort.kernels[name]
            if step.at - series.last_seen >= _FORGOTTEN_RUNS and not any(own.open for own in series.holders):
                del cohort.kernels[name], cohort.shape_times[name]
        for key in cohort.parents.keys() - cohort.window.seconds.keys():
            del cohort.parents[key]

    def _in_known_units(self, at: int, run: Observation, cohort: Cohort) -> tuple[Observation, str | None]:
        """A figure that now measures something else starts afresh, with a note."""
        run, unlike = continuing(run, lambda key: cohort.figures[key].last if key in cohort.figures else None)
        if not unlike:
            return run, None
        ended = [cohort.figures.pop(figure.key) for figure in unlike]
        apply(list(close_all(ended, "It is now measured in another way.")), self._state, at)
        now, before = (_way_of_measuring(own) for own in (unlike[0], ended[0].last) if own)
        others = f" and {counted(len(unlike) - 1, 'other figure')}" if unlike[1:] else ""
        return (
            run,
            f"A new baseline starts here for {unlike[0].subject}{others}: it is {now}, and was {before}.",
        )

    def _cohort_of(self, run: RunInfo) -> tuple[Cohort, str | None]:
        """The latest that the run fits into, or else a new one and a note on why."""
        cohorts = sorted(self._state.cohorts, key=lambda cohort: -cohort.latest)
        for cohort in cohorts:
            if cohort.timing == run.timing and not cohort.gpu.differs_from(run.gpu):
                known = zip(astuple(cohort.gpu), astuple(run.gpu), strict=True)
                cohort.gpu = Gpu(*(earlier or now for earlier, now in known))
                return cohort, None
        self._state.cohorts.append(Cohort(gpu=run.gpu, timing=run.timing))
        note = f"A new baseline starts here: {_difference(cohorts[0], run)}." if cohorts else None
        return self._state.cohorts[-1], note


def _is_in_doubt(cohort: Cohort, series: Series) -> bool:
    is_slow = series.detector.suspect or series.detector.is_held
    return is_slow or any(finding.raised >= cohort.latest for finding in series.open)


def _way_of_measuring(figure: Figure) -> str:
    unit = f"in {figure.unit}" if figure.unit else "without a unit"
    return f"{unit} ({'higher' if figure.higher_is_better else 'lower'} is better)"


def _difference(cohort: Cohort, run: RunInfo) -> str:
    if cohort.timing != run.timing:
        return f"these times come from {_WAYS_OF_TIMING[run.timing]}, the earlier from {_WAYS_OF_TIMING[cohort.timing]}"
    if str(cohort.gpu) == str(run.gpu):
        return f"the {run.gpu} has {run.gpu.compute_units} compute units, and had {cohort.gpu.compute_units}"
    return f"the GPU is {run.gpu}, and was {cohort.gpu}"

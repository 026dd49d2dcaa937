"""One step of judging: a run goes in; cases open and close, and each series gains a point."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

import msgspec

from kernelwatch.ingest.gpu import Gpu
from kernelwatch.monitors.findings.finding import Kind
from kernelwatch.monitors.judging import disturbance
from kernelwatch.monitors.judging.absence import Absences, close_what_is_no_longer_measured
from kernelwatch.monitors.judging.acceptance import Acceptance, accept
from kernelwatch.monitors.judging.figures import gauge_of, judge_figure
from kernelwatch.monitors.judging.launches import all_scaled_alike, judge_launches
from kernelwatch.monitors.judging.lifecycle import Docket, Gauge
from kernelwatch.monitors.judging.state import (
    Cohort,
    FigureSeries,
    GroupState,
    KernelSeries,
    Series,
    figure_key,
)
from kernelwatch.monitors.measuring.impact import Impact
from kernelwatch.monitors.measuring.observation import Figure, Observation
from kernelwatch.monitors.measuring.runs import RunInfo
from kernelwatch.monitors.measuring.speed import Speed
from kernelwatch.monitors.settings import DetectionSettings

_WAYS_OF_TIMING = {"trace": "a plain trace", "counters": "counter collection", "ncu": "Nsight Compute"}


class Point(msgspec.Struct, gc=False):
    """A row of `history`."""

    run_id: str
    kind: Kind
    subject: str
    value: float
    baseline: float
    ratio: float
    unit: str
    speed_index: float | None = None


@dataclass
class Outcome:
    points: list[Point] = field(default_factory=list)
    disturbed: bool = False
    note: str | None = None
    suspects: list[str] = field(default_factory=list)
    """Subjects on which a rerun would shed light."""


class Judge:
    def __init__(self, benchmark: str, settings: DetectionSettings, state: GroupState) -> None:
        self.state = state
        self._settings = settings
        self._limits = cache(partial(settings.limits, benchmark))
        self._kernel_limits = cache(partial(settings.limits, benchmark, "kernel"))

    def step(
        self, at: int, run: RunInfo, observation: Observation | None, acceptances: Sequence[Acceptance] = ()
    ) -> Outcome:
        """A run that is not judged has no observation."""
        outcome = Outcome()
        if observation is None:
            accept(self.state, acceptances, at)
            return outcome
        cohort = self._cohort(run, outcome)
        for name in observation.kernels.keys() - cohort.kernels.keys():
            cohort.kernels[name] = KernelSeries()
        kernels = cohort.kernels
        measures = {
            name: kernels[name].shape_times.measure(times.shapes)
            for name, times in observation.kernels.items()
        }
        seconds = [measure.seconds for measure in measures.values()]
        docket = Docket(self.state.cases, at, Impact.of(seconds, observation, self._settings.min_share))
        figures = [figure for figure in observation.figures if self._is_watched(figure)]

        # A rerun only adds evidence on what is in doubt, unless it stands in for a disturbed run.
        only_doubts = run.purpose == "confirmation" and not cohort.disturbed and cohort.runs > 0
        if self._is_disturbed(cohort, docket, run, observation, measures):
            outcome.disturbed, outcome.suspects = True, [disturbance.ALL_KERNELS]
        elif only_doubts:
            doubted = {n: m for n, m in measures.items() if self._is_in_doubt(kernels[n], cohort)}
            self._judge_kernels(cohort, docket, observation, doubted, regular=False)
            in_doubt = [
                f for f in figures if self._is_in_doubt(cohort.figures.get(figure_key(*f[:2])), cohort)
            ]
            self._judge_figures(cohort, docket, observation, in_doubt)
        else:
            arrivals = [name for name in measures if kernels[name].last_seen != cohort.latest]
            disturbance.follow_widespread(cohort, docket, measures, self._kernel_limits)
            self._judge_kernels(cohort, docket, observation, measures, regular=True)
            self._judge_figures(cohort, docket, observation, figures)
            cut_short = run.rejected_rows and observation.launches < cohort.launches
            if cohort.runs and not cut_short:
                Absences(cohort, docket, measures, self._kernel_limits).judge(arrivals)
            cohort.runs, cohort.latest, cohort.disturbed = cohort.runs + 1, at, []
            cohort.launches, cohort.kernel_seconds = observation.launches, docket.impact.kernel_seconds
            close_what_is_no_longer_measured(self.state, cohort, docket)
        docket.quieten_returns()
        accept(self.state, acceptances, at)
        if not only_doubts:
            outcome.points = self._points(cohort, docket, run, measures, figures)
        if not outcome.disturbed:
            outcome.suspects = self._suspects(cohort, docket, measures, figures)
        for name in [name for name in measures if not kernels[name].detector.points]:
            del kernels[name]
        return outcome

    def _cohort(self, run: RunInfo, outcome: Outcome) -> Cohort:
        cohorts = sorted(self.state.cohorts, key=lambda cohort: -cohort.latest)
        for cohort in cohorts:
            if cohort.timing == run.timing and not cohort.gpu.differs_from(run.gpu):
                known, seen = cohort.gpu, run.gpu
                cohort.gpu = Gpu(
                    known.name or seen.name,
                    known.arch or seen.arch,
                    known.compute_units or seen.compute_units,
                )
                return cohort
        if cohorts:
            outcome.note = f"A new baseline starts here: {_difference(cohorts[0], run)}."
        self.state.cohorts.append(Cohort(gpu=run.gpu, timing=run.timing))
        return self.state.cohorts[-1]

    def _is_watched(self, figure: Figure) -> bool:
        watch = self._limits(figure.kind, figure.subject).watch
        return figure.watched if watch is None else watch

    def _is_disturbed(
        self,
        cohort: Cohort,
        docket: Docket,
        run: RunInfo,
        observation: Observation,
        measures: Mapping[str, Speed],
    ) -> bool:
        if disturbance.settling(cohort, docket):
            return False
        slower = disturbance.disturbed_kernels(cohort, observation, measures, docket.impact.kernel_floor)
        if not slower or run.purpose == "confirmation":
            return bool(slower)
        if not disturbance.has_lasted(cohort, docket.at, run):
            return True
        disturbance.open_widespread(cohort, docket, slower, len(measures))
        return False

    def _is_in_doubt(self, series: Series | None, cohort: Cohort) -> bool:
        if series is None:
            return False
        return series.detector.suspect or any(
            self.state.cases[i].raised >= cohort.latest for i in series.open
        )

    def _judge_kernels(
        self,
        cohort: Cohort,
        docket: Docket,
        observation: Observation,
        measures: Mapping[str, Speed],
        *,
        regular: bool,
    ) -> None:
        at, floor, caution = docket.at, docket.impact.kernel_floor, _caution(observation)
        widespread = disturbance.settling(cohort, docket)
        in_step = all_scaled_alike(cohort.kernels, measures)
        for name, measure in measures.items():
            series, times, limits = cohort.kernels[name], observation.kernels[name], self._kernel_limits(name)
            watched, scale = limits.watch is not False, measure.seconds / measure.index
            if regular and watched and series.calls and (series.launches or measure.calls != series.calls):
                judge_launches(name, series, measure, limits, docket, caution, in_step)
            # A change that loses less time than the floor is looked for only if it is large, and is then a note.
            min_change = floor / (scale * series.detector.level if series.calls else measure.seconds)
            if min_change <= limits.min_change:
                min_change = limits.min_change
            elif min_change >= limits.large_ratio - 1:
                min_change = limits.large_ratio - 1
            rebuilt = times.resources != series.resources
            change = series.detector.step(measure.index, at, min_change, limits.large_ratio, caution, rebuilt)
            if measure.by_total:
                series.reshaped = at
            if watched and (change or series.open):
                gauge = Gauge("kernel", name, limits, scale)
                change = docket.follow(series, change, gauge)
                absorbed = (
                    widespread
                    and name in widespread.members
                    and widespread.members[name][1] == times.resources
                )
                case = docket.open(series, change, gauge) if change and not absorbed else None
                if case and series.reshaped >= case.first_bad:
                    case.notes.append("Its launch shapes have changed, so the total time is compared.")
            if regular:
                series.shape_times.learn(times.shapes, measure)
                series.resources, series.fastest, series.scale = times.resources, measure.fastest, scale
                series.same_calls = series.same_calls + 1 if measure.calls == series.calls else 1
                if series.last_seen != cohort.latest:
                    series.streak, series.comes_and_goes = 0, series.last_seen >= 0
                series.calls, series.last_seen, series.streak = measure.calls, at, series.streak + 1

    def _judge_figures(
        self, cohort: Cohort, docket: Docket, observation: Observation, figures: Sequence[Figure]
    ) -> None:
        # They move with a widespread slowdown. Out of the baselines, whatever outlasts it is raised then.
        for figure in () if disturbance.open_widespread_cases(cohort, docket) else figures:
            series, limits = (
                cohort.figures.setdefault(figure_key(*figure[:2]), FigureSeries()),
                self._limits(*figure[:2]),
            )
            change = judge_figure(figure, series, observation, limits, docket, _caution(observation))
            if change:
                docket.open(series, change, gauge_of(figure, limits))

    def _points(
        self,
        cohort: Cohort,
        docket: Docket,
        run: RunInfo,
        measures: Mapping[str, Speed],
        figures: Sequence[Figure],
    ) -> list[Point]:
        before_widespread = {
            name: level
            for case in disturbance.open_widespread_cases(cohort, docket)
            for name, (level, _) in case.members.items()
        }
        points = []
        for name, measure in measures.items():
            series = cohort.kernels[name]
            level = docket.baseline(series) if series.open else series.detector.level
            ratio = measure.index / before_widespread.get(name, level) if series.detector.points else 1
            points.append(
                Point(
                    run.run_id,
                    "kernel",
                    name,
                    measure.seconds,
                    measure.seconds / ratio,
                    ratio,
                    "s",
                    measure.index,
                )
            )
        for figure in figures:
            if known := cohort.figures.get(figure_key(*figure[:2])):
                level = docket.baseline(known)
                baseline = 1 / level if figure.higher_is_better else level
                points.append(Point(run.run_id, *figure[:3], baseline, figure.cost / level, figure.unit))
        return points

    def _suspects(
        self, cohort: Cohort, docket: Docket, measures: Mapping[str, Speed], figures: Sequence[Figure]
    ) -> list[str]:
        values = [
            (n, detector, m.index)
            for n, m in measures.items()
            if (detector := cohort.kernels[n].detector).suspect
        ]
        values += [
            (f.subject, known.detector, f.cost)
            for f in figures
            if (known := cohort.figures.get(figure_key(*f[:2])))
        ]
        suspects = [
            name for name, detector, value in values if detector.suspect and detector.is_unusual(value)
        ]
        for case in reversed(docket.cases):
            if case.raised < docket.at:
                break
            if case.severity == "warning" and case.change == "step":
                suspects.append(case.subject)
        return suspects


def _caution(observation: Observation) -> float:
    return math.log10(max(len(observation.kernels) + len(observation.figures), 1))


def _difference(cohort: Cohort, run: RunInfo) -> str:
    if cohort.timing != run.timing:
        return f"these times come from {_WAYS_OF_TIMING[run.timing]}, the earlier from {_WAYS_OF_TIMING[cohort.timing]}"
    if str(cohort.gpu) == str(run.gpu):
        return f"the {run.gpu} has {run.gpu.compute_units} compute units, and had {cohort.gpu.compute_units}"
    return f"the GPU is {run.gpu}, and was {cohort.gpu}"

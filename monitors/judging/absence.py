"""Kernels that stop running, and what runs in their place."""

from collections.abc import Callable, Mapping

from kernelwatch.monitors.judging.lifecycle import LAPSED, Docket, Gauge, quieten
from kernelwatch.monitors.judging.state import Cohort, FindingState, GroupState, KernelSeries
from kernelwatch.monitors.measuring.speed import Speed
from kernelwatch.monitors.measuring.swaps import SLOWER_SUCCESSOR, Swap, Work, find_swaps, named
from kernelwatch.monitors.settings import Limits

_IMPORTANT_SHARE = 0.01
_IMPORTANT_SHARE_EARLY = 0.1
_ESTABLISHED_RUNS = 5
_REESTABLISHED_RUNS = 30
_NOTABLE_SHARE = 0.1
_GONE_RUNS = 3
_FORGOTTEN_RUNS = 200
_UNPRINTED_RUNS = 10
_UNMEASURED = "It is no longer measured."


class Absences:
    """Use it once the kernels that did run have taken in the run."""

    def __init__(
        self, cohort: Cohort, docket: Docket, measures: Mapping[str, Speed], limits: Callable[[str], Limits]
    ) -> None:
        self._cohort = cohort
        self._docket = docket
        self._measures = measures
        self._limits = limits

    def judge(self, arrivals: list[str]) -> None:
        """`arrivals` are the kernels that were not in the previous run."""
        cohort = self._cohort
        absent = cohort.kernels.keys() - self._measures.keys()
        gone = {
            name: Work(self._usual_seconds(series), series.calls)
            for name in sorted(absent)
            if self._was_regular(series := cohort.kernels[name]) and self._limits(name).watch is not False
        }
        new = {name: Work(self._measures[name].seconds, self._measures[name].calls) for name in arrivals}
        if new and not gone:
            self._note_newcomers(new)
        if gone:
            whole = sum(
                self._usual_seconds(s) for s in cohort.kernels.values() if s.last_seen >= cohort.latest
            )
            for swap in find_swaps(gone, new):
                self._open(swap, sum(gone[name].seconds for name in swap.old), whole)
        self._close(absent)

    def _usual_seconds(self, series: KernelSeries) -> float:
        return series.scale * self._docket.baseline(series)

    def _was_regular(self, series: KernelSeries) -> bool:
        needed = _REESTABLISHED_RUNS if series.comes_and_goes else min(_ESTABLISHED_RUNS, self._cohort.runs)
        return series.last_seen == self._cohort.latest and series.streak >= needed

    def _open(self, swap: Swap, before: float, whole: float) -> None:
        cohort, docket = self._cohort, self._docket
        share = _IMPORTANT_SHARE if cohort.runs >= _ESTABLISHED_RUNS else _IMPORTANT_SHARE_EARLY
        important = before >= whole * share
        case = FindingState(
            kind="kernel",
            subject=(swap.new or swap.old)[0],
            change="replaced" if swap.new else "vanished",
            last_good=cohort.latest,
            first_bad=docket.at,
            raised=docket.at,
        )
        if not swap.new:
            if important:
                case.ratio, case.before, case.severity = 0, before, "warning"
                case.notes = [
                    f"It had {before / whole:.0%} of kernel time, and no new kernel runs in its place."
                ]
                docket.add(cohort.unattached, case)
            return
        limits, series = self._limits(case.subject), cohort.kernels[case.subject]
        after = sum(self._measures[name].seconds for name in swap.new)
        if len(swap.old) == len(swap.new) == 1:
            before = self._hand_over(cohort.kernels[swap.old[0]], series, case.subject)
        case.predecessor, case.level_before = swap.old[0], series.detector.level * before / after
        case.notes = [
            f"{named(swap.old)} no longer runs, and {named(swap.new)} is new. "
            "If it is one kernel under a new name, an [[alias]] joins the histories."
        ]
        docket.set_figures(case, before, after, Gauge("kernel", case.subject, limits))
        slower = 1 + max(SLOWER_SUCCESSOR, limits.min_change)
        if (
            case.ratio >= (slower if cohort.runs >= _ESTABLISHED_RUNS else limits.large_ratio)
            and case.severity != "info"
        ):
            # Only a single successor's own series can tell when the time has come back.
            # One that has run before may have raised this run's slowdown itself.
            if all(docket.cases[index].first_bad != docket.at for index in series.open):
                docket.add(series.open if len(swap.new) == 1 else cohort.unattached, case)
            case.members = dict.fromkeys(swap.new, (0, 0)) if len(swap.new) > 1 else {}
            for name in swap.old:
                self._docket.close_all(cohort.kernels[name], f"The kernel was replaced by {case.subject}.")
        elif important:
            quieten(case, "That is not slower by enough to count.")
            docket.add(cohort.unattached, case)

    def _hand_over(self, old: KernelSeries, new: KernelSeries, name: str) -> float:
        """A slowdown outlives a change of name, with its own revisions. Returns the old kernel's latest seconds."""
        if not new.open:
            new.open, old.open = old.open, []
            for case in (self._docket.cases[index] for index in new.open):
                case.level_before *= old.scale / new.scale
                case.notes.append(f"It now runs as {name}.")
        return old.scale * old.detector.level

    def _note_newcomers(self, arrivals: Mapping[str, Work]) -> None:
        """Added work may well be intended, so it is only a note."""
        cohort, docket = self._cohort, self._docket
        new = sorted(
            (n for n in arrivals if not cohort.kernels[n].comes_and_goes), key=lambda n: -arrivals[n].seconds
        )
        before, after = cohort.kernel_seconds, docket.impact.kernel_seconds
        if (
            new
            and before
            and min(sum(arrivals[n].seconds for n in new), after - before) >= before * _NOTABLE_SHARE
        ):
            case = FindingState(
                kind="kernel",
                subject=new[0],
                change="new",
                last_good=cohort.latest,
                first_bad=docket.at,
                raised=docket.at,
            )
            quieten(case, f"{named(new)} did not run before.")
            docket.set_figures(case, before, after, Gauge("kernel", new[0], self._limits(new[0])))
            docket.add(cohort.unattached, case)

    def _close(self, absent: set[str]) -> None:
        cohort, docket = self._cohort, self._docket
        for index in list(cohort.unattached):
            case = docket.cases[index]
            if case.change == "vanished" and case.subject in self._measures:
                docket.close(cohort.unattached, index, "The kernel runs again.")
            elif docket.has_lapsed(case):
                docket.close(cohort.unattached, index, LAPSED)
            elif case.change == "replaced" and case.members:
                seconds = sum(self._measures[name].seconds for name in case.members if name in self._measures)
                if docket.has_recovered(case, seconds / case.before, self._limits(case.subject)):
                    docket.close(cohort.unattached, index)
        for name in absent:
            series = cohort.kernels[name]
            runs_absent = docket.at - series.last_seen
            old_one_is_back = any(docket.cases[index].predecessor in self._measures for index in series.open)
            if old_one_is_back or runs_absent >= (
                _REESTABLISHED_RUNS if series.comes_and_goes else _GONE_RUNS
            ):
                self._docket.close_all(series, "The kernel no longer runs.")
            if runs_absent >= _FORGOTTEN_RUNS:
                del cohort.kernels[name]


def close_what_is_no_longer_measured(state: GroupState, current: Cohort, docket: Docket) -> None:
    """Figures that are no longer printed, and everything on a GPU or way of timing that is no longer used."""
    for cohort in state.cohorts:
        unused = cohort is not current and docket.at - cohort.latest >= _REESTABLISHED_RUNS
        for figure in cohort.figures.values():
            if figure.open and (unused or cohort.latest - figure.recent[-1][0] >= _UNPRINTED_RUNS):
                docket.close_all(figure, _UNMEASURED)
        if unused:
            for kernel in cohort.kernels.values():
                docket.close_all(kernel, _UNMEASURED)
            for index in list(cohort.unattached):
                docket.close(cohort.unattached, index, _UNMEASURED)

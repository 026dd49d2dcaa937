"""The life of a case: opened by a change, kept up to date, and closed when the level comes back."""

import math
from typing import NamedTuple

from kernelwatch.monitors.detector import Change
from kernelwatch.monitors.findings.finding import SEVERITIES, ChangeType, Kind, Severity
from kernelwatch.monitors.judging.state import FindingState, KernelSeries, Series
from kernelwatch.monitors.measuring.impact import Impact
from kernelwatch.monitors.settings import Limits

LAPSED = "This note has lapsed."

_NOISE_ALLOWANCE = 2
_BRIEF_GAIN_RUNS = 5
_SMALL_GAIN_RUNS = 60
_SMALL_GAIN = 1.10
_NOTE_RUNS = 20
_STAIR = 1.12
_STAIR_RUNS = 1


class Gauge(NamedTuple):
    """How to read a series' levels in this run."""

    kind: Kind
    subject: str
    limits: Limits
    scale: float = 1
    unit: str = "s"
    inverted: bool = False
    seconds_per_unit: float | None = 1

    def reading(self, level: float) -> float:
        return 1 / level if self.inverted else level * self.scale


class Docket:
    """A group's cases, as one run is judged."""

    def __init__(self, cases: list[FindingState], at: int, impact: Impact) -> None:
        self.cases = cases
        self.at = at
        self.impact = impact
        self._returns: list[tuple[FindingState, Change]] = []

    def follow(self, series: Series, change: Change | None, gauge: Gauge) -> Change | None:
        """Bring the series' open cases up to date. Returns the change if it calls for a new one."""
        level, had_cases = series.detector.level, bool(series.open)
        for index in list(series.open):
            case = self.cases[index]
            if self.has_recovered(case, level / case.level_before, gauge.limits, series.detector.noise):
                self.close(series.open, index)
            elif self.has_lapsed(case):
                self.close(series.open, index, LAPSED)
        improved = change is not None and change.ratio < 1
        if improved and not had_cases:
            series.gain = change
        newest = self.cases[series.open[-1]] if series.open else None
        if change is not None and not improved:
            if newest is None or not self._continues_a_drift(series, change):
                return change
            newest.change, newest.grew = "drift", self.at
        if newest is not None:
            self._rate(newest, level, gauge, may_fall=improved)
        return None

    def _continues_a_drift(self, series: Series, change: Change) -> bool:
        """A steep drift comes as a small step at every run. The third in a row is no longer news."""
        *earlier, newest = (self.cases[index] for index in series.open)
        if change.drift or newest.quiet:
            return newest.change == "drift" and not newest.quiet
        follows = change.last_good - max(newest.raised, newest.grew) <= _STAIR_RUNS and change.ratio < _STAIR
        is_third = bool(earlier) and newest.last_good - earlier[-1].raised <= _STAIR_RUNS
        return follows and (newest.change == "drift" or (newest.change == "step" and is_third))

    def open(
        self, series: Series, change: Change, gauge: Gauge, change_type: ChangeType | None = None
    ) -> FindingState | None:
        last_good, first_bad, level_before = change.last_good, change.index, change.before
        if series.accepted and first_bad <= series.accepted[0]:
            # Only what has come on top of the accepted level is news.
            last_good, first_bad = series.accepted[0], self.at
            level_before = max(level_before, series.accepted[1])
            if change.after < level_before * (1 + gauge.limits.min_change):
                return None
        case = FindingState(
            kind=gauge.kind,
            subject=gauge.subject,
            change=change_type or ("drift" if change.drift else "step"),
            last_good=last_good,
            first_bad=first_bad,
            raised=self.at,
            level_before=level_before,
        )
        if series.open:
            case.notes.append("It comes on top of an earlier slowdown that is still open.")
        self.add(series.open, case)
        self._rate(case, change.after, gauge)
        if series.gain and change.after <= series.gain.before * (1 + gauge.limits.min_change):
            self._returns.append((case, series.gain))
        return case

    def add(self, holder: list[int], case: FindingState) -> None:
        holder.append(len(self.cases))
        self.cases.append(case)

    def close(self, holder: list[int], index: int, resolution: str | None = None) -> None:
        holder.remove(index)
        self.cases[index].closed, self.cases[index].resolution = self.at, resolution

    def close_all(self, series: Series, resolution: str) -> None:
        launches = series.launches if isinstance(series, KernelSeries) else None
        for holder in (series.open, launches.open if launches else []):
            for index in list(holder):
                self.close(holder, index, resolution)

    def has_lapsed(self, case: FindingState) -> bool:
        return case.quiet and self.at - case.raised >= _NOTE_RUNS

    def baseline(self, series: Series) -> float:
        """The level before whatever is still open."""
        levels = [self.cases[index].level_before for index in series.open if not self.cases[index].quiet]
        return min([series.detector.level, *levels])

    @staticmethod
    def has_recovered(case: FindingState, ratio: float, limits: Limits, noise: float = 0) -> bool:
        halfway = math.sqrt(max(case.ratio, 1 + limits.min_change))
        return ratio < min(halfway, 1 + max(limits.min_change, _NOISE_ALLOWANCE * noise))

    def set_figures(
        self, case: FindingState, before: float, after: float, gauge: Gauge, *, may_fall: bool = False
    ) -> None:
        case.before, case.after, case.unit = _rounded(before), _rounded(after), gauge.unit
        case.ratio = _rounded(before / after if gauge.inverted else after / before)
        case.time_lost = None if gauge.seconds_per_unit is None else (after - before) * gauge.seconds_per_unit
        if case.time_lost is not None and case.kind != "metric":
            whole = self.impact.kernel_seconds if case.kind == "kernel" else self.impact.run_seconds
            case.share = min(case.time_lost / whole, 1) if whole else None
        severity: Severity = "critical" if case.ratio >= gauge.limits.critical_ratio else "warning"
        if case.quiet or (case.time_lost is not None and case.time_lost < self.impact.floor(case.kind)):
            severity = "info"
        # Noise around a threshold must not flip the severity to and fro.
        case.severity = severity if may_fall else max(severity, case.severity, key=SEVERITIES.index)

    def _rate(self, case: FindingState, level: float, gauge: Gauge, *, may_fall: bool = False) -> None:
        self.set_figures(
            case, gauge.reading(case.level_before), gauge.reading(level), gauge, may_fall=may_fall
        )

    def quieten_returns(self) -> None:
        """Losing a gain is a regression, unless the gain was brief, small, or the side effect of a regression."""
        for case, gain in self._returns:
            lasted = case.first_bad - gain.index
            side_effect = any(
                abs(other.first_bad - gain.index) <= 1
                and other.closed is not None
                and other.closed >= case.first_bad
                for other in self.cases
            )
            if side_effect or lasted < (_SMALL_GAIN_RUNS if case.ratio < _SMALL_GAIN else _BRIEF_GAIN_RUNS):
                quieten(case, f"This is a return to the level of {lasted} runs earlier.")
            else:
                case.notes.append(f"This undoes a gain that had lasted {lasted} runs.")


def quieten(case: FindingState, why: str) -> None:
    case.quiet, case.severity = True, "info"
    case.notes.append(why)


def _rounded(value: float) -> float:
    """The detector keeps levels to six digits, and 1.4999997 must count as 1.5."""
    return float(f"{value:.6g}")

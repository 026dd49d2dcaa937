"""What a reviewer is shown of a comparison without unfolding anything."""

from kernelwatch.monitors.comparing.comparison import Comparison
from kernelwatch.monitors.comparing.differences import Difference
from kernelwatch.monitors.detector import warm_up
from kernelwatch.monitors.diagnosis.leading import diagnosis_in
from kernelwatch.monitors.evidence.facts import (
    Diagnosis,
    Fact,
    LargestLosses,
    Launches,
    LearnedFrom,
    Remark,
    RunsIn,
)
from kernelwatch.monitors.measuring.kinds import KINDS

_MOST_REASONS = 3
_EXCUSES = Remark.SLOW_ON_THE_BRANCH, Remark.WITHIN_NOISE, Remark.BACK_AT_A_LEVEL


def total_of(comparison: Comparison) -> Difference | None:
    """None for runs that have only figures."""
    return next((row for row in comparison.differences if row.kind == "total"), None)


def excused(comparison: Comparison) -> list[Difference]:
    """What would be a regression, but for the history."""
    return [row for row in comparison.differences if _excuses(row)]


def _excuses(row: Difference) -> list[Fact]:
    return [own for own in _EXCUSES if own in row.evidence]


def unmeasured(comparison: Comparison) -> list[Difference]:
    """The printed figures that have gone without failing the comparison."""
    gone = [row for row in comparison.differences if row.verdict == "gone" and not row.regression]
    return [row for row in gone if KINDS[row.kind].printed]


def is_plain_pass(comparison: Comparison) -> bool:
    """Whether it needs no word on how the runs were made, or on what they were held against."""
    is_unsure = any(
        isinstance(fact, LearnedFrom) and fact.runs < warm_up.POINTS for fact in comparison.context
    )
    is_alike = comparison.is_like_for_like and comparison.iterations == 1
    return (
        comparison.is_judged and is_alike and not (is_unsure or comparison.regressions or excused(comparison))
    )


def gains(comparison: Comparison) -> list[Difference]:
    """What got faster by itself, largest first. If the total did, its breakdown tells of the kernels."""
    total = total_of(comparison)
    faster = [row for row in comparison.differences if row.verdict == "faster" and comparison.is_judged]
    found = [row for row in faster if not KINDS[row.kind].is_kernel_time]
    # Where operators or kernels come and go, or are launched more or less often, work may only have moved.
    has_moved = any(_is_unit(row) and row.verdict in ("new", "gone") for row in comparison.differences)
    if not (has_moved or (total and total.verdict == "faster")):
        units = {row.subject: row for row in faster if _is_unit(row)}  # a Triton kernel is its own operator
        found += [row for row in units.values() if not any(isinstance(own, Launches) for own in row.evidence)]
    return sorted(found, key=lambda row: (row.time_lost_s or 0, row.ratio or 0))


def reasons(row: Difference) -> list[Fact]:
    """The diagnosis if there is one, and else the first of the evidence that is not shown beside it anyway."""
    if excuses := _excuses(row):
        return excuses
    if (diagnosis := diagnosis_in(row.evidence)).reasons:
        return [diagnosis]
    shown = (RunsIn, LargestLosses) if row.kind == "total" else (RunsIn,)
    telling = [fact for fact in row.evidence if not isinstance(fact, shown) and not _only_asks(fact)]
    return telling[:_MOST_REASONS]


def _is_unit(row: Difference) -> bool:
    return row.kind == "operator" or (row.kind == "kernel" and not row.operator)


def _only_asks(fact: Fact) -> bool:
    return isinstance(fact, Diagnosis) and not fact.code

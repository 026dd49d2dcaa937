"""What the terminal's text and the Markdown both say of a comparison."""

from collections import Counter
from collections.abc import Iterator, Sequence

from kernelwatch.monitors.comparing.comparison import Comparison
from kernelwatch.monitors.comparing.differences import Difference
from kernelwatch.monitors.comparing.suite import Standing, mean_of
from kernelwatch.monitors.evidence.formatting import counted, factor, quantity, short_revision, shortened
from kernelwatch.monitors.measuring.kinds import KINDS
from kernelwatch.monitors.measuring.runs import RunInfo

COLUMNS = ("verdict", "subject", "before", "after", "ratio")
SUITE_COLUMNS = ("verdict", "benchmark", "before", "after", "ratio", "note")
MOST_DETAILED = 5  # benchmarks of a suite: one cause usually looks alike in the others
MOST_ROWS_IN_A_SUITE = 8  # for each of those
NO_REGRESSION = "no regression"
_SIDE_LENGTH = 300  # a heading names two, and may not grow without limit
_SUBJECT_LENGTH = 60  # keeps a benchmark's row on a line


def is_doubtful(standing: Standing) -> bool:
    return standing.verdict in ("regression", "not judged")


def suite_title(before: str, after: str, standings: Sequence[Standing]) -> str:
    sides = " → ".join(shortened(short_revision(name), _SIDE_LENGTH) for name in (before, after))
    counts = Counter[str](own.verdict for own in standings)
    words = {
        "gone": "with no usable run",
        "regression": "regressed",
        "not judged": "not judged",
        "new": "new",
    }
    parts = [f"{counts[verdict]} {word}" for verdict, word in words.items() if verdict in counts]
    if all(own.verdict != "not judged" and not own.fails for own in standings):
        parts.insert(0, NO_REGRESSION)
    whole = counted(len({own.group.benchmark for own in standings}), "benchmark")
    if len({own.group.benchmark for own in standings}) < len(standings):
        whole = f"{len(standings)} comparisons of {whole}"
    return f"{sides}: {', '.join(parts)}, in {whole}"


def mean_sentences(standings: Sequence[Standing]) -> Iterator[str]:
    """Runners and variants get means of their own, since a loss on one can hide behind the others."""
    whole = mean_of(standings)
    if whole is None:
        return
    some = f", over the {whole.groups} of {len(standings)} rows that can be compared"
    yield f"The geometric mean of kernel time is {factor(whole.ratio)}{some if whole.groups < len(standings) else ''}."
    for word, field in (("runner", 1), ("variant", 2)):
        names = sorted({own.group[field] for own in standings})
        means = {name: mean_of(own for own in standings if own.group[field] == name) for name in names}
        known = [f"{name} {factor(mean.ratio)}" for name, mean in means.items() if mean]
        if 1 < len(known) < whole.groups:
            yield f"By {word}: {', '.join(known)}."


def suite_cells(standing: Standing) -> list[str]:
    note = " ".join(_notes(standing.comparison)) if standing.comparison else standing.absence
    return [standing.verdict, str(standing.group), *_numbers(standing, "s"), note]


def first_of(rows: Sequence[Difference]) -> str:
    first, others = rows[0], len(rows) - 1
    change = "replaces a faster kernel" if first.predecessor else f"is {first.verdict}"
    size = factor(first.ratio) if first.ratio else change
    return f"{shortened(first.subject, _SUBJECT_LENGTH)} {size}" + (
        f", and {others} more." if others else "."
    )


def _notes(comparison: Comparison) -> Iterator[str]:
    regressions = sorted(comparison.regressions, key=lambda row: row.kind == "total")
    if regressions:
        yield first_of(regressions)
    if comparison.before[-1].group != comparison.after[-1].group:
        yield f"Against {comparison.before[-1].group}."
    if comparison.iterations != 1:
        yield f"Before is scaled to {factor(comparison.iterations)} the iterations."
    if not comparison.is_like_for_like:
        yield "The GPU or the way of timing differs."


def changed_rows(comparison: Comparison) -> list[Difference]:
    return [row for row in comparison.differences if row.verdict != "same" or row.kind == "total"]


def left_out(comparison: Comparison, shown: Sequence[Difference]) -> str:
    changed = len(changed_rows(comparison))
    more = f" {changed - len(shown)} smaller changes are not shown." if changed > len(shown) else ""
    return f"{counted(len(comparison.differences) - changed, 'subject')} unchanged.{more}"


def has_kernel_time_changed(comparison: Comparison) -> bool:
    """Not if the change is only noise."""
    rows = [row for row in comparison.differences if KINDS[row.kind].is_kernel_time]
    return any(row.regression or (row.kind == "total" and row.verdict != "same") for row in rows)


def title(comparison: Comparison) -> str:
    old, new = comparison.before[-1].group, comparison.after[-1].group

    def side(runs: Sequence[RunInfo]) -> str:
        name = runs[-1].name if old == new else f"{runs[-1].group} at {runs[-1].name}"
        return shortened(name, _SIDE_LENGTH) + (f" ({len(runs)} runs)" if len(runs) > 1 else "")

    count = len(comparison.regressions)
    where = f"{shortened(str(new), _SIDE_LENGTH)}: " if old == new and str(new) != "default" else ""
    clean = NO_REGRESSION if comparison.is_judged else "not judged"
    result = counted(count, "regression") if count else clean
    return f"{where}{side(comparison.before)} → {side(comparison.after)}: {result}"


def cells(row: Difference) -> list[str]:
    subject = f"{row.subject} ({row.kind})" if row.kind in ("range", "operator") else row.subject
    subject += f", in {row.operator}" if row.operator else ""
    return [row.verdict, subject, *_numbers(row, row.unit)]


def _numbers(row: Difference | Standing, unit: str) -> list[str]:
    values = ["" if value is None else quantity(value, unit) for value in (row.before, row.after)]
    return [*values, factor(row.ratio) if row.ratio else ""]

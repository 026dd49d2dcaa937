"""Comparisons for a terminal."""

from collections.abc import Iterator, Sequence

from kernelwatch.dashboards.alignment import aligned
from kernelwatch.dashboards.comparison import highlights, wording
from kernelwatch.monitors.comparing.comparison import Comparison
from kernelwatch.monitors.comparing.suite import Standing
from kernelwatch.monitors.evidence.formatting import one_line
from kernelwatch.monitors.evidence.wording import sentences
from kernelwatch.monitors.findings.incidents import impact_lines


def as_text(before: str, after: str, standings: Sequence[Standing]) -> str:
    """One comparison in full, or else a row for each and the details of the worst."""
    only = standings[0].comparison if len(standings) == 1 else None
    lines = _comparison_lines(only) if only else _suite_lines(before, after, standings)
    return "".join(f"{one_line(line)}\n" for line in lines)


def _suite_lines(before: str, after: str, standings: Sequence[Standing]) -> Iterator[str]:
    yield wording.suite_title(before, after, standings)
    yield ""
    yield from aligned(wording.SUITE_COLUMNS, [wording.suite_cells(own) for own in standings])
    yield ""
    if means := " ".join(wording.mean_sentences(standings)):
        yield from (means, "")
    doubtful = [own.comparison for own in standings if wording.is_doubtful(own)]
    for comparison in filter(None, doubtful[: wording.MOST_DETAILED]):
        yield from _comparison_lines(comparison, wording.MOST_ROWS_IN_A_SUITE)
    if len(doubtful) > wording.MOST_DETAILED:
        yield (
            f"These are the details of the worst {wording.MOST_DETAILED} of {len(doubtful)}. "
            "--benchmark and --runner choose another, and --format csv gives every row."
        )
        yield ""


def _comparison_lines(comparison: Comparison, most_changes: int | None = None) -> Iterator[str]:
    """Every subject, unless the changes are limited."""
    yield from (wording.title(comparison), *sentences(comparison.context), "")
    if comparison.impact and wording.has_kernel_time_changed(comparison):
        heading, *rows = impact_lines(comparison.impact)
        yield from (heading, *(f"  {line}" for line in rows), "")
    shown = wording.changed_rows(comparison)[:most_changes] if most_changes else comparison.differences
    if shown:
        yield from aligned(wording.COLUMNS, [wording.cells(row) for row in shown])
    if len(shown) < len(comparison.differences):
        yield wording.left_out(comparison, shown)
    excused = highlights.excused(comparison)
    for row in shown:
        if (row.regression or row in excused) and row.evidence:
            yield from ("", row.subject, *(f"  - {line}" for line in sentences(row.evidence)))
    yield ""

"""Comparisons for a comment on a request."""

from collections.abc import Iterator, Sequence

from kernelwatch.dashboards.comparison import wording
from kernelwatch.monitors.comparing.comparison import Comparison
from kernelwatch.monitors.comparing.suite import Standing
from kernelwatch.monitors.evidence.formatting import markdown_table, markdown_text, short_revision
from kernelwatch.monitors.evidence.wording import sentences

_MOST_ROWS = 30
_MOST_BENCHMARKS = 100


def as_markdown(before: str, after: str, standings: Sequence[Standing]) -> str:
    only = standings[0].comparison if len(standings) == 1 else None
    return "\n\n".join(_blocks(only, _MOST_ROWS, "###") if only else _suite(before, after, standings)) + "\n"


def _suite(before: str, after: str, standings: Sequence[Standing]) -> Iterator[str]:
    sides = f"{short_revision(before)} → {short_revision(after)}"
    yield "### " + markdown_text(f"{sides}: {wording.suite_result(standings)}")
    shown = standings[:_MOST_BENCHMARKS]
    yield markdown_table(wording.SUITE_COLUMNS, [wording.suite_cells(own) for own in shown])
    if len(shown) < len(standings):
        yield f"These are the worst {len(shown)} of {len(standings)}."
    if means := " ".join(wording.mean_sentences(standings)):
        yield markdown_text(means)
    doubtful = [own.comparison for own in standings if own.verdict in ("regression", "not judged")]
    for comparison in filter(None, doubtful[: wording.MOST_DETAILED]):
        yield from _blocks(comparison, wording.MOST_ROWS_IN_A_SUITE, "####")
    if len(doubtful) > wording.MOST_DETAILED:
        yield f"These are the details of the worst {wording.MOST_DETAILED} of {len(doubtful)}."


def _blocks(comparison: Comparison, most_changes: int, heading: str) -> Iterator[str]:
    yield f"{heading} {markdown_text(wording.title(comparison))}"
    if comparison.context:
        yield markdown_text(" ".join(sentences(comparison.context)))
    if lines := wording.breakdown_lines(comparison):
        yield "\n".join([markdown_text(lines[0]), *(f"- {markdown_text(line)}" for line in lines[1:])])
    if shown := wording.changed_rows(comparison)[:most_changes]:
        rows = [(*wording.cells(row), " ".join(sentences(row.evidence))) for row in shown]
        yield markdown_table((*wording.COLUMNS, "evidence"), rows)
    yield wording.left_out(comparison, shown)


def has_passed(markdown: str) -> bool:
    return ": no regression" in markdown.partition("\n")[0]


def shorter_forms(markdown: str) -> list[str]:
    return [markdown.partition("\n")[0]]

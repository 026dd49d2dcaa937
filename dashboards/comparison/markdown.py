"""Comparisons for a comment on a request: the verdict and its reasons, with the rest folded away."""

import re
from collections.abc import Iterable, Iterator, Sequence

from kernelwatch.dashboards.comparison import highlights, wording
from kernelwatch.monitors.comparing.comparison import Comparison
from kernelwatch.monitors.comparing.differences import Difference
from kernelwatch.monitors.comparing.suite import Standing
from kernelwatch.monitors.evidence.formatting import (
    counted,
    factor,
    markdown_table,
    markdown_text,
    quantity,
    shortened,
    slower_by,
)
from kernelwatch.monitors.evidence.wording import sentences
from kernelwatch.monitors.measuring.breakdown import EVERYTHING_ELSE, Impact, shortened_to
from kernelwatch.monitors.measuring.kinds import KINDS

LONGEST = 60_000  # characters: GitHub takes 65,536
_ROW_LIMITS = (100, 30, 10, 3, 1)  # of any one list or table, tried in turn until the text fits
_MOST_FOLDED = 30
_MOST_REGRESSIONS = 10
_MOST_GAINS = 5
_MOST_IN_A_BREAKDOWN = 6
_NAME_LENGTH = 200
_TEXT_LENGTH = 800
_BLOCK_START = re.compile(r"^[-+=/\d]")  # of a list, a rule, or one of GitLab's quick actions
_FOLDED = re.compile(r"\n+^<details>.*?^</details>$", re.MULTILINE | re.DOTALL)
_SHORTENED = "Shortened to fit this comment. The job's log has the rest."


def as_markdown(before: str, after: str, standings: Sequence[Standing]) -> str:
    """One comparison, or else a row for each and the details of the worst. Its first line is the verdict."""
    only = standings[0].comparison if len(standings) == 1 else None
    for most in _ROW_LIMITS:
        blocks = _comparison(only, most, "###") if only else _suite(before, after, standings, most)
        if len(text := "\n\n".join(blocks) + "\n") <= LONGEST:
            break
    return text


def error_as_markdown(name: str, cause: str) -> str:
    return f"### {_inline(name)}: not judged\n\n{_text(cause)}\n"


def has_passed(markdown: str) -> bool:
    return bool(re.match(rf".*: {wording.NO_REGRESSION}(, [\w ,]+)?$", markdown, re.MULTILINE))


def shorter_forms(markdown: str) -> list[str]:
    """Without what is folded away, and then only the verdict."""
    unfolded = _FOLDED.sub("", markdown).removesuffix(_SHORTENED).rstrip()
    return [f"{text}\n\n{_SHORTENED}" for text in (unfolded, markdown.partition("\n")[0])]


def _suite(before: str, after: str, standings: Sequence[Standing], most: int) -> Iterator[str]:
    yield f"### {markdown_text(wording.suite_title(before, after, standings))}"
    notable = [own for own in standings if _is_notable(own)]
    yield from _standings_table(notable, most)
    if means := " ".join(wording.mean_sentences(standings)):
        yield _text(means)
    if level := [own for own in standings if not _is_notable(own)]:
        yield from _folded(f"{len(level):,} unchanged", _standings_table(level, most))
    doubtful = [own.comparison for own in standings if own.comparison and wording.is_doubtful(own)]
    detailed = doubtful[: min(most, wording.MOST_DETAILED)]
    for comparison in detailed:
        yield from _comparison(comparison, min(most, wording.MOST_ROWS_IN_A_SUITE), "####")
    if len(detailed) < len(doubtful):
        yield f"These are the details of the worst {len(detailed)} of {len(doubtful)}."


def _is_notable(standing: Standing) -> bool:
    return standing.verdict != "same" or bool(_standing_cells(standing)[-1])


def _standing_cells(standing: Standing) -> list[str]:
    """A benchmark whose kernel time is level, or that has none, can still have gained."""
    *cells, note = wording.suite_cells(standing)
    if (
        standing.verdict == "same"
        and standing.comparison
        and (found := highlights.gains(standing.comparison))
    ):
        note = f"{wording.first_of(found)} {note}".rstrip()
    return [*cells, note]


def _standings_table(standings: Sequence[Standing], most: int) -> Iterator[str]:
    if standings:
        yield _table(wording.SUITE_COLUMNS, map(_standing_cells, standings[:most]))
    if len(standings) > most:
        yield f"These are the worst {most} of {len(standings):,}."


def _comparison(comparison: Comparison, most: int, heading: str) -> Iterator[str]:
    yield f"{heading} {markdown_text(wording.title(comparison))}"
    if not comparison.differences:
        yield "Judging its history failed. `kernelwatch doctor` says why."
        return
    yield _outcome(comparison)
    if comparison.impact and wording.has_kernel_time_changed(comparison):
        yield _breakdown(comparison.impact, min(most, _MOST_IN_A_BREAKDOWN))
    regressions = [row for row in comparison.regressions if row.kind != "total"]
    yield from _list("Regressions", regressions, min(most, _MOST_REGRESSIONS))
    excused = [row for row in highlights.excused(comparison) if row.kind != "total"]
    yield from _list("Not counted", excused, min(most, _MOST_REGRESSIONS))
    yield from _list("No longer measured", highlights.unmeasured(comparison), min(most, _MOST_GAINS))
    yield from _list("Gains", highlights.gains(comparison), min(most, _MOST_GAINS))
    context = [_text(" ".join(sentences(comparison.context)))] if comparison.context else []
    if not highlights.is_plain_pass(comparison):
        yield from context
        context = []
    yield from _details(comparison, context, min(most, _MOST_FOLDED))


def _outcome(comparison: Comparison) -> str:
    total = highlights.total_of(comparison)
    if not (total and total.ratio):
        return f"{counted(len(comparison.differences), 'figure')} compared, and no kernel time."
    said = [f"Kernel time is **{factor(total.ratio)}**: {_ends(total.before, total.after, 's')}."]
    if total.regression or total in highlights.excused(comparison):
        said.append(_reasons(total))
    elif total.verdict == "slower" and comparison.is_judged and not comparison.regressions:
        said.append("That does not count as a regression.")
    return " ".join(said).rstrip()


def _breakdown(impact: Impact, most: int) -> str:
    """The rows that moved the way the total did come first."""
    sign = 1 if impact.after >= impact.before else -1
    rows = shortened_to(impact, impact.breakdown, most).breakdown
    rows.sort(key=lambda row: (row.subject == EVERYTHING_ELSE, -sign * row.loss))
    cells = [
        [
            f"{'+' if row.loss >= 0 else '−'}{quantity(abs(round(row.loss, 9)), 's')}",
            shortened(row.subject, _NAME_LENGTH),
            *(quantity(seconds, "s") if seconds else "" for seconds in (row.before, row.after)),
        ]
        for row in rows
    ]
    return _table(("change", "where", "before", "after"), cells)


def _list(label: str, rows: Sequence[Difference], most: int) -> Iterator[str]:
    if rows:
        items = [*map(_item, rows[:most]), *([f"and {len(rows) - most:,} more"] if rows[most:] else [])]
        yield f"**{label}**"
        yield "\n".join(f"- {item}" for item in items)


def _item(row: Difference) -> str:
    name = f"<code>{markdown_text(shortened(row.subject, _NAME_LENGTH))}</code>"
    where = f" in {markdown_text(shortened(row.operator, _NAME_LENGTH))}" if row.operator else ""
    size: str = row.verdict
    if row.ratio:
        size = slower_by(row.ratio) if row.ratio > 1 else f"{factor(1 / row.ratio)} faster"
        if KINDS[row.kind].printed and row.unit.rpartition("/")[2] != "s":  # neither a time nor a rate
            size = size.replace("slower", "worse").replace("faster", "better")
    said = f"{name}{where} is **{size}**: {_ends(row.before, row.after, row.unit)}."
    return said if row.verdict == "faster" and not row.regression else f"{said} {_reasons(row)}".rstrip()


def _reasons(row: Difference) -> str:
    return _inline(" ".join(sentences(highlights.reasons(row))))


def _ends(before: float | None, after: float | None, unit: str) -> str:
    return _inline(" → ".join(quantity(value, unit) for value in (before, after) if value is not None))


def _details(comparison: Comparison, context: Sequence[str], most: int) -> Iterator[str]:
    changed = wording.changed_rows(comparison)
    count = sum(row.verdict != "same" for row in changed)
    shown = changed[:most]
    blocks = [*context]
    if count:
        rows = [(*wording.cells(row), " ".join(sentences(row.evidence))) for row in shown]
        blocks += [_table((*wording.COLUMNS, "evidence"), rows), wording.left_out(comparison, shown)]
    if blocks:
        yield from _folded(f"Details of {counted(count, 'change')}" if count else "Details", blocks)


def _folded(summary: str, blocks: Iterable[str]) -> Iterator[str]:
    yield from (f"<details><summary>{summary}</summary>", *blocks, "</details>")


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return markdown_table(columns, [[shortened(cell, _TEXT_LENGTH) for cell in row] for row in rows])


def _inline(text: str) -> str:
    return markdown_text(shortened(text, _TEXT_LENGTH))


def _text(text: str) -> str:
    """As `_inline`, where it may begin a line."""
    return _BLOCK_START.sub(lambda start: f"&#{ord(start[0])};", _inline(text).lstrip())

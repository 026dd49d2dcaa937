"""The grid of benchmarks by runs, whose columns line up across benchmarks and runners."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from statistics import median
from typing import Literal, NamedTuple

import msgspec

from kernelwatch.dashboards.report.bounds import Bounds
from kernelwatch.dashboards.report.revisions import (
    LONGEST_REVISION,
    ChangingRevisions,
    brief_revision,
    brief_revisions,
)
from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.ingest.store.schema import RUN_ORDER
from kernelwatch.monitors.evidence.formatting import revision_name
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.measuring.runs import IS_REGULAR

_FEWEST_COLUMNS = 30  # a month of nights, however many benchmarks there are
_DAY = timedelta(days=1)
_LATEST = datetime.max - _DAY  # that can still be shifted to its night. The store corrects early dates.

Doubt = Literal["disturbed", "excluded", "wrong result", "set aside", "not judged"]


class Cell(msgspec.Struct, array_like=True, omit_defaults=True):
    revision: int  # an index of `Grid.revisions`
    ratio: float | None  # the median, if the revision was run several times that night
    doubt: Doubt | None = None


class Span(msgspec.Struct, array_like=True):
    """The columns through which an incident lasted. `first` is -1 if it began before them."""

    first: int
    last: int
    incident: str


class Row(msgspec.Struct):
    group: Group
    cells: list[Cell | None]
    spans: list[Span]  # the latest first
    has_total: bool


class Grid(msgspec.Struct):
    nights: list[date]  # of each column
    revisions: list[str]
    rows: list[Row]
    left_out: int  # rows


class _Run(NamedTuple):
    run_id: str
    group: Group
    revision: str  # the one that changes most, by which the groups' columns line up
    label: str  # all of them
    started_at: datetime
    ratio: float | None
    has_total: bool
    doubt: Doubt | None


def load_grid(db: Database, groups: Sequence[Group], findings: Sequence[Finding], bounds: Bounds) -> Grid:
    """A row for each of `groups`. `findings` are those whose incidents the page lists."""
    shown = groups[: bounds.grid_cells // _FEWEST_COLUMNS]
    width = min(bounds.grid_columns, bounds.grid_cells // max(len(shown), 1))
    runs = _latest_runs(db, set(shown), width)
    columns = list(_columns(runs))[-width:]
    revisions: dict[str, int] = {}
    cells: dict[Group, list[Cell | None]] = {group: [None] * len(columns) for group in shown}
    starts: dict[Group, dict[int, datetime]] = {group: {} for group in shown}
    for at, (_, column) in enumerate(columns):
        for group, repeats in column.items():
            cells[group][at] = _cell(revisions.setdefault(repeats[0].label, len(revisions)), repeats)
            starts[group][at] = repeats[-1].started_at
    spans = _spans(
        db, findings, starts, {run.run_id for _, own in columns for them in own.values() for run in them}
    )
    traced = {run.group for run in runs if run.has_total}
    return Grid(
        [night for night, _ in columns],
        list(revisions),
        [Row(group, cells[group], spans.get(group, []), group in traced) for group in shown],
        len(groups) - len(shown),
    )


def _latest_runs(db: Database, groups: Collection[Group], nights: int) -> list[_Run]:
    """Oldest first. A run without a trace has no total, so the geometric mean of its figures stands in."""
    rows = db.rows(
        f"""WITH latest AS (
            FROM runs WHERE {IS_REGULAR} QUALIFY dense_rank() OVER (ORDER BY started_at::DATE DESC) <= 2 * ?
        ), ratios AS (
            SELECT run_id, max(ratio) FILTER (kind = 'total') AS total,
                exp(avg(ln(ratio)) FILTER (kind = 'metric')) AS figures
            FROM history SEMI JOIN latest USING (run_id) WHERE kind IN ('total', 'metric') AND ratio > 0 GROUP BY ALL
        )
        SELECT run_id, benchmark, runner, variant, revisions, started_at, coalesce(total, figures), total NOTNULL,
            CASE WHEN excluded THEN 'excluded' WHEN wrong_result THEN 'wrong result'
                WHEN set_aside NOTNULL THEN 'set aside' WHEN disturbed THEN 'disturbed'
                WHEN disturbed ISNULL THEN 'not judged' END
        FROM latest LEFT JOIN ratios USING (run_id) ORDER BY {RUN_ORDER}""",
        nights,
    )
    changing, runs = ChangingRevisions(db), []
    for run_id, benchmark, runner, variant, revisions, *rest in rows:
        if (group := Group(benchmark, runner, variant)) in groups:
            revision = revision_name(changing.of(group, revisions), run_id)
            named = brief_revisions(revisions) or {}
            label = " ".join(map("=".join, named.items())) or brief_revision(revision, LONGEST_REVISION)
            runs.append(_Run(run_id, group, revision, label, *rest))
    return runs


def _columns(runs: Sequence[_Run]) -> Iterator[tuple[date, dict[Group, list[_Run]]]]:
    """Each column's night, and its runs. A night has one column, unless a group ran several revisions in it."""
    shift = _shift_of_nights(runs)
    nights: dict[date, dict[tuple[str, int], list[_Run]]] = {}
    labels: dict[tuple[date, Group, str], dict[str, int]] = {}
    for run in runs:
        night = (min(run.started_at, _LATEST) + shift).date()
        seen = labels.setdefault((night, run.group, run.revision), {})
        key = run.revision, seen.setdefault(run.label, len(seen))  # a repeat has all its revisions in common
        nights.setdefault(night, {}).setdefault(key, []).append(run)
    for night in _with_missed(list(nights)):
        columns: list[dict[Group, list[_Run]]] = [{}]
        next_free: dict[Group, int] = {}
        for alike in nights.get(night, {}).values():
            at = max(next_free.get(run.group, 0) for run in alike)
            columns += [{}] * (at == len(columns))
            for run in alike:
                columns[at].setdefault(run.group, []).append(run)
                next_free[run.group] = at + 1
        yield from ((night, column) for column in columns)


def _shift_of_nights(runs: Sequence[_Run]) -> timedelta:
    """What to add to a run's start, so that one night's runs get one date although midnight falls among them.

    Nights part in the middle of the longest time of day in which nothing starts. Most runs keep their date.
    """
    times = Counter(run.started_at - datetime.combine(run.started_at, time()) for run in runs)
    if not times:
        return timedelta()
    ordered = sorted(times)
    start, end = max(pairwise([*ordered, ordered[0] + _DAY]), key=lambda gap: gap[1] - gap[0])
    parting = (start + end) / 2 % _DAY
    earlier = sum(number for own, number in times.items() if own < parting)
    return _DAY - parting if 2 * earlier > len(runs) else -parting


def _with_missed(nights: Sequence[date]) -> Iterator[date]:
    """Where most nights have runs, up to a week of nights without any are shown too."""
    gaps = [(later - earlier).days for earlier, later in pairwise(nights)]
    is_nightly = 2 * gaps.count(1) > len(gaps)
    for night, gap in zip(nights, [*gaps, 1], strict=False):
        yield from (night + _DAY * days for days in range(min(gap, 8) if is_nightly else 1))


def _cell(revision: int, repeats: Sequence[_Run]) -> Cell:
    sound = [run for run in repeats if not run.doubt]
    ratios = [run.ratio for run in sound or repeats[-1:] if run.ratio]
    return Cell(revision, round(median(ratios), 3) if ratios else None, None if sound else repeats[-1].doubt)


def _spans(
    db: Database,
    findings: Sequence[Finding],
    starts: Mapping[Group, Mapping[int, datetime]],
    run_ids: Collection[str],
) -> dict[Group, list[Span]]:
    """`starts` has the time of the last run in each of a group's cells, and `run_ids` the runs in them all."""
    query = f"""SELECT run_id, started_at, {IS_REGULAR} FROM runs
        WHERE run_id IN {listed({own.first_bad_run for own in findings})}"""
    onsets = {run_id: (at, is_regular and run_id not in run_ids) for run_id, at, is_regular in db.rows(query)}
    spans: dict[Group, dict[str, Span]] = {}
    for finding in findings:
        (onset, is_older), end = onsets[finding.first_bad_run], finding.resolved_at or datetime.max
        within = [at for at, start in starts.get(finding.group, {}).items() if onset <= start < end]
        if not (within and finding.incident):
            continue
        first, last = -1 if is_older else within[0], within[-1]
        if finding.status == "accepted":  # its level became the baseline
            last = first
        span = spans.setdefault(finding.group, {}).setdefault(
            finding.incident, Span(first, last, finding.incident)
        )
        span.first, span.last = min(span.first, first), max(span.last, last)
    return {group: sorted(own.values(), key=lambda span: -span.first) for group, own in spans.items()}

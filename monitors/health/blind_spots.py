"""Runs that keep arriving and yet leave something unwatched, so that having no finding proves nothing."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from kernelwatch.ingest.run import Group, in_utc
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.ingest.store.dates import EARLIEST
from kernelwatch.ingest.store.record import LAUNCHES_FILE, Record
from kernelwatch.ingest.store.schema import RUN_ORDER
from kernelwatch.monitors.evidence.formatting import counted, short_revision
from kernelwatch.monitors.health.arrivals import CLOCK_SKEW, RETIRED_AFTER
from kernelwatch.monitors.measuring.runs import IS_REGULAR
from kernelwatch.monitors.settings import DetectionSettings

Cause = Literal["stale", "failing", "not judged", "damaged", "ranks", "figures", "copies", "clock"]

_USUAL_RUNS = 5  # of which most had something that was usual: a rank often falters before it is lost
_REMEMBERED_RUNS = 20  # a month of working nights: what has been missing for so long is meant to be
_MOST_NAMED = 3  # figures that fit a line
_TELLING_TIMES = 3  # of more than six digits: fewer may be a constant that someone worked out
_NEXT_NIGHT = timedelta(hours=12)  # copies that come sooner are someone's trial, and that person is warned
# Of the groups that have had a run since $1. A retired one would fall short for ever.
_LIVE_RUNS = f"""(FROM runs WHERE {IS_REGULAR} AND NOT (excluded OR wrong_result) AND set_aside IS NULL
    QUALIFY max(ingested_at) OVER (PARTITION BY benchmark, runner, variant) > $1)"""


class BlindSpot(NamedTuple):
    group: Group
    cause: Cause
    found: str
    remedy: str
    onset: str = ""  # what it began with, once it has lasted long enough for an alert

    def __str__(self) -> str:
        return f"{self.group}: {self.found}. {self.remedy}"


class _Run(NamedTuple):
    run_id: str
    revision: str | None
    ranks: int
    ingested_at: datetime

    @property
    def name(self) -> str:
        return short_revision(self.revision) if self.revision else self.run_id


def shortfalls(
    db: Database, record: Record, settings: DetectionSettings, now: datetime
) -> Iterator[BlindSpot]:
    """What each group's latest runs lack."""
    since = in_utc(now) - RETIRED_AFTER
    recent, alike = _recent_runs(db, since), _with_the_latest_totals(db, since)
    figures = _figures_not_always_there(db, recent, settings)
    for group, runs in recent.items():
        yield from _lost_ranks(group, runs)
        yield from _lost_figures(group, runs, figures.get(group, {}))
        if group in alike:
            yield from _copies(group, alike[group], record)
    yield from _copied_results(db, recent)


def stored_by_a_wrong_clock(db: Database, now: datetime) -> Iterator[BlindSpot]:
    """When the clock that stores runs has jumped, nothing tells where those of that time belong."""
    for *group, run_id, date in db.rows(
        """SELECT benchmark, runner, variant, arg_min(run_id, started_at), min(started_at) FROM runs
        WHERE (least(started_at, ingested_at) > ? OR started_at < ?) AND NOT excluded GROUP BY ALL ORDER BY ALL""",
        in_utc(now) + CLOCK_SKEW,
        EARLIEST,
    ):
        found = f"run {run_id} was stored while a clock said {date:%Y-%m-%d %H:%M} UTC, so it is judged out of turn"
        remedy = f"Fix the clock, then give the right time to `kernelwatch amend {run_id} --time`."
        yield BlindSpot(Group(*group), "clock", found, remedy, run_id)


def _recent_runs(db: Database, since: datetime) -> dict[Group, list[_Run]]:
    is_recent = f"row_number() OVER own <= {_REMEMBERED_RUNS + _USUAL_RUNS}"
    return _newest_first(db, since, RUN_ORDER, is_recent)


def _with_the_latest_totals(db: Database, since: datetime) -> dict[Group, list[_Run]]:
    """By arrival, since a copy may have its original's date. A collection always makes its trace afresh."""
    is_alike = """first_value(collection_id) OVER own IS NULL AND launch_count + kernel_ns > 0
        AND launch_count = first_value(launch_count) OVER own AND kernel_ns = first_value(kernel_ns) OVER own"""
    return _newest_first(db, since, "ingested_at, run_id", is_alike)


def _newest_first(db: Database, since: datetime, order: str, condition: str) -> dict[Group, list[_Run]]:
    """Each live group's runs that meet the condition, for which they are the window `own`."""
    rows = db.rows(
        f"""SELECT benchmark, runner, variant, {", ".join(_Run._fields)} FROM {_LIVE_RUNS}
        WINDOW own AS (PARTITION BY benchmark, runner, variant ORDER BY ({order}) DESC)
        QUALIFY {condition} ORDER BY benchmark, runner, variant, ({order}) DESC""",
        since,
    )
    return {
        Group(*names): [_Run(*row[3:]) for row in own] for names, own in groupby(rows, lambda row: row[:3])
    }


def _figures_not_always_there(
    db: Database, recent: dict[Group, list[_Run]], settings: DetectionSettings
) -> dict[Group, dict[str, list[str]]]:
    """The watched ones, each with the ids of the runs that have it."""
    chosen = f"FROM runs WHERE run_id IN {listed(run.run_id for runs in recent.values() for run in runs)}"
    figures: dict[Group, dict[str, list[str]]] = {}
    for *names, name, by_default, run_ids in db.rows(
        f"""SELECT benchmark, runner, variant, name, bool_or(watched), list(run_id) FROM metrics JOIN (
            SELECT *, count(*) OVER (PARTITION BY benchmark, runner, variant) AS runs {chosen}) USING (run_id)
        GROUP BY ALL HAVING count(*) < max(runs) ORDER BY ALL"""
    ):
        watch = settings.limits(Group(*names), "metric", [name]).watch
        if by_default if watch is None else watch:
            figures.setdefault(Group(*names), {})[name] = run_ids
    return figures


def _missed_runs(runs: Sequence[_Run], having: Collection[str]) -> int:
    """How many of the latest runs lack something that was usual until then; 0 if there is no such loss."""
    missed = next(age for age, run in enumerate(runs) if run.run_id in having)
    before = [run.run_id in having for run in runs[missed : missed + _USUAL_RUNS]]
    was_usual = sum(before) > max(1, len(before) / 2)
    return missed if was_usual and missed <= _REMEMBERED_RUNS else 0


def _comes_and_goes(runs: Sequence[_Run], having: Collection[str]) -> bool:
    """Whether it has twice come back from an absence half as long as this one, as after each weekend."""
    ages = [age for age, run in enumerate(runs) if run.run_id in having]
    return sum(2 * (older - newer - 1) >= ages[0] for newer, older in pairwise(ages)) > 1


def _since(runs: Sequence[_Run], missed: int) -> tuple[str, str]:
    """In words, and as an onset. One run that falls short is no reason to wake anyone."""
    first = runs[missed - 1]
    if missed == 1:
        return f"the latest run, {first.name},", ""
    return f"each of the {missed} runs since {first.name}", first.run_id


def _lost_ranks(group: Group, runs: Sequence[_Run]) -> Iterator[BlindSpot]:
    for usual in sorted({run.ranks for run in runs if run.ranks > runs[0].ranks}, reverse=True):
        if missed := _missed_runs(runs, {run.run_id for run in runs if run.ranks >= usual}):
            which, onset = _since(runs, missed)
            found = f"{which} has too few ranks: {runs[0].ranks} now, and {usual} before"
            remedy = "Check that every rank leaves a trace. Runs of another size need a variant of their own."
            yield BlindSpot(group, "ranks", found, remedy, onset)
            return


def _lost_figures(group: Group, runs: Sequence[_Run], figures: dict[str, list[str]]) -> Iterator[BlindSpot]:
    by_onset: dict[int, list[str]] = {}
    for name, having in figures.items():
        missed = _missed_runs(runs, having)
        if missed and not _comes_and_goes(runs, having):
            by_onset.setdefault(missed, []).append(name)
    for missed, lost in sorted(by_onset.items()):
        since = {run.run_id for run in runs[:missed]}
        # As many new ones at the same run are the same figures under other names.
        if sum(set(having) == since for having in figures.values()) < len(lost):
            which, onset = _since(runs, missed)
            more = f" and {len(lost) - _MOST_NAMED} more" if lost[_MOST_NAMED:] else ""
            named = ", ".join(f"'{name}'" for name in lost[:_MOST_NAMED]) + more
            found = f"{which} lacks {counted(len(lost), 'watched figure')}: {named}"
            remedy = "Check that they are still measured and stored, or set `watch = false` in an override."
            yield BlindSpot(group, "figures", found, remedy, onset)


def _copies(group: Group, alike: Sequence[_Run], record: Record) -> Iterator[BlindSpot]:
    def timings(run: _Run) -> list[int | None]:
        checksums = record.checksums(run.run_id)
        return [checksums.get(name) for name in ("kernels.parquet", LAUNCHES_FILE)]

    latest, *earlier = alike
    # A short trace can have the same totals by chance, but not the same launches at the same instants.
    if same := [run for run in earlier if timings(run) == timings(latest)]:
        remedy = "Check that the profiler still runs, and that old traces are deleted before it does."
        yield _copy_of(group, latest, same, "trace", remedy)


def _copied_results(db: Database, recent: dict[Group, list[_Run]]) -> Iterator[BlindSpot]:
    """For runs without a trace. Counts and rounded times do repeat, but not several times with all their digits."""
    chosen = listed(run.run_id for runs in recent.values() for run in runs)
    digests: dict[str, int] = dict(
        db.rows(
            f"""SELECT run_id, sum(hash(name, value)) FROM metrics JOIN runs USING (run_id)
            WHERE run_id IN {chosen} AND timing = 'none' GROUP BY ALL
            HAVING count(*) FILTER (unit = 's' AND value <> format('{{:.6g}}', value)::DOUBLE) >= {_TELLING_TIMES}"""
        )
    )
    for group, (latest, *earlier) in recent.items():
        if latest.run_id in digests:
            same = [run for run in earlier if digests.get(run.run_id) == digests[latest.run_id]]
            remedy = "Check that the benchmark still runs, and that old results are deleted before it does."
            yield from [_copy_of(group, latest, same, "results", remedy)] if same else []


def _copy_of(group: Group, latest: _Run, same: Sequence[_Run], what: str, remedy: str) -> BlindSpot:
    original = same[-1]
    which = (
        f"the latest run, {latest.name}, has"
        if len(same) == 1
        else f"{len(same)} runs up to {latest.name} have"
    )
    found = f"{which} the very {what} of {original.name}, so nothing new was measured"
    has_lasted = latest.ingested_at - original.ingested_at >= _NEXT_NIGHT
    return BlindSpot(group, "copies", found, remedy, original.run_id if has_lasted else "")

"""`history`."""

import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import open_workspace
from kernelwatch.cli.output import Format, print_rows, say
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.run import Group
from kernelwatch.monitors.evidence.formatting import counted, one_line, quantity, short_revision
from kernelwatch.monitors.measuring.kinds import KINDS, Kind, key_of

if TYPE_CHECKING:
    from kernelwatch.ingest.store.database import Database
    from kernelwatch.ingest.store.record import Record
    from kernelwatch.lookup import Filters
    from kernelwatch.monitors.findings.finding import Finding

_HEIGHT = 12  # rows: a plot and its findings fit a small terminal
_LABEL_WIDTH = 22  # a revision or a date under each end
_SMALLEST_RANGE = 0.05  # of the level, or the noise of a steady series would fill the plot
_MOST_OPERATORS = 3  # that fit a line
_MOST_RETRIES = 3  # the latest; `runs` lists them all
_ID = re.compile(r"[fi][0-9a-f]{7}")

Point = Mapping[str, Any]
Series = tuple[Kind, str]


def history(
    kernel: Annotated[
        str,
        typer.Argument(
            help='A kernel, range, operator, transfer or figure, whole or in part; "total"; or an id from an alert.'
        ),
    ],
    benchmark: options.Benchmark = None,
    runner: options.Runner = None,
    variant: options.Variant = None,
    output: options.OutputFormat = Format.TABLE,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Plot the time of a kernel, operator, range or whole run.

    kernelwatch history process_calculate_xs_events_fuel
    """
    from kernelwatch.dashboards.naming import series_of, with_kind
    from kernelwatch.ingest.store.schema import MATCHING_GROUPS, RUN_ORDER
    from kernelwatch.monitors.findings.finding import load_findings
    from kernelwatch.monitors.findings.gains import load_gains
    from kernelwatch.monitors.measuring.runs import load_runs

    filters = (benchmark, runner, variant)
    source = f"history JOIN runs USING (run_id) WHERE {MATCHING_GROUPS}"
    workspace = open_workspace(store, config)
    with workspace.open() as db:
        known = db.rows(f"SELECT DISTINCT kind, subject FROM {source} ORDER BY 2, 1", *filters)
        if named := _finding_called(db, workspace.record, kernel, known, filters):
            filters = named.group
        try:
            (kind, subject), *namesakes = (
                [series_of(named)] if named else _series_called(db, kernel, known, filters)
            )
        except KernelwatchError:
            _explain_outer_operator(db, workspace.record, kernel, known, filters)
            raise
        points = db.records(
            f"""SELECT benchmark, runner, variant, subject, run_id, revision, started_at, value, baseline, ratio, unit,
            disturbed, kind FROM {source} AND kind = ? AND subject = ?
            ORDER BY benchmark, runner, variant, {RUN_ORDER}""",
            *filters,
            kind,
            subject,
        )
        if not points:
            raise KernelwatchError(f"{subject} has no history to plot; see `kernelwatch report {kernel}`")
        if output is not Format.TABLE:
            print_rows(list(points[0]), [list(point.values()) for point in points], output)
            return
        histories = {group: list(own) for group, own in groupby(points, Group.of)}
        latest = [series[-1]["run_id"] for series in histories.values()]
        origins = _origins(db, workspace.record, subject, latest) if kind == "kernel" else {}
        findings = [finding for finding in load_findings(db) if series_of(finding) == (kind, subject)]
        gains = [gain for gain in load_gains(db) if (gain.kind, gain.subject) == (kind, subject)]
        retries = load_runs(db, f"{MATCHING_GROUPS} AND set_aside NOTNULL", *filters)
    for group, series in histories.items():
        related = [finding for finding in findings if finding.group == group]
        say(f"{with_kind(kind, subject)} in {group}, {counted(len(series), 'run')}")
        if origin := origins.get(series[-1]["run_id"]):
            say(origin)
        print(plot(series, {f.first_bad_run for f in related}, shutil.get_terminal_size().columns))
        for finding in related:
            since = short_revision(finding.first_bad_revision or finding.first_bad_run)
            what = finding.headline_with_course
            what = what if finding.subject == subject else f"{finding.subject} {what}"
            say(f"{finding.id}  {finding.severity}  {finding.status}  from {since}: {what}")
        for gain in gains:
            if gain.group == group:
                say(f"gain  {gain.headline}")
        for run in [run for run in retries if run.group == group][-_MOST_RETRIES:]:
            say(f"run {run.run_id} of {run.started_at:%Y-%m-%d}: {run.set_aside}")
        print()
    for namesake in namesakes:
        say(f"See also: kernelwatch history {shlex.quote(key_of(*namesake))}")


def _finding_called(
    db: "Database", record: "Record", text: str, known: Sequence[Series], filters: "Filters"
) -> "Finding | None":
    """The finding with this id, or the incident's leading one. None if the text means a subject."""
    from kernelwatch.lookup import findings_called, groups_matching, subject_called

    if not _ID.fullmatch(text) or text in _names(known):
        return None
    try:
        findings = findings_called(db, record, text)
    except KernelwatchError:
        # Generated kernels have hashes in their names.
        with suppress(KernelwatchError):
            subject_called(db, text, _names(known), filters)
            return None
        raise
    groups = groups_matching(db, filters)
    for finding in findings:
        if finding.group in groups:
            return finding
    raise KernelwatchError(f"{text} has no finding within these filters")


def _series_called(db: "Database", text: str, known: Sequence[Series], filters: "Filters") -> list[Series]:
    """The one to plot, and then others of that very name. A kind before a name, as in "range step", settles it."""
    from kernelwatch.lookup import subject_called

    def called(subject: str, among: Sequence[Series]) -> list[Series]:
        return sorted((own for own in among if own[1] == subject), key=lambda own: own[0] != "kernel")

    plain = [own for own in known if not KINDS[own[0]].is_parent]
    parents = [own for own in known if KINDS[own[0]].is_parent]
    exact = called(text, plain) + called(text, parents)
    exact += [own for own in known if own[0] == text == "total"]
    exact += [own for own in known if key_of(*own) == text]
    if exact and exact[0] in plain:
        return exact
    with suppress(KernelwatchError):
        found = called(subject_called(db, text, _names(plain), filters), plain)
        # A kernel keeps the short name by which people call it, whatever ranges the program gains.
        if not exact or (found[0][0] == "kernel" and text.lower() in found[0][1].lower()):
            return found + exact
    if exact:
        return exact
    if text == "total" and plain and not parents and not any(text in name.lower() for name in _names(plain)):
        raise KernelwatchError(f"runs without a trace have no total; name a figure, such as '{plain[0][1]}'")
    subject = subject_called(db, text, _names(known), filters)
    return called(subject, plain) + called(subject, parents)


def _explain_outer_operator(
    db: "Database", record: "Record", text: str, known: Sequence[Series], filters: "Filters"
) -> None:
    """Alerts name outer operators, but only the innermost ones have series. Raises if the text means one."""
    from kernelwatch.dashboards.run_files import with_kernels
    from kernelwatch.ingest.store.schema import MATCHING_GROUPS, RUN_ORDER

    latest = db.column(
        f"""SELECT last(run_id ORDER BY {RUN_ORDER}) FROM runs
        WHERE {MATCHING_GROUPS} AND NOT excluded GROUP BY benchmark, runner, variant""",
        *filters,
    )
    with with_kernels(db, record, "scopes", latest) as scopes:
        if scopes is None:
            return
        rows = db.rows(
            f"""SELECT outer_operator, operator FROM {scopes} WHERE outer_operator = ? OR ends_with(outer_operator, ?)
            GROUP BY ALL ORDER BY sum(total_ns) DESC, operator""",
            text,
            f"::{text}",
        )
    inner = [operator for _, operator in rows if ("operator", operator) in known]
    if inner and ("operator", rows[0][0]) not in known:
        raise KernelwatchError(
            f"{rows[0][0]} has no history of its own; "
            f"try the heaviest operators in it: {', '.join(inner[:_MOST_OPERATORS])}"
        )


def _names(series: Sequence[Series]) -> list[str]:
    return list(dict.fromkeys(subject for _, subject in series))


def _origins(db: "Database", record: "Record", kernel: str, run_ids: Sequence[str]) -> dict[str, str]:
    """For each run, the kernel's operators and source line, where the trace has them."""
    from kernelwatch.dashboards.run_files import kernel_operators
    from kernelwatch.ingest.store.database import listed

    operators, origins = kernel_operators(db, record, run_ids), {}
    for run_id, line in db.rows(
        f"""SELECT run_id, arg_max(line, total_ns) FROM kernel_stats
        WHERE run_id IN {listed(run_ids)} AND kernel = ? GROUP BY ALL""",
        kernel,
    ):
        names = operators.get((run_id, kernel), [])
        more = f" and {len(names) - _MOST_OPERATORS} more" if len(names) > _MOST_OPERATORS else ""
        said = [f"It runs in {', '.join(names[:_MOST_OPERATORS])}{more}."] if names else []
        origins[run_id] = " ".join([*said, f"It is at source line {line}."] if line else said)
    return origins


def plot(points: Sequence[Point], first_bad_runs: set[str], columns: int) -> str:
    """Where runs outnumber columns, several share one and all are drawn. Disturbed runs do not set the scale."""
    values = [point["baseline"] for point in points]
    values += [point["value"] for point in points if not point["disturbed"]]
    middle = (min(values) + max(values)) / 2
    half_range = max(max(values) - middle, middle * _SMALLEST_RANGE / 2)
    low, step = middle - half_range, 2 * half_range / (_HEIGHT - 1)
    labels = [quantity(low + row * step, points[-1]["unit"]) for row in range(_HEIGHT)]
    margin = max(map(len, labels))
    width = max(min(columns - margin - 3, 3 * len(points)), 2 * _LABEL_WIDTH)
    canvas, axis = [[" "] * width for _ in range(_HEIGHT)], ["─"] * width
    for key in ("baseline", "value"):
        for index, point in enumerate(points):
            column = index * (width - 1) // max(len(points) - 1, 1)
            mark = "·" if key == "baseline" else "x" if point["disturbed"] else "●"
            canvas[min(max(round((point[key] - low) / step), 0), _HEIGHT - 1)][column] = mark
            if point["run_id"] in first_bad_runs:
                axis[column] = "▲"
    lines = [f"{labels[row]:>{margin}} ┤{''.join(canvas[row])}".rstrip() for row in reversed(range(_HEIGHT))]
    names = [own["revision"] or f"{own['started_at']:%Y-%m-%d}" for own in (points[0], points[-1])]
    first, last = (one_line(short_revision(name))[: _LABEL_WIDTH - 1] for name in names)
    below = [first + last.rjust(width - len(first)), "● run  · baseline  x disturbed  ▲ first bad run"]
    lines.append(f"{'':{margin}} └{''.join(axis)}")
    return "\n".join([*lines, *(f"{'':{margin}}  {line}" for line in below)])

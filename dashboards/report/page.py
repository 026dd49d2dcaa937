"""Putting the data, the scripts and the styles into one page."""

import base64
import hashlib
import re
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from itertools import islice

import jinja2
import msgspec

from kernelwatch.dashboards.report.addresses import benchmark_address, history_address
from kernelwatch.dashboards.report.benchmarks import Health, load_benchmarks
from kernelwatch.dashboards.report.bounds import Bounds
from kernelwatch.dashboards.report.content import Content, load_content
from kernelwatch.dashboards.report.grid import load_grid
from kernelwatch.dashboards.report.revisions import brief_revision, ends_of
from kernelwatch.dashboards.waiting import waiting_runs
from kernelwatch.ingest.run import Group, in_utc
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.location import store_option
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.evidence.formatting import counted, factor, quantity, short_revision, shortened
from kernelwatch.monitors.findings.finding import load_findings
from kernelwatch.monitors.health.arrivals import Expectation, Streak, failure_streaks
from kernelwatch.monitors.health.blind_spots import BlindSpot
from kernelwatch.monitors.measuring.kinds import KINDS

_SCRIPTS = (
    *("vendor/uPlot.iife.min.js", "base.js", "address.js", "grid.js", "benchmarks.js"),
    *("ticks.js", "reading.js", "plot.js", "findings.js", "subject.js", "kernels.js"),
)
_STYLES = (
    "vendor/uPlot.min.css",
    "base.css",
    "incidents.css",
    "breakdown.css",
    "grid.css",
    "benchmarks.css",
    "plots.css",
)
_WEB_URL = re.compile("https?://", re.IGNORECASE)


def html_report(
    db: Database,
    record: Record,
    expectations: Sequence[Expectation] = (),
    now: datetime | None = None,
    blind_spots: Sequence[BlindSpot] = (),
    *,
    streaks: Sequence[Streak] | None = None,
    dropped: Collection[Group] = (),
    former_ids: Mapping[str, str] | None = None,
    command_prefix: str = "",
) -> str:
    """The page, to be written as UTF-8. Without `streaks`, every job that has ever run counts as configured."""
    now, bounds = (now or datetime.now(UTC)).astimezone(UTC), Bounds()
    findings = load_findings(db)
    health = Health(expectations, blind_spots, failure_streaks(db) if streaks is None else streaks, dropped)
    benchmarks = load_benchmarks(db, findings, health, now)
    content = load_content(db, record, findings, bounds)
    members = [finding for listing in content.incidents for finding in listing.members]
    licence = f"/*\n{_asset('vendor/uPlot.LICENSE.txt')}*/"
    script = "\n".join([licence, *map(_asset, _SCRIPTS), "startRouting();"])
    style = "\n".join(map(_asset, _STYLES))
    program = f"{command_prefix} kernelwatch".lstrip()
    template = _environment().get_template("report.html")
    return template.render(
        now=in_utc(now),
        program=program,
        store=store_option(record.root),
        findings=findings,
        benchmarks=benchmarks,
        content=content,
        revisions_of=ends_of(db, [*members, *(own for own in content.findings if not own.incident)]),
        has_traces=any(not KINDS[subject.kind].printed for subject in content.data.subjects),
        histories={(content.data.groups[own.group], own.kind, own.name) for own in content.data.subjects},
        waiting=waiting_runs(db, record, {own.group for own in benchmarks}, findings),
        grid=load_grid(db, [own.group for own in benchmarks if own.runs], members, bounds),
        places={
            "former": dict(islice((former_ids or {}).items(), bounds.forwarded_ids)),
            "within": dict(islice(_left_out(content).items(), bounds.forwarded_ids)),
            "program": program,
            "store": store_option(record.root),
        },
        script=script,
        style=style,
        script_hash=_hash(script),
        style_hash=_hash(style),
    )


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    texts = counted, factor, quantity, short_revision, brief_revision, shortened
    filters = *texts, benchmark_address, history_address
    environment.filters |= {own.__name__: own for own in filters} | {"json": _json}
    environment.tests["web_url"] = lambda url: bool(url and _WEB_URL.match(url))
    return environment


def _left_out(content: Content) -> dict[str, str | None]:
    """The incident of each finding that the page has no room for."""
    shown = {finding.id for finding in content.findings}
    return {
        own.id: own.incident
        for listing in content.incidents
        for own in listing.members
        if own.id not in shown
    }


def _json(value: object) -> str:
    """With no "<", nothing in it can end its element or start a comment."""
    return msgspec.json.encode(value).decode().replace("<", "\\u003c")


def _asset(name: str) -> str:
    return files(__package__).joinpath(f"assets/{name}").read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()

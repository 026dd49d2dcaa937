"""Putting the data, the scripts and the styles into one page."""

import base64
import hashlib
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.resources import files

import jinja2
import msgspec

from kernelwatch.dashboards.report.benchmarks import load_benchmarks
from kernelwatch.dashboards.report.content import load_content
from kernelwatch.dashboards.waiting import waiting_runs
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.evidence.formatting import counted, quantity, short_revision, shortened
from kernelwatch.monitors.findings.finding import load_findings
from kernelwatch.monitors.health.arrivals import Expectation
from kernelwatch.monitors.health.blind_spots import BlindSpot
from kernelwatch.monitors.measuring.kinds import KINDS

_SCRIPTS = ("vendor/uPlot.iife.min.js", "base.js", "plot.js", "findings.js", "kernels.js")
_STYLES = ("vendor/uPlot.min.css", "report.css", "plots.css")
_WEB_URL = re.compile("https?://", re.IGNORECASE)


def html_report(
    db: Database,
    record: Record,
    expectations: Sequence[Expectation] = (),
    now: datetime | None = None,
    blind_spots: Sequence[BlindSpot] = (),
) -> str:
    """The page, to be written as UTF-8."""
    now = (now or datetime.now(UTC)).astimezone(UTC)
    findings = load_findings(db)
    benchmarks = load_benchmarks(db, findings, expectations, now, blind_spots)
    content = load_content(db, record, findings)
    licence = f"/*\n{_asset('vendor/uPlot.LICENSE.txt')}*/"
    script, style = "\n".join([licence, *map(_asset, _SCRIPTS)]), "\n".join(map(_asset, _STYLES))

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {own.__name__: own for own in (counted, quantity, short_revision, shortened)}
    environment.tests["web_url"] = lambda url: bool(url and _WEB_URL.match(url))
    return environment.get_template("report.html").render(
        now=now,
        findings=findings,
        benchmarks=benchmarks,
        content=content,
        has_traces=any(not KINDS[subject.kind].printed for subject in content.data.subjects),
        waiting=waiting_runs(db, record, {own.group for own in benchmarks}, findings),
        totals={
            content.data.groups[subject.group]: (index, subject)
            for index, subject in enumerate(content.data.subjects)
            if subject.kind == "total"
        },
        # With no "<", nothing in the data can end its element or start a comment.
        data=msgspec.json.encode(content.data).decode().replace("<", "\\u003c"),
        script=script,
        style=style,
        script_hash=_hash(script),
        style_hash=_hash(style),
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath(f"assets/{name}").read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()

"""A short real history, from traces to the alert.

`history.tar.xz` holds nsys exports of this project's own recording, cut down to the tables that are read.
"""

import shlex
import tarfile
import tempfile
import textwrap
from importlib.resources import files
from pathlib import Path

from kernelwatch.config import load_config
from kernelwatch.exports import report_page, write_whole
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.run import UNNAMED_REVISION, Group, Provenance
from kernelwatch.monitors.findings.finding import load_findings
from kernelwatch.monitors.findings.incidents import load_incidents
from kernelwatch.monitors.notifiers.incident_messages import Part, about_regression
from kernelwatch.monitors.pipeline.gathering import load_summaries
from kernelwatch.workspace import Workspace

DEFAULT_STORE = Path("kernelwatch-demo")
_GROUP = Group("demo", "h100", "default")
_ABOUT = """\
The data: {runs} consecutive runs of a small CUDA program written for Kernelwatch, recorded with Nsight Systems
on one NVIDIA H100. The timings are real. The program borrows kernel names from OpenMC, rocRAND and XFluids but
is none of them, and the slowdown was planted: from run030 one kernel is built with more registers."""
_INTRODUCTION = """\
The {findings} findings that it causes are one incident, and one message in Slack or by email. That gives the breakdown
of the lost time, and then each finding with its diagnosis or evidence:"""
_NEXT = (
    "incidents",
    "report {incident}",
    "history process_calculate_xs_events_fuel",
    "compare run029 run030",
    'sql "SELECT revision, total_ns / 1e6 AS ms, registers FROM kernel_stats JOIN runs USING (run_id) '
    "WHERE kernel LIKE '%_fuel' ORDER BY started_at\"",
)


def run_demo(store: Path | None, config_file: Path | None) -> Workspace:
    # The user's own store and settings are used only when asked for by name.
    root = store or DEFAULT_STORE
    workspace = Workspace(load_config(config_file) if config_file else None, root)
    runs = _ingest_history(workspace)
    with workspace.open() as db:
        findings = [f for f in load_findings(db) if f.group == _GROUP and f.is_open and f.incident]
        incidents, summaries = {incident.id: incident for incident in load_incidents(db)}, load_summaries(db)
    if not findings:
        raise KernelwatchError(
            f"{workspace.record.root}: the demo's finding is closed; give the demo a new --store"
        )
    print(_ABOUT.format(runs=runs), end="\n\n")
    print(_INTRODUCTION.format(findings=len(findings)), end="\n\n")
    part = Part.of(incidents[findings[0].incident or ""], findings, [], summaries)
    alert = about_regression(part).with_commands(workspace.complete_command)
    print(textwrap.indent(alert.as_text(), "    "))
    report = root / "report.html"
    write_whole(report, [report_page(workspace)])
    print(f"Open the incident in a browser: {report.absolute().as_uri()}#{part.id}", end="\n\n")
    print("Try next:", end="\n\n")
    for command in _NEXT:
        print(f"    kernelwatch {command.format(incident=part.id)} --store {shlex.quote(str(root))}")
    return workspace


def _ingest_history(workspace: Workspace) -> int:
    with (
        tempfile.TemporaryDirectory(prefix="kernelwatch-") as scratch,
        files(__name__).joinpath("history.tar.xz").open("rb") as packed,
        tarfile.open(fileobj=packed) as archive,
    ):
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(scratch)
        folders = sorted(Path(scratch).iterdir())
        for folder in folders:
            run = workspace.read([folder], _GROUP.benchmark)
            workspace.add(run, Provenance(_GROUP, {UNNAMED_REVISION: folder.name}))
    return len(folders)

"""What a workspace shows to the outside."""

import os
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from kernelwatch import blind_spots
from kernelwatch.ingest.collecting.tasks import Ledger
from kernelwatch.ingest.errors import InputError, StoreError
from kernelwatch.ingest.store.checkpoints import runs_by_group
from kernelwatch.ingest.store.database import Database
from kernelwatch.lookup import former_ids
from kernelwatch.monitors.exporter.families import exposition
from kernelwatch.monitors.exporter.incidents import incident_families
from kernelwatch.monitors.exporter.marks import mark_families
from kernelwatch.monitors.exporter.operations import (
    alerting_families,
    blind_spot_families,
    collection_families,
    notification_families,
    run_families,
)
from kernelwatch.monitors.exporter.timings import timing_families
from kernelwatch.monitors.findings.finding import load_findings
from kernelwatch.monitors.notifiers.outbox import ChannelState, Outbox
from kernelwatch.workspace import Workspace


def metrics_text(workspace: Workspace, db: Database) -> bytes:
    config, states = workspace.config, Outbox(workspace.record).states()
    channels = {own.label: states.get(own.label, ChannelState()) for own in config.notify.channels}
    queued, now = Ledger(workspace.record).unfinished(), datetime.now(UTC)
    groups = {*runs_by_group(db), *workspace.collected_groups()}
    return exposition(
        *timing_families(db, workspace.record, config.prometheus.max_kernels),
        *mark_families(db),
        *incident_families(db),
        *run_families(db, workspace.expectations(db, now)),
        *blind_spot_families(blind_spots.in_what_is_stored(workspace, db, now)),
        *collection_families(db, workspace.failure_streaks(db), config.runners, queued),
        *notification_families(channels),
        *alerting_families(config.notify.channels, groups, workspace.complete_command),
    )


def report_page(workspace: Workspace) -> str:
    from kernelwatch.dashboards.report import html_report

    now = datetime.now(UTC)
    with workspace.open() as db:
        former: dict[str, str] = {}
        with suppress(StoreError):  # a damaged outbox costs the page only the links of old alerts
            former = former_ids(db, workspace.record)
        return html_report(
            db,
            workspace.record,
            workspace.expectations(db, now),
            now,
            blind_spots.in_what_is_stored(workspace, db, now),
            streaks=workspace.failure_streaks(db, of_others_too=True),
            dropped=workspace.dropped_groups(db),
            former_ids=former,
            command_prefix=workspace.config.notify.command_prefix,
        )


def annotate_grafana(workspace: Workspace) -> None:
    from kernelwatch.dashboards.grafana.api import sync_annotations

    with workspace.open() as db:
        findings, groups = load_findings(db), workspace.groups_ever(db)
    sync_annotations(workspace.config.grafana, findings, groups)


def write_whole(path: Path, parts: Iterable[str | bytes]) -> None:
    """Whoever reads the file meanwhile, such as node_exporter, sees the old one or the new one."""
    in_place = path.exists() and not path.is_file()  # such as /dev/stdout
    target = path.resolve()
    draft = path if in_place else target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            file.writelines(part.encode() if isinstance(part, str) else part for part in parts)
        if not in_place:
            draft.replace(target)
    except OSError as error:
        raise InputError(path, f"cannot be written: {error.strerror}") from error
    finally:
        if not in_place:
            draft.unlink(missing_ok=True)

"""Choosing what of a store goes into the page, so that its size is bounded."""

from collections.abc import Sequence
from dataclasses import dataclass

from kernelwatch.dashboards.report.bounds import Bounds
from kernelwatch.dashboards.report.breakdowns import Picture, load_pictures
from kernelwatch.dashboards.report.incidents import Listing, choose_listings
from kernelwatch.dashboards.report.subjects import Data, load_data
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.findings.gains import Gain, load_gains
from kernelwatch.monitors.findings.incidents import Incident, load_incidents


@dataclass(frozen=True)
class Content:
    all_incidents: list[Incident]
    incidents: list[Listing]
    findings: list[Finding]  # theirs, and then the notes
    pictures: dict[str, Picture]  # by incident
    gains: list[Gain]
    gains_left_out: int
    data: Data
    left_out: list[str]


def load_content(
    db: Database, record: Record, findings: Sequence[Finding], bounds: Bounds | None = None
) -> Content:
    bounds = bounds or Bounds()
    incidents = load_incidents(db)
    listings, notes = choose_listings(incidents, findings, bounds.incidents, bounds.findings)
    shown = [*(finding for listing in listings for finding in listing.findings), *notes]

    all_gains = sorted(load_gains(db), key=lambda gain: gain.raised_at, reverse=True)
    gains = all_gains[: bounds.gains]
    data, left_out = load_data(db, record, shown, gains, bounds)
    pictures = load_pictures(db, record, listings, bounds)
    return Content(incidents, listings, shown, pictures, gains, len(all_gains) - len(gains), data, left_out)

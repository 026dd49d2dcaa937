"""Choosing the incidents that the page lists, and the findings beneath them."""

from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from kernelwatch.ingest.run import Group
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.findings.incidents import Incident, by_incident, leading_first


class Listing(NamedTuple):
    incident: Incident
    findings: list[Finding]  # those that the page has room for, with a group's together
    members: list[Finding]  # all of them, the leading one first

    @property
    def diagnosed(self) -> Finding | None:
        """The first finding that names a cause, or else the first that says whether the code changed."""
        known = (own for own in self.members if own.diagnosis or own.code)
        return min(known, key=lambda own: not own.diagnosis, default=None)


def choose_listings(
    incidents: Sequence[Incident], findings: Sequence[Finding], most_incidents: int, most_findings: int
) -> tuple[list[Listing], list[Finding]]:
    """Incidents that need attention, acknowledged ones and closed ones, each newest first; and then the notes.

    Open incidents take turns for room, so that a wide one leaves the others their findings.
    """
    members = by_incident(sorted(findings, key=leading_first))
    notes = [finding for finding in findings if finding.incident is None]
    newest = sorted(incidents, key=lambda own: own.raised_at, reverse=True)
    listed = sorted(newest, key=lambda own: (own.status != "open", not own.is_open))[:most_incidents]

    in_turns = filter(None, chain(*zip_longest(*(members[own.id] for own in listed if own.is_open))))
    ended = [finding for own in listed if not own.is_open for finding in members[own.id]]
    ended += [note for note in notes if not note.is_open]
    ended.sort(key=lambda finding: finding.raised_at, reverse=True)
    wanted = [*in_turns, *(note for note in notes if note.is_open), *ended]
    shown = {finding.id for finding in wanted[:most_findings]}

    listings = []
    for incident in listed:
        by_group: dict[Group, list[Finding]] = {}
        for finding in members[incident.id]:
            if finding.id in shown:
                by_group.setdefault(finding.group, []).append(finding)
        listings.append(Listing(incident, list(chain(*by_group.values())), members[incident.id]))
    return listings, [note for note in notes if note.id in shown]

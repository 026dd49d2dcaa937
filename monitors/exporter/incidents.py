"""Metrics of the incidents that have not been resolved or accepted."""

from collections.abc import Iterator

from prometheus_client import Metric

from kernelwatch.ingest.store.database import Database
from kernelwatch.monitors.evidence.formatting import short_revision
from kernelwatch.monitors.exporter.families import GROUP, MOST_WITH_FINDINGS, gauge, seconds
from kernelwatch.monitors.findings.finding import load_findings
from kernelwatch.monitors.findings.incidents import leads_by_group, load_incidents
from kernelwatch.monitors.findings.titles import place

_TEXT_LENGTH = 500  # titles and addresses are read whole, and are no legends
_TEXTS = ("title", "place", "last_good_revision", "first_bad_revision", "culprit", "owner", "issue")


def incident_families(db: Database) -> Iterator[Metric]:
    findings = {finding.id: finding for finding in load_findings(db)}
    sizes, times, texts, members = [], [], [], []
    for incident in load_incidents(db, closed=False)[:MOST_WITH_FINDINGS]:
        leads = leads_by_group(findings[own] for own in incident.findings)
        sizes.append((incident.id, incident.severity, incident.status, len(leads)))
        times.append((incident.id, seconds(incident.raised_at)))
        revisions = incident.last_good_revision, incident.first_bad_revision, incident.culprit
        own_texts = incident.title, place(leads), *(short_revision(own or "") for own in revisions)
        texts.append((incident.id, *own_texts, incident.owner or "", incident.issue or "", 1))
        members += [(*f.group, incident.id, f.subject, f.ratio) for f in leads.values() if f.is_open]
    help = "Benchmarks, runners and variants that have had a finding in an open or acknowledged incident."
    yield gauge("incident_groups", help, ("incident", "severity", "status"), sizes)
    help = "When the run started that raised such an incident's first finding."
    yield gauge("incident_raised_timestamp_seconds", help, ("incident",), times)
    help = "What is known of such an incident. Its labels change as more becomes known."
    yield gauge("incident_info", help, ("incident", *_TEXTS), texts, _TEXT_LENGTH)
    help = "How much worse the subject of a group's leading open finding in such an incident is."
    yield gauge("incident_member_ratio", help, (*GROUP, "incident", "subject"), members[:MOST_WITH_FINDINGS])

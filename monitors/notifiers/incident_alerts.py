"""Deciding what a channel has yet to hear about incidents."""

from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import timedelta
from functools import cached_property, partial

from kernelwatch.ingest.run import Group, in_utc
from kernelwatch.ingest.store.checkpoints import digest
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.findings.anchors import Anchor, locate
from kernelwatch.monitors.findings.conclusions import Conclusion, standing_conclusions
from kernelwatch.monitors.findings.finding import Finding, load_findings
from kernelwatch.monitors.findings.incidents import is_incident_id, load_incidents
from kernelwatch.monitors.findings.titles import place
from kernelwatch.monitors.health.counters import origin_of_pass
from kernelwatch.monitors.measuring.size import Severity
from kernelwatch.monitors.notifiers import incident_messages as messages
from kernelwatch.monitors.notifiers.audience import Audience
from kernelwatch.monitors.notifiers.incident_messages import Part
from kernelwatch.monitors.notifiers.message import Message
from kernelwatch.monitors.notifiers.nights import Nights
from kernelwatch.monitors.notifiers.outbox import Envelope
from kernelwatch.monitors.pipeline.gathering import load_summaries
from kernelwatch.monitors.pipeline.tables import JOINED

_OLD = timedelta(
    days=30
)  # longer than a holiday or an outage, after which each incident still gets its message


class IncidentAlerts:
    def __init__(
        self,
        db: Database,
        record: Record,
        nights: Nights,
        awaiting: Collection[Group],
        bisected: Collection[Group],
        *,
        is_repeated: bool,
    ) -> None:
        """`awaiting` groups have reruns or counters to come, and the critical incidents of `bisected` ones a culprit.

        Unless this `is_repeated` soon, no first message waits.
        """
        self._will_have_culprits = bisected
        self._db, self._record, self._nights = db, record, nights
        self._awaiting, self._is_repeated = awaiting, is_repeated
        self._findings = load_findings(db)
        self._incidents = {incident.id: incident for incident in load_incidents(db)}

    def post(self, audience: Audience) -> None:
        last_words = self._last_words(audience)
        by_incident: dict[str, list[Finding]] = {}
        for finding in sorted(self._findings, key=lambda own: own.raised_at):
            said = last_words.get(finding.id)
            # A finding that a partial fix has made a mere note has no incident, but its end is still told.
            former = (
                said and said.message.incident not in self._incidents and (said.message.incident or said.id)
            )
            incident = finding.incident or former
            is_carried = audience.channel.carries(finding.group, finding.severity)
            if incident and (said or is_carried or _corrects(finding, audience)):
                by_incident.setdefault(incident, []).append(finding)
        unannounced: set[str] = set()
        # What is over comes first, so that a channel's last word is what still needs attention.
        threads = [
            _Thread(audience, own, last_words, partial(self._part, audience, incident))
            for incident, own in sorted(by_incident.items(), key=lambda own: any(f.is_open for f in own[1]))
        ]
        summed_up = self._sum_up_history(audience, threads)
        for thread in (own for own in threads if own not in summed_up):
            findings = thread.findings
            if not any(finding.is_open for finding in findings):
                thread.tell_end()
            elif not self._tell_regression(thread):
                self._tell_changes(thread)
                self._tell_diagnosis(thread)
            if not thread.is_announced:
                unannounced.update(finding.id for finding in findings if finding.needs_attention)
        for conclusion in self._conclusions:
            self._tell_conclusion(audience, conclusion, unannounced)

    def _sum_up_history(self, audience: Audience, threads: Sequence["_Thread"]) -> list["_Thread"]:
        """Old incidents that come to light together, as when history is loaded, share one message."""
        untold = {
            thread: [own for own in thread.findings if own.needs_attention]
            for thread in threads
            if not (thread.is_announced or thread.has_heard_end)
        }
        [newest] = self._db.column("SELECT least(max(started_at), ?) FROM runs", in_utc(self._nights.now))
        old = {thread: own for thread, own in untold.items() if own and newest - own[-1].raised_at > _OLD}
        if len(old) < 2:
            return []
        parts = [thread.part(own) for thread, own in reversed(old.items())]
        findings = [own for part in parts for own in part.findings]
        keys = filter(None, (key_of(own) for own in findings for key_of in (_easing, _lapse)))
        name = digest(["history", *sorted(own.id for own in findings)])
        audience.tell(messages.about_old_incidents(parts), [name, *sorted(set(keys))], findings)
        return list(old)

    def _tell_regression(self, thread: "_Thread") -> bool:
        """The first message, or an update once findings of other runs have joined or it has become critical."""
        # Even if it is acknowledged, the last word on what is open must not be that it has ended.
        unattended = [own for own in thread.findings if own.needs_attention or own in thread.returned]
        urgent = {own.raised_run for own in unattended if own.severity == "critical"}
        told_runs = {thread.told_starts.get(own.id, own.first_bad_run) for own in thread.known if own.is_open}
        joined = [own for own in unattended if own.first_bad_run not in told_runs and own not in thread.known]
        is_first = not thread.known
        if urgent and (is_first or not thread.has_heard_critical):
            due = [own for own in unattended if own.group not in self._awaiting or own.raised_run in urgent]
        elif joined and not self._holds_back(thread, joined):
            due = unattended
        else:
            return False
        told = due + [own for own in thread.known if own.is_open and own not in due]
        part = thread.part(told)
        if not is_first:
            message = messages.about_update(part, [own for own in joined if own in due])
        elif thread.has_heard_end:
            where = place({own.group for own in told})
            message = messages.about_reopening(part, f"It was called resolved, but it shows in {where}.")
        elif _corrects(told[0], thread.audience):
            message = messages.about_correction(part)
        else:
            message = messages.about_regression(part)
        thread.tell(message, told, [*map(_easing, told), *map(_lapse, told)])
        return True

    def _holds_back(self, thread: "_Thread", findings: Sequence[Finding]) -> bool:
        if any(own.group in self._awaiting for own in findings):
            return True
        may_wait = self._is_repeated or bool(thread.known)
        run_ids = {own.raised_run for own in findings}
        return may_wait and self._nights.is_under_way(run_ids, thread.audience.channel.covers)

    def _tell_changes(self, thread: "_Thread") -> None:
        still_open = [own for own in thread.findings if own.is_open]
        lapsed = thread.untold(still_open, _lapse)
        if lapsed and thread.known:
            reason = f"Its acknowledgement ended on {lapsed[0].acknowledged_until:%Y-%m-%d}, and it is still there."
            thread.tell(
                messages.about_reopening(thread.part(still_open), reason), still_open, map(_lapse, lapsed)
            )
        eased = thread.untold(still_open, _easing)
        if not (eased and thread.known):
            return
        groups, others = {own.group for own in eased}, {own.group for own in still_open}
        # No finding says which run settled its easing, so the wait counts from when it was first seen.
        since = min(thread.audience.first_due(_easing(own) or "", self._nights.now) for own in eased)
        if not self._nights.is_under_way(self._nights.latest_runs(groups), others.__contains__, since):
            thread.tell(
                messages.about_easing(thread.part(thread.findings), eased), eased, map(_easing, eased)
            )

    def _tell_diagnosis(self, thread: "_Thread") -> None:
        """A critical message does not wait for counters. What they add follows it, unless a culprit will."""
        told = {own.id: own.diagnosis[:1] for own in thread.as_told}
        news = [
            own
            for own in thread.known
            if own.needs_attention
            and own.diagnosis
            and own.diagnosis[:1] != told.get(own.id, own.diagnosis[:1])
            if origin_of_pass(own) in self._counter_passes
            if not (own.group in self._will_have_culprits and thread.has_heard_critical)
        ]
        if (news := thread.untold(news, origin_of_pass)) and not any(
            own.group in self._awaiting for own in news
        ):
            thread.tell(messages.about_diagnosis(thread.part(news)), [], map(origin_of_pass, news))

    def _tell_conclusion(
        self, audience: Audience, conclusion: Conclusion, unannounced: Collection[str]
    ) -> None:
        key = f"conclusion {conclusion.id}"
        if audience.has_heard(key):
            return
        checks, unchecked = conclusion.checks, conclusion.unchecked
        found = {anchor: self._bisected[anchor] for anchor in conclusion.anchors if anchor in self._bisected}
        carried = {
            anchor: own for anchor, own in found.items() if audience.channel.carries(own.group, own.severity)
        }
        shown = [conclusion.anchor, *(own.anchor for own in checks if own.is_explained)]
        explained = [carried[anchor] for anchor in shown if anchor in carried]
        if explained and not any(own.id in unannounced for own in explained):
            others = [carried[own.anchor] for own in checks if own.anchor in carried and not own.is_explained]
            reasons = [(carried[own.anchor], own.reason) for own in unchecked if own.anchor in carried]
            audience.tell(
                messages.about_bisection(conclusion.sentences[0], explained, others, reasons), [key]
            )

    def _part(self, audience: Audience, incident_id: str, findings: Sequence[Finding]) -> Part:
        incident = self._incidents.get(incident_id)
        part = Part.of(incident, findings, self._findings, self._summaries, audience.channel.covers)
        return part._replace(id=incident_id if is_incident_id(incident_id) else None)

    def _last_words(self, audience: Audience) -> dict[str, Envelope]:
        """By finding, the latest message that said it had begun or ended."""
        sent = [own for own in audience.envelopes if own.message.event in ("regression", "resolved")]
        located = locate(self._db, [anchor for own in sent for anchor in own.anchors], self._findings)
        return {located[anchor].id: own for own in sent for anchor in own.anchors if anchor in located}

    @cached_property
    def _counter_passes(self) -> set[str]:
        return set(
            self._db.column("SELECT origin FROM collections WHERE purpose = 'counters' AND status = 'ok'")
        )

    @cached_property
    def _summaries(self) -> dict[str, str]:
        return load_summaries(self._db)

    @cached_property
    def _conclusions(self) -> list[Conclusion]:
        """One that is newer than the snapshot waits for the next, whose findings have its culprit."""
        return standing_conclusions(self._record, self._db.column(f"SELECT name FROM {JOINED.name}"))

    @cached_property
    def _bisected(self) -> dict[Anchor, Finding]:
        anchors = [anchor for conclusion in self._conclusions for anchor in conclusion.anchors]
        return locate(self._db, anchors, [own for own in self._findings if own.is_open])


class _Thread:
    """The findings of one incident that a channel carries, and what it has heard of them."""

    def __init__(
        self,
        audience: Audience,
        findings: list[Finding],
        last_words: dict[str, Envelope],
        part: Callable[[Sequence[Finding]], Part],
    ) -> None:
        self.audience, self.findings, self.part = audience, findings, part
        said = {own.id: last_words[own.id] for own in findings if own.id in last_words}
        begun = {name: own.message for name, own in said.items() if own.message.event == "regression"}
        self.known = [own for own in findings if own.id in begun]
        self.returned = [own for own in findings if own.is_open and own.id in said and own.id not in begun]
        self.as_told = [own for message in begun.values() for own in message.findings]
        envelopes = {own.id: own for own in said.values()}.values()
        self.told_starts = {anchor.finding_id: anchor.run_id for own in envelopes for anchor in own.anchors}
        self.is_announced = bool(begun)
        self.has_heard_end = len(begun) < len(said)
        self.has_heard_critical = any(_severity_told(own, begun[own.id]) == "critical" for own in self.known)
        self._earlier = sorted({own.id for own in said.values()})

    def untold(self, findings: Iterable[Finding], key_of: Callable[[Finding], str | None]) -> list[Finding]:
        return [own for own in findings if (key := key_of(own)) and not self.audience.has_heard(key)]

    def tell_end(self) -> None:
        if any(own.status == "resolved" for own in self.known):
            self.tell(messages.about_resolution(self.part(self.findings)), self.findings)

    def tell(self, message: Message, findings: Sequence[Finding], keys: Iterable[str | None] = ()) -> None:
        told = sorted(set(filter(None, keys)))
        name = digest([message.event, *self._earlier, *sorted(own.id for own in findings), *told])
        self.audience.tell(message, [name, *told], findings)
        self.is_announced = True


def _severity_told(finding: Finding, message: Message) -> Severity:
    """A message about several incidents has the severity of the worst, which may be another."""
    if not message.title.startswith(messages.HISTORY_TAG):
        return message.severity
    return next((own.severity for own in message.findings if own.id == finding.id), finding.severity)


def _corrects(finding: Finding, audience: Audience) -> bool:
    """Whether it is a node's, and has taken over an incident that the channel knows as a regression."""
    return finding.change == "node" and any(
        own.message.incident == finding.incident and any(anchor.change != "node" for anchor in own.anchors)
        for own in audience.envelopes
    )


def _easing(finding: Finding) -> str | None:
    """One fix has one key, though some benchmarks take a night longer to show it."""
    if finding.eased_revision and finding.eased_revision != finding.first_bad_revision:
        return f"eased from {finding.first_bad_revision} at {finding.eased_revision}"
    return finding.eased_run and f"eased {finding.id} {finding.eased_run}"


def _lapse(finding: Finding) -> str | None:
    has_lapsed = finding.needs_attention and finding.acknowledged_until
    return f"lapsed {finding.id} {finding.acknowledged_until}" if has_lapsed else None

"""One channel, with what it has been told."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

from kernelwatch.ingest.store.checkpoints import digest
from kernelwatch.monitors.findings.anchors import Anchor
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.notifiers.channels.channel import Channel
from kernelwatch.monitors.notifiers.message import Message
from kernelwatch.monitors.notifiers.outbox import Envelope, Outbox


class Audience:
    def __init__(
        self,
        channel: Channel,
        outbox: Outbox,
        envelopes: Iterable[Envelope],
        url: str | None,
        complete_command: Callable[[str], str],
    ) -> None:
        self.channel, self._outbox, self._url, self._complete_command = channel, outbox, url, complete_command
        own = (envelope for envelope in envelopes if envelope.channel == channel.label)
        self.envelopes = sorted(own, key=lambda envelope: (envelope.created_at, envelope.id))
        self._ids = {envelope.id for envelope in self.envelopes}
        self._keys = {key for envelope in self.envelopes for key in envelope.keys}

    def has_heard(self, key: str) -> bool:
        return key in self._keys or self.has_heard_by_itself(key)

    def has_heard_by_itself(self, key: str) -> bool:
        """Whether a release that sent a message for each key sent this one."""
        return self._id(key) in self._ids and key not in self._keys

    def first_due(self, key: str, now: datetime) -> datetime:
        return self._outbox.first_due(self._id(key), now)

    def last_told(self, event: str) -> float | None:
        """When the latest message with that event was posted."""
        return max((own.created_at for own in self.envelopes if own.message.event == event), default=None)

    def tell(self, message: Message, keys: Sequence[str], findings: Sequence[Finding] = ()) -> None:
        """`keys` name what the message tells, so that nothing is told twice. The first gives it its id."""
        anchors = [Anchor.of(finding) for finding in findings]
        message = message.linked(self._url).with_commands(self._complete_command)
        self._outbox.post(self._id(keys[0]), self.channel.label, message, anchors, keys)
        self._keys.update(keys)

    def _id(self, key: str) -> str:
        """Two processes with the same alert arrive at the same id, so only one posts it."""
        return digest([self.channel.label, key])[:20]

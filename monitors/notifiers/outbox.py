"""Messages wait in the store until their channel has taken them."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from kernelwatch.ingest.store.owner import Owner
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.findings.anchors import Anchor
from kernelwatch.monitors.notifiers.channels.channel import Channel, DeliveryError
from kernelwatch.monitors.notifiers.message import Message

_FIRST_RETRY_SECONDS = 15  # outlasts a server's restart
_LONGEST_RETRY_SECONDS = 900  # the most that an alert is late once its channel is back
_LEASE_SECONDS = 600  # far above one delivery's timeouts, after which its sender counts as dead


class Envelope(msgspec.Struct, frozen=True):
    id: str
    channel: str
    created_at: float
    message: Message
    anchors: list[Anchor] = []
    keys: list[str] = []  # of all that it tells


class _Attempt(msgspec.Struct, frozen=True):
    """Creating the file of attempt n is the right to send. It gains an error if that fails."""

    owner: Owner
    at: float
    error: str | None = None
    retry_after: float | None = None
    refused: bool = False


class _Receipt(msgspec.Struct, frozen=True):
    at: float
    failed_attempts: int


@dataclass
class ChannelState:
    sent: int = 0
    waiting: int = 0
    failed_attempts: int = 0
    errors: list[str] = field(default_factory=list)


class Outbox:
    """Delivery is at least once: a process killed between a channel's answer and the receipt sends again."""

    def __init__(self, record: Record, clock: Callable[[], float] = time.time) -> None:
        self._record = record
        self._clock = clock
        self._envelopes = record.journal("outbox/messages", Envelope)
        self._attempts = record.journal("outbox/attempts", _Attempt)
        self._held = record.journal("outbox/held", datetime)
        self._receipts = record.journal("outbox/delivered", _Receipt)

    def envelopes(self) -> list[Envelope]:
        return self._envelopes.entries()

    def post(
        self,
        message_id: str,
        channel: str,
        message: Message,
        anchors: Sequence[Anchor] = (),
        keys: Sequence[str] = (),
    ) -> None:
        """Does nothing for an id that was posted before."""
        if self._envelopes.get(message_id) is None:
            envelope = Envelope(message_id, channel, self._clock(), message, list(anchors), list(keys))
            with self._record.writing():
                self._envelopes.add(message_id, envelope)

    def first_due(self, message_id: str, now: datetime) -> datetime:
        """When this was first asked about a message that is held back."""
        with self._record.writing():
            if since := self._held.get(message_id):
                return since
            self._held.add(message_id, now)
        return now

    def waiting(self) -> list[Envelope]:
        undelivered = set(self._envelopes.names()) - set(self._receipts.names())
        envelopes = [envelope for name in undelivered if (envelope := self._envelopes.get(name))]
        return sorted(envelopes, key=lambda envelope: (envelope.created_at, envelope.id))

    def states(self) -> dict[str, ChannelState]:
        """Over the store's whole life, by channel."""
        states: dict[str, ChannelState] = {}
        for envelope in self.envelopes():
            state = states.setdefault(envelope.channel, ChannelState())
            if receipt := self._receipts.get(envelope.id):
                state.sent += 1
                state.failed_attempts += receipt.failed_attempts
                continue
            number, attempt = self._last_attempt(envelope)
            error = attempt and attempt.error
            state.waiting += 1
            state.failed_attempts += number if error else max(number - 1, 0)
            state.errors += [error] if error else []
        return states

    def deliver(self, channels: Sequence[Channel], *, back_off: bool) -> dict[str, ChannelState]:
        """Try what waits, each channel on its own. A server's `Retry-After` holds even without `back_off`."""
        if not (waiting := self.waiting()):
            return {}

        def deliver_to(channel: Channel) -> ChannelState:
            own = [envelope for envelope in waiting if envelope.channel == channel.label]
            return self._deliver_in_order(channel, own, back_off)

        with self._record.writing(), ThreadPoolExecutor() as pool:
            return dict(zip((c.label for c in channels), pool.map(deliver_to, channels), strict=True))

    def _deliver_in_order(self, channel: Channel, envelopes: list[Envelope], back_off: bool) -> ChannelState:
        state = ChannelState(waiting=len(envelopes))
        for envelope in envelopes:
            number, attempt = self._last_attempt(envelope)
            if attempt and not self._is_due(number, attempt, back_off):
                if attempt.error and not back_off:
                    state.errors.append(f"{attempt.error}, and asked to wait")
                if attempt.refused:
                    continue
                break
            if not self._claim(envelope, number + 1):
                break
            try:
                channel.send(envelope.message, envelope.id)
            except DeliveryError as error:
                state.errors.append(str(error))
                if not error.partly_sent:
                    failed = _Attempt(Owner.me(), self._clock(), str(error), error.retry_after, error.refused)
                    self._attempts.put(_attempt_name(envelope, number + 1), failed)
                    if error.refused:
                        continue
                    break
            self._receipts.add(envelope.id, _Receipt(self._clock(), number))
            self._attempts.remove(_attempt_name(envelope, number + 1))
            state.sent += 1
            state.waiting -= 1
        return state

    def _last_attempt(self, envelope: Envelope) -> tuple[int, _Attempt | None]:
        names = [name for name in self._attempts.names() if name.startswith(f"{envelope.id}.")]
        return (int(names[-1].rpartition(".")[2]), self._attempts.get(names[-1])) if names else (0, None)

    def _is_due(self, number: int, attempt: _Attempt, back_off: bool) -> bool:
        waited = self._clock() - attempt.at
        if attempt.error is None:
            return waited > _LEASE_SECONDS or attempt.owner.is_known_dead()
        pause = min(_FIRST_RETRY_SECONDS << min(number - 1, 10), _LONGEST_RETRY_SECONDS) if back_off else 0
        return waited >= max(pause, attempt.retry_after or 0)

    def _claim(self, envelope: Envelope, number: int) -> bool:
        name = _attempt_name(envelope, number)
        if not self._attempts.add(name, _Attempt(Owner.me(), self._clock())):
            return False
        # Old attempts are removed, so a process that looked long ago can win a number that is past.
        if self._last_attempt(envelope)[0] != number or self._receipts.get(envelope.id):
            self._attempts.remove(name)
            return False
        self._attempts.remove(_attempt_name(envelope, number - 1))
        return True


def _attempt_name(envelope: Envelope, number: int) -> str:
    return f"{envelope.id}.{number:08}"

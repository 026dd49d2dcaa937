"""Messages wait in the store until their channel has taken them."""

import re
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import msgspec

from kernelwatch.ingest.store.owner import Owner
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.findings.anchors import Anchor
from kernelwatch.monitors.notifiers.channels.channel import Channel, DeliveryError
from kernelwatch.monitors.notifiers.message import Message

_FIRST_RETRY_SECONDS = 15  # outlasts a server's restart
_LONGEST_RETRY_SECONDS = 900  # the most that an alert is late once its channel is back
_LEASE_SECONDS = 600  # far above one delivery's timeouts, after which its sender counts as dead
_URL_AS_A_PATH = re.compile(r"\S*/https?:/\S*")  # version 0.1.0 stored one that was given for a secret's file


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
    for_good: bool = False

    @property
    def sets_aside(self) -> bool:
        """Whether the channel will not take this very message, however often it is asked."""
        return self.refused and self.for_good

    @property
    def cause(self) -> str:
        error = _URL_AS_A_PATH.sub("a URL, given for a file:", self.error or "")
        if self.sets_aside:
            return (
                f"{error}; refused for good, and set aside for `kernelwatch notify list`, `retry` or `drop`"
            )
        return f"{error}; this lasts until the channel is fixed" if self.for_good else error


class _Receipt(msgspec.Struct, frozen=True):
    at: float
    failed_attempts: int
    dropped: bool = False  # by a person, in place of being sent


class Undelivered(NamedTuple):
    envelope: Envelope
    is_set_aside: bool
    failed_attempts: int
    error: str | None


@dataclass
class ChannelState:
    sent: int = 0
    waiting: int = 0
    failed_attempts: int = 0
    errors: list[str] = field(default_factory=list)
    set_aside: int = 0  # of those that are waiting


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
        return _in_order(envelopes)

    def undelivered(self) -> list[Undelivered]:
        """Oldest first, with how each has fared."""
        found = []
        for envelope in self.waiting():
            number, attempt = self._last_attempt(envelope)
            if attempt and attempt.error:
                found.append(Undelivered(envelope, attempt.sets_aside, number, attempt.cause))
            else:
                found.append(Undelivered(envelope, False, max(number - 1, 0), None))
        return found

    def drop(self, message: Undelivered) -> None:
        """Its envelope stays, so that what it tells is not posted anew."""
        with self._record.writing():
            receipt = _Receipt(self._clock(), message.failed_attempts, dropped=True)
            self._receipts.add(message.envelope.id, receipt)
            self._attempts.remove(_attempt_name(message.envelope, message.failed_attempts))

    def take_up(self, message: Undelivered) -> None:
        """Lets a message that was set aside wait for its channel again."""
        number, attempt = self._last_attempt(message.envelope)
        if attempt and attempt.sets_aside:
            with self._record.writing():
                passing = msgspec.structs.replace(attempt, for_good=False)
                self._attempts.put(_attempt_name(message.envelope, number), passing)

    def states(self) -> dict[str, ChannelState]:
        """Over the store's whole life, by channel."""
        states: dict[str, ChannelState] = {}
        for envelope in self.envelopes():
            state = states.setdefault(envelope.channel, ChannelState())
            if receipt := self._receipts.get(envelope.id):
                state.sent += not receipt.dropped
                state.failed_attempts += receipt.failed_attempts
        for message in self.undelivered():
            state = states.setdefault(message.envelope.channel, ChannelState())
            state.waiting += 1
            state.set_aside += message.is_set_aside
            state.failed_attempts += message.failed_attempts
            state.errors += [message.error] if message.error else []
        return states

    def refused_in_a_row(self, channel: str) -> list[Envelope]:
        """What was set aside since the channel last took a message. The fault may yet be the channel's."""
        attempts = [(own, self._last_attempt(own)[1]) for own in self.waiting() if own.channel == channel]
        refused = [(envelope, own.at) for envelope, own in attempts if own and own.sets_aside]
        if not refused:
            return []
        receipts = (self._receipts.get(own.id) for own in self.envelopes() if own.channel == channel)
        last_taken = max((own.at for own in receipts if own and not own.dropped), default=0)
        return [envelope for envelope, at in refused if at > last_taken]

    def deliver(self, channels: Sequence[Channel], *, back_off: bool) -> dict[str, ChannelState]:
        """Try what waits, each channel on its own. A server's `Retry-After` holds even without `back_off`."""
        if not (waiting := self.undelivered()):
            return {}

        def deliver_to(channel: Channel) -> ChannelState:
            own = [message for message in waiting if message.envelope.channel == channel.label]
            return self._deliver_in_order(channel, own, back_off)

        with self._record.writing(), ThreadPoolExecutor() as pool:
            return dict(zip((c.label for c in channels), pool.map(deliver_to, channels), strict=True))

    def _deliver_in_order(
        self, channel: Channel, messages: list[Undelivered], back_off: bool
    ) -> ChannelState:
        state = ChannelState(waiting=len(messages), set_aside=sum(own.is_set_aside for own in messages))
        for envelope in self._to_try(channel, messages, back_off):
            number, attempt = self._last_attempt(envelope)
            was_set_aside = bool(attempt and attempt.sets_aside)
            if attempt and not self._is_due(number, attempt, back_off and not was_set_aside):
                if attempt.error and not (back_off or was_set_aside):
                    state.errors.append(f"{attempt.cause}, and asked to wait")
                if attempt.refused:
                    continue
                break
            if not self._claim(envelope, number + 1):
                break
            state.set_aside -= was_set_aside
            try:
                channel.send(envelope.message, envelope.id)
            except DeliveryError as error:
                failed = _Attempt(
                    Owner.me(), self._clock(), str(error), error.retry_after, error.refused, error.for_good
                )
                state.set_aside += failed.sets_aside
                if not (was_set_aside and failed.sets_aside):
                    state.errors.append(failed.cause)
                if not error.partly_sent:
                    self._attempts.put(_attempt_name(envelope, number + 1), failed)
                    if error.refused:
                        continue
                    break
            self._receipts.add(envelope.id, _Receipt(self._clock(), number))
            self._attempts.remove(_attempt_name(envelope, number + 1))
            state.sent += 1
            state.waiting -= 1
        return state

    def _to_try(self, channel: Channel, messages: list[Undelivered], back_off: bool) -> list[Envelope]:
        """Those that were refused in a row go along with the next that is due, in case the channel was mended."""
        envelopes = [message.envelope for message in messages if not message.is_set_aside]
        if envelopes and len(envelopes) < len(messages):
            number, attempt = self._last_attempt(envelopes[0])
            if attempt is None or self._is_due(number, attempt, back_off):
                return _in_order([*envelopes, *self.refused_in_a_row(channel.label)])
        return envelopes

    def _last_attempt(self, envelope: Envelope) -> tuple[int, _Attempt | None]:
        names = [name for name in self._attempts.names() if name.startswith(f"{envelope.id}.")]
        return (int(names[-1].rpartition(".")[2]), self._attempts.get(names[-1])) if names else (0, None)

    def _is_due(self, number: int, attempt: _Attempt, back_off: bool) -> bool:
        waited = abs(self._clock() - attempt.at)  # or a clock that was once ahead would hold it until then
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


def _in_order(envelopes: list[Envelope]) -> list[Envelope]:
    return sorted(envelopes, key=lambda envelope: (envelope.created_at, envelope.id))


def _attempt_name(envelope: Envelope, number: int) -> str:
    return f"{envelope.id}.{number:08}"

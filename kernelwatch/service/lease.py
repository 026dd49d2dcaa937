"""Keeping a store to one `serve` or `tick` at a time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import msgspec

from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.store.owner import Owner
from kernelwatch.ingest.store.record import Record
from kernelwatch.service.timers import Part

_RENEWAL_SECONDS = 30  # rare enough to be no load on a network file system
_LAPSE_SECONDS = 4 * _RENEWAL_SECONDS  # outlasts a few late renewals, and a small skew between hosts' clocks


class OccupiedError(KernelwatchError):
    """Another `serve` or `tick` is working on the store."""


class _Lease(msgspec.Struct):
    owner: Owner
    renewed_at: float


class LastService(msgspec.Struct):
    """It outlives the lease, so that `doctor` can tell whether cron works."""

    at: datetime
    host: str


def last_service(record: Record) -> LastService | None:
    return record.journal("locks", LastService).get("last-service")


@contextmanager
def service_lease(record: Record) -> Iterator[Part]:
    """Claim the store, or raise an `OccupiedError`. Yields the part that renews the claim."""
    leases, me = record.journal("locks", _Lease), Owner.me()

    def renew() -> None:
        with record.writing():
            leases.put("service", _Lease(me, time.time()))
            record.journal("locks", LastService).put("last-service", LastService(datetime.now(UTC), me.host))

    with record.writing():
        record.files.folder("locks")
    # The lock may be missing or local to one host, so the lease backs it up.
    with record.files.lock("service", wait=False) as held:
        lease = leases.get("service")
        # A renewal in the future was made by a wrong clock, and would keep everyone out until then.
        alive = (
            lease and abs(time.time() - lease.renewed_at) < _LAPSE_SECONDS and not lease.owner.is_known_dead()
        )
        if alive or not held:
            who = f" (process {lease.owner.pid} on {lease.owner.host})" if lease else ""
            raise OccupiedError(f"{record.root}: another `serve` or `tick` is working on this store{who}")
        renew()
        try:
            yield Part("lease", renew, _RENEWAL_SECONDS)
        finally:
            leases.remove("service")

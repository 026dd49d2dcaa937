"""One service a store."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import msgspec

from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.store.owner import Owner
from kernelwatch.ingest.store.record import Record

RENEWAL_SECONDS = 30
_LAPSE_SECONDS = 4 * RENEWAL_SECONDS


class OccupiedError(KernelwatchError):
    """Another `serve` or `tick` is working on the store."""


class _Lease(msgspec.Struct):
    owner: Owner
    renewed_at: float


@contextmanager
def service_lease(record: Record) -> Iterator[Callable[[], None]]:
    """Yields what renews it. The lock may be missing or local to one host, so a lease backs it up."""
    leases = record.journal("locks", _Lease)

    def renew() -> None:
        with record.writing():
            leases.put("service", _Lease(Owner.me(), time.time()))

    with record.writing():
        record.files.folder("locks")
    with record.files.lock("service", wait=False) as held:
        lease = leases.get("service")
        alive = lease and time.time() - lease.renewed_at < _LAPSE_SECONDS and not lease.owner.is_known_dead()
        if alive or not held:
            who = f" (process {lease.owner.pid} on {lease.owner.host})" if lease else ""
            raise OccupiedError(f"{record.root}: another `serve` or `tick` is working on this store{who}")
        renew()
        try:
            yield renew
        finally:
            leases.remove("service")

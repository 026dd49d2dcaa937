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


class _Tenant(msgspec.Struct):
    owner: Owner
    renewed_at: float


@contextmanager
def tenancy(record: Record) -> Iterator[Callable[[], None]]:
    """Yields what renews it. The lock may be missing or local to one host, so a lease backs it up."""
    tenants = record.journal("locks", _Tenant)

    def renew() -> None:
        with record.writing():
            tenants.put("service", _Tenant(Owner.me(), time.time()))

    with record.writing():
        record.files.folder("locks")
    with record.files.lock("service", wait=False) as held:
        tenant = tenants.get("service")
        alive = (
            tenant and time.time() - tenant.renewed_at < _LAPSE_SECONDS and not tenant.owner.is_known_dead()
        )
        if alive or not held:
            who = f" (process {tenant.owner.pid} on {tenant.owner.host})" if tenant else ""
            raise OccupiedError(f"{record.root}: another `serve` or `tick` is working on this store{who}")
        renew()
        try:
            yield renew
        finally:
            tenants.remove("service")

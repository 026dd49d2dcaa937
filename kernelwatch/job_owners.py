"""Which configuration file last had a job for each group, since several may share a store."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from kernelwatch.ingest.errors import StoreError
from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.record import Record


class JobOwners:
    def __init__(self, record: Record, config_file: Path) -> None:
        self._record = record
        self._journal = record.journal("settings", dict[str, str])
        # From the store, so that the two can be moved together.
        path = os.path.relpath(config_file.parent.resolve() / config_file.name, record.root)
        self._own = os.fsencode(path).decode(errors="replace")

    def claim(self, groups: Iterable[Group]) -> None:
        claims = {json.dumps(group): self._own for group in groups}
        if claims and not claims.items() <= self._owners().items():
            with suppress(StoreError), self._record.writing():
                self._journal.put("jobs", self._owners() | claims)

    def own(self, groups: Iterable[Group]) -> set[Group]:
        owners = self._owners()
        return {group for group in groups if owners.get(json.dumps(group)) == self._own}

    def of_others(self, groups: Iterable[Group]) -> set[Group]:
        owners = self._owners()
        return {group for group in groups if owners.get(json.dumps(group), self._own) != self._own}

    def _owners(self) -> dict[str, str]:
        """A damaged file is written anew. Until then no job counts as removed, so no alarm is lost."""
        with suppress(StoreError):
            return self._journal.get("jobs") or {}
        return {}

"""Removals and amendments. They are part of the record, and are applied when the catalog is derived."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import msgspec
from msgspec.structs import replace

from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.run import UNNAMED_REVISION, Group
from kernelwatch.ingest.store.journal import name_by_time
from kernelwatch.ingest.store.record import Record

REPAIRS = "repairs"  # the folder

Action = Literal["remove", "restore", "amend", "revert"]


class Item(msgspec.Struct, frozen=True, kw_only=True):
    """A run, or a collection that gave none, with its names. Those of a damaged run are empty."""

    run_id: str = ""
    collection_id: str | None = None
    benchmark: str = ""
    runner: str = ""
    variant: str = ""
    revisions: dict[str, str] = {}
    started_at: datetime | None = None

    @property
    def id(self) -> str:
        return self.run_id or self.collection_id or ""

    @property
    def group(self) -> Group:
        return Group(self.benchmark, self.runner, self.variant)

    @property
    def revision(self) -> str | None:
        return next(iter(self.revisions.values()), None)

    def names(self) -> dict[str, str]:
        """All that can be amended, as text."""
        revisions = (
            own if name == UNNAMED_REVISION else f"{name}={own}" for name, own in self.revisions.items()
        )
        time = self.started_at.isoformat() if self.started_at else ""
        return self.group._asdict() | {"revision": " ".join(revisions), "time": time}

    def differences(self, other: "Item") -> dict[str, str]:
        """Those of its names that the other lacks."""
        theirs = other.names()
        return {what: name for what, name in self.names().items() if name != theirs[what]}


class Correction(msgspec.Struct, frozen=True, kw_only=True):
    """The right names. What is not given stays, and a revision with an empty value goes."""

    benchmark: str | None = None
    runner: str | None = None
    variant: str | None = None
    revisions: dict[str, str] = {}
    started_at: datetime | None = None  # in UTC, without a zone

    def applied_to(self, item: Item) -> Item:
        given = {key: value for key, value in msgspec.structs.asdict(self).items() if value is not None}
        if not item.run_id:
            return replace(item, **{key: given[key] for key in Group._fields if key in given})
        return replace(item, **given | {"revisions": self._revisions_of(item)})

    def _revisions_of(self, item: Item) -> dict[str, str]:
        """A revision without a name corrects the run's only one, whatever that is called."""
        given, names = dict(self.revisions), list(item.revisions)
        if given.get(UNNAMED_REVISION) and len(names) == 1 and names[0] not in given:
            given[names[0]] = given.pop(UNNAMED_REVISION)
        return {name: value for name, value in (item.revisions | given).items() if value}

    def check(self, item: Item) -> None:
        for what in Group._fields:
            if (name := getattr(self, what)) is not None and not name.strip():
                raise KernelwatchError(f"the {what} needs a name")
        for name, revision in self.revisions.items():
            if not name or revision.isspace():
                raise KernelwatchError(f"the revision '{name}={revision}' has an empty name or value")
        if self.revisions and item.run_id and not self._revisions_of(item):
            raise KernelwatchError(f"{item.id} would have no revision left; give one")
        has_only_names = len(item.revisions) > 1 and UNNAMED_REVISION not in item.revisions
        if has_only_names and UNNAMED_REVISION in self.revisions:
            choices = " and ".join(item.revisions)
            raise KernelwatchError(f"{item.id} has the revisions {choices}; say which, as NAME=REV")


NO_CORRECTION = Correction()


class Repair(msgspec.Struct, frozen=True, kw_only=True):
    """One command. `restore` undoes a removal, and `revert` each item's latest amendment."""

    action: Action
    at: datetime
    by: str | None
    note: str | None
    correction: Correction = NO_CORRECTION
    items: list[Item]  # as they were before it
    heirs: dict[str, str] = {}  # for a run that left the middle of its group, the next one that stayed


@dataclass
class Repaired:
    """What is in force for one item."""

    original: Item
    amendments: list[Repair] = field(default_factory=list)
    removal: Repair | None = None

    @property
    def present(self) -> Item:
        return self._after(self.amendments)

    @property
    def before_latest_amendment(self) -> Item:
        return self._after(self.amendments[:-1])

    def _after(self, amendments: list[Repair]) -> Item:
        item = self.original
        for amendment in amendments:
            item = amendment.correction.applied_to(item)
        return item


class Repairs:
    def __init__(self, record: Record) -> None:
        self._record = record
        self.journal = record.journal(REPAIRS, Repair)

    def add(self, repair: Repair) -> None:
        with self._record.writing():
            self.journal.add(name_by_time(repair.at), repair)

    def in_force(self) -> Mapping[str, Repaired]:
        """By the id of each item that is removed or amended."""
        states: dict[str, Repaired] = {}
        for repair in self.journal.entries():
            for item in repair.items:
                state = states.setdefault(item.id, Repaired(item))
                if repair.action == "amend":
                    state.amendments.append(repair)
                elif repair.action == "revert":
                    del state.amendments[-1:]
                else:
                    state.removal = repair if repair.action == "remove" else None
                if not (state.amendments or state.removal):
                    del states[item.id]
        return states

    def groups(self) -> dict[Group, datetime]:
        """The groups in which something was repaired, each with the latest time. They may have no runs left."""
        return {item.group: repair.at for repair in self.journal.entries() for item in repair.items}

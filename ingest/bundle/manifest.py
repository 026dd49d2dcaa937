"""What a bundle holds: a zip file with this manifest first, and then a folder of tables for each run."""

import zipfile
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec

from kernelwatch.ingest.gpu import Gpu
from kernelwatch.ingest.run import Provenance, Run

VERSION = 1
MANIFEST = "kernelwatch-bundle.json"
ATTACHMENT = "attachment.json"

PACKED_BYTES = 2**30
UNPACKED_BYTES = 4 * 2**30  # which is 30 million launches
VALUE_BYTES = 8  # what each value in a table counts as, unpacked
TEXT_BYTES = 256 * 2**20  # of names and listings
MOST_RUNS = 10_000

_NAME_OFFSET = 30  # in the header of a zip file's first member

_Count = Annotated[int, msgspec.Meta(ge=0)]


class BundleError(ValueError):
    """Says what is wrong with a bundle, without its name."""


class NamedRun(NamedTuple):
    run: Run
    provenance: Provenance


class Names(msgspec.Struct, forbid_unknown_fields=True):
    """What a person may say of a run. The rest of a `Provenance` is the collector's."""

    benchmark: str
    runner: str
    variant: str
    revisions: dict[str, str]
    labels: dict[str, str]
    time: datetime | None
    node: str | None


class Facts(msgspec.Struct, forbid_unknown_fields=True):
    """The fields of a `Run` that are no tables."""

    gpu: Gpu
    timing: Literal["trace", "counters", "ncu", "none"]
    formats: list[str]
    ranks: _Count
    span_ns: _Count | None
    idle_ns: _Count | None
    graph_ns: _Count | None
    started_at: datetime | None
    node: str | None
    versions: dict[str, str]
    legacy_vgpr: bool
    rejected_rows: _Count
    warnings: list[str]


class Entry(msgspec.Struct, forbid_unknown_fields=True):
    run_id: str
    names: Names
    facts: Facts


class Manifest(msgspec.Struct, forbid_unknown_fields=True):
    version: int
    runs: Annotated[list[Entry], msgspec.Meta(min_length=1, max_length=MOST_RUNS)]
    question: object = None  # what is asked of a server about the runs, if they are not to be stored


def is_bundle(path: Path) -> bool:
    """Also if it is cut short, or was packed again in another order."""
    if not path.is_file():
        return False
    with suppress(OSError, zipfile.BadZipFile), path.open("rb") as file:
        head = file.read(_NAME_OFFSET + len(MANIFEST))
        if head.startswith(b"PK"):
            return head.endswith(MANIFEST.encode()) or MANIFEST in zipfile.ZipFile(file).namelist()
    return False


def require_within(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise BundleError(
            f"{what} {size / 2**20:,.0f} MiB, and the limit for a bundle is {limit // 2**20:,} MiB"
        )

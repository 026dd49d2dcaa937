"""The record: one immutable folder of Parquet files for each run, and for each batch of imported runs."""

import errno
import io
import json
import logging
import os
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from kernelwatch.ingest.errors import StoreError
from kernelwatch.ingest.store import batches
from kernelwatch.ingest.store.batches import BATCH_PREFIX, BATCH_TABLE, is_imported
from kernelwatch.ingest.store.files import StoreFiles, sync
from kernelwatch.ingest.store.journal import Journal, names_in, unreadable
from kernelwatch.ingest.store.location import require_local, url_scheme

if TYPE_CHECKING:
    import polars as pl

FORMAT_VERSION = 1
LAUNCHES_FILE = "launches.parquet"
SCOPES_FILE = "scopes.parquet"
PRUNED_MARK = "pruned"
RESTORE_RUN = "restore the folder from a backup, or delete it and ingest the run again"

_FORMAT_FILE = "format.json"
_FORMAT_TEXT = json.dumps({"format": FORMAT_VERSION})
_RESTORE_FORMAT = (
    f"restore it from a backup, or write {_FORMAT_TEXT} into it if no newer release has used the store"
)
_RUN_PREFIX = "run_id="
_CHECKSUMS = "checksums.json"

T = TypeVar("T")
_log = logging.getLogger("kernelwatch")


class Record:
    def __init__(self, root: Path) -> None:
        try:
            self.root = root.expanduser().resolve()
        except RuntimeError as error:  # a user that does not exist, or a loop of links
            raise StoreError(f"{root}: cannot be opened as a store: {error}") from error
        self.files = StoreFiles(self.root)
        self._held: int | None = None
        # Version 0.1.0 took a URL for a relative path, and the stores that it made there still open.
        self._mistaken_scheme = url_scheme(root)
        if not os.path.lexists(self.root / _FORMAT_FILE):
            require_local(root, "a store")

    def exists(self) -> bool:
        """Raises a `StoreError` for a store that this release must not touch."""
        path = self.root / _FORMAT_FILE
        try:
            if self._held is not None and self._held != self._created_at():
                fault = "the store was moved, deleted or replaced while in use"
                raise StoreError(f"{self.root}: {fault}; put it back, or start again with the right --store")
            version = int(json.loads(path.read_bytes())["format"])
        except FileNotFoundError:
            # Looked at again, since another process may have created the store meanwhile.
            if (self.run_ids() or self.batch_ids()) and not path.exists():
                raise StoreError(f"{path}: missing; {_RESTORE_FORMAT}") from None
            return False
        except PermissionError as error:
            raise unreadable(self.root, error) from error
        except OSError as error:
            raise StoreError(f"{self.root}: cannot be opened as a store: {error.strerror}") from error
        except (ValueError, KeyError, TypeError, OverflowError) as error:
            raise StoreError(f"{path}: damaged; {_RESTORE_FORMAT}") from error
        if version > FORMAT_VERSION:
            raise StoreError(
                f"{self.root}: written in store format {version}, but this release knows only "
                f"format {FORMAT_VERSION}; upgrade Kernelwatch"
            )
        if scheme := self._mistaken_scheme:
            self._mistaken_scheme = None
            where = f"this store is in a local folder named '{scheme}', and at no URL"
            _log.warning(f"{self.root}: {where}; move it to a plain path")
        return True

    def hold(self) -> None:
        """From now on it is an error that the store is gone, or that another has taken its place."""
        self._held = self._created_at()

    def _created_at(self) -> int | None:
        with suppress(FileNotFoundError):
            return (self.root / _FORMAT_FILE).stat().st_mtime_ns
        return None

    def require(self) -> None:
        if not self.exists():
            remedy = "`kernelwatch ingest` creates one, --store names one"
            raise StoreError(f"{self.root}: no store here; {remedy}")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Creates the store if need be, and explains a failed write."""
        exists = self.exists()
        try:
            if not exists:
                self.root.mkdir(parents=True, exist_ok=True)
                self.files.create(self.root / _FORMAT_FILE, f"{_FORMAT_TEXT}\n".encode())
                with suppress(PermissionError):
                    sync(self.root.parent)
            elif not os.access(self.root, os.W_OK):
                code = errno.EROFS if os.statvfs(self.root).f_flag & os.ST_RDONLY else errno.EACCES
                raise OSError(code, os.strerror(code))
            yield
        except OSError as error:
            raise StoreError(f"{self.root}: cannot write to the store: {explain(error)}") from error

    def journal(self, name: str, entry_type: type[T]) -> Journal[T]:
        return Journal(self.files, name, entry_type)

    def run_ids(self) -> list[str]:
        """Of the runs that have a folder, which imported ones do not."""
        names = names_in(self.root / "runs", "")
        return [name.removeprefix(_RUN_PREFIX) for name in names if name.startswith(_RUN_PREFIX)]

    def batch_ids(self) -> list[str]:
        """Oldest first. A batch is added and checked like a run, and is left out like one if it is damaged."""
        return [name for name in names_in(self.root / "imports", "") if batches.is_batch_id(name)]

    def run_folder(self, run_id: str) -> Path:
        if run_id.startswith(BATCH_PREFIX):
            return self.root / "imports" / run_id
        return self.root / "runs" / (_RUN_PREFIX + run_id)

    def sound_batch_ids(self) -> list[str]:
        return [own for own in self.batch_ids() if not self.damage(own)]

    def imported_ids(self, batch_ids: Sequence[str]) -> set[str]:
        if not batch_ids:
            return set()
        return set(self._rows_of(batch_ids).select("run_id").unique().collect()["run_id"].to_list())

    def imported_figures(self, batch_ids: Sequence[str], run_ids: Collection[str]) -> "pl.DataFrame":
        """A row for each figure that these runs have in the batches, of which there must be one or more."""
        return batches.in_force(self._rows_of(batch_ids), run_ids)

    def _rows_of(self, batch_ids: Sequence[str]) -> "pl.LazyFrame":
        return batches.scan([self.run_folder(own) for own in batch_ids])

    def add_batch(self, figures: "pl.DataFrame") -> None:
        self.add(batches.batch_id(figures, self.batch_ids()), {BATCH_TABLE: figures})

    def lend(self, run_ids: Iterable[str], other: "Record") -> None:
        """Makes these runs part of a scratch store too."""
        wanted = set(run_ids)
        imported = set(filter(is_imported, wanted))
        with other.writing():
            other.files.folder("runs")
            for run_id in wanted - imported:
                with suppress(FileExistsError):
                    other.run_folder(run_id).symlink_to(self.run_folder(run_id))
        if imported and (batch_ids := self.sound_batch_ids()):
            other.add_batch(self.imported_figures(batch_ids, imported))

    def has_file(self, run_id: str, name: str) -> bool:
        """Whether the run was stored with this file. If it has been lost since, `damage` says so."""
        if is_imported(run_id):
            return False
        if checksums := self.checksums(run_id):
            return name in checksums
        return os.path.exists(self.run_folder(run_id) / name)  # noqa: PTH110 (Path.exists raises if access is denied)

    def checksums(self, run_id: str) -> dict[str, int]:
        """Of the run's files as they were stored. Empty if they cannot be read, which `damage` then says."""
        if is_imported(run_id):
            return {}
        try:
            return dict(json.loads((self.run_folder(run_id) / _CHECKSUMS).read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def log_path(self, collection_id: str) -> Path:
        return self.root / "logs" / f"{collection_id}.log"

    def artifacts_path(self, collection_id: str) -> Path:
        return self.root / "artifacts" / collection_id

    def add(self, run_id: str, tables: "Mapping[str, pl.DataFrame]") -> bool:
        """Store a run durably. False if it is there already."""
        target = self.run_folder(run_id)
        if self.exists() and target.exists():
            if cause := self.damage(run_id):
                raise StoreError(f"{target}: stored before, but {cause}; {RESTORE_RUN}")
            return False
        with self.writing(), self.files.temporary_folder() as draft:
            checksums = {}
            for name, table in tables.items():
                # Not straight into the file, where polars would report a full disk as a "transport error".
                content = io.BytesIO()
                table.write_parquet(content, compression="zstd", compression_level=1)
                (draft / f"{name}.parquet").write_bytes(content.getbuffer())
                checksums[f"{name}.parquet"] = zlib.crc32(content.getbuffer())
            (draft / _CHECKSUMS).write_text(json.dumps(checksums))
            for path in draft.iterdir():
                self.files.seal(path)
            sync(draft)
            parent = self.files.folder(target.parent.name)
            try:
                draft.rename(target)
            except OSError:
                if target.exists():
                    return False
                raise
            sync(parent)
        return True

    def damage(self, run_id: str, *, launches: bool = True, only: str | None = None) -> str | None:
        """What is wrong with a run's files, if anything. Its launches can be large, or pruned."""
        if is_imported(run_id):
            return None  # its batch answers for it
        folder = self.run_folder(run_id)
        try:
            for name, expected in json.loads((folder / _CHECKSUMS).read_bytes()).items():
                if name == LAUNCHES_FILE and (not launches or (folder / PRUNED_MARK).exists()):
                    continue
                if only in (None, name) and checksum(folder / name) != expected:
                    return f"{name} is damaged"
        except OSError as error:
            return f"{Path(error.filename or folder).name} cannot be read ({error.strerror})"
        except (ValueError, AttributeError):
            return f"{_CHECKSUMS} is damaged"
        return None

    def first_damage(self, run_ids: Iterable[str]) -> str | None:
        for run_id in run_ids:
            if cause := self.damage(run_id):
                return f"{self.run_folder(run_id)}: {cause}"
        return None


def checksum(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            crc = zlib.crc32(chunk, crc)
    return crc


def explain(error: OSError) -> str:
    cause = error.strerror or str(error)
    if error.errno in (errno.ENOSPC, errno.EDQUOT) or "No space left" in cause or "quota exceeded" in cause:
        return "the disk is full; free some space and try again. Nothing stored earlier is harmed"
    if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        return f"{cause.lower()}; it can be read as it is, but writing needs another --store or write access"
    return cause

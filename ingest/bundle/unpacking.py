"""Reading a bundle. It comes from outside, so all of it is checked before any of it is used."""

import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

import duckdb
import msgspec
import polars as pl

from kernelwatch.ingest.attachment import Attachment
from kernelwatch.ingest.bundle import checks, manifest
from kernelwatch.ingest.bundle.manifest import BundleError, Entry, Manifest, NamedRun, require_within
from kernelwatch.ingest.errors import InputError, KernelwatchError
from kernelwatch.ingest.run import Group, Provenance, Run
from kernelwatch.ingest.store.run_tables import identify
from kernelwatch.ingest.store.scratch import scratch_folder

T = TypeVar("T")

_BROKEN_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError)
_BROKEN_TABLE = (duckdb.Error, pl.exceptions.PolarsError, pl.exceptions.PanicException)


class Bundle(NamedTuple):
    runs: list[NamedRun]
    question: object


class _Versioned(msgspec.Struct):
    version: int


def read_bundle(path: Path) -> list[NamedRun]:
    try:
        with path.open("rb") as file:
            return unpack(file).runs
    except BundleError as error:
        raise InputError(path, f"not a usable bundle: {error}") from error


def unpack(file: IO[bytes]) -> Bundle:
    """Raises a `BundleError`."""
    require_within(file.seek(0, os.SEEK_END), manifest.PACKED_BYTES, "it has")
    try:
        with zipfile.ZipFile(file) as archive, scratch_folder(Path(tempfile.gettempdir())) as folder:
            _check_sizes(archive)
            listed = _manifest(archive)
            files = _extract_tables(archive, len(listed.runs), folder)
            _check_unpacked_size([path for own in files for path in own.values()])
            runs = [
                _run(entry, _decoded(archive, f"{number}/{manifest.ATTACHMENT}", Attachment), files[number])
                for number, entry in enumerate(listed.runs)
            ]
    except _BROKEN_ZIP as error:
        raise BundleError(f"it is cut short or damaged ({error})") from error
    except _BROKEN_TABLE as error:
        raise BundleError("one of its tables is damaged") from error
    return Bundle(runs, listed.question)


def _check_sizes(archive: zipfile.ZipFile) -> None:
    """A member gives no more than its stated size, whatever it holds."""
    members = archive.infolist()
    for member in members:
        is_encrypted = member.flag_bits & 1
        is_plain = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if is_encrypted or not is_plain or member.header_offset < 0:
            raise zipfile.BadZipFile(f"{member.filename!r:.80} is not packed in the usual way")
    texts = (member.file_size for member in members if not member.filename.endswith(".parquet"))
    require_within(sum(texts), manifest.TEXT_BYTES, "its text has")
    require_within(sum(member.file_size for member in members), manifest.PACKED_BYTES, "its files have")


def _manifest(archive: zipfile.ZipFile) -> Manifest:
    if (version := _decoded(archive, manifest.MANIFEST, _Versioned).version) != manifest.VERSION:
        raise BundleError(f"it has format {version}, and this release reads {manifest.VERSION}; upgrade it")
    return _decoded(archive, manifest.MANIFEST, Manifest)


def _decoded(archive: zipfile.ZipFile, name: str, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(archive.read(name), type=shape)
    except KeyError:
        raise BundleError(f"it lacks {name}") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise BundleError(f"{name}: {error}") from error


def _extract_tables(archive: zipfile.ZipFile, runs: int, folder: Path) -> list[dict[str, Path]]:
    """Each run's, by name. No name from the archive becomes a path."""
    others = {manifest.MANIFEST, *(f"{number}/{manifest.ATTACHMENT}" for number in range(runs))}
    tables = {
        f"{number}/{name}.parquet": (number, name) for number in range(runs) for name in checks.schemas()
    }
    files: list[dict[str, Path]] = [{} for _ in range(runs)]
    for member in archive.namelist():
        if member in others:
            others.remove(member)
        elif member in tables:
            number, name = tables.pop(member)
            files[number][name] = folder / f"{number}-{name}.parquet"
            with archive.open(member) as source, files[number][name].open("wb") as target:
                shutil.copyfileobj(source, target)
        else:
            raise BundleError(f"it holds {member!r:.80}, which does not belong in it")
    for member, (_, name) in tables.items():
        if name != "scopes":
            raise BundleError(f"it lacks {member}")
    return files


def _check_unpacked_size(paths: list[Path]) -> None:
    """From the tables' footers, since a few bytes of Parquet can stand for a billion equal values."""
    size = f"greatest(total_uncompressed_size, greatest(num_values, row_group_num_rows) * {manifest.VALUE_BYTES})"
    with duckdb.connect(config={"threads": 1}) as connection:
        query = f"SELECT coalesce(sum({size}), 0) FROM parquet_metadata(?)"
        [(unpacked,)] = connection.execute(query, [list(map(str, paths))]).fetchall()
    require_within(unpacked, manifest.UNPACKED_BYTES, "unpacked, it has")


def _run(entry: Entry, attachment: Attachment, files: Mapping[str, Path]) -> NamedRun:
    tables = {name: checks.read_table(name, path) for name, path in files.items()}
    checks.check_values(msgspec.to_builtins([entry, attachment]))
    fields: dict[str, Any] = msgspec.structs.asdict(entry.facts) | tables
    run = Run(**fields, attachment=attachment)
    checks.check_run(run)
    names = entry.names
    try:
        group = Group(names.benchmark, names.runner, names.variant)
        provenance = Provenance(group, names.revisions, names.labels, names.time, node=names.node)
        checks.check_times(provenance.time, run.started_at)
    except KernelwatchError as error:
        raise BundleError(str(error)) from error
    if entry.run_id != identify(run, provenance)[0]:
        raise BundleError(f"the id {entry.run_id!r:.40} does not fit its run's data and names")
    return NamedRun(run, provenance)

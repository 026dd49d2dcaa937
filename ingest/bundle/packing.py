"""Writing a bundle."""

import io
import zipfile
from collections.abc import Sequence

import msgspec

from kernelwatch.ingest.bundle import manifest
from kernelwatch.ingest.bundle.manifest import (
    BundleError,
    Entry,
    Facts,
    Manifest,
    NamedRun,
    Names,
    require_within,
)
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.store.run_tables import identify, measured_tables


def pack(runs: Sequence[NamedRun], question: object = None) -> bytes:
    try:
        return _packed(runs, question)
    except BundleError as error:
        raise KernelwatchError(f"too large to send: {error}") from None


def _packed(runs: Sequence[NamedRun], question: object) -> bytes:
    if len(runs) > manifest.MOST_RUNS:
        raise BundleError(f"the limit for a bundle is {manifest.MOST_RUNS:,} runs")
    values = sum(table.height * table.width for run, _ in runs for table in measured_tables(run).values())
    require_within(values * manifest.VALUE_BYTES, manifest.UNPACKED_BYTES, "unpacked, it has")
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        listed = Manifest(manifest.VERSION, [_entry(own) for own in runs], question)
        archive.writestr(manifest.MANIFEST, msgspec.json.encode(listed))
        for number, (run, _) in enumerate(runs):
            archive.writestr(f"{number}/{manifest.ATTACHMENT}", msgspec.json.encode(run.attachment))
            for name, table in measured_tables(run).items():
                table.write_parquet(file := io.BytesIO(), compression="zstd", compression_level=1)
                archive.writestr(f"{number}/{name}.parquet", file.getvalue(), zipfile.ZIP_STORED)
        texts = (member.file_size for member in archive.infolist() if member.filename.endswith(".json"))
        require_within(sum(texts), manifest.TEXT_BYTES, "its text has")
    require_within(content.tell(), manifest.PACKED_BYTES, "it has")
    return content.getvalue()


def _entry(named: NamedRun) -> Entry:
    run, given = named
    facts = Facts(**{name: getattr(run, name) for name in Facts.__struct_fields__})
    facts.warnings = [text.encode(errors="replace").decode() for text in run.warnings]
    names = Names(*given.group, dict(given.revisions), dict(given.labels), given.time, given.node)
    return Entry(identify(run, given)[0], names, facts)

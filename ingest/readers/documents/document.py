"""A JSON trace, mapped into memory and split into its top-level members without decoding them."""

import json
import mmap
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar, cast

import msgspec
from msgspec import Raw

from kernelwatch.ingest import limits
from kernelwatch.ingest.errors import DamagedFileError
from kernelwatch.ingest.readers.documents import repairs
from kernelwatch.ingest.readers.source import Source

T = TypeVar("T")

_BATCH = 20_000  # records decoded at a time, which bounds memory
_CHUNK_BYTES = 1 << 22
_TRACE_KEYS = re.compile(
    r'"(traceEvents|rocprofiler-sdk-tool|deviceProperties|distributedInfo|baseTimeNanoseconds|otherData)"\s*:'
)
_EVENT_KEY = re.compile(r'"ph"\s*:')
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_ONE_BRACKET = bytes.maketrans(b"{}", b"[]")


@dataclass
class Document:
    source: Source
    members: dict[str, Raw]

    def decode(self, raw: Raw, shape: type[T]) -> T:
        try:
            return _decode(raw, shape)
        except msgspec.DecodeError as error:
            raise DamagedFileError(self.source.path, f"the JSON trace is corrupt ({error})") from error

    def optional(self, key: str, shape: type[T]) -> T | None:
        """A member that the timings do not depend on."""
        return decoded(self.members[key], shape) if key in self.members else None

    def batches(self, records: Sequence[Raw]) -> Iterator[Sequence[Raw]]:
        for first in range(0, len(records), _BATCH):
            yield records[first : first + _BATCH]
            self.source.progress(self.source.path, min(1.0, (first + _BATCH) / len(records)))


def decoded(raw: Raw, shape: type[T]) -> T | None:
    """None if the value has another shape. Numbers in quotes count as numbers."""
    try:
        return _decode(raw, shape)
    except msgspec.DecodeError:
        return None


def open_document(source: Source) -> Document | None:
    """For `Source.view`. None unless the file is a JSON object, or a bare list of Chrome trace events."""
    encoding = json.detect_encoding(source.head)
    head = source.head.decode(encoding, errors="replace").lstrip()
    is_event_list = bool(re.match(r"\[\s*\{", head) and _EVENT_KEY.search(head))
    if not (is_event_list or re.match(r'\{\s*"', head)):
        return None
    is_trace = is_event_list or bool(_TRACE_KEYS.search(head))
    with (source.data if encoding == "utf-8" else source.copy_in_utf8(encoding)).open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    try:
        try:
            members = _members(data, is_event_list)
        except (msgspec.DecodeError, UnicodeDecodeError):
            if not (is_trace and data[-256:].rstrip().endswith((b"}", b"]"))):
                raise
            members = _repaired_members(data[:], is_event_list)
    except RecursionError as error:
        cause = f"the JSON is nested more than {limits.JSON_NESTING} deep"
        if is_trace:
            raise DamagedFileError(source.path, cause) from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        if is_trace:
            cause = f"the JSON trace is truncated or corrupt ({error})"
            raise DamagedFileError(source.path, cause) from error
    else:
        return Document(source, members)
    return None


def trace_events(source: Source) -> list[Raw]:
    """For `Source.view`. The events of a Chrome trace, still undecoded."""
    document = source.view(open_document)
    if document is None or "traceEvents" not in document.members:
        return []
    return document.decode(document.members["traceEvents"], list[Raw])


@cache
def _decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape, strict=False)


def _decode(raw: Raw, shape: type[T]) -> T:
    decoder = _decoder(cast(Any, shape))
    try:
        return cast(T, decoder.decode(raw))
    except UnicodeDecodeError:
        return cast(T, decoder.decode(bytes(raw).decode(errors="replace")))


def _members(data: mmap.mmap | bytes, is_event_list: bool) -> dict[str, Raw]:
    if is_event_list:
        members = {"traceEvents": msgspec.json.decode(data, type=Raw)}
    else:
        members = msgspec.json.decode(data, type=dict[str, Raw])
    _check_nesting(data)
    return members


def _check_nesting(data: mmap.mmap | bytes) -> None:
    """Reduce valid JSON to its brackets, then peel one level of them at a time."""
    pieces = []
    escape = b""
    for first in range(0, len(data), _CHUNK_BYTES):
        chunk = escape + data[first : first + _CHUNK_BYTES]
        if b"\\" in chunk:
            chunk = chunk.replace(b"\\\\", b"").replace(b'\\"', b"")
        escape = b"\\" if chunk.endswith(b"\\") else b""
        pieces.append(chunk.translate(_ONE_BRACKET, _NOT_STRUCTURE).replace(b'""', b""))
    brackets = re.sub(rb'"[^"]*"', b"", b"".join(pieces))
    for _ in range(limits.JSON_NESTING):
        if not (brackets := brackets.replace(b"[]", b"")):
            return
    raise RecursionError


def _repaired_members(data: bytes, is_event_list: bool) -> dict[str, Raw]:
    data = repairs.with_valid_literals(data)
    try:
        return _members(data, is_event_list)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return _members(repairs.with_quotes_escaped(data), is_event_list)

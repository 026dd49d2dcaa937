"""rocprof v1's `results.json`, a Chrome trace. Only the arguments of its events have exact times."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Raw, Struct

from kernelwatch.ingest.gpu import Gpu
from kernelwatch.ingest.readers.databases.rocprof1_records import Record, add_copies, add_kernels
from kernelwatch.ingest.readers.documents.document import Document, decoded, open_document, trace_events
from kernelwatch.ingest.readers.source import Source
from kernelwatch.ingest.trace import Trace

_GPU_LANE = re.compile(r"GPU\d+")
_OTHER_LANES = {"COPY", "CPU HIP API", "CPU HSA API"}
_KINETO_MEMBER = "schemaVersion"


class _Event(Struct, gc=False):
    ph: str
    pid: int
    name: str = ""
    args: Raw = Raw(b"{}")


class _Label(Struct):
    name: str


def read(source: Source) -> Trace | None:
    document = source.view(open_document)
    if document is None or _KINETO_MEMBER in document.members:
        return None
    labels: dict[int, str] = {}
    lanes: dict[int, list[Raw]] = {}
    for raw in source.view(trace_events):
        if (event := decoded(raw, _Event)) is None:
            continue
        if event.ph == "X":
            lanes.setdefault(event.pid, []).append(event.args)
        elif event.ph == "M" and event.name == "process_name" and (label := decoded(event.args, _Label)):
            labels[event.pid] = label.name
    if not any(_GPU_LANE.fullmatch(label) or label in _OTHER_LANES for label in labels.values()):
        return None
    kernels = [raw for pid, lane in lanes.items() if _GPU_LANE.fullmatch(labels.get(pid, "")) for raw in lane]
    copies = [raw for pid, lane in lanes.items() if labels.get(pid) == "COPY" for raw in lane]
    # With both --stats and --hip-trace a launch can be there twice. The one with a KernelName says more.
    dispatches = [raw for raw in kernels if b'"KernelName"' in bytes(raw)]
    trace = Trace(source.path, "rocprof JSON", "amd")
    add_kernels(trace, _records(document, dispatches or kernels))
    add_copies(trace, _records(document, copies))
    trace.gpus = _gpus(document.optional("otherData", dict[str, Any]) or {}) if trace.has_kernels else []
    return trace


def _records(document: Document, arguments: list[Raw]) -> Iterator[list[Record]]:
    for batch in document.batches(arguments):
        records = (decoded(raw, dict[str, Any]) or {} for raw in batch)
        yield [{key.lower(): value for key, value in record.items()} for record in records]


def _gpus(rocminfo: dict[str, Any]) -> list[Gpu]:
    """The model, if the machine has just one. Product names have lost their spaces, so none is kept."""
    models = set()
    for key, arch in rocminfo.items():
        if re.fullmatch(r"Agent\d+\.Name", key) and str(arch).startswith("gfx"):
            units = str(rocminfo.get(key.replace(".Name", ".ComputeUnit")))
            models.add(Gpu(None, arch, int(units) if re.fullmatch(r"[0-9]{1,5}", units) else None))
    return list(models) if len(models) == 1 else []

"""Which column a table lacks that no reader would take."""

from typing import NamedTuple

from kernelwatch.ingest.readers.tables.table import Table, key_of


class _Layout(NamedTuple):
    name: str
    signs: str  # keys, any of which shows this layout
    needs: tuple[str, ...]  # headings, with other spellings after a slash
    unless: str = ""  # keys, any of which shows a table of something else


_TIMES = ("Start_Timestamp", "End_Timestamp")
_LAYOUTS = (
    _Layout("Nsight Compute table", "metricname metricvalue gputimedurationsum", ("ID", "Kernel Name")),
    _Layout("rocprof trace", "beginns", ("KernelName",)),
    _Layout(
        "rocprof trace",
        "dispatchid gridsize gridsizex kernelid",
        ("Kernel_Name", *_TIMES),
        "domain blocksize",
    ),
    _Layout("memory copy trace", "sourceagentid destinationagentid", ("Direction", *_TIMES)),
    _Layout("rocprof summary", "averagens totaldurationns", ("Name", "Calls", "TotalDurationNs")),
    _Layout("rocpd summary", "percent", ("Name", "Calls", "DURATION (nsec)"), "domain"),
    _Layout("nsys trace", "grdx regtrd", ("Start", "Duration", "GrdX", "Name")),
    _Layout(
        "nsys summary",
        "time totaltime",
        ("Total Time", "Instances/Count/Operations", "Name/Operation"),
        "range nvtxrange style source numcalls calls type",
    ),
)


def lack_of(table: Table) -> str | None:
    for layout in _LAYOUTS:
        if table.find(*layout.signs.split()) is None or table.find(*layout.unless.split()) is not None:
            continue
        spellings = [heading.split("/") for heading in layout.needs]
        if missing := [own[0] for own in spellings if table.find(*map(key_of, own)) is None]:
            return f"this {layout.name} has no column {', '.join(missing)}"
    return None

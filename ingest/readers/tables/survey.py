"""One pass over a text, to find the profilers' tables and messages among whatever else it holds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from kernelwatch.ingest.readers.source import Source
from kernelwatch.ingest.readers.tables.delimited import SEPARATORS, DelimitedTable, split
from kernelwatch.ingest.readers.tables.json_list import JsonTable, next_object
from kernelwatch.ingest.readers.tables.ruled import RuledTable, cut, ruler_spans
from kernelwatch.ingest.readers.tables.table import Table
from kernelwatch.ingest.readers.tables.text import Text, decode, open_text

_BLOCK_BYTES = 1 << 20
# Past this many marked lines, the text is some other program's log.
_MOST_MARKS = 100_000
_CELL_END = r' *"? *[,;\t|\r\n]'
_MARKS = {
    "json": r'\[\s*\{(?:\s*"[^"\n]*"\s*:\s*(?:"[^"\n]*"|[a-z0-9.+-]+)\s*,)*?'
    r'\s*"(?:time|total time|total|start) ?\((?:%|[num]s|sec|[kmg]?i?b)\)"\s*:',
    "header": "|".join(
        (
            rf"(?:kernel[_ -]?name|start[_ -]?timestamp|total[_ -]?duration[_ -]?ns){_CELL_END}",
            # These find a header that lacks one of the others, so that the refusal can name it.
            rf"(?:end_timestamp|beginns|averagens|reg/trd|average \(nsec\)){_CELL_END}",
            rf"(?:metric value|gpu__time_duration\.sum){_CELL_END}",
            r'(?:time ?\(%\)|(?:total time|start) ?\([a-z]{1,4}\)|total \([kmg]?i?b\))"?[ ,;\t|\r\n]',
            rf"percent \(inc\){_CELL_END}",
        )
    ),
    "notice": r"ERROR: Report '|SKIPPED: \S+ does not contain|==\d+== (?:NVPROF|Profiling result)"
    r"|==PROF== Connected|ERR_NVGPUCTRPERM|Dispatch_ID\(0\), GPU_ID|Self CPU % +Self CPU|KERNELS_SUMMARY:",
}
_ANY_MARK = "(?i)" + "|".join(_MARKS.values())
_WHICH_MARK = re.compile(("(?i)" + "|".join(f"(?P<{kind}>{mark})" for kind, mark in _MARKS.items())).encode())


@dataclass
class Survey:
    tables: list[Table] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)  # lines in which a profiler says why there is no table


def survey(source: Source) -> Survey:
    """For `Source.view`."""
    found = Survey()
    text = open_text(source)
    if text is None:
        return found
    for _, (kind, start, line) in zip(range(_MOST_MARKS), _marks(text), strict=False):
        if kind == "notice":
            found.notices.append(decode(line).strip())
            continue
        table = _json_table(text, start) if kind == "json" else _table_under(text, start, line)
        if table is None:
            continue
        if found.tables:
            found.tables[-1].end = start
        found.tables.append(table)
        if table.find("starttimestamp", "beginns") is not None:
            break  # A rocprof trace has its file to itself, and may be gigabytes long.
    return found


def _marks(text: Text) -> Iterator[tuple[str, int, bytes]]:
    """The kind, offset and line of each mark."""
    for offset, block in text.blocks(0, text.size, _BLOCK_BYTES):
        # polars searches some hundred times faster than `re`, but does not say where.
        if not pl.Series([block.decode("latin-1")]).str.contains(_ANY_MARK).item():
            continue
        position = 0
        while match := _WHICH_MARK.search(block, position):
            kind = match.lastgroup or ""
            start = match.start() if kind == "json" else block.rfind(b"\n", 0, match.start()) + 1
            position = block.find(b"\n", match.end() - 1) + 1 or len(block)
            yield kind, offset + start, block[start:position]


def _json_table(text: Text, start: int) -> Table:
    opening = next(text.blocks(start + 1, text.size, 1 << 17))[1]
    document = decode(opening)
    first = next_object(document, 0)[0]
    headings = list(first) if first else re.findall(r'"([^"\n]+)"\s*:', document[:2000])
    return JsonTable(text, headings, start + 1, text.size)


def _table_under(text: Text, start: int, line: bytes) -> Table | None:
    header, first_row = decode(line).rstrip("\n"), start + len(line)
    following = next((line for line in text.lines_from(first_row) if line.strip()), "")
    if len(spans := ruler_spans(following)) > 2:
        return RuledTable(text, cut(header, spans), first_row, text.size, spans=spans)
    separator = max(SEPARATORS, key=header.count)
    headings = split(header.rstrip(), separator) or []
    while headings and not headings[-1].strip():
        headings.pop()
    if len(headings) < 2:
        return None
    return DelimitedTable(text, headings, first_row, text.size, separator=separator)

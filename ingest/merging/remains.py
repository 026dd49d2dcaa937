"""Telling what is left of a trace from another program's file of the same name."""

import json
import re
from contextlib import suppress

from kernelwatch.ingest.errors import InputError, UnrecognisedFileError
from kernelwatch.ingest.figures.lines import log_text
from kernelwatch.ingest.merging.families import named_like_a_trace
from kernelwatch.ingest.readers import NOT_A_TRACE

_ANYONES_NAME = re.compile(r"(?i)results\.(csv|json)(\.gz)?$")  # rocprof's, and many a harness's
_LONGEST_JSON = 1 << 24  # characters; a longer file is more likely a trace
_ROCPROF = re.compile(r"Kernel_?Name|(?:Begin|End|Duration)Ns|(?:Start|End)_Timestamp|traceEvents|rocprof")
_HEADER_AND_ROW = re.compile(r"(?=.{0,999}[,;\t])([^\0\ufffd\n{]+)\n\s*[^\s\0]")
_NUMBERED_ROW = re.compile(r'"?\d+"?[,;\t]')  # as rocprof's are, once their header is lost


def may_be_a_damaged_trace(fault: UnrecognisedFileError) -> bool:
    """Whether the file is named like a trace, and is not plainly something else."""
    path = fault.path
    name = _ANYONES_NAME.search(path.name)
    if not name or fault.cause != NOT_A_TRACE:
        return named_like_a_trace(path)
    with suppress(InputError, ValueError, RecursionError):
        text = log_text(path, _LONGEST_JSON)
        if name[1].lower() == "json":
            return (
                not json.JSONDecoder().raw_decode(text.lstrip())[0] or _ROCPROF.search(text[:200]) is not None
            )
        table = _HEADER_AND_ROW.match(text)
        return not table or bool(_ROCPROF.search(table[1]) or _NUMBERED_ROW.match(table[1]))
    return True

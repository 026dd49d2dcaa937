"""What a benchmark says of itself in one file: a harness's JSON, or a log."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from kernelwatch.ingest import limits
from kernelwatch.ingest.errors import DamagedFileError
from kernelwatch.ingest.figures import nvbench, plain_list
from kernelwatch.ingest.figures.figure import Figure, Printed
from kernelwatch.ingest.figures.lines import log_text
from kernelwatch.ingest.figures.reading import CUT_SHORT, read_figures
from kernelwatch.ingest.figures.rules import FigureRule
from kernelwatch.ingest.gpu import Gpu

NVBENCH, GOOGLE_BENCHMARK, PLAIN_LIST, LOG = "NVBench JSON", "Google Benchmark JSON", "list of results", "log"

_HEAD = 1 << 18  # characters: past the description of a large machine
_SIGNS = {
    NVBENCH: (r"\{", r'"(?:nvbench"\s*:\s*\{|number_of_sms"\s*:|is_skipped"\s*:|max_noise"\s*:)'),
    GOOGLE_BENCHMARK: (r"\{", r'"(?:mhz_per_cpu|library_build_type|real_time)"\s*:'),
    PLAIN_LIST: (r"\[\s*\{", r'"name"\s*:', r'"value"\s*:'),
}
_AMID_OUTPUT = re.compile(
    r'^(?:\{\s*"(?:meta|devices)"|\[\s*\{\s*"(?:name|value|unit|better|range|extra)")\s*:', re.MULTILINE
)
_SEARCHED = 1 << 26  # characters of a log in which JSON is looked for
_MOST_DOCUMENTS = 1000  # in one log
_CONTEXT = re.compile(r'"(date|host_name)"\s*:\s*"([^"\\]+)"')


@dataclass
class Results:
    path: Path
    format: str
    figures: list[Figure]
    warnings: list[str]  # without the file's name
    gpus: list[Gpu] = field(default_factory=list)
    started_at: datetime | None = None
    node: str | None = None

    @property
    def is_cut_short(self) -> bool:
        return CUT_SHORT in self.warnings


def is_log(path: Path) -> bool:
    return path.name.lower().endswith((".log", ".log.gz"))


def format_of(path: Path, *, is_named: bool = False) -> str:
    """By how the file begins. Anything but a harness's JSON is a log.

    Names and values are listed for other reasons too, so a list needs units unless the user has named the file.
    """
    head = log_text(path, _HEAD).lstrip()
    for name, (start, *keys) in _SIGNS.items():
        if re.match(start, head) and all(re.search(key, head) for key in keys):
            return name if name != PLAIN_LIST or is_named or '"unit"' in head else LOG
    return LOG


def read_results(path: Path, benchmark: str, rules: Sequence[FigureRule], *, is_named: bool) -> Results:
    """Raises an `InputError` if the file cannot be read, or is a harness's JSON and damaged."""
    kind = format_of(path, is_named=is_named)
    is_document = kind in (NVBENCH, PLAIN_LIST)
    text = log_text(path, limits.RESULTS_LENGTH + 1 if is_document else _SEARCHED)
    if len(text) > limits.RESULTS_LENGTH:
        raise DamagedFileError(path, f"the {kind} is longer than {limits.RESULTS_LENGTH:,} characters")
    printed: list[Printed | str] = []
    gpus: list[Gpu] = []
    try:
        for document in _documents(text) if is_document else _documents_amid_output(text):
            if nvbench.is_nvbench(document):
                printed += nvbench.figures(document)
                gpus += nvbench.gpus(document)
            elif plain_list.is_plain_list(document):
                printed += plain_list.figures(document)
    except (json.JSONDecodeError, RecursionError) as error:
        raise DamagedFileError(path, f"the {kind} is cut short or corrupt ({error})") from error
    except ValueError as error:
        raise DamagedFileError(path, str(error)) from error
    except (KeyError, TypeError, AttributeError, OverflowError) as error:
        raise DamagedFileError(path, f"the JSON is not laid out as NVBench writes it ({error!r})") from error
    figures, warnings = read_figures(path, benchmark, rules, printed, only_rules=is_document or bool(gpus))
    results = Results(path, kind, figures, warnings, gpus)
    if kind == GOOGLE_BENCHMARK:
        context = dict(_CONTEXT.findall(text.partition('"context"')[2][:_HEAD].partition('"benchmarks"')[0]))
        results.started_at, results.node = _date(context.get("date", "")), context.get("host_name")
    return results


def _documents(text: str) -> Iterator[Any]:
    """The one that the text begins with, which must be whole, and any that follow it."""
    text = text.lstrip()
    document, end = json.JSONDecoder().raw_decode(text)
    yield document
    yield from _documents_amid_output(text[end:].lstrip())


def _documents_amid_output(text: str) -> Iterator[Any]:
    for _, start in zip(range(_MOST_DOCUMENTS), _AMID_OUTPUT.finditer(text), strict=False):
        with suppress(ValueError, RecursionError):
            document, _ = json.JSONDecoder().raw_decode(text, start.start())
            if isinstance(document, dict) or plain_list.has_units(document):
                yield document


def _date(text: str) -> datetime | None:
    """Older versions of Google Benchmark give no time zone."""
    try:
        date = datetime.fromisoformat(text)
    except ValueError:
        return None
    return date if date.tzinfo else date.replace(tzinfo=UTC)

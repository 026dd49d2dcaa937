"""What a benchmark says of itself in one file: a harness's JSON, or a log."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from pathlib import Path

from kernelwatch.ingest import limits
from kernelwatch.ingest.errors import DamagedFileError
from kernelwatch.ingest.figures import nvbench, plain_list
from kernelwatch.ingest.figures.figure import Figure, Printed
from kernelwatch.ingest.figures.google_benchmark import GoogleBenchmark, differing_in_effort
from kernelwatch.ingest.figures.lines import log_text, without_clock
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
    r'(?:\{\s*"(?:meta|devices)"|\[\s*\{\s*"(?:name|value|unit|better|range|extra)")\s*:'
)
_LONGEST_LABEL = 200  # characters before the JSON on its line, as in "results: "
_SEARCHED = 1 << 26  # characters of a log in which JSON is looked for
_MOST_DOCUMENTS = 1000  # in one log
_CONTEXT = re.compile(r'"(date|host_name)"\s*:\s*"([^"\\]+)"')
_OLD_DATES = (
    "%Y/%m/%d-%H:%M:%S",
    "%m/%d/%y %H:%M:%S",
)  # from Google Benchmark's early releases, and on Windows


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
    return _format(log_text(path, _HEAD).lstrip(), is_named=is_named)


def _format(head: str, *, is_named: bool = False) -> str:
    for name, (start, *keys) in _SIGNS.items():
        if re.match(start, head) and all(re.search(key, head) for key in keys):
            return name if name != PLAIN_LIST or is_named or '"unit"' in head else LOG
    return LOG


def read_beside_trace(path: Path, benchmark: str, rules: Sequence[FigureRule]) -> Results:
    """A log's printed figures. A run's id hashes them, so more must not be found here as formats are added."""
    return Results(path, LOG, *read_figures(path, benchmark, rules))


def read_results(path: Path, benchmark: str, rules: Sequence[FigureRule], *, is_named: bool) -> Results:
    """Raises an `InputError` if the file cannot be read, or is a harness's JSON and damaged.

    Anything may be printed into a log, so damaged JSON in one is only warned of.
    """
    kind = format_of(path, is_named=is_named)
    is_document = kind in (NVBENCH, PLAIN_LIST) and not is_log(path)
    text = log_text(path, limits.RESULTS_LENGTH + 1 if kind in (NVBENCH, PLAIN_LIST) else _SEARCHED)
    if len(text) > limits.RESULTS_LENGTH:
        raise DamagedFileError(path, f"the {kind} is longer than {limits.RESULTS_LENGTH:,} characters")
    text, decoded = without_clock(text).lstrip(), _Decoded()
    try:
        end = decoded.add(text, 0, kind) if is_document else 0
    except ValueError as error:
        raise DamagedFileError(path, str(error)) from error
    decoded.add_amid_output(text, end)
    google_benchmark = partial(GoogleBenchmark, in_full=True, kept_apart=differing_in_effort(text))
    figures, warnings = read_figures(
        path, benchmark, rules, decoded.printed, only_rules=is_document, google_benchmark=google_benchmark
    )
    results = Results(path, kind, figures, warnings, decoded.gpus)
    if kind == GOOGLE_BENCHMARK:
        context = dict(_CONTEXT.findall(text.partition('"context"')[2][:_HEAD].partition('"benchmarks"')[0]))
        results.started_at, results.node = _date(context.get("date", "")), context.get("host_name")
        if "date" in context and not results.started_at:
            warnings.append(f"Its date, {context['date'][:40]!r}, is not understood; --time can give one.")
    return results


@dataclass
class _Decoded:
    """What NVBench's JSON and the lists of results in one text give."""

    printed: list[Printed | str] = field(default_factory=list)
    gpus: list[Gpu] = field(default_factory=list)

    def add(self, text: str, start: int, kind: str) -> int:
        """Where the JSON that starts here ends. A `ValueError` says how it is damaged, and nothing is added."""
        try:
            document, end = json.JSONDecoder().raw_decode(text, start)
            if nvbench.is_nvbench(document):
                printed, gpus = list(nvbench.figures(document)), nvbench.gpus(document)
                self.printed += printed
                self.gpus += gpus
            elif plain_list.is_plain_list(document) and (
                kind == PLAIN_LIST or plain_list.has_units(document)
            ):
                self.printed += list(plain_list.figures(document))
        except (json.JSONDecodeError, RecursionError) as error:
            raise ValueError(
                f"the {kind if kind != LOG else 'JSON'} is cut short or corrupt ({error})"
            ) from error
        except (KeyError, TypeError, AttributeError, OverflowError) as error:
            raise ValueError(f"the JSON is not laid out as NVBench writes it ({error!r})") from error
        return end

    def add_amid_output(self, text: str, place: int) -> None:
        for start in islice(_starts(text, place), _MOST_DOCUMENTS):
            if start < place:
                continue
            head = text[start : start + _HEAD]
            try:
                place = self.add(text, start, NVBENCH if head[0] == "{" else LOG)
            except ValueError as error:
                # What follows the damage is other output, and says nothing of what this was.
                damage = getattr(error.__cause__, "pos", len(text))
                if _format(head[: damage - start]) in (NVBENCH, PLAIN_LIST):
                    self.printed.append(f"Results amid the output were skipped: {error}.")


def _starts(text: str, place: int) -> Iterator[int]:
    """Where JSON may start that is no part of other JSON."""
    for found in _AMID_OUTPUT.finditer(text, place):
        label = text[max(found.start() - _LONGEST_LABEL, 0) : found.start()].rpartition("\n")[2]
        if not re.search(r'[{"]', label):
            yield found.start()


def _date(text: str) -> datetime | None:
    """Older versions of Google Benchmark give no time zone."""
    with suppress(ValueError):
        date = datetime.fromisoformat(text)
        return date if date.tzinfo else date.replace(tzinfo=UTC)
    for layout in _OLD_DATES:
        with suppress(ValueError):
            return datetime.strptime(text, layout).replace(tzinfo=UTC)
    return None

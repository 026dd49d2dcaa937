"""Google Benchmark's JSON, alone or amid other output. Results are read one by one, so a crash loses few."""

import json
import math
import re
from collections.abc import Collection, Iterator
from typing import Any

from kernelwatch.ingest.figures.figure import Printed
from kernelwatch.ingest.figures.quantities import better_for_name, in_standard_unit, is_time

_LIST_START = re.compile(r'"benchmarks"\s*:\s*\[')
_RESULT_OR_END = re.compile(r'\{\s*(?:"|\Z)|^\s*\](?=\s*(?:[,}]|$))', re.MULTILINE)
_RESULT = re.compile(r'\{(?:[^{}"]++|"(?:[^"\\\n]++|\\.)*+")*+\}')
_LONGEST_RESULT = 20_000
# How long it was measured is no part of what was measured.
_EFFORT = re.compile(r"/(?:repeats|iterations|min_time|min_warmup_time):[^/]*")
_NOT_A_NUMBER = re.compile(r'("\s*:\s*)-?(?:nan|NaN|inf)(?=\s*[,}])')  # as C's printf spells them
_NO_COUNTERS = {
    *(
        "family_index",
        "per_family_instance_index",
        "repetitions",
        "repetition_index",
        "threads",
        "iterations",
    ),
    *("real_time", "cpu_time", "bytes_per_second", "items_per_second"),
}
_RUN_NAME = re.compile(r'"run_name"\s*:\s*"([^"\n]*)"')
_OLD_NAME = re.compile(r'"name"\s*:\s*"([^"\n]*?)(?:_mean|_median|_stddev)?"')
_OWN_KEY = re.compile(r'"(?:run_name|run_type|family_index|iterations|real_time|cpu_time)"')  # not NVBench's
_DAMAGED = "A Google Benchmark result is cut short or mixed with other output, and was skipped."


def differing_in_effort(text: str) -> set[str]:
    """The names that several benchmarks would share, were it not for such as `/iterations:1000`."""
    spellings: dict[str, set[str]] = {}
    for name in _RUN_NAME.findall(text) or _OLD_NAME.findall(text):
        spellings.setdefault(_EFFORT.sub("", name), set()).add(name)
    return {name for name, own in spellings.items() if len(own) > 1}


class GoogleBenchmark:
    """Beside a trace it is not `in_full`, and gives the figures that such runs' ids have always hashed."""

    def __init__(self, *, in_full: bool = False, kept_apart: Collection[str] = ()) -> None:
        self._in_full, self._kept_apart = in_full, kept_apart
        self._pending: str | None = None
        self._reported: set[str] = set()
        self._origins: dict[str, tuple[str, str]] = {}

    @property
    def unfinished(self) -> bool:
        return self._pending is not None and bool(self._reported)

    def feed(self, line: str) -> Iterator[Printed | str]:
        if '"benchmarks"' in line and (start := _LIST_START.search(line)):
            self._pending, self._reported, self._origins, line = "", set(), {}, line[start.end() :]
        if self._pending is None:
            return
        text, self._pending = f"{self._pending}{line}\n", ""
        if text.startswith("{") and "}" not in line and len(text) < _LONGEST_RESULT:
            self._pending = text
            return
        place = 0
        while found := _RESULT_OR_END.search(text, place):
            if found[0].endswith("]"):
                self._pending = None
                return
            if result := _RESULT.match(text, found.start()):
                yield from self._result(result[0])
                place = result.end()
                if text[place : place + 80].lstrip().startswith("]"):
                    self._pending = None
                    return
            elif len(text) - found.start() < _LONGEST_RESULT and text.count("\n", found.start()) < 200:
                self._pending = text[found.start() :]
                return
            else:
                if _OWN_KEY.search(text, found.start(), found.start() + _LONGEST_RESULT):
                    yield _DAMAGED
                place = found.end()

    def _result(self, text: str) -> Iterator[Printed | str]:
        try:
            result: dict[str, Any] = json.loads(_NOT_A_NUMBER.sub(r"\1NaN", text) if self._in_full else text)
        except (ValueError, RecursionError):
            yield _DAMAGED
            return
        full_name = str(result.get("run_name", result.get("name", "")))
        name = _EFFORT.sub("", full_name)
        name = full_name if name in self._kept_apart else name
        if result.get("error_occurred") or result.get("skipped"):
            cause = result.get("error_message") or result.get("skip_message") or "no reason given"
            yield f"Google Benchmark did not measure {name}: {cause}."
            return
        unit = str(result.get("time_unit"))
        if "real_time" not in result:
            return
        if not is_time(unit):
            yield f"Google Benchmark's {name} was skipped: its time_unit is {unit[:20]!r}."
            return
        if result.get("run_type") == "aggregate":
            # The median stands in for the repetitions when only aggregates are reported.
            if name in self._reported or result.get("aggregate_name") != "median":
                return
        elif "run_type" not in result and name.endswith(("_mean", "_median", "_stddev")):
            return
        self._reported.add(name)
        if self._is_a_namesake(name, full_name, result):
            yield f"Several benchmarks are called {name}, so they count as repeats of one. Name them apart."
        for field, figure, printed_unit in (
            ("real_time", "time", unit),
            ("cpu_time", "CPU time", unit),
            ("bytes_per_second", "throughput", "B/s"),
            ("items_per_second", "items", "items/s"),
        ):
            if field in result:
                yield in_standard_unit(
                    f"{name} {figure}",
                    str(result[field]),
                    printed_unit,
                    "lower" if field.endswith("time") else "higher",
                    watched=field == "real_time",
                )._replace(exact=isinstance(result[field], float))
        if self._in_full:
            yield from _counters(name, result)

    def _is_a_namesake(self, name: str, full_name: str, result: dict[str, Any]) -> bool:
        """Whether an earlier result of this name was of another benchmark. Old releases do not tell."""
        if result.get("run_type") != "iteration":
            return False
        origin = full_name, str(result.get("family_index"))
        if name not in self._origins:
            self._origins[name] = origin
            return False
        is_a_repetition = result.get("repetition_index", "/repeats:" in full_name)
        return self._origins[name] != origin or not is_a_repetition


def _counters(name: str, result: dict[str, Any]) -> Iterator[Printed]:
    """A benchmark's own counters have no unit, and are often sizes, so none is watched unless an override says so."""
    for counter, value in result.items():
        is_number = type(value) is int or (type(value) is float and math.isfinite(value))
        if is_number and counter not in _NO_COUNTERS:
            better = better_for_name(counter)
            yield Printed(f"{name} counter {counter}", str(value), "", better, watched=False, exact=True)

"""Printed numbers and units."""

import math
import re
from collections.abc import Iterator

from kernelwatch.ingest.figures.figure import Better, Figure, Printed

_SECONDS = {
    spelling: scale
    for scale, spellings in {
        1e-9: "ns nsec nanoseconds",
        1e-6: "us µs μs usec microseconds",
        1e-3: "ms msec milliseconds",
        1.0: "s sec secs second seconds",
        60.0: "min minutes",
        3600.0: "h hours",
    }.items()
    for spelling in spellings.split()
}
# These too tell a rate from a time, but a figure in one of them is stored as it is given.
_SPANS = _SECONDS | {
    spelling: scale
    for scale, spellings in {
        1e-15: "fs",
        1e-12: "ps",
        60.0: "minute mins",
        3600.0: "hour hr hrs",
        86400.0: "d day days",
        365 * 86400.0: "yr year years",
    }.items()
    for spelling in spellings.split()
}
_ITERATION = re.compile(r"(?i)(?:it|iter|iteration|op|call|run|loop)s?")
_BYTE_RATE = re.compile(r"([kKMGT]?)(i?)(?:B|[Bb]ytes?)/s(?:ec)?")
_BETTER: dict[str, Better] = {
    **dict.fromkeys(("lower", "low", "smaller", "less", "min", "down"), "lower"),
    **dict.fromkeys(("higher", "high", "bigger", "larger", "greater", "more", "max", "up"), "higher"),
}
_PER = re.compile(r"\s*/\s*|[\s_]per[\s_]")
_PREFIX = re.compile(r"([kKMGTP])(i(?=B))? ?(.+)")
_MORE_IS_BETTER = re.compile(
    r"[kmgtpe]?(?:fl|i)?ops|[kmg]?hz|[kmgt]?bps|[fiqrst]ps|[kmg]?l?ups|sypd|[x×]|speedup|score"
    r"|bandwidth|throughput|rate"
)
_MISHAP = re.compile(r"(?:error|miss|loss|fail(?:ure)?|drop|stall|inv(?:erse)?)(?:e?s)?")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\s\d_.:()\[\]-]+")
_LESS_IS_BETTER = re.compile(
    r"[kmgt]?i?b(?:ytes?)?|[mk]?[jw]|joules?|watts?|cycles?|ticks?|instr(?:uctions?)?|alloc(?:ation)?s?|registers?"
)
_NUMBER = re.compile(r"[-+]?(?=\.?\d)\d*(?:\.(\d*))?(?:e([-+]?\d{1,3}))?", re.ASCII)
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_COMMA_GROUPS = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?")
_POINT_GROUPS = re.compile(r"[-+]?[1-9]\d{0,2}(?:\.\d{3})+,\d+")


def parse_number(text: str) -> tuple[float, float]:
    """The value and the step of its last digit. A `ValueError` says why `text` has none."""
    plain = re.sub(r"[\s_']", "", text).lower().replace("d", "e")  # Fortran writes 1.5D+02
    if _AMBIGUOUS.fullmatch(plain):
        raise ValueError("its comma may mark decimals or thousands; print it with LC_ALL=C")
    if _COMMA_GROUPS.fullmatch(plain):
        plain = plain.replace(",", "")
    elif _POINT_GROUPS.fullmatch(plain):
        plain = plain.replace(".", "")
    found = _NUMBER.fullmatch(plain.replace(",", "."))
    if found is None or not math.isfinite(value := float(found[0])):
        raise ValueError("it is not a finite number")
    return value, float(f"1e{int(found[2] or 0) - len(found[1] or '')}")


def is_time(unit: str) -> bool:
    return unit.lower() in _SECONDS


def in_standard_unit(name: str, number: str, unit: str, better: Better, watched: bool = True) -> Printed:
    """Times in s and byte rates in GB/s, so that a series outlasts a change of printed unit."""
    if is_time(unit):
        return Printed(name, number, "s", better, watched, _SECONDS[unit.lower()])
    if rate := _BYTE_RATE.fullmatch(unit):
        power = " KMGT".index(rate[1].upper() or " ")
        return Printed(name, number, "GB/s", better, watched, (1024 if rate[2] else 1000) ** power / 1e9)
    return Printed(name, number, unit, better, watched)


def scaled(number: float, scale: float) -> float:
    """Without the product's binary noise, so that 3.782 ms is 0.003782 s."""
    return number if scale == 1 else float(f"{number * scale:.15g}")


def better_for(unit: str) -> Better | None:
    """Which way is better, if the unit tells: higher for a rate, and lower for a time or a size."""
    amount, *per = _PER.split(unit.strip().lower())
    if amount in _SPANS:
        return _better_for_pace(_SPANS[amount], _SPANS[per[0]]) if per and per[0] in _SPANS else "lower"
    if not _SPANS.keys().isdisjoint(per) or _MORE_IS_BETTER.fullmatch(amount):
        return "higher"
    return "lower" if _LESS_IS_BETTER.fullmatch(amount) else None


def _better_for_pace(amount: float, per: float) -> Better | None:
    """Higher for simulated time in a time on the clock, as ns/day and years/day. For s/day, either may be meant."""

    def is_simulated(span: float) -> bool:
        return not _SPANS["ms"] <= span <= _SPANS["day"]

    if is_simulated(amount) == is_simulated(per):
        return None
    return "higher" if is_simulated(amount) else "lower"


def better_for_name(name: str) -> Better:
    """For a figure without a unit, by the words of its name, as in `ItemsPerSecond` or `hit_rate`."""
    spaced = _WORD_BREAK.sub(" ", name).lower()
    words = [word for word in _PER.split(spaced)[0].split() if len(word) > 1]
    if any(map(_MISHAP.fullmatch, words)):
        return "lower"
    is_rate = re.search(r"(?:/|\bper) ?s(?:ec(?:ond)?)?\b", spaced)
    return "higher" if is_rate or any(map(_MORE_IS_BETTER.fullmatch, words)) else "lower"


def parse_better(text: str) -> Better | None:
    """None for an empty text. Raises a `ValueError` for a word that is neither way."""
    word = re.sub(r"[\s_-]*is[\s_-]*better", "", text.strip().lower())
    if word and word not in _BETTER:
        raise ValueError(f'better should be "lower" or "higher", not "{text[:40]}"')
    return _BETTER.get(word)


def exact_figure(name: str, number: str, unit: str, better: Better | None) -> Printed:
    """For JSON and spreadsheets, which drop trailing zeros, so that the last digit says nothing of rounding."""
    unit = unit.strip()
    return in_standard_unit(name.strip(), number, unit, better or better_for(unit) or "lower")._replace(
        exact=True
    )


def figure_of(name: str, value: float, unit: str = "", better: Better | None = None) -> Figure:
    """A figure as it is stored. Unless `better` or the unit says otherwise, lower is better."""
    own = exact_figure(name, "", unit, better)
    return Figure(own.name, scaled(value, own.scale), own.unit, own.better)


def conversion(unit: str, to: str) -> float | None:
    """What turns a number in one unit into the other; None if they measure different things."""
    for own, scale in _readings(unit):
        for other, other_scale in _readings(to):
            if own == other:
                return scale / other_scale
    return None


def _readings(unit: str) -> Iterator[tuple[tuple[str, ...], float]]:
    """What a unit may measure, with its size: as it stands, and with its first letter taken for a prefix."""
    amount, *per = _PER.split(re.sub(r"(?i)flops$", "flop/s", unit.strip()))
    per_scale = math.prod(_SPANS.get(own.lower(), 1) for own in per)
    divisors = ["s" if own.lower() in _SPANS else _singular(own) for own in per]
    if amount.lower() in _SPANS:  # a time is for an iteration, whether or not it says so
        divisors = [own for own in divisors if not _ITERATION.fullmatch(own)]
        yield ("s", *divisors, better_for(unit) or ""), _SPANS[amount.lower()] / per_scale
        return
    yield (_singular(amount), *divisors), 1 / per_scale
    if prefix := _PREFIX.fullmatch(amount):
        scale = (1024 if prefix[2] else 1000) ** " KMGTP".index(prefix[1].upper())
        yield (_singular(prefix[3]), *divisors), scale / per_scale


def _singular(word: str) -> str:
    return re.sub(r"^([kKMGTP]i?)?B$", r"\1byte", word).lower().removesuffix("s")

"""A JSON list of `{name, value, unit}`, as github-action-benchmark takes it."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from kernelwatch.ingest.figures.figure import Printed
from kernelwatch.ingest.figures.quantities import better_for, exact_figure, parse_better


def is_plain_list(document: Any) -> bool:
    entries = document if isinstance(document, list) else []
    return any(isinstance(entry, dict) and entry.keys() >= {"name", "value"} for entry in entries)


def has_units(document: list[Any]) -> bool:
    return any(isinstance(entry, dict) and "unit" in entry for entry in document)


def figures(document: list[Any]) -> Iterator[Printed | str]:
    """The figures, and warnings. A `ValueError` names an entry that is not of this form."""
    entries = list(_entries(document))
    kinds = Counter((own.name, own.unit) for own in entries if isinstance(own, Printed))
    units = Counter(name for name, _ in kinds)
    for own in entries:
        if isinstance(own, str):
            yield own
            continue
        name = f"{own.name} ({own.unit})" if units[own.name] > 1 and own.unit else own.name
        if (count := kinds[own.name, own.unit]) > 1:
            yield f"{name} is listed {count} times, so they count as repeats. If they are not, name them apart."
        yield own._replace(name=name)


def _entries(document: list[Any]) -> Iterator[Printed | str]:
    for number, entry in enumerate(document, 1):
        if not (isinstance(entry, dict) and "value" in entry and _text(entry.get("name"))):
            raise ValueError(f'entry {number} needs a "name" and a "value"')
        name, unit = _text(entry["name"]), _text(entry.get("unit"))
        try:
            better = parse_better(_text(entry.get("better")))
        except ValueError as error:
            raise ValueError(f"entry {number}, {name}: {error}") from None
        if not (better or better_for(unit)):
            which = f"a figure in {unit}" if unit else "a figure with no unit"
            yield f'Lower is taken to be better for {which}. Add "better": "lower" or "higher" to say.'
        value = _text(entry["value"]) or "nothing"
        if value.startswith("-"):
            yield f"{name} is negative, so it is stored but not judged."
        yield exact_figure(name, value, unit, better)


def _text(value: Any) -> str:
    return "" if value is None else str(value).strip()

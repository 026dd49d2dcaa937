"""Writes a parsed C++ name as text that can be compared, in three degrees of detail."""

import re
from enum import Enum, auto

from kernelwatch.ingest.identity.cxx import LAMBDA, Path, Segment, Term

_PLACEHOLDER = re.compile(r"\bT\d+\b")


class Detail(Enum):
    FAMILY = auto()  # no parameters and no lambda numbers: what an edit to the source leaves alone
    KEY = auto()
    """All that every tool spells alike. Nsight writes a template's parameters as T1: those are left out."""
    SIGNATURE = auto()  # everything but lambda numbers


def canonical(path: Path, detail: Detail, *, function: bool = True) -> str:
    parts = []
    templated = False
    for segment in path:
        text = segment.name
        if segment.arguments is not None and segment.name != LAMBDA:
            templated = True
            text += f"<{_terms(segment.arguments, detail)}>"
        if segment.parameters is not None:
            if segment.name == LAMBDA:
                text += f"({_PLACEHOLDER.sub('auto', _terms(segment.parameters, detail))})"
            elif (
                (segment is path[-1] and not function)  # a cast or a function type
                or detail is Detail.SIGNATURE
                or (detail is Detail.KEY and not templated)
            ):
                text += f"({_terms(segment.parameters, detail)})"
        if segment.number is not None and detail is Detail.KEY:
            text += f"#{segment.number}"
        parts.append(text)
    return "::".join(parts)


def lambda_numbers(path: Path) -> tuple[int, ...]:
    return tuple(number for segment in path for number in _numbers(segment))


def _numbers(segment: Segment) -> list[int]:
    inner = (item for term in segment.arguments or () for item in term if isinstance(item, list))
    numbers = [number for path in inner for number in lambda_numbers(path)]
    return numbers if segment.number is None else [*numbers, segment.number]


def _terms(terms: list[Term], detail: Detail) -> str:
    return ",".join(
        " ".join(item if isinstance(item, str) else canonical(item, detail, function=False) for item in term)
        for term in terms
    )

"""The `[[figure]]` rules of the configuration."""

import re
from collections.abc import Iterator
from typing import Self

from pydantic import Field, model_validator

from kernelwatch.ingest.figures.figure import Better, Printed
from kernelwatch.ingest.figures.quantities import in_standard_unit
from kernelwatch.ingest.settings import Settings

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


class FigureRule(Settings):
    """Finds a figure in each line. Named groups fill the `{placeholders}` of `name` and `unit`."""

    name: str = Field(min_length=1)
    pattern: str  # the number is its group `value`, or else its first group that is no placeholder
    unit: str = ""
    better: Better = "lower"
    watched: bool = True
    benchmark: str = "*"

    @model_validator(mode="after")
    def _pattern_is_usable(self) -> Self:
        try:
            pattern = re.compile(self.pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"pattern is not a regular expression: {error}") from error
        for placeholder in _placeholders(self):
            if placeholder not in pattern.groupindex:
                raise ValueError(f"pattern has no group (?P<{placeholder}>...) to fill {{{placeholder}}}")
        if _value_group(self, pattern) is None:
            raise ValueError(r"pattern needs a group around the number, such as (?P<value>\S+)")
        if "better" not in self.model_fields_set and re.search(r"/|per|flops|hz", self.unit, re.IGNORECASE):
            raise ValueError(f'say whether better = "higher" or "lower" for a figure in {self.unit}')
        return self


class RuleMatcher:
    def __init__(self, rule: FigureRule) -> None:
        self.rule = rule
        self.matched = False
        self._pattern = re.compile(rule.pattern)
        self._value_group = _value_group(rule, self._pattern) or 0

    def find(self, text: str, tagged_line: str) -> Iterator[Printed]:
        """Searches the program's own `text`, and failing that the line with its rank tag."""
        line = text if self._pattern.search(text) else tagged_line if tagged_line != text else None
        for found in self._pattern.finditer(line) if line is not None else ():
            if (number := found[self._value_group]) is not None:
                self.matched = True
                name, unit = _filled(self.rule.name, found), _filled(self.rule.unit, found)
                yield in_standard_unit(name, number, unit, self.rule.better, self.rule.watched)


def _placeholders(rule: FigureRule) -> list[str]:
    return _PLACEHOLDER.findall(f"{rule.name} {rule.unit}")


def _value_group(rule: FigureRule, pattern: re.Pattern[str]) -> int | None:
    fillers = {pattern.groupindex[name] for name in _placeholders(rule)}
    others = (group for group in range(1, pattern.groups + 1) if group not in fillers)
    return pattern.groupindex.get("value") or next(others, None)


def _filled(template: str, found: re.Match[str]) -> str:
    return " ".join(_PLACEHOLDER.sub(lambda placeholder: found[placeholder[1]] or "", template).split())

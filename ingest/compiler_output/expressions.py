"""The symbolic resource counts that LLVM 20 and later write, such as `max(32, callee.num_vgpr)`."""

import re
from collections.abc import Callable, Mapping

_TOKEN = re.compile(r'"[^"]*"|[\w.$]+|\S')
_FUNCTIONS: dict[str, Callable[[list[int]], int]] = {"max": max, "": sum}


class Symbols:
    """The values of `.set` directives. Sums and maxima are all that register and stack counts need."""

    def __init__(self, definitions: Mapping[str, str]) -> None:
        self._definitions = definitions
        self._values: dict[str, int | None] = {}

    def evaluate(self, expression: str) -> int | None:
        """None for a symbol that is undefined or circular, and for any other operation."""
        tokens = _TOKEN.findall(expression)[::-1]
        try:
            value = self._sum(tokens)
        except (LookupError, ValueError, RecursionError):
            return None
        return None if tokens else value

    def _sum(self, tokens: list[str]) -> int:
        value = self._term(tokens)
        while tokens and tokens[-1] == "+":
            tokens.pop()
            value += self._term(tokens)
        return value

    def _term(self, tokens: list[str]) -> int:
        name = "" if tokens[-1] == "(" else tokens.pop()
        if not tokens or tokens[-1] != "(":
            return int(name, 0) if name[0].isdigit() else self._symbol(name.strip('"'))
        arguments = []
        while (separator := tokens.pop()) != ")":
            if separator not in "(,":
                raise ValueError(separator)
            arguments.append(self._sum(tokens))
        return _FUNCTIONS[name](arguments)

    def _symbol(self, name: str) -> int:
        if name not in self._values:
            self._values[name] = None
            self._values[name] = self.evaluate(self._definitions[name])
        if (value := self._values[name]) is None:
            raise ValueError(name)
        return value

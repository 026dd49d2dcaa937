"""Shell-style patterns in which only `*` and `?` are special, because kernel names are full of brackets."""

import re
from collections.abc import Iterable
from functools import lru_cache


def matches(pattern: str, text: str) -> bool:
    """Whether `pattern` covers all of `text`. Letter case counts."""
    return _compiled(pattern).fullmatch(text) is not None


def matches_any(patterns: Iterable[str], text: str) -> bool:
    return any(matches(pattern, text) for pattern in patterns)


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> re.Pattern[str]:
    first, *rest = (".".join(map(re.escape, piece.split("?"))) for piece in pattern.split("*"))
    if not rest:
        return re.compile(first, re.DOTALL)
    # Atomic groups take each piece at its earliest place, so many stars cannot multiply the work.
    middle = "".join(f"(?>.*?{piece})" for piece in rest[:-1])
    return re.compile(f"{first}{middle}.*{rest[-1]}", re.DOTALL)

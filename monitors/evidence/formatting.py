"""Numbers and names as people read them."""

import html
import re
from collections.abc import Sequence

_TIME_UNITS = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9))
_READS_AS_A_FACTOR = 1.5  # "150% slower" is easily misread
_COMMIT_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
# Where a forge's mention, reference, emoji or bare link is broken up. It finds them after escapes are undone.
_WITHIN_A_LINK = re.compile(
    r"(?<=@)|(?<=[#!&$])(?=\d)|(?<=[~%])(?=[\w\"])|(?<=GH-)(?=\d)|(?<=:)(?<!::)(?=[a-z][\w+-]*:|//)|(?<=www)(?=\.)",
    re.IGNORECASE,
)
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]+")


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def quantity(value: float, unit: str) -> str:
    if unit == "s" and value:
        unit, scale = next((pair for pair in _TIME_UNITS if abs(value) >= pair[1]), _TIME_UNITS[-1])
        value /= scale
    return f"{number(value)} {unit}".rstrip()


def factor(ratio: float) -> str:
    return f"{ratio:.2f}×" if ratio < 10 else f"{ratio:.1f}×" if ratio < 100 else f"{ratio:,.0f}×"


def slower_by(ratio: float) -> str:
    return f"{ratio - 1:.0%} slower" if ratio < _READS_AS_A_FACTOR else f"{factor(ratio)} slower"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def short_revision(revision: str) -> str:
    return revision[:12] if _COMMIT_HASH.fullmatch(revision) else revision


def revision_name(revision: str | None, run_id: str | None) -> str:
    return short_revision(revision) if revision else f"run {run_id}"


def one_line(text: str) -> str:
    """Without the characters that would end a line or a header, or drive a terminal."""
    return _CONTROL.sub(" ", text)


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def markdown_text(text: str) -> str:
    """Text that Markdown shows as it is, and that mentions nobody on a forge."""
    pieces = (_MARKDOWN_SPECIAL.sub(r"\\\g<0>", piece) for piece in _WITHIN_A_LINK.split(one_line(text)))
    return "<!-- -->".join(html.escape(piece, quote=False) for piece in pieces)


def markdown_table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [[markdown_text(cell) for cell in row] for row in (columns, *rows)]
    lines.insert(1, ["---"] * len(columns))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)

"""The result of `compare`, `gate` or `try`, in every form in which it is shown."""

from collections.abc import Sequence
from typing import Any

import msgspec

from kernelwatch.dashboards.comparison import as_markdown, as_text
from kernelwatch.monitors.comparing.suite import Standing, as_records


class Judgement(msgspec.Struct):
    """A server sends it as it is, so that clients of any release show the same."""

    fails: bool
    is_whole: bool  # everything could be judged
    records: list[dict[str, Any]]
    text: str
    markdown: str

    @classmethod
    def of(cls, before: str, after: str, standings: Sequence[Standing]) -> "Judgement":
        fails = any(own.fails for own in standings)
        is_whole = all(own.verdict != "not judged" for own in standings)
        texts = as_text(before, after, standings), as_markdown(before, after, standings)
        return cls(fails, is_whole, as_records(standings), *texts)

    @classmethod
    def of_one(cls, standing: Standing) -> "Judgement":
        assert standing.comparison
        return cls.of(standing.comparison.before[-1].name, standing.comparison.after[-1].name, [standing])

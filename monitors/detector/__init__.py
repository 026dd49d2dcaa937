"""A causal change detector for one series of times."""

import math
from collections.abc import Iterable

from kernelwatch.monitors.detector.tracking import Change, Detector

__all__ = ["Change", "Detector", "scan"]


def scan(values: Iterable[float | None], *, min_change: float = 0.03) -> list[Change]:
    """The steps and drift of at least `min_change` (0.03 is 3%) in a series where lower is better.

    No change depends on a point after its `raised_at`. Values that are None, not finite or not
    positive are skipped, and keep their place in the numbering.
    """
    if not 0 <= min_change < math.inf:
        raise ValueError(f"min_change must be a fraction of 0 or more, not {min_change!r}")
    step = Detector().step
    return [
        change
        for index, value in enumerate(values)
        if value is not None and 0 < value < math.inf and (change := step(value, index, min_change))
    ]

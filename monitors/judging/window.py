"""What each unit and parent took in the latest runs, so that any set of them can be looked at as one series."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence

import msgspec

WINDOW_RUNS = 24  # must reach back to the last good run of a change, which a detector holds for up to 20

_SPARE_RUNS = 8  # dropped together, since dropping costs as much as adding
_HABIT = 3  # runs: a kernel that misses one run makes two changes, and so does a commit that is taken back


class Window(msgspec.Struct):
    """A column for each run, oldest first."""

    positions: list[int] = []
    seconds: dict[str, list[float]] = {}  # by key; 0 where a run lacks it
    turnovers: list[bool] = []  # whether kernels that matter came or went
    resizings: list[bool] = []  # whether much of the time was in other shapes than in the run before
    trades: list[bool] = []  # whether work may have passed between kernels

    def add(
        self, at: int, seconds: Mapping[str, float], has_turnover: bool, is_resized: bool, is_trade: bool
    ) -> None:
        for key in sorted(seconds.keys() - self.seconds.keys()):
            self.seconds[key] = [0.0] * len(self.positions)
        for key, values in self.seconds.items():
            values.append(seconds.get(key, 0.0))
        self.positions.append(at)
        self.turnovers.append(has_turnover)
        self.resizings.append(is_resized)
        self.trades.append(is_trade)
        if len(self.positions) == WINDOW_RUNS + _SPARE_RUNS:
            for row in (self.positions, self.turnovers, self.resizings, self.trades):
                del row[:_SPARE_RUNS]
            self.seconds = {key: kept for key, own in self.seconds.items() if any(kept := own[_SPARE_RUNS:])}

    def column(self, position: int) -> int:
        """That of the latest run up to this position, or else the oldest."""
        return max(bisect_right(self.positions, position) - 1, 0)

    def at(self, key: str, column: int) -> float:
        return self.seconds[key][column] if key in self.seconds else 0.0

    def sums(self, keys: Iterable[str]) -> list[float]:
        rows = [self.seconds[key] for key in keys if key in self.seconds]
        return [sum(column) for column in zip(*rows, strict=True)] or [0.0] * len(self.positions)


def is_a_habit(flags: Sequence[bool]) -> bool:
    """Whether something happens by itself, given in which of the latest runs it did."""
    return sum(flags) >= _HABIT or 2 * sum(flags) >= len(flags) > 0

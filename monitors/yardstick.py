"""A kernel's speed with its launch shapes held fixed."""

from collections.abc import Sequence

import msgspec

from kernelwatch.monitors.observation import ShapeTime

_COMMON_SHARE = 0.5
_BUSY_LANE_SHARE = 0.1
_REFINEMENT = 0.2
_SPARE_SHAPES = 64


class Measure(msgspec.Struct, gc=False):
    index: float
    """What the launches took, over what launches of their shapes took at first. Of the slowest lane."""
    seconds: float
    """That lane's time in the kernel."""
    calls: int
    fastest: float | None = None
    """The same index for each shape's fastest launch, where shapes are launched repeatedly."""
    by_total: bool = False
    """Too few shapes were known, so the index is that of the total time."""


class Yardstick(msgspec.Struct):
    """Seconds for a launch of each shape, and for a whole run, when the index is 1.

    All lanes share it, since ranks can change places from one run to the next.
    """

    per_launch: dict[int, float] = {}
    per_run: float = 0

    def measure(self, shapes: Sequence[ShapeTime]) -> Measure:
        per_launch = self.per_launch
        if len(shapes) == 1 and shapes[0][1] in per_launch:
            _, shape, calls, steady, fastest = shapes[0]
            usual = per_launch[shape]
            return Measure(
                steady / usual, steady * calls, calls, fastest / usual if fastest and calls > 1 else None
            )
        if not self.per_run:
            per_launch = _mean_by_shape(shapes)
        lanes: dict[int, list[float]] = {}
        calls = 0
        fastest_seconds = fastest_expected = 0.0
        for lane, shape, launches, steady, fastest in shapes:
            calls += launches
            sums = lanes.setdefault(lane, [0.0, 0.0, 0.0])
            sums[0] += launches * steady
            if shape in per_launch:
                sums[1] += launches * steady
                sums[2] += launches * per_launch[shape]
                if fastest and launches > 1:
                    fastest_seconds += launches * fastest
                    fastest_expected += launches * per_launch[shape]
        busiest = max(seconds for seconds, _, _ in lanes.values())
        judged = [sums for sums in lanes.values() if sums[0] >= busiest * _BUSY_LANE_SHARE]
        if any(known < seconds * _COMMON_SHARE for seconds, known, _ in judged):
            return Measure(busiest / self.per_run, busiest, calls, by_total=True)
        index, seconds = max((known / expected, seconds) for seconds, known, expected in judged)
        return Measure(
            index, seconds, calls, fastest_seconds / fastest_expected if fastest_expected else None
        )

    def learn(self, shapes: Sequence[ShapeTime], measure: Measure) -> None:
        """Take in new shapes at this run's index, which keeps the index continuous."""
        per_launch = self.per_launch
        if len(shapes) == 1 and shapes[0][1] in per_launch:
            self.per_run = measure.seconds / measure.index
            return
        means = _mean_by_shape(shapes)
        known = [(n * t, n * per_launch[shape]) for _, shape, n, t, _ in shapes if shape in per_launch]
        if not self.per_run:
            pooled_index = 1.0
        elif measure.by_total:
            # Judged by its busiest lane, which new shapes have to reproduce from now on.
            pooled_index = measure.index / Yardstick().measure(shapes).index
        else:
            pooled_index = sum(seconds for seconds, _ in known) / sum(expected for _, expected in known)
        for shape, seconds in means.items():
            fresh = seconds / pooled_index
            usual = fresh if measure.by_total else per_launch.get(shape, fresh)
            per_launch[shape] = usual + _REFINEMENT * (fresh - usual)
        if len(per_launch) > 2 * len(means) + _SPARE_SHAPES:
            self.per_launch = {shape: per_launch[shape] for shape in means}
        if not measure.by_total:
            self.per_run = _busiest_seconds(shapes) / measure.index


def _mean_by_shape(shapes: Sequence[ShapeTime]) -> dict[int, float]:
    sums: dict[int, tuple[float, int]] = {}
    for _, shape, calls, steady, _ in shapes:
        seconds, launches = sums.get(shape, (0, 0))
        sums[shape] = seconds + calls * steady, launches + calls
    return {shape: seconds / launches for shape, (seconds, launches) in sums.items()}


def _busiest_seconds(shapes: Sequence[ShapeTime]) -> float:
    lanes: dict[int, float] = {}
    for lane, _, calls, steady, _ in shapes:
        lanes[lane] = lanes.get(lane, 0) + calls * steady
    return max(lanes.values())

"""A kernel's speed with its launch shapes held fixed."""

from collections.abc import Sequence
from math import log

import msgspec

from kernelwatch.monitors.measuring.observation import KernelTimes, ShapeTime

_COMMON_SHARE = 0.5  # of a kernel's time in known shapes: with less, they no longer stand for it
_BUSY_LANE_SHARE = 0.1  # of the busiest lane's time: a lane that does less is too noisy to be the slowest
_REFINEMENT = 0.2  # the weight of one run in a shape's usual time, which so averages about five
_SPARE_SHAPES = 64  # kept beyond twice those in use, which bounds the state where grids never repeat
_UNEVEN = 2  # the mean launch over the fastest: beyond it, launches differ in work and not by noise


class Speed(msgspec.Struct, gc=False, array_like=True):
    """One kernel in one run."""

    index: float  # what the slowest lane's launches took, over what launches of their shapes took at first
    seconds: float  # that lane's time in the kernel
    calls: int
    fastest_share: float | None = None
    """What that lane would take if all launches were like their shape's fastest, over what it took.

    None if most of its time is in shapes that were launched once.
    """
    by_total: bool = False  # its shapes have changed, so the index follows the total time
    resources: int = 0  # this and the next two as in `KernelTimes`
    inputs: int = 0
    holds_waiting: bool = False
    shapes: int = 0  # equal for equal launch shapes
    counts: int = 0  # equal for equal numbers of launches of each
    code: int = 0  # as in `KernelTimes`

    def described_by(self, times: KernelTimes) -> "Speed":
        self.resources, self.inputs, self.holds_waiting = times.resources, times.inputs, times.holds_waiting
        self.code = times.code
        if len(times.shapes) == 1:
            self.shapes, self.counts = times.shapes[0][1], self.calls
        else:
            shapes, counts = zip(*sorted(_calls_by_shape(times.shapes).items()), strict=True)
            self.shapes, self.counts = (
                (shapes[0], self.calls) if len(shapes) == 1 else (hash(shapes), hash(counts))
            )
        if times.fastest_share is not None and self.fastest_share:
            self.fastest_share = times.fastest_share and max(self.fastest_share, times.fastest_share)
        return self

    def does_other_work(self, earlier: "Speed", *, counts_matter: bool) -> bool:
        """Whether its launches differ in shape, input or number. Inputs count only if both traces have them."""
        has_other_inputs = bool(self.inputs and earlier.inputs) and self.inputs != earlier.inputs
        return (
            has_other_inputs
            or self.shapes != earlier.shapes
            or (counts_matter and self.counts != earlier.counts)
        )

    @property
    def is_uneven(self) -> bool:
        return (self.fastest_share or 1) * _UNEVEN <= 1

    @property
    def scale(self) -> float:
        """The seconds that these launches take at an index of 1."""
        return self.seconds / self.index

    def added_launch_share(self, earlier: "Speed") -> float:
        """Of its time, for each launch that it has more than the earlier run. They need not be like the others."""
        return max(self.seconds - earlier.scale * self.index, 0) / (self.calls - earlier.calls) / self.seconds


class ShapeTimes(msgspec.Struct):
    """Seconds for a launch of each shape, and for a whole run, when the index is 1.

    All lanes share it, since ranks can change places from one run to the next.
    """

    per_launch: dict[int, float] = {}
    per_run: float = 0
    last_calls: dict[int, int] = {}  # of each shape, if the last two runs had the same several shapes
    last_shapes: list[int] = []
    first: tuple[int, int, float] = (0, 0, 0)
    """Of a kernel with one shape: that, and its launches and slowest launch when it was first seen."""

    def measure(self, shapes: Sequence[ShapeTime]) -> Speed:
        if len(shapes) == 1 and shapes[0][1] in self.per_launch:
            return self._measure_one_shape(shapes[0])
        per_launch = self.per_launch if self.per_run else _mean_by_shape(shapes)
        stand_ins = self._stand_ins(shapes)
        lanes: dict[int, list[float]] = {}
        calls = 0
        for lane, shape, launches, steady, fastest, _ in shapes:
            calls += launches
            sums = lanes.setdefault(lane, [0.0] * 5)
            sums[0] += launches * steady
            if usual := per_launch.get(shape) or stand_ins.get(shape):
                sums[1] += launches * steady
                sums[2] += launches * usual
            if fastest and launches > 1:
                sums[3] += launches * steady
                sums[4] += launches * (steady - fastest)
        busiest = max(sums[0] for sums in lanes.values())
        judged = [sums for sums in lanes.values() if sums[0] >= busiest * _BUSY_LANE_SHARE]
        if any(known < seconds * _COMMON_SHARE for seconds, known, *_ in judged):
            return Speed(busiest / self.per_run, busiest, calls, by_total=True)
        seconds, known, expected, repeated, uneven = max(
            judged, key=lambda sums: (sums[1] / sums[2], sums[0])
        )
        fastest_share = 1 - uneven / seconds if repeated >= seconds * _COMMON_SHARE else None
        return Speed(known / expected, seconds, calls, fastest_share, by_total=bool(stand_ins))

    def learn(self, shapes: Sequence[ShapeTime], measure: Speed) -> None:
        """Take in new shapes at this run's index, which keeps the index continuous."""
        if len(shapes) == 1 and shapes[0][1] in self.per_launch:
            self.per_run = measure.seconds / measure.index
            return
        calls = _calls_by_shape(shapes)
        if calls == self.last_calls:
            self.per_run = _busiest_seconds(shapes) / measure.index
            return
        means, stand_ins = _mean_by_shape(shapes), self._stand_ins(shapes)
        per_launch = self.per_launch | stand_ins
        afresh = not self.per_run or (measure.by_total and not stand_ins)
        if afresh:
            # Judged by its busiest lane, which the shapes have to reproduce from now on.
            pooled_index = measure.index / ShapeTimes().measure(shapes).index
        else:
            known = [(n * t, n * per_launch[shape]) for _, shape, n, t, _, _ in shapes if shape in per_launch]
            pooled_index = sum(seconds for seconds, _ in known) / sum(expected for _, expected in known)
        for shape, seconds in means.items():
            fresh = seconds / pooled_index
            usual = fresh if afresh else per_launch.get(shape, fresh)
            # Shapes that come and go were each taken in with one run's noise, which this evens out.
            per_launch[shape] = usual if self.last_calls else usual + _REFINEMENT * (fresh - usual)
        if len(per_launch) > 2 * len(means) + _SPARE_SHAPES:
            per_launch = {shape: per_launch[shape] for shape in means}
        if not (afresh and self.per_run):
            self.per_run = _busiest_seconds(shapes) / measure.index
        steady = len(means) > 1 and (not self.last_shapes or stand_ins or list(means) == self.last_shapes)
        self.per_launch, self.last_shapes = per_launch, list(means)
        self.last_calls = calls if steady else {}
        if len(shapes) == 1:
            self.first = shapes[0][1], shapes[0][2], (shapes[0][5] or 0) / measure.index

    def _measure_one_shape(self, times: ShapeTime) -> Speed:
        _, shape, calls, steady, fastest, slowest = times
        usual = self.per_launch[shape]
        index, (first_shape, first_calls, first_slowest) = steady / usual, self.first
        if calls != first_calls and shape == first_shape and fastest and slowest and first_slowest:
            # A queue that drains under one grid has a tail of varying length, and its total is what holds still.
            # More iterations of the same work hold the mean still. The slowest launch tells which this is.
            by_total, by_slowest = index * calls / first_calls, slowest / first_slowest
            if steady > fastest * _UNEVEN and abs(log(by_total / by_slowest)) < abs(log(index / by_slowest)):
                index = by_total
        return Speed(index, steady * calls, calls, fastest / steady if fastest and calls > 1 else None)

    def _stand_ins(self, shapes: Sequence[ShapeTime]) -> dict[int, float]:
        """Usual times for new shapes that replace some regular ones: together, what the replaced ones took."""
        new = [times for times in shapes if times[1] not in self.per_launch] if self.last_calls else []
        if not new:
            return {}
        gone = self.last_calls.keys() - {times[1] for times in shapes}
        if not 0 < len(gone) < len(self.last_calls):
            return {}
        allowed = sum(self.last_calls[shape] * self.per_launch[shape] for shape in gone)
        scale = allowed / sum(calls * steady for _, _, calls, steady, _, _ in new)
        return {shape: seconds * scale for shape, seconds in _mean_by_shape(new).items()}


def _mean_by_shape(shapes: Sequence[ShapeTime]) -> dict[int, float]:
    sums: dict[int, tuple[float, int]] = {}
    for _, shape, calls, steady, _, _ in shapes:
        seconds, launches = sums.get(shape, (0, 0))
        sums[shape] = seconds + calls * steady, launches + calls
    return {shape: seconds / launches for shape, (seconds, launches) in sums.items()}


def _calls_by_shape(shapes: Sequence[ShapeTime]) -> dict[int, int]:
    calls: dict[int, int] = {}
    for times in shapes:
        calls[times[1]] = calls.get(times[1], 0) + times[2]
    return calls


def _busiest_seconds(shapes: Sequence[ShapeTime]) -> float:
    lanes: dict[int, float] = {}
    for lane, _, calls, steady, _, _ in shapes:
        lanes[lane] = lanes.get(lane, 0) + calls * steady
    return max(lanes.values())

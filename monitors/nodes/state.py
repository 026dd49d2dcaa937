"""All that is remembered of a runner's nodes, and of the runs that compare them."""

from datetime import datetime
from math import log
from statistics import fmean, median

import msgspec

from kernelwatch.monitors.detector.noise import SIGMAS_PER_MEDIAN_DEVIATION

NODE_SPREAD = 0.03  # sigma of a node that has not been compared: GPUs of one model differ by a few percent
ALIKE = 0.015  # nodes that differ by less are alike: half of the default `min_change`
SMALL = log(1.12)  # what a new node may differ by without proof: four times the spread
SENSITIVITY_SPREAD = 0.25  # a lower clock costs a kernel that waits for memory less than others

_ANCHOR_RATE = 0.5  # so that a step in one kernel has left the index within a few runs
_LEAST_NOISE = 0.002  # nodes are not steadier than this from night to night
_FIRST_NOISE = [0.005] * 3  # stands in until a group has shown its own
_RETURNS = 0.1  # the share of runs on nodes seen before, below which host names are those of containers


class Sample(msgspec.Struct):
    """What the pool is told of one run."""

    run_id: str
    benchmark: str
    track: str  # equal for runs that can be compared
    node: str
    revisions: dict[str, str]
    started_at: datetime
    kernels: dict[str, float]  # the typical launch of the heaviest ones, by all that identifies their work
    fastest_share: float  # of a kernel's fastest launch in its typical one


class Reading(msgspec.Struct, array_like=True):
    run_id: str
    node: str
    revisions: dict[str, str]
    index: float  # how slow its kernels are together, less its node's `shift`
    kernels: int
    unevenness: float  # by how much typical launches are slower than the fastest
    is_return: bool  # its node has been seen on another occasion
    correction: float = 0  # what is taken out of its times, apart from its node's `shift`
    excess: float = 0  # over what its node and the runs before it led one to expect


class Suspicion(msgspec.Struct):
    """One benchmark's runs in a row on a node, all of which were off."""

    track: str
    benchmark: str
    readings: list[Reading]
    tolerance: float
    ended_elsewhere: bool = False  # the benchmark was back at its level on the next node

    @property
    def excess(self) -> float:
        return median(own.excess for own in self.readings)


class Slowdown(msgspec.Struct):
    """A node has become slow. Runs are known by their ids."""

    node: str
    shift_before: float
    size: float
    first_bad: str
    raised: str
    benchmarks: list[str]  # that have shown it
    runs: int
    resolved: str | None = None


class Node(msgspec.Struct):
    first_seen: datetime
    last_seen: datetime
    offset: float = 0
    variance: float = NODE_SPREAD**2
    measure: str | None = None  # the node from which its offset is counted, once it has been compared
    shift: float = 0  # the sum of its sudden changes, which comes on top of `offset`
    benchmarks: list[str] = []
    runs: int = 0
    suspicions: list[Suspicion] = []  # since its last ordinary run
    cleared_at: dict[str, str] = {}  # the latest revisions at which a benchmark found no fault with it

    @property
    def is_compared(self) -> bool:
        return self.measure is not None


class Track(msgspec.Struct):
    """One group's runs on one GPU model."""

    anchors: dict[str, float] = {}  # each kernel's time at an index of 0
    latest: list[Reading] = []
    level: list[Reading] = []  # the latest that the same code explains
    trial: list[Reading] = []  # since then, on new nodes whose speed they are put down to for now
    odd: list[Reading] = []  # since then, off on one known node
    errors: list[float] = []
    sensitivity: float = 1  # the share of a node's offset that it feels
    sensitivity_variance: float = SENSITIVITY_SPREAD**2

    @property
    def noise(self) -> float:
        return max(SIGMAS_PER_MEDIAN_DEVIATION * median([*_FIRST_NOISE, *self.errors]), _LEAST_NOISE)

    @property
    def has_lasting_nodes(self) -> bool:
        return fmean(own.is_return for own in self.latest) >= _RETURNS if self.latest else False

    def felt(self, shift: float) -> float:
        """What a node's change costs it. A large one is a fault, of which the sensitivity says little."""
        return shift + (self.sensitivity - 1) * max(-SMALL, min(shift, SMALL))

    def change_behind(self, excess: float, shift: float) -> float:
        """By how much a node's `shift` must have changed for it to feel this much more."""
        felt = self.felt(shift) + excess
        return felt - (self.sensitivity - 1) * max(-SMALL, min(felt / self.sensitivity, SMALL)) - shift

    def index(self, kernels: dict[str, float]) -> tuple[float, int]:
        """What most kernels have in common, and how many are known from the run before."""
        times = {name: log(time) for name, time in kernels.items()}
        moves = {name: time - self.anchors[name] for name, time in times.items() if name in self.anchors}
        index = median(moves.values()) if moves else 0
        lag = {name: (1 - _ANCHOR_RATE) * (move - index) for name, move in moves.items()}
        self.anchors = {name: time - index - lag.get(name, 0) for name, time in times.items()}
        return index, len(moves)


class PoolState(msgspec.Struct):
    nodes: dict[str, Node] = {}
    tracks: dict[str, Track] = {}
    corrections: dict[str, float] = {}  # all that is taken out of each run's times, by its id
    slowdowns: list[Slowdown] = []

"""What can be known about a change, as data. `wording` turns each fact into a sentence."""

from enum import Enum
from typing import Literal

import msgspec

from kernelwatch.monitors.evidence.occupancy import Occupancy

Cause = Literal["machine", "code"]
Aspect = Literal["block", "grid", "ranks", "architecture", "gpu", "node", "timing", "input"]
CodeChange = Literal["identical", "differs"]
Input = Literal["code", "counters", "more counters", "telemetry"]
ReasonName = Literal[
    "occupancy", "local-memory", "double-precision", "narrow-access", "calls", "atomics", "more-instructions",
    "bank-conflicts", "divergence", "uncoalesced", "cache-misses", "clock", "shared-gpu",
]  # fmt: skip
Obstacle = Literal["no gpu", "unknown target", "no accumulation registers", "no block size", "profilers"]


class Remark(Enum):
    """A fact that has no figures."""

    ON_TOP = "It comes on top of an earlier slowdown that is still open."
    RESHAPED = "Its launch shapes have changed, so the total time is compared."
    MORE_ITERATIONS = "All kernels are launched more often by the same factor, as with more iterations."
    SIDE_EFFECT = "It only follows from more launches, or from faster kernels."
    PARENT_DECIDES = "The mix of kernels has changed, so it is judged as a part of its parent."
    BESIDE_OTHER_WORK = "The work around it changed too, and the run as a whole is no slower."
    PART_OF_PARENT = "It is part of a larger regression."
    TOO_LITTLE = "Too little time is lost to count without more repeats, or the repeats overlap."
    EXCUSED = "It loses too little time to count, only follows from other changes, or is not watched."
    SLOW_ON_THE_BRANCH = "The first run after the base is about as slow, so the request may not be the cause."
    NODE_TAKEN_OUT = (
        "Its runs are judged with that taken out, which withdraws any finding that it had caused."
    )
    WITHIN_NOISE = "Its history is too short or too noisy to be sure of that. Repeats may tell."
    BACK_AT_A_LEVEL = "It only returns to a level that it had before, and the run as a whole is faster."
    SAME_REVISIONS = "No revision changed."
    SAME_CODE = "The code is identical."
    REORDERED = "The instruction mix is unchanged, but the order of instructions or their operands are not."
    SAME_INSTRUCTIONS = "The instruction mix is unchanged."
    NO_RESOURCES = "The traces hold no registers or other resources."
    ONE_SIDED_RESOURCES = "Only one of the two runs records registers and other resources."
    UNLIKE_RESOURCES = "The two runs record registers in ways that cannot be compared."


class _Fact(msgspec.Struct, tag=True):
    pass


class Loss(_Fact):
    seconds: float
    share: float
    of_kernel_time: bool


class Drift(_Fact):
    last_good: str
    clear_by: str


class Stages(_Fact):
    levels: list[tuple[float, str | None]]  # a ratio and when it began, which a drift's first does not say


class Companion(_Fact):
    subject: str  # of a finding on the GPU, from the same run as a printed figure's
    headline: str


class LostGain(_Fact):
    runs: int
    counts: bool


class Turnover(_Fact):
    gone: list[str]  # heaviest first
    new: list[str]
    share: float = 0  # of kernel time, which the gone ones had


class Succession(_Fact):
    gone: list[str]
    new: list[str]
    ratio: float | None


class Renamed(_Fact):
    name: str


class Widespread(_Fact):
    slower: int
    kernels: int
    runs: int
    neighbours: list[str] = []  # empty if it was the fastest launches that showed a shared GPU


class Alike(_Fact):
    slower: int
    kernels: int
    least: float
    most: float


class SlowShapes(_Fact):
    shapes: list[tuple[int, int, float]]  # blocks, threads and ratio
    of: int


class SlowRanks(_Fact):
    ranks: list[int]
    of: int
    slowest: int


class Waited(_Fact):
    straggler: int
    seconds: tuple[float, float]


class LargestLosses(_Fact):
    rows: list[tuple[str, float, float]]  # a subject, and its seconds before and after


class ByRange(_Fact):
    rows: list[tuple[str, float, float]]


class Inputs(_Fact):
    operator: str | None  # None for the whole run
    before: list[list[int]]
    after: list[list[int]]


class SlowInputs(_Fact):
    sizes: list[list[int]]
    seconds: tuple[float, float]


class GridsGrew(_Fact):
    kernels: int
    ratio: float


class RunsIn(_Fact):
    operators: list[str]  # heaviest first


class SourceLine(_Fact):
    line: int


class Differs(_Fact):
    aspect: Aspect
    before: int | str
    after: int | str


class Launches(_Fact):
    calls: tuple[int, int]  # before and after, as in all pairs here
    mean_seconds: tuple[float, float] | None


class Straggler(_Fact):
    rank: int
    ranks: int
    ratio: float


class KernelTime(_Fact):
    seconds: tuple[float, float]


class Transfers(_Fact):
    before: tuple[int, int | None]  # their number, and their bytes
    after: tuple[int, int | None]


class Resource(_Fact):
    name: str
    before: int
    after: int
    unit: str


class SameResources(_Fact):
    resources: list[Resource]
    occupancy: Occupancy | None


class Occupancies(_Fact):
    before: Occupancy
    after: Occupancy
    has_more_registers: bool = False


class UnknownOccupancy(_Fact):
    obstacle: Obstacle
    target: str


class Instructions(_Fact):
    kind: str | None  # None for all of them
    before: int
    after: int


class Atomics(_Fact):
    lost: dict[str, int]
    gained: dict[str, int]


class Changed(_Fact):
    what: Literal["revisions", "versions", "labels"]
    changes: dict[str, tuple[str, str]]
    unchanged: list[str] = []


class TornTrace(_Fact):
    side: Literal["earlier", "later"]
    rows: int


class NodeFactors(_Fact):
    factors: dict[str, float]  # by node


class SlowNode(_Fact):
    node: str
    ratio: float
    since: str
    benchmarks: list[str]
    runs: int


class Disturbed(_Fact):
    run: str


class Rerun(_Fact):
    pairs: int
    ratio: float  # of the new build to the last good one, within a pair
    cause: Cause | None
    nodes: list[str]
    now: float | None  # the last good build against the same node's earlier run, if it has one


class OtherRunner(_Fact):
    runner: str
    result: Literal["not run", "not measured", "moved", "unmoved", "unclear"]
    ratio: float = 1
    ends: tuple[str, str] | None = None  # where it has not run the finding's own revisions


class Gap(_Fact):
    variant: str
    reference: str
    ratio: float
    limit: float


class FirstGap(_Fact):
    ratio: float
    run: str


class Symbols(_Fact):
    own: str
    reference: str
    theirs: str


class Clock(_Fact):
    before: float  # in MHz, while busy
    after: float
    of_memory: bool
    throttled: list[str]
    power_cap_w: float | None


class Reason(msgspec.Struct):
    """One cause, with the figure that shows it."""

    name: ReasonName
    measure: str  # which figure that is
    before: float = 0
    after: float = 0
    warp_size: int = 32
    clock: Clock | None = None
    occupancies: Occupancies | None = None
    others: list[str] = []  # the processes that shared the GPU


class Diagnosis(_Fact):
    reasons: list[Reason]  # best supported first
    code: CodeChange | None = None
    lacking: list[Input] | None = None  # None unless a slowdown is left without a reason
    kernel: str | None = None  # which it speaks of, if that is only a part of the subject
    reference: str | None = None  # the variant that it is held against

    @property
    def names(self) -> list[ReasonName]:
        return [reason.name for reason in self.reasons]


class LearnedFrom(_Fact):
    runs: int
    last: str
    base: str | None = None  # if it has no run that can be compared


class Against(_Fact):
    reference: str | None  # a variant, or None for the commit before a culprit
    fact: "Fact"


Fact = (
    Remark | Loss | Drift | Companion | LostGain | Turnover | Renamed | Widespread | Differs | Launches | Straggler
    | KernelTime | Transfers | Resource | SameResources | Occupancies | UnknownOccupancy | Instructions | Atomics
    | Changed | TornTrace | Disturbed | Rerun | OtherRunner | Gap | FirstGap | Symbols | Against | Succession
    | Alike | SlowShapes | SlowRanks | Waited | LargestLosses | ByRange | Inputs | SlowInputs | GridsGrew | RunsIn
    | SourceLine | Stages | NodeFactors | SlowNode | Clock | Diagnosis | LearnedFrom
)  # fmt: skip

"""How much lost time is worth anyone's attention."""

from collections.abc import Collection
from typing import NamedTuple

from kernelwatch.monitors.findings.finding import Kind
from kernelwatch.monitors.measuring.observation import Figure, Observation
from kernelwatch.monitors.settings import Limits

_SHARE_OF_MEAN_KERNEL = 0.25
_HOST_BOUND_FACTOR = 10
_PRINTED_STEPS = 1.5


class Impact(NamedTuple):
    kernel_seconds: float
    run_seconds: float
    """Kernels, transfers and idle time."""
    kernel_floor: float
    host_floor: float

    @classmethod
    def of(cls, kernel_seconds: Collection[float], observation: Observation, min_share: float) -> "Impact":
        total = sum(kernel_seconds)
        whole = total + sum(figure.value for figure in observation.figures if figure.kind != "metric")
        # Among thousands of even kernels none has a share to speak of, yet each of them matters.
        share = min(min_share, _SHARE_OF_MEAN_KERNEL / max(len(kernel_seconds), 1))
        return cls(total, whole, total * share, whole * min_share * _HOST_BOUND_FACTOR)

    def floor(self, kind: Kind) -> float:
        """The fewest seconds lost that count."""
        return {"kernel": self.kernel_floor, "metric": 0}.get(kind, self.host_floor)

    def smallest_change(self, figure: Figure, limits: Limits) -> float:
        rounding = _PRINTED_STEPS * figure.resolution / figure.value
        return max(limits.min_change, rounding, self.floor(figure.kind) / figure.value)

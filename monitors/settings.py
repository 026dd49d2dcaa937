"""What counts as a regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from pydantic import BeforeValidator, Field

from kernelwatch.ingest.patterns import matches, matches_any
from kernelwatch.ingest.run import Group
from kernelwatch.ingest.settings import Patterns, Settings, WebAddress, as_list
from kernelwatch.monitors.measuring.kinds import KINDS, Kind

_LARGE_RATIO = 1.5  # well above the noise of kernels, and below the 1.88 of the regression in OpenMC
_LARGE_HOST_RATIO = 2.0  # the host alone can add half to transfers and idle time


class Limits(NamedTuple):
    """The settings in force for one subject."""

    min_change: float
    critical_ratio: float
    large_ratio: float  # what is raised even with fewer than five earlier runs
    watch: bool | None


class Override(Settings):
    benchmark: Patterns = ("*",)
    runner: Patterns = ("*",)
    kernel: str = "*"
    min_change: float | None = Field(default=None, gt=0, lt=100)
    critical_ratio: float | None = Field(default=None, gt=1)
    watch: bool | None = None


class DetectionSettings(Settings):
    min_change: float = Field(default=0.03, gt=0, lt=1)
    host_min_change: float = Field(default=0.25, gt=0, lt=100)
    critical_ratio: float = Field(default=1.5, gt=1)
    min_share: float = Field(default=0.001, ge=0, lt=1)
    override: Annotated[tuple[Override, ...], BeforeValidator(as_list)] = ()

    def limits(self, group: Group, kind: Kind, names: Sequence[str]) -> Limits:
        """For a subject that goes by these names."""
        host_paced = KINDS[kind].host_paced
        min_change = max(self.min_change, self.host_min_change) if host_paced else self.min_change
        critical_ratio, watch = self.critical_ratio, None
        for rule in self.override:
            # A rule for a whole benchmark must not make its wandering copy times as touchy as its kernels.
            is_named = any(matches(rule.kernel, name) for name in names)
            if is_named and _covers(rule, group):
                if rule.min_change is not None:
                    sweeping = host_paced and rule.kernel == "*"
                    min_change = max(rule.min_change, min_change) if sweeping else rule.min_change
                critical_ratio = rule.critical_ratio or critical_ratio
                watch = watch if rule.watch is None else rule.watch
        large_ratio = _LARGE_HOST_RATIO if host_paced else min(critical_ratio, _LARGE_RATIO)
        return Limits(min_change, critical_ratio, max(large_ratio, 1 + min_change), watch)


class Pair(Settings):
    benchmark: Patterns
    variant: str
    reference: str
    subject: str = "*"
    runner: Patterns = ("*",)
    limit: float = Field(default=1.1, gt=0)


def _covers(rule: Override | Pair, group: Group) -> bool:
    return matches_any(rule.benchmark, group.benchmark) and matches_any(rule.runner, group.runner)


Repositories = dict[str, WebAddress]


@dataclass(frozen=True)
class MonitorSettings:
    detection: DetectionSettings
    pairs: tuple[Pair, ...]
    repositories: Repositories

    def pairs_of(self, group: Group) -> list[Pair]:
        """Those that hold this group against another. Of several with one reference and subject, the last counts."""
        own = (pair for pair in self.pairs if pair.variant == group.variant and _covers(pair, group))
        return list({(pair.reference, pair.subject): pair for pair in own}.values())

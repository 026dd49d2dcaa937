"""Judging made-up runs without a store, which is a hundred times quicker."""

import random
from dataclasses import dataclass
from datetime import datetime, timedelta
from types import SimpleNamespace

from kernelwatch.ingest.gpu import Gpu
from kernelwatch.ingest.run import Group
from kernelwatch.monitors.judging.judge import Judge
from kernelwatch.monitors.judging.state import GroupState
from kernelwatch.monitors.measuring.meter import Meter
from kernelwatch.monitors.measuring.observation import PACKED, KernelTimes, Observation, Scope
from kernelwatch.monitors.settings import DetectionSettings


@dataclass
class Work:
    """A kernel's launches of one shape, which take `ms` together."""

    kernel: str
    ms: float
    calls: int = 10
    blocks: int = 100
    operator: str | None = None
    ranges: tuple = ()
    inputs: int = 1
    rank: int = 0
    registers: int = 32


def kernels(**ms):
    return [Work(name, own) for name, own in ms.items()]


def observation(run, chance, noise):
    seen = Observation(sum(work.calls for work in run), 0, False)
    for work in run:
        seconds = work.ms / 1000 * chance.gauss(1, noise)
        mean, times = (
            seconds / work.calls,
            seen.kernels.setdefault(work.kernel, KernelTimes(work.registers, [])),
        )
        times.shapes.append((work.rank * PACKED, work.blocks * PACKED + 256, work.calls, mean, mean, mean))
        times.inputs += work.inputs * bool(work.operator)
        if any(own.operator or own.ranges for own in run):
            seen.scopes.append(
                Scope(work.kernel, list(work.ranges), work.operator, work.operator, work.calls, seconds)
            )
    return seen


def judged(observations, **settings):
    state = GroupState()
    judge = Judge(Meter(Group("bench"), DetectionSettings(**settings)), state)
    for at, seen in enumerate(observations):
        when = {"revisions": {"revision": str(at)}, "started_at": datetime(2026, 1, 1) + timedelta(days=at)}
        judge.step(
            at, SimpleNamespace(run_id=str(at), gpu=Gpu(), timing="trace", is_regular=True, **when), seen
        )
    return state


def judge_runs(runs, noise=0.002, seed=1, **settings):
    chance = random.Random(seed)
    return judged([observation(run, chance, noise) for run in runs], **settings)


def raised(runs, **options):
    """The subject, change, first bad run and closing run of each finding that is more than a note."""
    findings = judge_runs(runs, **options).findings()
    return [
        (own.subject, own.change, own.first_bad, own.closed) for own in findings if own.severity != "info"
    ]

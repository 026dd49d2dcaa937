"""Routes that lead nowhere, and benchmarks that no route leads from."""

from collections.abc import Collection, Iterator, Sequence

from kernelwatch.ingest.patterns import matches, matches_any
from kernelwatch.ingest.run import Group
from kernelwatch.monitors.notifiers.channels.channel import Channel


def picked(benchmarks: Sequence[str], runners: Sequence[str], groups: Collection[Group]) -> set[Group]:
    return {
        own for own in groups if matches_any(benchmarks, own.benchmark) and matches_any(runners, own.runner)
    }


def unmatched(benchmarks: Sequence[str], runners: Sequence[str], groups: Collection[Group]) -> list[str]:
    """A sentence for each of these patterns that picks none of the groups."""
    faults = [
        f"no {what} matches '{pattern}'"
        for what, patterns in (("benchmark", benchmarks), ("runner", runners))
        for pattern in patterns
        if not any(matches(pattern, getattr(group, what)) for group in groups)
    ]
    if faults or picked(benchmarks, runners, groups):
        return faults
    return ["none of its benchmarks runs on any of its runners"]


def route_faults(channels: Sequence[Channel], groups: Collection[Group]) -> Iterator[tuple[str, str]]:
    """Each with what it is about."""
    for channel in channels if groups else ():
        for fault in unmatched(channel.benchmarks, channel.runners, groups):
            yield f"channel {channel.label}", fault
    if channels and (unheard := {own for own in groups if not any(each.covers(own) for each in channels)}):
        others = f" and {len(unheard) - 1} more" if len(unheard) > 1 else ""
        yield "routes", f"no channel gets alerts for {min(unheard)}{others}"

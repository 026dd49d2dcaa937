"""Nodes' offsets, kept as players' ratings are: each run is a match against the nodes of the runs before it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from math import sqrt
from statistics import fmean, median
from typing import NamedTuple

from kernelwatch.monitors.nodes.state import ALIKE, Node, Reading, Track

SIGMAS = 3  # beyond which a run is not explained by its noise and its node
_AGEING = 0.0002**2  # variance added with each run, so that an offset can follow a node's slow wear
_LEAST_SENSITIVITY = 0.2  # keeps one benchmark's noise from standing for a large change in its node
_TYPICAL_OF = 100  # of the newest nodes, which bounds the work where every host name is new


class Match(NamedTuple):
    """A run against its track's level, with all offsets taken out."""

    excess: float
    weights: dict[str, float]  # how much of each node's offset is in it
    offset: float  # its node's, over those of the level
    noise_variance: float
    variance: float  # with that of the offsets and the sensitivity

    @property
    def tolerance(self) -> float:
        return SIGMAS * sqrt(self.variance)

    @property
    def noise_tolerance(self) -> float:
        return SIGMAS * sqrt(self.noise_variance)


def match(reading: Reading, track: Track, nodes: Mapping[str, Node]) -> Match:
    level, counts = track.level, Counter({reading.node: len(track.level)})
    counts.subtract(own.node for own in level)
    shares = {name: count / len(level) for name, count in counts.items() if count}
    offset = sum(nodes[name].offset * share for name, share in shares.items())
    excess = reading.index - fmean(own.index for own in level) - track.sensitivity * offset
    weights = {name: share * track.sensitivity for name, share in shares.items()}
    doubt = sum(nodes[name].variance * weight**2 for name, weight in weights.items())
    doubt += track.sensitivity_variance * offset**2
    noise_variance = track.noise**2 * (1 + 1 / len(level))
    return Match(excess, weights, offset, noise_variance, noise_variance + doubt)


def learn(reading: Reading, track: Track, nodes: Mapping[str, Node]) -> None:
    """A Kalman filter without covariances: the less is known of something, the more is put down to it."""
    played = match(reading, track, nodes)
    if not played.weights:
        return
    measure, *others = measures(played, nodes) or [track.level[0].node]
    if not any(nodes[name].is_compared for name in played.weights):
        nodes[measure].variance = track.noise**2  # only differences show, so one node has to be the measure
    for other in others:
        _join(other, measure, match(reading, track, nodes), nodes)
    played = match(reading, track, nodes)
    for name, weight in played.weights.items():
        node = nodes[name]
        gain = node.variance * weight / played.variance
        node.offset += gain * played.excess
        node.variance += _AGEING - gain * weight * node.variance
        node.measure = measure
    if abs(played.offset) < max(ALIKE, played.noise_tolerance):
        return  # so small an offset is mostly its own error, and would teach that nodes do not matter
    gain = track.sensitivity_variance * played.offset / played.variance
    track.sensitivity = max(track.sensitivity + gain * played.excess, _LEAST_SENSITIVITY)
    track.sensitivity_variance *= 1 - gain * played.offset


def measures(played: Match, nodes: Mapping[str, Node]) -> list[str]:
    """Benchmarks that start on different nodes count from different ones, until a run links them."""
    return sorted({measure for name in played.weights if (measure := nodes[name].measure)})


def _join(other: str, measure: str, played: Match, nodes: Mapping[str, Node]) -> None:
    weight = sum(own for name, own in played.weights.items() if nodes[name].measure == other)
    for node in (own for own in nodes.values() if own.measure == other):
        node.offset += played.excess / weight if weight else 0
        node.variance += played.noise_variance
        node.measure = measure


def typical_offset(nodes: Mapping[str, Node]) -> float:
    compared = [own.offset for own in islice(reversed([*nodes.values()]), _TYPICAL_OF) if own.is_compared]
    return median(compared) if compared else 0


def correction(node: str, earlier: Sequence[Reading], sensitivity: float, nodes: Mapping[str, Node]) -> float:
    """The node's offset, counted as it was for these runs. So a group that stays on one node has none."""
    moves = [sensitivity * (nodes[node].offset - nodes[own.node].offset) + own.correction for own in earlier]
    return fmean(moves) if moves else 0

"""Nodes' offsets, kept as players' ratings are: each run is a match against the nodes of the runs before it."""

from collections.abc import Mapping, Sequence
from itertools import islice
from math import sqrt
from statistics import fmean, median
from typing import NamedTuple

from kernelwatch.monitors.nodes.state import Node, Reading

_SIGMAS = 3  # beyond which a run is not explained by its noise and its node
_AGEING = 0.0002**2  # variance added with each run, so that an offset can follow a node's slow wear
_TYPICAL_OF = 100  # of the newest nodes, which bounds the work where every host name is new


class Match(NamedTuple):
    """A run against the level of earlier ones, with all offsets taken out."""

    excess: float
    weights: dict[str, float]  # how much of each node's offset is in it
    noise_variance: float
    variance: float  # with that of the offsets

    @property
    def tolerance(self) -> float:
        return _SIGMAS * sqrt(self.variance)

    @property
    def noise_tolerance(self) -> float:
        return _SIGMAS * sqrt(self.noise_variance)


def match(reading: Reading, level: Sequence[Reading], nodes: Mapping[str, Node], noise: float) -> Match:
    counts = {reading.node: len(level)}
    for own in level:
        counts[own.node] = counts.get(own.node, 0) - 1
    weights = {name: count / len(level) for name, count in counts.items() if count}
    expected = fmean(own.index for own in level) + sum(nodes[n].offset * w for n, w in weights.items())
    noise_variance = noise**2 * (1 + 1 / len(level))
    doubt = sum(nodes[name].variance * weight**2 for name, weight in weights.items())
    return Match(reading.index - expected, weights, noise_variance, noise_variance + doubt)


def learn(played: Match, nodes: Mapping[str, Node]) -> None:
    """The less is known of a node, the more of the excess is put down to it."""
    for name, weight in played.weights.items():
        node = nodes[name]
        gain = node.variance * weight / played.variance
        node.offset += gain * played.excess
        node.variance += _AGEING - gain * weight * node.variance
        node.is_compared = True


def typical_offset(nodes: Mapping[str, Node]) -> float:
    compared = [own.offset for own in islice(reversed([*nodes.values()]), _TYPICAL_OF) if own.is_compared]
    return median(compared) if compared else 0


def correction(node: str, earlier: Sequence[Reading], nodes: Mapping[str, Node]) -> float:
    """The node's offset, counted as it was for these runs. So a group that stays on one node has none."""
    offset = nodes[node].offset
    return fmean(offset - nodes[own.node].offset + own.correction for own in earlier) if earlier else 0

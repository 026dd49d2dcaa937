"""Series whose true levels are known, and counts of what the detector gets wrong in them."""

import random
from collections import Counter
from functools import cache
from itertools import pairwise
from math import exp, log

from kernelwatch.monitors import scan

SEEDS = 100
NOTICEABLE = log(1.04)  # clearly more than the default min_change


def story(*parts):
    """Levels from parts of (runs, jump at the first, rise a run)."""
    levels = [100.0]
    for runs, jump, rise in ((*part, 0)[:3] for part in parts):
        levels += [levels[-1] * jump * (1 + rise) ** run for run in range(1, runs + 1)]
    return levels[1:]


STORIES = {
    "flat": story((120, 1)),
    "too small a step": story((30, 1), (50, 1.02)),
    "small step": story((40, 1), (50, 1.05)),
    "step": story((40, 1), (25, 1.1)),
    "large step": story((40, 1), (20, 1.6)),
    "gain": story((30, 1), (30, 0.9)),
    "step at the third run": story((2, 1), (25, 1.1)),
    "step at the fifth run": story((4, 1), (25, 1.1)),
    "step at the ninth run": story((8, 1), (25, 1.1)),
    "early gain": story((3, 1), (25, 0.9)),
    "early doubling": story((2, 1), (25, 2)),
    "early halving": story((3, 1), (25, 0.45)),
    "step and return": story((25, 1), (15, 1.1), (25, 1 / 1.1)),
    "large step and partial return": story((25, 1), (15, 2), (25, 0.53)),
    "two steps": story((25, 1), (6, 1.1), (25, 1.1)),
    "gain and its loss": story((25, 1), (12, 0.8), (25, 1.25)),
    "slow drift": story((30, 1), (130, 1, 0.0006)),
    "drift": story((30, 1), (50, 1, 0.004)),
    "steep drift": story((30, 1), (30, 1, 0.015)),
    "downward drift": story((30, 1), (50, 1, -0.004)),
    "drift from the start": story((50, 1, 0.005)),
    "drift after a step": story((20, 1), (50, 1.2, 0.003)),
    "step during drift": story((20, 1), (30, 1, 0.004), (20, 1.08, 0.004)),
    "step after drift": story((20, 1), (20, 1, 0.005), (20, 1), (25, 1.06)),
    "drift undone": story((20, 1), (30, 1, 0.004), (25, 1.004**-30), (20, 1.05)),
}


def normal(sigma):
    return lambda chance, _: chance.gauss(0, sigma)


def outliers(sigma, share, low, high):
    return lambda chance, _: chance.uniform(low, high) if chance.random() < share else chance.gauss(0, sigma)


def wandering(sigma, correlation):
    return lambda chance, last: correlation * last + chance.gauss(0, sigma)


# Each gives a run's deviation, as a logarithm, from a random generator and the last deviation.
NOISES = {
    "0.1%": normal(0.001),
    "0.7%": normal(0.007),
    "1.5%": normal(0.015),
    "3%": normal(0.03),
    "spikes": outliers(0.005, 0.06, 0.03, 0.3),
    "fast outliers": outliers(0.005, 0.06, -0.2, -0.03),
    "two modes": outliers(0.003, 0.15, 0.06, 0.07),
    "coarse timer": lambda chance, _: round(chance.gauss(0, 0.45)) * 0.04,
    "wander": wandering(0.006, 0.85),
}


def measured(levels, noise, seed):
    chance, deviation, values = random.Random(seed), 0, []
    for level in levels:
        deviation = noise(chance, deviation)
        values.append(level * exp(deviation))
    return values


def faults_of(changes, levels):
    """Counts of changes that are `false`, or `misnamed` as step or drift, and of runs `late` or `too early`."""
    faults, logs = Counter(), [log(level) for level in levels]
    for change in changes:
        said, stretch = log(change.ratio), logs[change.last_good : change.raised_at + 1]
        true, moves = stretch[-1] - stretch[0], [abs(b - a) for a, b in pairwise(stretch)]
        if not moves or abs(said - true) > abs(said) / 2:
            faults["false"] += 1
            continue
        faults["misnamed"] += change.drift == (max(moves) > abs(true) / 2)
        faults["too early"] += next(at for at, move in enumerate(moves) if move)
    known, raised = logs[0], {change.raised_at: log(change.after) for change in changes}
    for at, level in enumerate(logs):
        known = raised.get(at, known)
        faults["late"] += abs(level - known) > NOTICEABLE
    return faults


@cache
def faults(story_name, noise_name):
    levels, total = STORIES[story_name], Counter()
    for seed in range(SEEDS):
        total += faults_of(scan(measured(levels, NOISES[noise_name], seed)), levels)
    return total

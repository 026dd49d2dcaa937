"""The detector's rules whose worth shows only over many series."""

import pytest

from tests.detection.simulation import NOISES, STORIES, faults

ANY = None

# A rule, with where it helps and against which fault. The limit is halfway to the count without the rule.
RULES = {
    "chance correlation is ignored": ("slow drift", "coarse timer", "late", 3990),
    "correlation is capped": ("slow drift", "two modes", "late", 4850),
    "correlation is not learned from a young level": ("slow drift", "coarse timer", "late", 3900),
    "correlation is not learned during drift": ("downward drift", "two modes", "late", 2890),
    "a drifting level is refreshed at every point": ("drift from the start", "0.7%", "late", 1510),
    "it is refreshed right after drift is raised": ("drift after a step", "1.5%", "late", 1447),
    "a return ends drift": ("drift undone", "1.5%", "misnamed", 21),
    "a young anchor is refined": ("slow drift", "1.5%", "late", 2400),
    "it is not refined on a trend": ("drift from the start", ANY, "late", 16_820),
    "a shift teaches noise": ("step during drift", "fast outliers", "late", 1890),
    "a shift takes the later half": ("large step and partial return", "coarse timer", "late", 2350),
    "a quiet shift takes three points": ("steep drift", "0.1%", "false", 50),
    "a shift waits for five points": ("step after drift", "0.1%", "false", 20),
    "known drift is not fitted again": ("slow drift", "1.5%", "late", 1280),
    "the level may have crept over a step": ("too small a step", "wander", "misnamed", 30),
    "such a step is held to min_change": (ANY, "wander", "false", 900),
    "drift starts where its ramp does": ("downward drift", "wander", "too early", 690),
    "it starts there only if all was calm before": ("slow drift", "3%", "false", 85),
    "bad luck is no spike": ("step after drift", "0.1%", "too early", 865),
    "a step is fitted in one direction": ("drift undone", ANY, "late", 15_140),
    "a ramp is fitted in one direction": (ANY, "wander", "false", 920),
    "a step at once makes half of its height in one jump": ("steep drift", "wander", "false", 51),
    "a return may miss by the noise": ("step and return", "1.5%", "late", 255),
    "a return may not miss by a third of the step": ("step at the ninth run", "coarse timer", "false", 93),
    "a gain needs more evidence": (ANY, "fast outliers", "false", 980),
    "a gain must last": (ANY, "fast outliers", "false", 925),
    "a clear point needs no more evidence": ("two steps", "0.7%", "late", 96),
    "all pending points may carry a step": ("drift undone", ANY, "late", 15_170),
    "the last two may carry it": ("drift from the start", "0.1%", "late", 1260),
    "only the first level can hide a step": ("step at the ninth run", "two modes", "false", 143),
    "few points need a wider gap": ("step at the fifth run", "3%", "false", 15),
}


@pytest.mark.slow
@pytest.mark.parametrize("rule", RULES)
def test_a_rule_spares_faults(rule):
    story, noise, fault, limit = RULES[rule]
    stories, noises = [story] if story else STORIES, [noise] if noise else NOISES
    assert sum(faults(story, noise)[fault] for story in stories for noise in noises) <= limit

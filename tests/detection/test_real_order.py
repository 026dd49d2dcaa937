"""Real benchmark histories in their real order, where whole runs spike, levels come back and members miss runs."""

import pytest

from benchmarks.real_order import figures, load_sets

AT_MOST = {"false per 1000": 1, "false pages per 100": 2.5}
AT_MOST |= {"runs at 2x": 2, "runs at 1.25x": 3, "runs at 1.1x": 4, "runs at 1.05x": 6}
AT_LEAST = {"planted %": 82, "evident %": 88, "broad %": 85}


@pytest.mark.slow
@pytest.mark.parametrize("is_traced", [True, False])
def test_judging_is_quiet_and_still_catches_steps_soon(shared, is_traced):
    folder = shared / "series" / "real-order"
    groups = [group for own in load_sets(folder).values() for group in own]
    measured = figures(folder, groups, is_traced=is_traced)
    assert {name: measured[name] for name, most in AT_MOST.items() if measured[name] > most} == {}
    assert {name: measured[name] for name, least in AT_LEAST.items() if measured[name] < least} == {}

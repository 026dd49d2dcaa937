"""Histories whose latest run is slow, but no finding yet."""

from tests.support.histories import History

SPIKY = (10,) * 8 + (20,) + (10,) * 8


def waiting_history(level=20, **names):
    """The kernel `k` has had a spike, and takes `level` in place of 10 at r17."""
    return History(0, **names).levels(*SPIKY, level)

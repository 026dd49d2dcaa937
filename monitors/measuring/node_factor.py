"""A run's timings with its node's speed taken out."""

from math import log

import msgspec
from msgspec.structs import replace

from kernelwatch.monitors.measuring.observation import Figure, Observation

_TELLING_MOVE = 0.01  # between two runs' nodes: a figure's answer to less is lost in its noise
_MOST_VOTES = 5  # so that a figure whose nature changes is followed within as many moves


class FigureHabit(msgspec.Struct, array_like=True):
    """Whether a figure follows the node's speed, as a kernel's rate does and the time to read an input does not."""

    cost: float
    factor: float
    votes: int = 0

    def follows(self, cost: float, factor: float) -> bool:
        """Takes the next run's."""
        moved, node_moved = log(cost / self.cost), log(factor / self.factor)
        if abs(node_moved) >= _TELLING_MOVE:
            vote = 1 if abs(moved - node_moved) < abs(moved) else -1
            self.votes = max(-_MOST_VOTES, min(self.votes + vote, _MOST_VOTES))
        self.cost, self.factor = cost, factor
        return self.votes > 0


def figure_factors(run: Observation, factor: float, habits: dict[str, FigureHabit]) -> dict[str, float]:
    """By key, for the figures that follow the node. Updates the `habits`."""
    return {
        figure.key: factor
        for figure in run.figures
        if figure.value
        and habits.setdefault(figure.key, FigureHabit(figure.cost(), factor)).follows(figure.cost(), factor)
    }


def without_node(run: Observation, factor: float, of_figures: dict[str, float] | None = None) -> Observation:
    """Kernels' times are divided by `factor`, and figures by their own."""
    if factor == 1:
        return run

    def divided(seconds: float | None) -> float | None:
        return seconds and seconds / factor

    kernels = {
        name: replace(
            times,
            shapes=[
                (lane, shape, calls, steady / factor, divided(fastest), divided(slowest))
                for lane, shape, calls, steady, fastest, slowest in times.shapes
            ],
        )
        for name, times in run.kernels.items()
    }
    return replace(
        run,
        span=run.span / factor,
        kernels=kernels,
        figures=[_divided(figure, (of_figures or {}).get(figure.key, 1)) for figure in run.figures],
        scopes=[replace(scope, seconds=scope.seconds / factor) for scope in run.scopes],
    )


def _divided(figure: Figure, factor: float) -> Figure:
    return figure._replace(value=figure.value * factor if figure.higher_is_better else figure.value / factor)

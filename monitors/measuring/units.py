"""A series outlasts a change of its unit, such as from GFLOP/s to TFLOP/s, but not of what it measures."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from kernelwatch.ingest.figures.quantities import conversion, scaled
from kernelwatch.monitors.measuring.observation import Figure, Observation

_SAME_PREFIX = 30  # times: a figure that gains or loses its unit, and moves further, has another prefix


def continuing(
    run: Observation, earlier_of: Callable[[str], Figure | None]
) -> tuple[Observation, list[Figure]]:
    """The run in the units that its figures had earlier, and those figures that cannot be put so."""
    figures, unlike = [], []
    for figure in run.figures:
        earlier = earlier_of(figure.key)
        converted = _like(figure, earlier) if earlier else figure
        figures.append(converted or figure)
        unlike += [] if converted else [figure]
    return replace(run, figures=figures), unlike


def in_common_units(runs: Sequence[Observation]) -> list[Observation]:
    """Where a figure has come to measure something else, the runs until then lose it."""
    known: dict[str, Figure] = {}
    common: list[Observation] = []
    for run in runs:
        converted, unlike = continuing(run, known.get)
        if keys := {figure.key for figure in unlike}:
            common = [replace(own, figures=[f for f in own.figures if f.key not in keys]) for own in common]
        known |= {figure.key: figure for figure in converted.figures}
        common.append(converted)
    return common


def _like(figure: Figure, earlier: Figure) -> Figure | None:
    if figure.higher_is_better != earlier.higher_is_better:
        return None
    if figure.unit == earlier.unit:
        return figure
    if not (figure.unit and earlier.unit):
        low, high = sorted((figure.value, earlier.value))
        return figure if high <= low * _SAME_PREFIX else None
    if (scale := conversion(figure.unit, earlier.unit)) is None:
        return None
    return figure._replace(
        value=scaled(figure.value, scale), resolution=figure.resolution * scale, unit=earlier.unit
    )

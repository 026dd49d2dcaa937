"""One printed figure over time, and the others of its benchmark. It is all that a run without a trace has."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from kernelwatch.dashboards.grafana.builders.frame import (
    frame,
    group_variables,
    subject_variables,
    subjects_findings,
)
from kernelwatch.dashboards.grafana.builders.panels import (
    Column,
    Panel,
    commit_row,
    commits_table,
    figure_link,
    graph,
    listing,
    number,
)
from kernelwatch.dashboards.grafana.builders.queries import FIGURE, GROUPS, Series, chosen
from kernelwatch.dashboards.grafana.builders.style import AGO, ANY_UNIT, RATIO, SLOWDOWN

_DESCRIPTIONS = {
    "Value": "In the latest run. Times are in seconds, and bandwidths in bytes a second.",
    "Baseline": "What the latest run is judged against.",
    "Slowdown": "The latest run against the baseline. Above 1 is worse, for a rate too.",
    "Last run": "When the latest run started.",
    "Value against baseline": "Each level lasts until the next run. Point at it for its commit. Marks are findings.",
    "Slowdown over time": "Above 1 is worse than the baseline.",
    "Figures of this benchmark": "The latest run's exported figures, worst first. Click one to see its history.",
    "Commits": "The revisions that were measured in the time range, each with its latest run.",
}


def dashboard() -> Dashboard:
    figures, figure = Series(GROUPS, FIGURE), Series(f"{GROUPS}, {chosen('figure')}", FIGURE)
    value, baseline, slowdown = "figure_value", "figure_baseline", "figure_slowdown_ratio"
    lines = {"{{unit}}": figure.history(value), "baseline": figure.history(baseline)}
    columns = [
        Column("Slowdown", figures.latest(slowdown), RATIO, SLOWDOWN),
        Column("Latest", figures.latest(value), ANY_UNIT),
        Column("Baseline", figures.latest(baseline), ANY_UNIT),
    ]
    panels: list[Panel] = [
        number("Value", figure.latest(value), ANY_UNIT).span(6),
        number("Baseline", figure.latest(baseline), ANY_UNIT).span(6),
        number("Slowdown", figure.latest(slowdown), RATIO, SLOWDOWN).span(6),
        number("Last run", f"1000 * {Series(GROUPS).latest('last_run_timestamp_seconds')}", AGO).span(6),
        graph("Value against baseline", ANY_UNIT, lines, 16, commits=commit_row(figures)),
        graph(
            "Slowdown over time",
            RATIO,
            {"slowdown": figure.history(slowdown)},
            8,
            commits=commit_row(figures),
        ),
        listing(
            "Figures of this benchmark", FIGURE, columns, width=16, links={"figure": [figure_link("figure")]}
        ),
        commits_table(figures),
    ]
    return frame(
        "figures",
        "figure history",
        "One of a harness's results, or a figure that a benchmark prints, with its findings marked.",
        days=90,
        variables=[*group_variables(several=False, metric=value), *subject_variables("figure", value)],
        annotations=subjects_findings("figure", "metric"),
        descriptions=_DESCRIPTIONS,
        panels=panels,
    )

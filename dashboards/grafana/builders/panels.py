"""The three kinds of panel, in one style."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from grafana_foundation_sdk.builders import common, prometheus, stat, table, timeseries
from grafana_foundation_sdk.builders import dashboard as build
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from kernelwatch.dashboards.grafana.builders.queries import Series
from kernelwatch.dashboards.grafana.builders.style import PLAIN, RATIO, WHEN, Colours

Panel = stat.Panel | table.Panel | timeseries.Panel
PROMETHEUS = style.DataSourceRef(type_val="prometheus", uid="${datasource}")

# A series that is in the tooltip alone. Grafana leaves one that is hidden from the plot out of the tooltip
# too, and shows one that spans its gaps wherever the pointer is.
_TOOLTIP_ONLY = {
    "unit": WHEN,
    "color": {"mode": "fixed", "fixedColor": "transparent"},
    "custom.lineWidth": 0,
    "custom.showPoints": "never",
    "custom.spanNulls": False,
    "custom.axisPlacement": "hidden",
    "custom.hideFrom": {"legend": True, "tooltip": False, "viz": False},
}


@dataclass(frozen=True)
class Column:
    title: str
    query: str
    unit: str = "none"
    colours: Colours | None = None


def number(title: str, query: str, unit: str = "none", colours: Colours = PLAIN) -> stat.Panel:
    panel = (
        stat.Panel()
        .title(title)
        .datasource(PROMETHEUS)
        .span(4)
        .height(4)
        .with_target(_query(0, query).instant())
        .unit(unit)
        .thresholds(_thresholds(colours))
        .graph_mode(style.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    )
    return panel.decimals(2) if unit == RATIO else panel


def graph(
    title: str,
    unit: str,
    lines: Mapping[str, str],
    width: int = 12,
    *,
    commits: Mapping[str, str] | None = None,
) -> timeseries.Panel:
    """`lines` maps a legend to its query, and `commits` a row of the tooltip to its query.

    A legend that ends in "baseline" is drawn dashed.
    """
    legend = common.VizLegendOptions().show_legend(True).placement(style.LegendPlacement.BOTTOM)
    tooltip = common.VizTooltipOptions().mode(style.TooltipDisplayMode.MULTI).sort(style.SortOrder.DESCENDING)
    panel = (
        timeseries.Panel()
        .title(title)
        .datasource(PROMETHEUS)
        .span(width)
        .height(9)
        .unit(unit)
        .interval("5m")
        .line_width(2)
        .line_interpolation(style.LineInterpolation.STEP_AFTER)
        .span_nulls(True)
        .legend(legend.display_mode(style.LegendDisplayMode.LIST).calcs(["lastNotNull"]))
        .tooltip(tooltip)
        .axis_soft_min(0.9 if unit == RATIO else 0)
    )
    for index, (name, query) in enumerate(lines.items()):
        panel.with_target(_query(index, query).range().legend_format(name))
        if name.endswith("baseline"):
            dashed = _properties(
                {"custom.lineStyle": {"fill": "dash", "dash": [8, 8]}, "custom.lineWidth": 1}
            )
            panel.override_by_query(ascii_uppercase[index], dashed)
    for index, (name, query) in enumerate((commits or {}).items(), len(lines)):
        panel.with_target(_query(index, query).range().legend_format(name))
        panel.override_by_query(ascii_uppercase[index], _properties(_TOOLTIP_ONLY))
    return panel.axis_soft_max(1.1).decimals(2) if unit == RATIO else panel


def listing(
    title: str,
    labels: str,
    columns: Sequence[Column],
    *,
    width: int = 24,
    links: Mapping[str, Sequence[build.DashboardLink]] | None = None,
    descending: bool = True,
    first_by: str | None = None,
) -> table.Panel:
    """A row for each combination of `labels`. `links` are by label.

    Rows are sorted by the label `first_by`, and then by the first of `columns`.
    """
    order = filter(None, [first_by, columns[0].title])
    values = (
        [f"Value #{ascii_uppercase[index]}" for index in range(len(columns))] if columns[1:] else ["Value"]
    )
    layout = {
        "excludeByName": {"Time": True},
        "indexByName": {name: index for index, name in enumerate([*labels.split(", "), *values])},
        "renameByName": {value: column.title for value, column in zip(values, columns, strict=True)},
    }
    panel = (
        table.Panel()
        .title(title)
        .datasource(PROMETHEUS)
        .span(width)
        .height(9)
        .filterable(True)
        .min_width(90)
        .with_transformation(model.DataTransformerConfig(id_val="merge", options={}))
        .with_transformation(model.DataTransformerConfig(id_val="organize", options=layout))
        .sort_by([common.TableSortByFieldState().display_name(name).desc(descending) for name in order])
    )
    for index, column in enumerate(columns):
        panel.with_target(_query(index, column.query).instant().format(PromQueryFormat.TABLE))
        look: dict[str, object] = {"unit": column.unit, "custom.width": 180 if column.unit == WHEN else 130}
        if column.unit == RATIO:
            look["decimals"] = 2
        if column.colours:
            look["thresholds"] = _thresholds(column.colours).build()
            look["custom.cellOptions"] = {"type": "color-text"}
        panel.override_by_name(column.title, _properties(look))
    for label, targets in (links or {}).items():
        panel.override_by_name(label, _properties({"links": [link.build() for link in targets]}))
    return panel


def commit_row(series: Series) -> dict[str, str]:
    """For `graph`."""
    return {"commit {{revision}}": Series(series.matchers, "").commits()}


def commits_table(series: Series) -> table.Panel:
    started = f"max_over_time({series.selector('run_started_timestamp_seconds')}[$__range])"
    return listing(
        "Commits", "revision", [Column("Run", f"1000 * max by (revision) ({started})", WHEN)], width=8
    )


def history_link(title: str = "History", dashboard: str = "history", **values: str) -> build.DashboardLink:
    """From a table's row. `values` name the fields or variables that differ from the row's group."""
    sources = {label: f"__data.fields.{label}" for label in ("benchmark", "runner", "variant")} | values
    choices = "".join(f"&var-{name}=${{{source}:percentencode}}" for name, source in sources.items())
    url = f"/d/kernelwatch-{dashboard}?${{__url_time_range}}&${{datasource:queryparam}}{choices}"
    return build.DashboardLink(title).type(model.DashboardLinkType.LINK).url(url)


def figure_link(field: str) -> build.DashboardLink:
    return history_link("Figure history", "figures", figure=f"__data.fields.{field}")


def _query(index: int, query: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().ref_id(ascii_uppercase[index]).datasource(PROMETHEUS).expr(query)


def _thresholds(colours: Colours) -> build.ThresholdsConfig:
    steps = [model.Threshold(value=value, color=colour) for value, colour in colours.items()]
    return build.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps)


def _properties(values: Mapping[str, object]) -> list[model.DynamicConfigValue]:
    return [model.DynamicConfigValue(id_val=name, value=value) for name, value in values.items()]

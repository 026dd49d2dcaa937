"""What every dashboard has around its panels: variables, links and annotations."""

from collections.abc import Mapping, Sequence

from grafana_foundation_sdk.builders import dashboard as build
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.common import DataSourceRef

from kernelwatch.dashboards.grafana.builders.panels import PROMETHEUS, Panel
from kernelwatch.dashboards.grafana.builders.queries import GROUP, GROUPS, Series, chosen
from kernelwatch.dashboards.grafana.tags import SUBJECT_PATTERN, SUBJECT_REPLACEMENT, TAG

GROUP_TAGS = [f"{label}:${{{label}}}" for label in GROUP.split(", ")]
_ROLES = {"last_good_revision": "last good", "first_bad_revision": "first bad", "culprit": "culprit"}


def frame(
    name: str,
    title: str,
    description: str,
    *,
    days: int,
    variables: Sequence[build.QueryVariable],
    annotations: Sequence[build.AnnotationQuery],
    panels: Sequence[Panel],
    descriptions: Mapping[str, str],
) -> build.Dashboard:
    """`descriptions` has one for each panel, by its title."""
    source = build.DatasourceVariable("datasource").label("Prometheus").type("prometheus")
    others = build.DashboardLink("Kernelwatch").type(model.DashboardLinkType.DASHBOARDS).tags([TAG])
    dashboard = (
        build.Dashboard(f"Kernelwatch: {title}")
        .uid(f"kernelwatch-{name}")
        .description(description)
        .tags([TAG])
        .time(f"now-{days}d", "now")
        .refresh("5m")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .variables([source, *variables])
        .annotations([*annotations])
        .link(others.keep_time(True))
    )
    for number, panel in enumerate(panels, 1):
        dashboard.with_panel(panel.id(number).description(descriptions[str(panel.build().title)]))
    return dashboard


def variable(name: str, label: str, query: str) -> build.QueryVariable:
    return (
        build.QueryVariable(name)
        .label(label)
        .datasource(PROMETHEUS)
        .query(query)
        .definition(query)
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_CASE_INSENSITIVE_ASC)
    )


def group_variables(
    *, several: bool, metric: str = "last_run_timestamp_seconds"
) -> list[build.QueryVariable]:
    """Benchmark, runner and variant, each narrowed by those before it. Only groups with that metric count."""
    labels, variables = ("benchmark", "runner", "variant"), []
    for index, label in enumerate(labels):
        matchers = f"{{{chosen(*labels[:index])}}}" if index else ""
        choice = variable(label, label.title(), f"label_values(kernelwatch_{metric}{matchers}, {label})")
        if several:
            everything = model.VariableOption(text="All", value="$__all")
            choice.multi(True).include_all(True).all_value(".*").current(everything)
        variables.append(choice)
    return variables


def subject_variables(label: str, metric: str) -> list[build.QueryVariable]:
    """The choice of a kernel or a figure, and the tag of its annotations."""
    seen = f"last_over_time({Series(f'{GROUPS}, {chosen(label)}').selector(metric)}[$__range])"
    tagged = f'label_replace({seen}, "tag", "{SUBJECT_REPLACEMENT}", "{label}", "{SUBJECT_PATTERN}")'
    subject = variable("subject", f"The {label}'s annotation tag", f"query_result(count by (tag) ({tagged}))")
    return [
        variable(label, label.title(), f"label_values({Series(GROUPS).selector(metric)}, {label})"),
        subject.regex('/tag="(.*)"/').hide(model.VariableHide.HIDE_VARIABLE),
    ]


def subjects_findings(label: str, kind: str, *others: str) -> list[build.AnnotationQuery]:
    """The marks of a dashboard about one subject. `others` are matchers for more that are always shown."""
    own = f'{GROUPS}, kind="{kind}", {chosen(subject=label)}'
    return [
        marks("Findings", own, *(f"{GROUPS}, {matchers}" for matchers in others)),
        evidence("Evidence", *GROUP_TAGS, "subject:${subject}"),
        marks("All of the benchmark's findings", GROUPS, colour="orange").enable(False),
        evidence("Their evidence", *GROUP_TAGS, colour="orange").enable(False),
    ]


def marks(name: str, *selections: str, colour: str = "red") -> build.AnnotationQuery:
    """Findings from Prometheus, which need no token. Each of `selections` is a list of matchers."""
    # Only the scrape at the end of the range is read: it has each finding once, and as it now stands.
    metric, end = "finding_raised_timestamp_seconds", "@ ${__to:date:seconds}"
    scraped = [f"{Series(own).selector(metric)} {end}" for own in selections]
    older = [Series(own).selector(metric, 'backfilled="true"') for own in selections]
    found = " or on (id) ".join([*scraped, *(f"last_over_time({own}[$__range] {end})" for own in older)])
    query = f"topk by (id) (1, {found})"
    for label, role in _ROLES.items():
        query = f'label_replace({query}, "{label}", "{role} $1", "{label}", "(.+)")'
    # Grafana reads an annotation's title and text as HTML, and its tags as text, so names go in the tags.
    return (
        build.AnnotationQuery()
        .name(name)
        .datasource(PROMETHEUS)
        .icon_color(colour)
        .enable(True)
        .expr(f"1000 * {query}")
        .step("1d")
        .use_value_for_time(True)
        .title_format("Finding {{id}}")
        .text_format("{{summary}} ({{severity}}, {{status}})")
        .tag_keys(",".join([*GROUP.split(", "), "subject", *_ROLES]))
    )


def evidence(name: str, *tags: str, colour: str = "red") -> build.AnnotationQuery:
    """The annotations that `grafana push` and `serve` keep in Grafana."""
    target = build.AnnotationTarget().type("tags").tags([TAG, *tags]).match_any(False).limit(500)
    return (
        build.AnnotationQuery()
        .name(name)
        .datasource(DataSourceRef(type_val="grafana", uid="-- Grafana --"))
        .icon_color(colour)
        .enable(True)
        .target(target)  # type: ignore[arg-type]
    )

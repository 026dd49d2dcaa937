"""The incidents, and then what is slow now and what is stale."""

from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.models.dashboard import DynamicConfigValue

from kernelwatch.dashboards.grafana.builders.frame import evidence, frame, group_variables, marks
from kernelwatch.dashboards.grafana.builders.panels import (
    Column,
    Panel,
    commit_row,
    figure_link,
    graph,
    history_link,
    listing,
    number,
)
from kernelwatch.dashboards.grafana.builders.queries import FIGURE, GROUP, GROUPS, KERNEL, REVISION, Series
from kernelwatch.dashboards.grafana.builders.style import (
    AGO,
    ANY_IS_BAD,
    ANY_IS_ODD,
    ANY_UNIT,
    RATIO,
    SLOWDOWN,
)

_FINDING = f"subject, kind, {GROUP}, change, severity, status, id"
groups, kernels = Series(GROUPS), Series(GROUPS, KERNEL)
_DESCRIPTIONS = {
    "Critical": "Critical incidents that nobody has acknowledged.",
    "Warnings": "Other incidents that nobody has acknowledged.",
    "Acknowledged": "Incidents that are known and still there.",
    "Stale": "Benchmarks whose next run is overdue on a runner. Their figures here are old.",
    "Failing": "Benchmarks whose latest collection on a runner failed.",
    "Latest run": "No data here means that Prometheus is not getting Kernelwatch's metrics.",
    "Kernels by time lost": "The 25 kernels furthest above their baselines. One slow run is not yet a finding.",
    "Figures by slowdown": "The 25 harness results and printed figures that are worst against their baselines.",
    "Incidents": "One row for each cause, those that need attention first. `kernelwatch report ID` has the evidence.",
    "Findings": "Lasting changes for the worse. Acknowledge one with `kernelwatch ack ID`.",
    "Kernel time against baseline": "Each benchmark's total over its baseline. Point at it for the commits.",
    "Benchmarks by time lost": "Each benchmark's total kernel time in its latest undisturbed run.",
    "Last runs": "Oldest first. A benchmark goes stale only if it has a schedule, a steady rhythm or `stale_after`.",
}


def _touching() -> str:
    """The worst slowdown of each incident in the chosen benchmarks."""
    return Series(GROUPS, "incident").now("incident_member_ratio")


def _counts() -> list[Panel]:
    none = f"0 * count({groups.now('runs')})"

    def incidents(*matchers: str) -> str:
        return (
            f"count({Series('', 'incident').now('incident_groups', *matchers)} and {_touching()}) or {none}"
        )

    return [
        number("Critical", incidents('severity="critical"', 'status="open"'), colours=ANY_IS_BAD),
        number("Warnings", incidents('severity="warning"', 'status="open"'), colours=ANY_IS_ODD),
        number("Acknowledged", incidents('status="acknowledged"')),
        number(
            "Stale", f"count({groups.now('stale_timestamp_seconds')} < time()) or {none}", colours=ANY_IS_BAD
        ),
        number(
            "Failing",
            f"count({groups.now('collection_consecutive_failures')} > 0) or {none}",
            colours=ANY_IS_BAD,
        ),
        number("Latest run", f"1000 * max({groups.now('last_run_timestamp_seconds')})", AGO),
    ]


def _incidents() -> Panel:
    texts = "owner, issue, last_good_revision, first_bad_revision, culprit"
    # An incident whose labels have just changed can have two series for a while.
    info = f"topk by (incident) (1, {Series('', f'incident, title, {texts}').now('incident_info')})"
    state = f"topk by (incident) (1, {Series('', 'incident, severity, status').now('incident_groups')} ^ 0)"
    rows = f"({info} * on (incident) group_left (severity, status) {state} and on (incident) {_touching()})"
    each = f"{rows} * on (incident) group_left ()"
    raised = Series("", "incident").now("incident_raised_timestamp_seconds")
    columns = [
        Column("Raised", f"1000 * {each} {raised}", AGO),
        Column("Worst slowdown", f"{each} {_touching()}", RATIO),
    ]
    panel = listing("Incidents", f"title, severity, status, {texts}, incident", columns, first_by="status")
    return panel.override_by_name("title", [DynamicConfigValue(id_val="custom.minWidth", value=480)])


def _slow_benchmarks() -> Panel:
    time, baseline = groups.latest("run_kernel_seconds"), groups.latest("run_kernel_baseline_seconds")
    at_commit = f"* on ({GROUP}) group_left (revision) ({groups.latest_commit()}) ^ 0"
    return listing(
        "Benchmarks by time lost",
        REVISION,
        [
            Column("Time lost", f"({time} - {baseline}) {at_commit}", "s"),
            Column("Slowdown", f"{groups.latest('run_kernel_slowdown_ratio')} {at_commit}", RATIO, SLOWDOWN),
            Column("Latest", f"{time} {at_commit}", "s"),
        ],
        width=12,
        links={"benchmark": [history_link()]},
    )


def _slow_kernels() -> Panel:
    time, baseline = kernels.now("kernel_time_seconds"), kernels.now("kernel_baseline_seconds")
    lost = f"topk(25, {time} - {baseline})"
    return listing(
        "Kernels by time lost",
        f"kernel, {GROUP}",
        [
            Column("Time lost", lost, "s"),
            Column("Slowdown", f"{kernels.now('kernel_slowdown_ratio')} and {lost}", RATIO, SLOWDOWN),
            Column("Latest", f"{time} and {lost}", "s"),
            Column("Baseline", f"{baseline} and {lost}", "s"),
        ],
        links={"kernel": [history_link(kernel="__data.fields.kernel")]},
    )


def _slow_figures() -> Panel:
    figures = Series(GROUPS, FIGURE)
    worst = f"topk(25, {figures.now('figure_slowdown_ratio')})"
    return listing(
        "Figures by slowdown",
        FIGURE,
        [
            Column("Slowdown", worst, RATIO, SLOWDOWN),
            Column("Latest", f"{figures.now('figure_value')} and {worst}", ANY_UNIT),
            Column("Baseline", f"{figures.now('figure_baseline')} and {worst}", ANY_UNIT),
        ],
        links={"figure": [figure_link("figure")]},
    )


def dashboard() -> Dashboard:
    against_baseline = {"{{benchmark}} {{runner}} {{variant}}": groups.history("run_kernel_slowdown_ratio")}
    last_run = groups.now("last_run_timestamp_seconds")
    panels = [
        _incidents(),
        *_counts(),
        graph("Kernel time against baseline", RATIO, against_baseline, commits=commit_row(groups)),
        _slow_benchmarks(),
        listing(
            "Findings",
            _FINDING,
            [
                Column(
                    "Slowdown",
                    Series(GROUPS, _FINDING).now("finding_ratio"),
                    RATIO,
                    {**SLOWDOWN, None: "text"},
                )
            ],
            links={
                "subject": [
                    history_link("Kernel history", kernel="__data.fields.subject"),
                    figure_link("subject"),
                ]
            },
        ),
        _slow_kernels(),
        _slow_figures(),
        listing(
            "Last runs",
            GROUP,
            [
                Column("Last run", f"1000 * {last_run}", AGO),
                Column(
                    "Stale",
                    f"{groups.now('stale_timestamp_seconds')} < bool time()",
                    "bool_yes_no",
                    ANY_IS_BAD,
                ),
                Column("Runs", groups.now("runs")),
            ],
            links={"benchmark": [history_link()]},
            descending=False,
        ),
    ]
    return frame(
        "overview",
        "overview",
        "The incidents, and then what is slow now and what is stale.",
        days=30,
        variables=group_variables(several=True),
        annotations=[marks("Findings", GROUPS), evidence("Evidence")],
        descriptions=_DESCRIPTIONS,
        panels=panels,
    )

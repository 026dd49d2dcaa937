"""What is slow now, and what is stale."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from kernelwatch.dashboards.grafana.builders.frame import findings, frame, group_variables
from kernelwatch.dashboards.grafana.builders.panels import (
    Column,
    Panel,
    figure_link,
    graph,
    history_link,
    listing,
    number,
)
from kernelwatch.dashboards.grafana.builders.queries import FIGURE, GROUP, GROUPS, KERNEL, Series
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
    "Critical": "Open critical findings that nobody has acknowledged.",
    "Warnings": "Open warnings that nobody has acknowledged.",
    "Acknowledged": "Warning and critical findings that are known and still there.",
    "Stale": "Benchmarks whose next run is overdue on a runner. Their figures here are old.",
    "Failing": "Benchmarks whose latest collection on a runner failed.",
    "Latest run": "No data here means that Prometheus is not getting Kernelwatch's metrics.",
    "Kernels by time lost": "The 25 kernels furthest above their baselines. One slow run is not yet a finding.",
    "Figures by slowdown": "The 25 harness results and printed figures that are worst against their baselines.",
    "Incidents": "The findings of one cause, where it touches the chosen benchmarks. See `kernelwatch report ID`.",
    "Findings": "Lasting changes for the worse. Acknowledge one with `kernelwatch ack ID`.",
    "Kernel time against baseline": "Each benchmark's exported kernels, summed, over the sum of their baselines.",
    "Last runs": "Oldest first. A benchmark goes stale only if it has a schedule, a steady rhythm or `stale_after`.",
}


def _counts() -> list[Panel]:
    counts = Series(GROUPS, f"{GROUP}, severity, status")

    def total(*matchers: str) -> str:
        return f"sum({counts.now('findings', *matchers)})"

    none = f"0 * count({groups.now('runs')})"
    return [
        number("Critical", total('severity="critical"', 'status="open"'), colours=ANY_IS_BAD),
        number("Warnings", total('severity="warning"', 'status="open"'), colours=ANY_IS_ODD),
        number("Acknowledged", total('severity!="info"', 'status="acknowledged"')),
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
    texts = "title, owner, issue, first_bad_revision, culprit"
    worst = Series(GROUPS, "incident").now("incident_member_ratio")
    info = Series("", f"incident, {texts}").now("incident_info")
    state = Series("", "incident, severity, status").now("incident_groups")
    described = f"{worst} * on (incident) group_right () {info}"
    query = f"{described} * on (incident) group_left (severity, status) topk by (incident) (1, {state} ^ 0)"
    labels = "title, severity, status, owner, issue, first_bad_revision, culprit, incident"
    return listing("Incidents", labels, [Column("Worst slowdown", query, RATIO, {**SLOWDOWN, None: "text"})])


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
    time, baseline = kernels.history("kernel_time_seconds"), kernels.history("kernel_baseline_seconds")
    against_baseline = f"sum by ({GROUP}) ({time} and {baseline}) / sum by ({GROUP}) ({baseline} and {time})"
    last_run = groups.now("last_run_timestamp_seconds")
    panels = [
        *_counts(),
        _incidents(),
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
        graph(
            "Kernel time against baseline", RATIO, {"{{benchmark}} {{runner}} {{variant}}": against_baseline}
        ),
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
            width=12,
            links={"benchmark": [history_link()]},
            descending=False,
        ),
    ]
    return frame(
        "overview",
        "overview",
        "What is slow now, and what is stale.",
        days=30,
        variables=group_variables(several=True),
        annotations=[findings("All findings")],
        descriptions=_DESCRIPTIONS,
        panels=panels,
    )

"""Whether runs come in and alerts go out."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from kernelwatch.dashboards.grafana.builders.frame import frame, group_variables, marks
from kernelwatch.dashboards.grafana.builders.panels import Column, Panel, graph, history_link, listing, number
from kernelwatch.dashboards.grafana.builders.queries import GROUP, GROUPS, Series, chosen
from kernelwatch.dashboards.grafana.builders.style import AGO, ANY_IS_BAD, ANY_IS_ODD, Colours

_PARTS = "min by (part) (kernelwatch_service_healthy)"
_HEALTH: Colours = {None: "red", 1: "green"}
_FAILED = 'status!~"ok|cancelled"'
groups, channels, runners = Series(GROUPS), Series("", "channel"), Series(chosen("runner"), "runner")
outcomes = Series(chosen("runner"), "kind, name, runner, status")
_DESCRIPTIONS = {
    "Service healthy": "Whether all of `serve`'s loops work. No data if it is down or not used.",
    "Succeeded": "Builds and collections on these runners in the time range.",
    "Failed": "Builds and collections on these runners in the time range.",
    "Queued": "Tasks that wait or run on these runners.",
    "Alerts waiting": "Messages in the outbox that a channel has not yet taken.",
    "Series left out": "Kernels and figures beyond `max_kernels`. They are still checked.",
    "Benchmarks": "Failures are counted since the last good collection. A disturbed run had many kernels slow at once.",
    "Age of the last run": "A sawtooth is healthy. A line that keeps rising is a benchmark that has stopped.",
    "Failures in a row": "Failed collections since the last good one.",
    "Outcomes": "How builds and collections have ended, since the store began.",
    "Queued tasks": "Tasks that wait or run on each runner.",
    "Alert channels": "Messages that wait now, and attempts in the time range.",
    "Service": "Each of `serve`'s loops.",
}


def _counts() -> list[Panel]:
    good = outcomes.increase("collections_total", 'status="ok"')
    return [
        number("Service healthy", f"min({_PARTS})", "bool_yes_no", _HEALTH),
        number("Succeeded", f"sum({good})"),
        number("Failed", f"sum({outcomes.increase('collections_total', _FAILED)})", colours=ANY_IS_ODD),
        number("Queued", f"sum({runners.now('queued_tasks')})"),
        number("Alerts waiting", f"sum({channels.now('notifications_waiting')})", colours=ANY_IS_BAD),
        number("Series left out", f"sum({Series(GROUPS, f'{GROUP}, kind').now('series_omitted')})"),
    ]


def dashboard() -> Dashboard:
    name = "{{benchmark}} {{runner}} {{variant}}"
    panels = [
        *_counts(),
        listing(
            "Benchmarks",
            GROUP,
            [
                Column("Failures", groups.now("collection_consecutive_failures"), colours=ANY_IS_BAD),
                Column("Last run", f"1000 * {groups.now('last_run_timestamp_seconds')}", AGO),
                Column("Goes stale", f"1000 * {groups.now('stale_timestamp_seconds')}", AGO),
                Column("Disturbed", groups.now("last_run_disturbed"), "bool_yes_no", ANY_IS_ODD),
                Column("Runs", groups.now("runs")),
            ],
            links={"benchmark": [history_link()]},
        ),
        graph(
            "Age of the last run",
            "s",
            {name: f"clamp_min(time() - {groups.history('last_run_timestamp_seconds')}, 0)"},
        ),
        graph(
            "Failures in a row", "none", {name: groups.history("collection_consecutive_failures")}
        ).decimals(0),
        listing(
            "Outcomes", outcomes.by, [Column("Count", f"{outcomes.now('collections_total')} > 0")], width=12
        ),
        graph("Queued tasks", "none", {"{{runner}}": runners.history("queued_tasks")}).decimals(0),
        listing(
            "Alert channels",
            "channel",
            [
                Column("Waiting", channels.now("notifications_waiting"), colours=ANY_IS_BAD),
                Column("Sent", channels.increase("notifications_sent_total")),
                Column("Failed", channels.increase("notification_failures_total"), colours=ANY_IS_ODD),
            ],
            width=12,
        ),
        listing(
            "Service", "part", [Column("Healthy", _PARTS, "bool_yes_no", _HEALTH)], width=12, descending=False
        ),
    ]
    return frame(
        "collectors",
        "collector health",
        "Whether runs come in and alerts go out.",
        days=14,
        variables=group_variables(several=True),
        annotations=[marks("Findings", GROUPS).enable(False)],
        descriptions=_DESCRIPTIONS,
        panels=panels,
    )

"""One kernel over time, and the rest of its benchmark."""

from functools import partial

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
    graph,
    history_link,
    listing,
    number,
)
from kernelwatch.dashboards.grafana.builders.queries import GROUP, GROUPS, HEAVIEST, KERNEL, Series, chosen
from kernelwatch.dashboards.grafana.builders.style import AGO, RATIO, SLOWDOWN

group, kernels = Series(GROUPS), Series(GROUPS, KERNEL)
kernel = Series(f"{GROUPS}, {chosen('kernel')}", KERNEL)
plot = partial(graph, commits=commit_row(group))
_IF_TRACED = "Empty if the profiler's output lacks it."
_DESCRIPTIONS = {
    "Time": "The kernel's time in the latest undisturbed run.",
    "Baseline": "What the latest run is judged against.",
    "Slowdown": "The latest run against the baseline.",
    "Registers": f"For each thread. {_IF_TRACED}",
    "Occupancy": f"Theoretical. {_IF_TRACED}",
    "Last run": "When the latest run started.",
    "Time against baseline": "Each level lasts until the next run. Point at it for its commit. Marks are findings.",
    "Slowdown over time": "Above 1 is slower than the baseline.",
    "Registers over time": f"A step here with a step in time points to the compiler. {_IF_TRACED}",
    "Occupancy over time": f"The share of the GPU's waves or warps that can be resident. {_IF_TRACED}",
    "Kernel time": "The whole benchmark's time in kernels, exported or not.",
    "Heaviest ranges": f"Kernel time in the {HEAVIEST} heaviest. Ranges nest, so they do not add up. {_IF_TRACED}",
    "Heaviest operators": f"Kernel time in the {HEAVIEST} heaviest PyTorch operators. {_IF_TRACED}",
    "Kernels of this benchmark": "The latest run's exported kernels, heaviest first. Click one to see its history.",
    "Commits": "The revisions that were measured in the time range, each with its latest run.",
    "Transfers": "The whole benchmark's time in memory copies.",
    "Idle time": "How long the GPU waited between the benchmark's launches.",
    "Printed figures": "What the benchmark printed, against its baseline. Above 1 is worse.",
}


def _kernel_panels() -> list[Panel]:
    time, baseline, slowdown = "kernel_time_seconds", "kernel_baseline_seconds", "kernel_slowdown_ratio"
    registers, occupancy = "kernel_registers", "kernel_occupancy_ratio"
    return [
        number("Time", kernel.latest(time), "s"),
        number("Baseline", kernel.latest(baseline), "s"),
        number("Slowdown", kernel.latest(slowdown), RATIO, SLOWDOWN),
        number("Registers", kernel.latest(registers)),
        number("Occupancy", kernel.latest(occupancy), "percentunit"),
        number("Last run", f"1000 * {group.latest('last_run_timestamp_seconds')}", AGO),
        plot(
            "Time against baseline",
            "s",
            {"time": kernel.history(time), "baseline": kernel.history(baseline)},
            24,
        ),
        plot("Slowdown over time", RATIO, {"slowdown": kernel.history(slowdown)}, 8),
        plot("Registers over time", "none", {"registers": kernel.history(registers)}, 8),
        plot("Occupancy over time", "percentunit", {"occupancy": kernel.history(occupancy)}, 8).axis_soft_max(
            1
        ),
    ]


def _heaviest(kind: str) -> Panel:
    series, metric = Series(GROUPS, kind), f"{kind}_time_seconds"
    lines = f"{series.history(metric)} and {series.heaviest(metric)}"
    return plot(f"Heaviest {kind}s", "s", {f"{{{{{kind}}}}}": lines}, 8)


def _benchmark_panels() -> list[Panel]:
    transfers, figures = Series(GROUPS, "direction"), Series(GROUPS, "figure, unit")
    total = {
        "kernel time": group.history("run_kernel_seconds"),
        "baseline": group.history("run_kernel_baseline_seconds"),
    }
    return [
        plot("Kernel time", "s", total, 8),
        _heaviest("range"),
        _heaviest("operator"),
        listing(
            "Kernels of this benchmark",
            f"kernel, {GROUP}",
            [
                Column("Latest", kernels.latest("kernel_time_seconds"), "s"),
                Column("Slowdown", kernels.latest("kernel_slowdown_ratio"), RATIO, SLOWDOWN),
                Column("Registers", kernels.latest("kernel_registers")),
                Column("Occupancy", kernels.latest("kernel_occupancy_ratio"), "percentunit"),
            ],
            width=16,
            links={"kernel": [history_link(kernel="__data.fields.kernel")]},
        ),
        commits_table(group),
        plot(
            "Transfers",
            "s",
            {
                "{{direction}}": transfers.history("transfer_time_seconds"),
                "{{direction}} baseline": transfers.history("transfer_baseline_seconds"),
            },
            8,
        ),
        plot(
            "Idle time",
            "s",
            {"idle": group.history("idle_time_seconds"), "baseline": group.history("idle_baseline_seconds")},
            8,
        ),
        plot("Printed figures", RATIO, {"{{figure}}": figures.history("figure_slowdown_ratio")}, 8),
    ]


def dashboard() -> Dashboard:
    return frame(
        "history",
        "kernel history",
        "One kernel's time, registers and occupancy, with its findings marked.",
        days=90,
        variables=[
            *group_variables(several=False, metric="kernel_time_seconds"),
            *subject_variables("kernel", "kernel_time_seconds"),
        ],
        annotations=subjects_findings("kernel", "kernel", 'kind="total"'),
        descriptions=_DESCRIPTIONS,
        panels=[*_kernel_panels(), *_benchmark_panels()],
    )

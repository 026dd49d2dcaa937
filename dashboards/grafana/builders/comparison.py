"""AMD against NVIDIA, and variant against variant."""

from grafana_foundation_sdk.builders.dashboard import Dashboard, QueryVariable

from kernelwatch.dashboards.grafana.builders.frame import evidence, frame, marks, variable
from kernelwatch.dashboards.grafana.builders.panels import Column, Panel, graph, history_link, listing, number
from kernelwatch.dashboards.grafana.builders.queries import GROUP, HEAVIEST, Series, chosen
from kernelwatch.dashboards.grafana.builders.style import RATIO, SLOWDOWN

_VENDORS = {"amd": "AMD", "nvidia": "NVIDIA"}
_TOTAL = "run_kernel_seconds"
_HELD = "3d"  # bridges a weekend between the two sides' runs
_BENCHMARK = chosen("benchmark")
_LATEST = "The latest runs, matched by name. Above 1, AMD takes longer."
_OVER_TIME = "Each side's latest run, if it is at most 3 days old. Above 1, AMD takes longer."
_DESCRIPTIONS = {
    "AMD": "The total kernel time of the latest undisturbed run.",
    "NVIDIA": "The total kernel time of the latest undisturbed run.",
    "AMD / NVIDIA": "The two totals. Above 1, AMD takes longer.",
    "Kernel time by vendor": "The total of each run. Point at it for the commits.",
    "AMD / NVIDIA over time": f"The totals. {_OVER_TIME}",
    "Ranges": f"{_LATEST} Ranges nest, so they do not add up. Empty if the traces have none.",
    "Operators": f"{_LATEST} Only PyTorch's traces have them.",
    "AMD / NVIDIA by range": f"The {HEAVIEST} heaviest on AMD. {_OVER_TIME}",
    "AMD / NVIDIA by operator": f"The {HEAVIEST} heaviest on AMD. {_OVER_TIME}",
    "Kernels": f"{_LATEST} Libraries name their kernels differently on each vendor, so many have no match.",
    "Variants by total": "Each variant's total kernel time, against the fastest on its runner.",
    "Variants by kernel": "Each kernel that several variants share on a runner, against the fastest of them.",
    "Configured pairs": "Each `[[pair]]` of the configuration. Above 1 is worse than the reference.",
}


def _sides(by: str = "benchmark") -> list[Series]:
    """AMD, and then NVIDIA."""
    return [
        Series(chosen("benchmark", runner=f"{vendor}_runner", variant=f"{vendor}_variant"), by)
        for vendor in _VENDORS
    ]


def _variables() -> list[QueryVariable]:
    comparable = '{__name__=~"kernelwatch_kernel_time_seconds|kernelwatch_variant_ratio"}'
    variables = [variable("benchmark", "Benchmark", f"label_values({comparable}, benchmark)")]
    for vendor, name in _VENDORS.items():
        gpus = Series(f'{_BENCHMARK}, vendor="{vendor}"')
        on_runner = gpus.selector("gpu_info", chosen(runner=f"{vendor}_runner"))
        variables += [
            variable(
                f"{vendor}_runner", f"{name} runner", f"label_values({gpus.selector('gpu_info')}, runner)"
            ),
            variable(f"{vendor}_variant", f"{name} variant", f"label_values({on_runner}, variant)"),
        ]
    return variables


def _commits(held: str | None = None) -> dict[str, str]:
    sides = zip(_VENDORS.values(), _sides(""), strict=True)
    return {f"{name} at {{{{revision}}}}": side.commits(held) for name, side in sides}


def _times(kind: str) -> list[Column]:
    amd, nvidia = (side.latest(f"{kind}_time_seconds") for side in _sides(kind))
    return [
        Column("AMD", amd, "s"),
        Column("NVIDIA", nvidia, "s"),
        Column("AMD / NVIDIA", f"{amd} / {nvidia}", RATIO),
    ]


def _ratio(by: str, metric: str) -> str:
    return " / ".join(side.history(metric, held=_HELD) for side in _sides(by))


def _total_panels() -> list[Panel]:
    amd, nvidia = _sides()
    totals = {"AMD": amd.history(_TOTAL), "NVIDIA": nvidia.history(_TOTAL)}
    ratio = {"AMD / NVIDIA": _ratio("benchmark", _TOTAL)}
    return [
        number("AMD", amd.latest(_TOTAL), "s").span(8),
        number("NVIDIA", nvidia.latest(_TOTAL), "s").span(8),
        number("AMD / NVIDIA", f"{amd.latest(_TOTAL)} / {nvidia.latest(_TOTAL)}", RATIO).span(8),
        graph("Kernel time by vendor", "s", totals, commits=_commits()),
        graph("AMD / NVIDIA over time", RATIO, ratio, commits=_commits(_HELD)),
    ]


def _parent_panels(kind: str) -> list[Panel]:
    metric = f"{kind}_time_seconds"
    lines = {f"{{{{{kind}}}}}": f"{_ratio(kind, metric)} and {_sides(kind)[0].heaviest(metric)}"}
    return [
        listing(f"{kind.title()}s", kind, _times(kind), width=12),
        graph(f"AMD / NVIDIA by {kind}", RATIO, lines, commits=_commits(_HELD)),
    ]


def _kernels() -> Panel:
    links = [
        history_link(
            f"History on {name}",
            benchmark="benchmark",
            runner=f"{vendor}_runner",
            variant=f"{vendor}_variant",
            kernel="__data.fields.kernel",
        )
        for vendor, name in _VENDORS.items()
    ]
    sides = zip(_VENDORS.values(), _sides("kernel"), strict=True)
    registers = [Column(f"{name} registers", side.latest("kernel_registers")) for name, side in sides]
    return listing("Kernels", "kernel", [*_times("kernel"), *registers], links={"kernel": links})


def _against_fastest(metric: str, *subject: str) -> list[Column]:
    time = Series(_BENCHMARK, ", ".join([GROUP, *subject])).latest(metric)
    peers = ", ".join(["benchmark", "runner", *subject])
    compared = f"{time} and on ({peers}) count by ({peers}) ({time}) > 1"
    ratio = f"({compared}) / on ({peers}) group_left () min by ({peers}) ({time})"
    return [Column("Against fastest", ratio, RATIO, SLOWDOWN), Column("Latest", compared, "s")]


def _variant_panels() -> list[Panel]:
    pairs = Series(_BENCHMARK, f"{GROUP}, reference, kind, subject")
    return [
        listing("Variants by total", GROUP, _against_fastest(_TOTAL), width=10),
        listing(
            "Variants by kernel",
            f"kernel, {GROUP}",
            _against_fastest("kernel_time_seconds", "kernel"),
            width=14,
            links={"kernel": [history_link(kernel="__data.fields.kernel")]},
        ),
        graph(
            "Configured pairs",
            RATIO,
            {"{{subject}}: {{variant}} / {{reference}} on {{runner}}": pairs.history("variant_ratio")},
            24,
            commits={
                "{{variant}} on {{runner}} at {{revision}}": Series(_BENCHMARK, "runner, variant").commits()
            },
        ),
    ]


def dashboard() -> Dashboard:
    return frame(
        "comparison",
        "vendors and variants",
        "One benchmark on AMD and on NVIDIA, and its variants side by side.",
        days=90,
        variables=_variables(),
        annotations=[marks("Findings", _BENCHMARK), evidence("Evidence", "benchmark:${benchmark}")],
        descriptions=_DESCRIPTIONS,
        panels=[
            *_total_panels(),
            *_parent_panels("range"),
            *_parent_panels("operator"),
            _kernels(),
            *_variant_panels(),
        ],
    )

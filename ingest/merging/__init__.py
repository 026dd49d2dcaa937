"""Making one run of whatever files a job left behind."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

import polars as pl

from kernelwatch.ingest.attachment import Attachment
from kernelwatch.ingest.compiler_output import KernelCode
from kernelwatch.ingest.counters.reading import read_counters
from kernelwatch.ingest.figures import Figure, FigureRule
from kernelwatch.ingest.figures.results import Results
from kernelwatch.ingest.gpu import Gpu
from kernelwatch.ingest.merging import activity, statistics
from kernelwatch.ingest.merging.code import read_run_code
from kernelwatch.ingest.merging.folders import read_paths
from kernelwatch.ingest.merging.results import ResultFiles
from kernelwatch.ingest.readers.source import Progress, no_progress
from kernelwatch.ingest.run import Run
from kernelwatch.ingest.telemetry.reading import read_telemetry
from kernelwatch.ingest.trace import Trace

GRAPH_TIME = "CUDA graph time"

_METRICS = {
    "name": pl.String(),
    "value": pl.Float64(),
    "unit": pl.String(),
    "better": pl.String(),
    "watched": pl.Boolean(),
    "resolution": pl.Float64(),
}
_CODE = {
    "symbol": pl.String(),
    "arch": pl.String(),
    **dict.fromkeys(
        ("registers", "accum_registers", "scalar_registers", "shared_bytes", "scratch_bytes"), pl.Int64()
    ),
    **dict.fromkeys(("spills", "scalar_spills", "spill_bytes", "wave_size"), pl.Int64()),
    "instructions": pl.List(pl.Struct({"key": pl.String(), "value": pl.Int64()})),
}


def read_run(
    paths: Sequence[Path],
    *,
    logs: Sequence[Path] = (),
    code: Sequence[Path] = (),
    counters: Sequence[Path] = (),
    telemetry: Sequence[Path] = (),
    benchmark: str = "",
    figure_rules: Sequence[FigureRule] = (),
    progress: Progress = no_progress,
) -> Run:
    """The files and folders as one run. Raises an `InputError` unless they hold kernel timings or figures."""
    results = ResultFiles(benchmark, figure_rules, logs)
    found = read_paths(paths, results, progress)
    traces, figures = found.traces, results.figures()
    warnings = [*found.warnings, *(f"{t.path}: {warning}" for t in traces for warning in _warnings(t))]
    warnings += results.warnings
    if not traces:
        unused = [*code, *counters, *telemetry]
        warnings += [
            f"{path}: passed over, since the run has no trace to hold it against" for path in unused[:1]
        ]
        return _run_of_results(results.found, figures, warnings)

    graph_ns = sum(int(trace.graphs["duration_ns"].sum()) for trace in traces)
    if graph_ns:
        slowest = max(int(trace.graphs["duration_ns"].sum()) for trace in traces)
        figures.append(Figure(GRAPH_TIME, slowest / 1e9, "s", "lower", watched=True, resolution=0))
    span_ns, idle_ns = activity.span_and_idle(traces)
    tables = statistics.summarise(traces)
    gpu = _gpu(gpu for trace in traces for gpu in trace.gpus)
    nodes = sorted({trace.node for trace in traces if trace.node})
    raw_names = tables.kernels["raw_name"].to_list()
    compiled = read_run_code(code, raw_names, gpu.arch)
    counted, on_counters = read_counters(counters, raw_names) if counters else ([], [])
    states, on_telemetry = read_telemetry(telemetry, traces, tables.ranks)
    return Run(
        kernels=tables.kernels,
        shapes=tables.shapes,
        launches=tables.launches,
        scopes=tables.scopes,
        transfers=activity.transfer_totals(traces),
        metrics=_metrics(figures),
        code=_code_table(compiled.summaries),
        gpu=gpu,
        timing=traces[0].timing,
        formats=sorted({trace.format for trace in traces}),
        ranks=tables.ranks,
        span_ns=span_ns,
        idle_ns=idle_ns,
        graph_ns=graph_ns or None,
        started_at=min((trace.started_at for trace in traces if trace.started_at), default=None),
        node=",".join(nodes) or None,
        versions={name: version for trace in traces for name, version in trace.versions.items()},
        legacy_vgpr=any(trace.legacy_vgpr for trace in traces),
        rejected_rows=sum(trace.rejected_rows for trace in traces),
        warnings=[*warnings, *compiled.warnings, *on_counters, *on_telemetry, *tables.warnings],
        attachment=Attachment(compiled.ran, counted, states),
    )


def run_of_figures(figures: Sequence[Figure], formats: Sequence[str]) -> Run:
    """A run without a trace, of which nothing else is known."""
    return replace(_run_of_nothing(), metrics=_metrics(figures), formats=list(formats))


@cache
def _run_of_nothing() -> Run:
    nothing = [Trace(Path(), "", None)]
    tables = statistics.summarise(nothing)
    return Run(
        kernels=tables.kernels,
        shapes=tables.shapes,
        launches=tables.launches,
        transfers=activity.transfer_totals(nothing),
        metrics=_metrics([]),
        code=_code_table([]),
        gpu=Gpu(),
        timing="none",
        formats=[],
        ranks=1,
        span_ns=None,
        idle_ns=None,
        graph_ns=None,
        started_at=None,
        node=None,
        versions={},
        legacy_vgpr=False,
        rejected_rows=0,
        warnings=[],
        attachment=Attachment([], [], []),
    )


def _run_of_results(files: Sequence[Results], figures: Sequence[Figure], warnings: list[str]) -> Run:
    return replace(
        run_of_figures(figures, sorted({own.format for own in files})),
        gpu=_gpu(gpu for own in files for gpu in own.gpus),
        started_at=min((own.started_at for own in files if own.started_at), default=None),
        node=",".join(sorted({own.node for own in files if own.node})) or None,
        warnings=warnings,
    )


def _metrics(figures: Sequence[Figure]) -> pl.DataFrame:
    return pl.DataFrame([asdict(figure) for figure in figures], schema=_METRICS)


def _warnings(trace: Trace) -> list[str]:
    warnings = list(trace.warnings)
    if trace.rejected_rows:
        rows = "1 row" if trace.rejected_rows == 1 else f"{trace.rejected_rows:,} rows"
        warnings.insert(0, f"{rows} left out as impossible (torn, untimed, or ending before the start)")
    if hidden := int(trace.graphs["duration_ns"].sum()):
        share = hidden / (hidden + int(trace.launches["duration_ns"].sum()))
        warnings.append(
            f"{hidden:,} ns ({share:.0%} of GPU time) is inside CUDA graphs, whose kernels this trace hides; "
            "profile with --cuda-graph-trace=node to see them"
        )
    return warnings


def _code_table(codes: Sequence[KernelCode]) -> pl.DataFrame:
    rows = [
        {name: getattr(code, name) for name in _CODE}
        | {"instructions": [{"key": key, "value": n} for key, n in sorted(code.instructions.items())]}
        for code in codes
    ]
    return pl.DataFrame(rows, schema=_CODE)


def _gpu(gpus: Iterable[Gpu]) -> Gpu:
    models: list[Gpu] = []
    for gpu in sorted((gpu.with_arch() for gpu in gpus), key=repr):
        if all(gpu.differs_from(model) for model in models):
            models.append(gpu)
    if len(models) <= 1:
        return models[0] if models else Gpu()
    architectures = sorted({model.arch or "unknown" for model in models})
    return Gpu(" + ".join(model.name or "unknown" for model in models), "+".join(architectures))

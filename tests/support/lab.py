"""A made-up lab's store, with something of everything that the page and the dashboards show.

    python -m tests.support.lab FOLDER [--benchmarks 30] [--nights 90] [--end 2026-11-24]

FOLDER becomes the store. Runs arrive on their own nights, so that a benchmark can have fallen silent.

| Where | What |
|---|---|
| All that runs on mi300x | An open incident of the last 3 nights: kernels use more registers |
| gpt2-train on h100 | An acknowledged incident with an owner and an issue: aten::mm picks another kernel |
| lulesh on mi250x | A resolved incident, with a culprit |
| lulesh on h100 | A gain |
| minife on h100 | A drift |
| xfluids on h100 | `sycl` has a gap of 1.96× to `native` in one kernel |
| openmc | A kernel that stopped running, a slow first call, a printed rate, and disturbed runs on mi250x |
| babelstream | Figures, and no trace |
| hpcg, nekbone | Silent for 20 and for 40 days |
| mi250x | Two missed nights |
"""

import argparse
import json
import random
import tempfile
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import polars as pl

from kernelwatch.config import Config
from kernelwatch.ingest.gpu import Gpu
from kernelwatch.ingest.run import Group, Provenance
from kernelwatch.ingest.store.run_tables import identify, run_tables
from kernelwatch.monitors.findings.anchors import Anchor
from kernelwatch.monitors.findings.conclusions import Conclusion, store_conclusion
from kernelwatch.monitors.findings.finding import load_findings
from kernelwatch.triage import Choice, Terms, decide_on_findings
from kernelwatch.workspace import Workspace
from tests.support.scopes import Call, Span, pytorch_events, write_events
from tests.support.traces import Launch, write_nsys, write_trace

STORY = ("openmc", "gpt2-train", "xfluids", "lulesh", "minife", "babelstream", "hpcg", "nekbone")
FEWEST_NIGHTS = 24
OWNER, ISSUE = "ana", "https://forge.example/compilers/llvm/issues/4127"
STOPPED_KERNEL, GAP_KERNEL, GAP = "openmc::sort_particle_queue", "xfluids::compute_flux", 1.96

_OTHERS = (
    "llama-decode", "resnet50-train", "amg", "bert-finetune", "castro", "cloverleaf", "comd", "gromacs-stmv", "hacc",
    "kripke", "laghos", "lammps-reaxff", "milc", "miniqmc", "miniweather", "pennant", "quicksilver", "rsbench",
    "sw4lite", "tealeaf", "warpx", "xsbench",
)  # fmt: skip
_MODELS = ("gpt2-train", "llama-decode", "resnet50-train", "bert-finetune")
_SILENT_DAYS = {"hpcg": 20, "nekbone": 40}
_RUNNERS = {  # the GPU, and its times against the fastest one's
    "h100": (Gpu("NVIDIA H100 80GB HBM3", "sm_90", 132), 1.1),
    "mi250x": (Gpu("AMD Instinct MI250X", "gfx90a", 110), 1.9),
    "mi300x": (Gpu("AMD Instinct MI300X", "gfx942", 304), 1.0),
}
_STEPS = (
    "compute_flux", "update_state", "apply_stencil", "gather_neighbours", "reduce_residual", "pack_halo",
    "unpack_halo", "apply_boundary", "scale_vector", "zero_buffer",
)  # fmt: skip
_PAIR = {"benchmark": "xfluids", "variant": "sycl", "reference": "native", "limit": 1.2}
_CALLS = 8
_REGISTER_NIGHTS = 3


@dataclass(frozen=True)
class Kernel:
    symbol: str
    ms: float  # of one launch
    registers: int = 64
    ranges: tuple = ()
    operator: str | None = None
    first_call: float = 1.0  # against the others


def _solver(benchmark):
    chance, space = random.Random(benchmark), benchmark.split("-")[0]
    heaviest = chance.uniform(8, 60)
    return [
        Kernel(f"void {space}::{step}(double const*, double*, int)", heaviest / (1 + at) ** 1.3)
        for at, step in enumerate(_STEPS[: chance.randint(6, len(_STEPS))])
    ]


def _model(benchmark, runner):
    def gemm(layout):
        if runner == "h100":
            return f"sm90_xmma_gemm_bf16bf16_bf16f32_f32_{layout}_n_tilesize128x128x64"
        return f"Cijk_{'Alik_Bljk' if layout == 'tn' else 'Ailk_Bjlk'}_BBS_BH_MT128x128x64_MI16x16x1"

    scale = random.Random(benchmark).uniform(0.5, 2)
    return [
        Kernel(symbol, ms * scale, 64, ("step", *ranges.split()), operator or symbol)
        for symbol, ms, ranges, operator in (
            ("triton_poi_fused_add_gelu_3", 4, "forward mlp", None),
            ("triton_red_fused_native_layer_norm_1", 2, "forward attention", None),
            (gemm("tn"), 7, "forward mlp", "aten::addmm"),
            ("flash_fwd_kernel", 5, "forward attention", "aten::_flash_attention_forward"),
            (gemm("nt"), 12, "backward", "aten::mm"),
            ("flash_bwd_dq_dk_dv_kernel", 9, "backward", "aten::_flash_attention_backward"),
            ("at::native::reduce_kernel", 1, "backward", "aten::sum"),
            ("at::native::multi_tensor_apply_kernel", 3, "optimizer", "aten::_fused_adamw_"),
        )
    ]


class Lab:
    """Nights are counted from 0. Events lie at shares of the history, so that a short one has them all too."""

    def __init__(self, store, benchmarks=30, nights=90, end=None):
        """`end` is when the last night's runs have finished. It is within the last hours, unless given."""
        if benchmarks < len(STORY) or nights < FEWEST_NIGHTS:
            raise ValueError(f"the story takes {len(STORY)} benchmarks and {FEWEST_NIGHTS} nights")
        self.store, self.nights, self.end = Path(store), nights, end or _recent_end()
        names = [*STORY, *_OTHERS, *(f"app{number}" for number in range(benchmarks))][:benchmarks]
        self.groups = [
            Group(name, runner, variant)
            for name in names
            for runner in _RUNNERS
            for variant in (("native", "sycl") if (name, runner) == ("xfluids", "h100") else ("default",))
        ]
        self.workspace = Workspace(Config.model_validate({"pair": [_PAIR]}), self.store)

    def time(self, night):
        return self.end - timedelta(days=self.nights - 1 - night, hours=4)

    def revision(self, night):
        return f"nightly-{self.time(night):%Y-%m-%d}"

    def night_at(self, share):
        return round(self.nights * share)

    def build(self):
        with tempfile.TemporaryDirectory() as scratch:
            read = cache(lambda runner, kernels: self._read_trace(Path(scratch), runner, kernels))
            figures = cache(lambda benchmark, runner: self._read_figures(Path(scratch), benchmark, runner))
            for at, group in enumerate(self.groups):
                chance = random.Random(str(group))
                for night in self._nights_of(group):
                    run = figures(*group[:2])
                    if group.benchmark != "babelstream":
                        trace = read(group.runner, tuple(self._kernels(group, night)))
                        run = replace(trace, metrics=run.metrics) if run else trace
                    run = _varied(run, self._factors(group, night, run, chance), chance)
                    if self._is_disturbed(group, night):
                        run = _disturbed(run)
                    start = self.time(night) + timedelta(hours=3) * at / len(self.groups)
                    self._add(run, Provenance(group, {"llvm": self.revision(night)}, time=start))
        self._triage()
        return self

    def _nights_of(self, group):
        end = self.nights - _SILENT_DAYS.get(group.benchmark, 0)
        missed = (self.night_at(0.2), self.night_at(0.2) + 1) if group.runner == "mi250x" else ()
        return [night for night in range(min(0, end - 10), end) if night not in missed]

    def _is_disturbed(self, group, night):
        return group[:2] == ("openmc", "mi250x") and night in (self.night_at(0.45), self.nights - 1)

    def _kernels(self, group, night):
        """What the night's build launches."""
        benchmark, runner, variant = group
        kernels = _model(benchmark, runner) if benchmark in _MODELS else _solver(benchmark)
        first, second = kernels[:2]
        if benchmark == "openmc":
            kernels[2] = replace(kernels[2], first_call=8)
            if night < self.night_at(0.6):
                kernels.append(Kernel(f"void {STOPPED_KERNEL}(Particle*, int)", first.ms / 20))
        if runner == "mi300x" and night >= self.nights - _REGISTER_NIGHTS:
            slower = random.Random(benchmark).uniform(1.15, 1.9)
            kernels[0] = replace(first, ms=first.ms * slower, registers=136)
            kernels[1] = replace(second, ms=second.ms * (1 + slower) / 2, registers=104)
        if (benchmark, runner) == ("gpt2-train", "h100") and night >= self.night_at(0.7):
            kernels[4] = replace(kernels[4], symbol="cutlass_80_tensorop_s16816gemm", ms=kernels[4].ms * 1.4)
        if (benchmark, runner) == ("lulesh", "mi250x") and self.night_at(0.4) <= night < self.night_at(0.6):
            kernels[1] = replace(second, ms=second.ms * 1.7)
        if (benchmark, runner) == ("lulesh", "h100") and night >= self.night_at(0.5):
            kernels[0] = replace(first, ms=first.ms * 0.75)
        if variant == "sycl":
            kernels[0] = replace(first, ms=first.ms * GAP, registers=128)
        return kernels

    def _factors(self, group, night, run, chance):
        """Each kernel's noise, which is larger for light ones, and the drift."""
        shared = chance.gauss(1, 0.001)
        factors = [shared * chance.gauss(1, 0.002 + 0.0005 * at) for at in range(len(run.kernels))]
        if group[:2] == ("minife", "h100"):
            factors[0] *= 1 + 0.2 * max(night / self.nights - 0.35, 0)
        return pl.Series(factors, dtype=pl.Float64)

    def _read_trace(self, scratch, runner, kernels):
        gpu, slowness = _RUNNERS[runner]
        launches = [
            (kernel, kernel.ms * 1e6 * slowness * (1 if call else kernel.first_call))
            for call in range(_CALLS)
            for kernel in kernels
        ]
        plain = [Launch(own.symbol, ns, 4096, registers=own.registers, gap_ns=20_000) for own, ns in launches]
        folder = Path(tempfile.mkdtemp(dir=scratch))
        if kernels[0].ranges:
            _write_model(folder / "trace.json", launches)
        elif runner == "h100":
            write_nsys(folder / "report.sqlite", plain, gpu.name, capability=(9, 0))
        else:
            write_trace(folder / "1_kernel_trace.csv", plain, arch=gpu.arch, compute_units=gpu.compute_units)
        return replace(self.workspace.read([folder]), gpu=gpu)

    def _read_figures(self, scratch, benchmark, runner):
        peaks = {
            "babelstream": {
                name: (3900 - 70 * at, "GB/s") for at, name in enumerate(("Copy", "Triad", "Dot"))
            },
            "openmc": {"Calculation Rate (active)": (412_000, "particles/s")},
        }.get(benchmark)
        if not peaks:
            return None
        entries = [
            {"name": name, "value": round(peak / _RUNNERS[runner][1], 3), "unit": unit, "better": "higher"}
            for name, (peak, unit) in peaks.items()
        ]
        (scratch / "results.json").write_text(json.dumps(entries))
        return self.workspace.read([scratch / "results.json"])

    def _add(self, run, provenance):
        arrival = provenance.time + timedelta(minutes=20)
        self.workspace.record.add(identify(run, provenance)[0], run_tables(run, provenance, arrival))

    def _triage(self):
        with self.workspace.open() as db:
            leading = {}
            for finding in load_findings(db):
                leading.setdefault(finding.group[:2], finding)
        commit, subject = "9f2c41d7e0b3" + "a5" * 14, "Lower the threshold for unrolling loops"
        conclusion = Conclusion(
            id="lab",
            anchor=Anchor.of(leading["lulesh", "mi250x"]),
            at=self.time(self.night_at(0.45)),
            result="culprit",
            sentences=[f"Bisection found the first bad commit: {commit[:12]} {subject}."],
            commit=commit,
            subject=subject,
            url=f"https://forge.example/compilers/llvm/commit/{commit}",
        )
        store_conclusion(self.workspace.record, conclusion)
        terms = Terms("cuBLAS picks an older kernel.", OWNER, ISSUE)
        decide_on_findings(self.workspace, "ack", Choice([leading["gpt2-train", "h100"].incident]), terms)


def _recent_end():
    """Such that a night's runs all have one date, at whatever hour this is."""
    now = datetime.now(UTC)
    return now - timedelta(hours=4) if now.hour < 4 else now


def _write_model(path, launches):
    spans, operators, calls, clock = [], [], [], 1000
    for kernel, ns in launches:
        spans += [Span(name, clock + depth, clock + 20 - depth) for depth, name in enumerate(kernel.ranges)]
        operators.append(Span(kernel.operator, clock + 5, clock + 15))
        calls.append(Call(kernel.symbol, clock + 10, ns=round(ns)))
        clock += 30 + round(ns / 1000)
    write_events(pytorch_events(spans, calls, operators), path)


def _scaled(frame, factors, spared=()):
    """`factors` has one for each kernel."""
    if frame is None or frame.is_empty():
        return frame
    times = [name for name in frame.columns if name.endswith("_ns") and name not in ("start_ns", *spared)]
    own = factors.gather(frame["kernel_index"])
    return frame.with_columns((frame[name] * own).cast(frame[name].dtype) for name in times)


def _with_times(run, factors, spared=()):
    """Scaling one reading is much quicker than reading a trace for each night."""
    frames = {name: getattr(run, name) for name in ("kernels", "shapes", "launches", "scopes")}
    scaled = replace(run, **{name: _scaled(frame, factors, spared) for name, frame in frames.items()})
    return replace(scaled, span_ns=run.span_ns and run.span_ns + scaled.total_ns - run.total_ns)


def _varied(run, factors, chance):
    noise = pl.Series([chance.gauss(1, 0.004) for _ in range(len(run.metrics))], dtype=pl.Float64)
    metrics = run.metrics.with_columns(value=(run.metrics["value"] * noise).round(3))
    idle_ns = run.idle_ns and round(run.idle_ns * chance.gauss(1, 0.03))
    return replace(_with_times(run, factors), metrics=metrics, idle_ns=idle_ns)


def _disturbed(run):
    """On a shared GPU most launches wait, but some get through at full speed."""
    return _with_times(run, pl.Series([1.6] * len(run.kernels)), spared=["min_ns"])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--benchmarks", type=int, default=30)
    parser.add_argument("--nights", type=int, default=90)
    parser.add_argument("--end", type=lambda text: datetime.fromisoformat(text).replace(tzinfo=UTC))
    given = parser.parse_args()
    if given.folder.exists() and any(given.folder.iterdir()):
        parser.error(f"{given.folder} is not empty")
    Lab(given.folder, given.benchmarks, given.nights, given.end).build()
    print(f"kernelwatch report --store {given.folder}")


if __name__ == "__main__":
    main()

"""What a kernel takes up on a GPU, from a profiler's figures and a compiler's."""

from dataclasses import dataclass

from kernelwatch.ingest.compiler_output import KernelCode
from kernelwatch.ingest.compiler_output.kernel_code import plain_arch
from kernelwatch.monitors.evidence.occupancy import (
    AMD_TARGETS,
    NVIDIA_TARGETS,
    Occupancy,
    amd_occupancy,
    nvidia_occupancy,
    round_up,
)

_SGPR_ROUNDING = 15  # profilers round up to 16, and the lowest count that this can stand for is used


@dataclass(frozen=True)
class Footprint:
    """Resources as the profiler reported them."""

    arch: str | None = None
    block_size: int | None = None
    registers: int | None = None
    accum_registers: int | None = None
    scalar_registers: int | None = None
    shared_bytes: int | None = None
    scratch_bytes: int | None = None
    wave_size: int | None = None
    legacy_vgpr: bool = False
    code: KernelCode | None = None
    static_lds: bool = False  # `shared_bytes` leaves out dynamic LDS, as in the CSV files of rocprofv3
    counts_accum: bool = False  # the profiler gave some kernel of the run accumulation registers

    @property
    def target(self) -> str:
        """The architecture, or an empty string."""
        return plain_arch(self.arch or self.compiled.arch or "")

    @property
    def compiled(self) -> KernelCode:
        return self.code or KernelCode("")

    @property
    def is_amd(self) -> bool:
        if self.target:
            return self.target.startswith("gfx")
        figures = (self.accum_registers, self.scalar_registers, self.compiled.scalar_registers)
        return self.legacy_vgpr or self.wave_size == 64 or any(each is not None for each in figures)

    @property
    def total_registers(self) -> int | None:
        """Per thread, with accumulation registers where they count."""
        return self.reported_registers if self.exact_registers is None else self.exact_registers

    @property
    def exact_registers(self) -> int | None:
        registers, accum = self.compiled.registers, self.compiled.accum_registers
        if registers is None or not accum:
            return registers
        return max(registers, accum) if self.target == "gfx908" else round_up(registers, 4) + accum

    @property
    def reported_registers(self) -> int | None:
        """The allocation that the profiler's columns stand for."""
        if not self.registers:
            return None
        amd = AMD_TARGETS.get(self.target)
        if amd is None:
            return None if self.accum_registers or self.legacy_vgpr else self.registers
        if self.legacy_vgpr:
            # The column takes every granule for 4 registers.
            return self.registers * (2 if amd.unified or self._lanes == 32 else 1)
        if self.reports_half:
            return 2 * self.registers
        if not amd.unified:
            return self.registers
        return None if self.accum_registers is None else self.registers + self.accum_registers

    @property
    def reports_half(self) -> bool:
        """Profilers that do not know a target's larger granule halve its total, and show no AGPRs."""
        is_new = self.target.startswith(("gfx950", "gfx125"))
        return is_new and self.accum_registers == 0 and not self.counts_accum

    @property
    def occupancy(self) -> Occupancy | None:
        # The allocation decides, and a waves-per-EU attribute can raise it above what the code uses.
        registers = self.total_registers if self.reports_half else self.reported_registers
        registers = self.exact_registers if registers is None else registers
        if registers is None:
            return None
        shared = max(self.shared_bytes or 0, self.compiled.shared_bytes or 0)
        if amd := AMD_TARGETS.get(self.target):
            sgprs = self.compiled.scalar_registers or (self.scalar_registers or 0) - _SGPR_ROUNDING
            return amd_occupancy(amd, registers, sgprs, shared, self.block_size, self._lanes)
        if (nvidia := NVIDIA_TARGETS.get(self.target)) and self.block_size:
            return nvidia_occupancy(nvidia, registers, shared, self.block_size)
        return None

    @property
    def _lanes(self) -> int:
        if not AMD_TARGETS[self.target].rdna:
            return 64
        return self.compiled.wave_size or self.wave_size or 32

"""How many waves or warps of a kernel fit on a GPU at once, in theory."""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

_KIB = 1024


@dataclass(frozen=True)
class Occupancy:
    waves: int  # waves per SIMD on AMD, warps per SM on NVIDIA
    most: int
    limit: str  # what keeps it from being higher: `registers`, say, or `the hardware` when it is full
    is_amd: bool

    @property
    def share(self) -> float:
        return self.waves / self.most


class AmdTarget(NamedTuple):
    """Register figures are for waves of 64; waves of 32 have twice the file and granule."""

    register_file: int
    granule: int
    most_waves: int
    lds_bytes: int
    rdna: bool = False
    most_groups: int = 16  # of more than one wave: each takes a barrier

    @property
    def unified(self) -> bool:
        """Whether accumulation registers come out of the same file."""
        return self.register_file == 512 and not self.rdna


class NvidiaTarget(NamedTuple):
    most_warps: int
    most_blocks: int
    shared_bytes: int
    shared_unit: int = 128
    reserved_bytes: int = _KIB


# Lists, as in LLVM and CUDA: neighbouring numbers differ, so that a new one cannot be guessed.
AMD_TARGETS = {
    f"gfx{number}": target
    for numbers, target in {
        "803 810 900 902 904 906 908 909 90c": AmdTarget(256, 4, 10, 64 * _KIB),
        "90a 940 941 942": AmdTarget(512, 8, 8, 64 * _KIB),
        "950": AmdTarget(512, 8, 8, 160 * _KIB),
        "1010 1011 1012 1013": AmdTarget(512, 4, 20, 128 * _KIB, rdna=True, most_groups=32),
        "1030 1031 1032 1033 1034 1035 1036": AmdTarget(512, 8, 16, 128 * _KIB, rdna=True, most_groups=32),
        "1102 1103 1150 1152 1153": AmdTarget(512, 8, 16, 128 * _KIB, rdna=True, most_groups=32),
        "1100 1101 1151 1200 1201": AmdTarget(768, 12, 16, 128 * _KIB, rdna=True, most_groups=32),
        "1250 1251": AmdTarget(512, 8, 16, 320 * _KIB, rdna=True),
    }.items()
    for number in numbers.split()
}
NVIDIA_TARGETS = {
    f"sm_{number}": target
    for numbers, target in {
        "70 72": NvidiaTarget(64, 32, 96 * _KIB, 256, 0),
        "75": NvidiaTarget(32, 16, 64 * _KIB, 256, 0),
        "80": NvidiaTarget(64, 32, 164 * _KIB),
        "86 88": NvidiaTarget(48, 16, 100 * _KIB),
        "87": NvidiaTarget(48, 16, 164 * _KIB),
        "89 120 121": NvidiaTarget(48, 24, 100 * _KIB),
        "90 100 103": NvidiaTarget(64, 32, 228 * _KIB),
        "101 110": NvidiaTarget(48, 24, 228 * _KIB),
    }.items()
    for number in numbers.split()
}
_WAVES_BY_SGPRS = ((80, 10), (88, 9), (100, 8))


def round_up(value: int, step: int) -> int:
    return -(-value // step) * step


def amd_occupancy(
    target: AmdTarget, registers: int, sgprs: int, lds_bytes: int, block_size: int | None, wave_size: int
) -> Occupancy | None:
    scale = 2 if target.rdna and wave_size == 32 else 1
    allocated = round_up(max(registers, 1), target.granule * scale)
    limits = {"registers": target.register_file * scale // allocated}
    if block_size:
        waves = ceil(block_size * scale / 64)
        groups = 4 * target.most_waves // waves
        if waves > 1:
            groups = min(groups, target.most_groups)
        if lds_bytes:
            limits["LDS"] = ceil(target.lds_bytes // lds_bytes * waves / 4)
        limits["the workgroup size"] = ceil(groups * waves / 4)
    elif lds_bytes:
        return None
    if not target.rdna:
        limits["scalar registers"] = next((fit for most, fit in _WAVES_BY_SGPRS if sgprs <= most), 7)
    return _tightest(limits, target.most_waves, is_amd=True)


def nvidia_occupancy(target: NvidiaTarget, registers: int, shared_bytes: int, block_size: int) -> Occupancy:
    warps = ceil(block_size / 32)
    blocks = {"registers": 65536 // round_up(32 * max(registers, 1), 256) // 4 * 4 // warps}
    if shared := round_up(shared_bytes + target.reserved_bytes, target.shared_unit):
        blocks["shared memory"] = target.shared_bytes // shared
    blocks["the block size"] = min(target.most_blocks, target.most_warps // warps)
    return _tightest({name: count * warps for name, count in blocks.items()}, target.most_warps, is_amd=False)


def _tightest(limits: dict[str, int], most: int, *, is_amd: bool) -> Occupancy:
    waves = min(most, *limits.values())
    names = " and ".join(name for name, fit in limits.items() if fit == waves)
    return Occupancy(waves, most, "the hardware" if waves == most else names, is_amd)

import pytest

from kernelwatch.ingest.compiler_output import KernelCode
from kernelwatch.monitors.evidence.footprint import Footprint


def waves(arch, registers=8, accum=0, block=256, **figures):
    return Footprint(arch, block, code=KernelCode("k", arch, registers, accum, **figures)).occupancy.waves


@pytest.mark.parametrize(
    ("archs", "expected"),
    [
        ("gfx803 gfx906 gfx908", [10, 8, 4, 3, 3, 2, 2, 2, 2, 1, 1, 1, 1]),
        ("gfx90a gfx942 gfx950", [8, 8, 8, 7, 5, 5, 5, 4, 4, 3, 3, 2, 2]),
        ("gfx1030 gfx1102 gfx1250 gfx1251", [16, 16, 16, 12, 10, 10, 10, 9, 8, 7, 5, 5, 4]),
        ("gfx1100 gfx1151 gfx1200 gfx1201", [16, 16, 16, 16, 16, 16, 16, 12, 10, 10, 9, 8, 5]),
    ],
)
def test_waves_by_vgprs(archs, expected):
    for arch in archs.split():
        assert [
            waves(arch, count) for count in (24, 32, 64, 65, 84, 85, 96, 97, 128, 129, 168, 169, 256)
        ] == expected


@pytest.mark.parametrize(("arch", "last"), [("gfx908", 1), ("gfx90a", 3), ("gfx942", 3), ("gfx950", 3)])
def test_waves_with_accumulation_registers(arch, last):
    assert [waves(arch, *pair) for pair in ((64, 64), (128, 128), (129, 128), (32, 129))] == [4, 2, 1, last]


@pytest.mark.parametrize(
    ("archs", "expected"),
    [
        ("gfx906 gfx908 gfx90a gfx942", [4, 3, 2, 1]),
        ("gfx950", [8, 8, 5, 2]),
        ("gfx1030 gfx1100 gfx1200 gfx1201", [16, 14, 8, 4]),
        ("gfx1250", [16, 16, 16, 10]),
    ],
)
def test_waves_by_lds(archs, expected):
    for arch in archs.split():
        assert [waves(arch, shared_bytes=size) for size in (16384, 16896, 32768, 65536)] == expected


def test_waves_by_sgprs_workgroup_and_wave_size():
    assert [waves("gfx906", scalar_registers=count) for count in (80, 81, 88, 89, 100, 101)] == [
        10,
        9,
        9,
        8,
        8,
        7,
    ]
    assert waves("gfx1030", scalar_registers=106) == 16
    assert [waves("gfx906", block=size) for size in (64, 128, 1024)] == [10, 8, 8]
    assert [waves(arch, block=64) for arch in ("gfx1201", "gfx1250")] == [16, 8]
    assert [waves("gfx1100", 128, wave_size=size) for size in (32, 64)] == [10, 5]


@pytest.mark.parametrize(
    ("launch", "percent"),
    [
        ((256, 32, 0), [100, 100, 100, 100, 100]),
        ((256, 33, 0), [75, 75, 100, 100, 75]),
        ((128, 72, 0), [43.75, 43.75, 58.33, 58.33, 43.75]),
        ((256, 255, 0), [12.5, 12.5, 16.67, 16.67, 12.5]),
        ((32, 16, 0), [50, 50, 33.33, 50, 50]),
        ((256, 32, 49152), [25, 37.5, 33.33, 33.33, 50]),
        ((1024, 65, 0), [0, 0, 0, 0, 0]),
    ],
)
def test_nvidia(launch, percent):
    block, registers, shared = launch
    for numbers, expected in zip([[70], [80], [86, 88], [89, 120, 121], [90, 100]], percent, strict=True):
        for number in numbers:
            occupancy = Footprint(f"sm_{number}", block, registers, shared_bytes=shared).occupancy
            assert round(100 * occupancy.share, 2) == expected


@pytest.mark.parametrize(
    ("footprint", "total", "expected"),
    [
        (Footprint("gfx90a", None, 16, 120), 136, 3),
        (Footprint("gfx90a", 256, 16), None, None),
        (Footprint("gfx908", 256, 132, 132), 132, 1),
        (Footprint("gfx950", 256, 84, 0), 168, 3),
        (Footprint("gfx950", 256, 12, 4), 16, 8),
        (Footprint("gfx90a", 256, 68, legacy_vgpr=True), 136, 3),
        (Footprint("gfx906", 256, 68, legacy_vgpr=True), 68, 3),
        (Footprint("gfx906", 256, 132, code=KernelCode("k", registers=129)), 129, 1),
        (Footprint("gfx906", None, 32, shared_bytes=512), 32, None),
        (Footprint("gfx1201", 256, 136, 0), 136, 10),
        (Footprint("gfx1250", 256, 136, 0), 272, 3),
        (Footprint("gfx1250", 256, 136, 0, code=KernelCode("k", registers=260)), 260, 3),
        (Footprint("sm_101", 32, 16), 16, 24),
        (Footprint("sm_101", 256, 32, shared_bytes=49152), 32, 32),
        (Footprint("gfx700", 256, 32), 32, None),
        (Footprint("sm_60", 256, 32), 32, None),
        (Footprint("sm_90", None, 32), 32, None),
        (Footprint(), None, None),
    ],
)
def test_what_profilers_report(footprint, total, expected):
    assert footprint.total_registers == total
    assert (footprint.occupancy and footprint.occupancy.waves) == expected

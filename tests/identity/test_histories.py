import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelwatch.ingest.identity import Alias, KernelNamer, Sighting


def seen(raw, us=100, calls=10, registers=None, block=None):
    return Sighting(raw, calls, int(us * 1000) * calls, registers, block)


def region(line, inode="a1"):
    return f"__omp_offloading_25_{inode}__Z5solvev_l{line}.kd"


def closure(number):
    return f"void run<solve()::{{lambda(int)#{number}}}>(int)"


def follow(*runs, aliases=()):
    """Each run's names, which must not depend on saving in between or on the order of the rows."""
    namer = KernelNamer("bench", aliases)
    names = [namer.name_run(run) for run in runs]
    saved = None
    for run, expected in zip(runs, names, strict=True):
        restored = KernelNamer("bench", aliases, saved)
        assert restored.name_run(run[::-1]) == expected[::-1]
        saved = restored.save()
    return names


SCHEMES = {
    "clang": lambda index, build: region(100 + 20 * index, f"a{build}"),
    "openacc": lambda index, build: f"solve_{100 + 20 * index}_gpu",
    "nvhpc": lambda index, build: f"nvkernel_solve_F1L{100 + 20 * index}_{2 * index + 2}",
    "cray": lambda index, build: f"solve$m_$ck_L{100 + 20 * index}_{index + 1}",
    "lambda": lambda index, build: closure(index + 1),
    "triton": lambda index, build: f"triton_poi_fused_add_{index}",
}


@pytest.mark.parametrize("scheme", SCHEMES.values(), ids=SCHEMES)
@pytest.mark.parametrize("slowed", [None, "a", "b", "c"])
@pytest.mark.parametrize("after", ["nabc", "anbc", "abcn", "bc", "ac", "ab"])
def test_an_edit_and_a_regression_in_one_run_swap_no_history(scheme, slowed, after):
    times = {"a": 100, "b": 700, "c": 3000, "n": 20}
    first, second = follow(
        [seen(scheme(index, 1), times[kernel]) for index, kernel in enumerate("abc")],
        [
            seen(scheme(i, 2), times[kernel] * (2 if kernel == slowed else 1.01))
            for i, kernel in enumerate(after)
        ],
    )
    before = dict(zip("abc", first, strict=True))
    assert [name if name in first else None for name in second] == [before.get(kernel) for kernel in after]


def test_line_gaps_decide_between_regions_that_time_alike():
    names = follow([seen(region(10)), seen(region(47))], [seen(region(line, "b2")) for line in (10, 25, 62)])
    assert names == [["solve", "solve #2"], ["solve #3", "solve", "solve #2"]]


def test_registers_decide_when_a_region_doubles_to_its_neighbours_time():
    before = [seen(closure(1), 100, registers=32), seen(closure(2), 200, registers=64)]
    after = [
        seen(closure(1), 100, 3, 16),
        seen(closure(2), 200, registers=32),
        seen(closure(3), 200, registers=64),
    ]
    first, second = follow(before, after)
    assert second[1:] == first


def test_one_region_added_and_another_removed():
    names = follow(
        [seen(region(10), 100), seen(region(40), 900)],
        [seen(region(8, "b"), 7, calls=1), seen(region(21, "b"), 100)],
    )
    assert names[1] == ["solve #3", "solve"]


def test_regions_that_trade_places_keep_their_names():
    names = follow(
        [seen(region(10), 100), seen(region(40), 900)],
        [seen(region(10, "b"), 900), seen(region(25, "b"), 100)],
    )
    assert names[1] == ["solve #2", "solve"]


def test_a_lone_region_survives_everything_changing():
    assert follow([seen(region(256), 100, 10, 48, 64)], [seen(region(9, "f"), 900, 3, 128, 256)])[1] == [
        "solve"
    ]


def test_a_region_that_sometimes_runs_keeps_its_name():
    a, b = seen(region(10), 100), seen(region(40), 900)
    assert follow([a, b], [a], [b], [a, b])[1:] == [["solve"], ["solve #2"], ["solve", "solve #2"]]


def test_static_functions_of_two_files_stay_apart():
    names = follow(
        [seen(region(10, "a"), 100), seen(region(10, "b"), 900)],
        [seen(region(10, "d"), 100), seen(region(10, "c"), 900)],
    )
    assert names == [["solve", "solve #2"]] * 2


def test_later_overloads_and_instances_take_nothing_over():
    first = [seen("axpy(float*)"), seen("void k<float>(T1 *)")]
    later = [seen("axpy(double*)"), seen("void k<double>(T1 *)"), seen("axpy(float*)", 300), first[1]]
    assert follow(first, later, [seen("void k<int>(T1 *)")])[1:] == [
        ["axpy(double*)", "k<double>", "axpy", "k<float>"],
        ["k<int>"],
    ]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("axpy(float*)", "axpy(float*, int)"),
        ("square_0d1d2", "square_0d1d2de"),
        ("ncclKernel_SendRecv(int)", "ncclDevKernel_SendRecv(long)"),
        ("void cub::CUB_200200_900_NS::scan<int>(int)", "void cub::CUB_200800_900_NS::scan<int>(int)"),
        ("void k<(int)4, float>(T2 *)", "_Z1kILi4EfEvPT0_.kd"),
    ],
)
def test_history_survives(before, after):
    first, second = follow([seen(before)], [seen(after, 250)])
    assert first == second


def test_two_spellings_in_one_run_are_one_kernel():
    assert follow([seen("_Z1fPf.kd"), seen("f(float*) [clone .kd]")]) == [["f", "f"]]


def test_names_cut_short_stay_apart_and_follow_their_timings():
    cut = "void launch<P…"
    first, second = follow([seen(cut, 150), seen(cut, 100)], [seen(cut, 200), seen(cut, 150)])
    assert len(set(first)) == 2
    assert second == first[::-1]


def test_aliases_match_raw_and_shown_names_of_their_benchmark():
    aliases = [
        Alias(kernel="wrong", match="*", benchmark="other"),
        Alias(kernel="flux", match=["FluxWrapper", "*parallel_for<Flux,*"], benchmark="ben*"),
    ]
    runs = [seen("FluxWrapper(int)"), seen("smooth()")], [seen("void parallel_for<Flux, F>(T2)")]
    assert follow(*runs, aliases=aliases) == [["flux", "smooth"], ["flux"]]


def test_saved_state_stops_growing():
    namer = KernelNamer("bench", [])
    sizes = []
    for run in range(1300):
        namer.name_run([seen(region(100 + run % 7, f"{run:04x}")), seen(f"jit_{run:04}x")])
        if run in (1099, 1299):
            sizes.append(len(namer.save()))
    assert sizes[1] < sizes[0] * 1.02


RAW = [
    region(10),
    region(20),
    region(20, "b"),
    region(31),
    closure(1),
    closure(2),
    "f(int)",
    "f(long)",
    "cut…",
]
RUN = st.lists(
    st.builds(seen, st.sampled_from(RAW), st.sampled_from([0, 10, 20, 500]), st.integers(0, 2)),
    unique_by=lambda kernel: kernel[:3] if kernel.raw_name == "cut…" else kernel.raw_name,
)


@given(st.lists(RUN, max_size=6))
def test_any_history_keeps_a_runs_kernels_apart(runs):
    repeated = [
        [kernel._replace(total_ns=kernel.total_ns * n) for kernel in run] for run in runs for n in (1, 3)
    ]
    assert all(len(set(names)) == len(names) for names in follow(*repeated))

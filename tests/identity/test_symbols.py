import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelwatch.ingest.identity import KernelNamer, Sighting, short_name, symbol_key
from kernelwatch.ingest.patterns import matches

FUEL = "__omp_offloading_25_7c638f81__ZN6openmc32process_calculate_xs_events_fuelEv_l256"
KOKKOS = "void Kokkos::Impl::{0}_parallel_launch_global<Kokkos::Impl::ParallelFor<{1}, {2}, Kokkos::{3}>>(T1)"


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        (FUEL + ".kd", "openmc::process_calculate_xs_events_fuel"),
        ("__omp_offloading_34_8975356_solve_l2_l8_1", "solve_l2"),
        ("__omp_offloading_32_6b6b__QQmain_l18.kd", "main"),
        ("__omp_offloading_30_57b9f__QMnorm_modPnorm_l23", "norm_mod::norm"),
        ("__omp_offloading_30_40e0070__ZN5Field6put_toEd_l21_cce$noloop$form.kd", "Field::put_to"),
        ("s_driver$m_kernel_$ck_L20_1_cce$noloop$form", "m_kernel::s_driver"),
        ("nvkernel_solve_F1L204_2", "solve"),
        ("nvkernel__Z5solvePd_F1L204_2", "solve"),
        ("main_53_gpu", "main"),
        ("main_53_gpu__red", "main (reduction)"),
        ("main$_omp_fn$0", "main"),
        ("triton_poi_fused_add_cos_sin_0", "triton_poi_fused_add_cos_sin"),
        ("square_kernel_0d1d234", "square_kernel"),
        ("step_FILE_Atmos_jl_src_a_jl_L1013", "step"),
        ("smooth(double *, int, int)", "smooth"),
        ("void triad<double>(T1 *, const T1 *, unsigned long)", "triad<double>"),
        ("void <unnamed>::scan<(int)64, (bool)1>(int)", "scan<64, true>"),
        ("std::enable_if<!(T2), void>::type blas::gemv<float, false>(int)", "blas::gemv<float, false>"),
        ("void parallel_for<ReconstructFluxX, main::[lambda() (instance 3)]>(T2, int)", "ReconstructFluxX"),
        (
            KOKKOS.format("cuda", "md::f(int)::[lambda(int) (instance 2)]", "Kokkos::RangePolicy<>", "Cuda"),
            "md::f #2",
        ),
        (
            KOKKOS.format("hip", "Pair<Kokkos::HIP>", "Kokkos::RangePolicy<Kokkos::HIP, Tag<1> >", "HIP"),
            "Pair [Tag<1>]",
        ),
        (
            KOKKOS.format("cuda", "Pair<Kokkos::Cuda>", "Kokkos::RangePolicy<Tag<(int)1>>", "Cuda"),
            "Pair [Tag<1>]",
        ),
        (
            "void RAJA::policy::hip::impl::forall<RAJA::exec<256ul>, Id*, daxpy(int)::{lambda(int)#1}>(int)",
            "daxpy",
        ),
        ("_ZTSN4sycl3_V16detail19__pf_kernel_wrapperI4FluxEE", "Flux"),
        ("void __acpp_sscp_kernel<hipsycl::glue::basic_parallel_for<flux()::'lambda'(int), 1>>(int)", "flux"),
        ("void rocrand_impl::system::detail::kernel_wrapper<&(init(dim3, int)), Config>(int)", "init"),
        ("Halo exchange: pack", "Halo exchange: pack"),
    ],
)
def test_shown_name(raw, shown):
    assert short_name(raw) == shown


SPELLINGS = [
    [FUEL, FUEL + ".kd", FUEL + " (.kd)", FUEL.replace("25_7c638f81", "fd00_1")],
    [FUEL.replace("l256", "l257")],
    [
        "_Z1fPKfi.kd",
        "f(float const*, int) [clone .kd]",
        "f(float const*, int) (.kd)",
        "f(const float *, int)",
    ],
    ["f(double const*, int)"],
    ["_Z1kILj4ELb1EKfEvPT1_", "void k<(unsigned int)4, (bool)1, const float>(T3 *)"],
    ["void k<4, true, float const>(float const*)"],
    [
        "void (anonymous namespace)::k<g<int>(int)::{lambda(long)#2}>(int) [clone .kd]",
        "void (anonymous namespace)::k<void g<int>(int)::'lambda0'(long)>(int) (.kd)",
        "void <unnamed>::k<void g<int>(T1)::[lambda(long) (instance 2)]>(int)",
    ],
    ["void (anonymous namespace)::k<g<int>(int)::{lambda(long)#1}>(int)"],
    ["void w<&(void f<int>(int))>(int)", "void w<&f<int>>(int)"],
]


def test_one_key_for_each_kernel_however_it_is_spelt():
    keys = [{symbol_key(spelling) for spelling in spellings} for spellings in SPELLINGS]
    assert [len(group) for group in keys] == [1] * len(SPELLINGS)
    assert len(set().union(*keys)) == len(SPELLINGS)


def assert_usable(raw_names):
    names = KernelNamer("b", []).name_run([Sighting(raw, 1, 1, None, None) for raw in raw_names])
    for raw, name in zip(raw_names, names, strict=True):
        assert 0 < len(name) < 90
        assert name.isprintable()
        assert isinstance(symbol_key(raw), str)


PIECES = [
    *"<>(),&* #$_…\0",
    "::",
    "const",
    "void ",
    "f",
    "1",
    "{lambda(",
    ")#2}",
    "'lambda'",
    "operator",
    "_Z",
]
PIECES += [
    "Kokkos",
    "RAJA",
    "cuda_parallel_launch_x",
    "ParallelFor",
    "__omp_offloading_1_2_",
    "_l3",
    ".kd",
    "#²",
]


@given(st.lists(st.text() | st.lists(st.sampled_from(PIECES), max_size=25).map("".join), max_size=6))
def test_any_text_gets_a_name(raw_names):
    assert_usable(raw_names)


@pytest.mark.parametrize(
    ("head", "piece", "tail"),
    [
        ("", "a<", ">"),
        ("f", "(", ")"),
        ("f", "::a()", ""),
        ("_Z1f", "P", ""),
        ("_Z1f", "I1a", "E"),
        ("nvkernel_", "_", ""),
        ("__omp_offloading_1_2_", "_l1", ""),
        ("triton_poi_fused", "_1", "x"),
        ("f", "_1_gpu(", ""),
        ("f", "_FILE_", ""),
        ("f<", "9", ""),
    ],
)
def test_long_and_deep_names_get_a_name(head, piece, tail):
    assert_usable([head + piece * (size // len(piece)) + tail * (size // 8) for size in (60, 9000, 80_000)])


def test_only_star_and_question_mark_are_special():
    assert matches("k<*>(int[4]) #?", "k<a.b>(int[4]) #2")
    assert not matches("k[ab]", "ka")
    assert not matches("fuel", "nonfuel")
    assert not matches("*a" * 30 + "b", "a" * 5000)


def test_configuration_can_be_loaded_without_polars():
    code = (
        "import sys, kernelwatch.ingest.identity, kernelwatch.ingest.figures; print('polars' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"

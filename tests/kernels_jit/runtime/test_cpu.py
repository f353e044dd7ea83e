"""Which of a wheel's targets a CPU gets."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernels_jit.runtime.cpu import _ARM, _V3, _V4, _X86, fitting_target
from kernels_jit.simd.target import registers_of

ALL = [*_V4.split(","), "+avxvnni", "+avx512vnni"]


@pytest.mark.parametrize(
    ("features", "expected"),
    [
        (f"{_V3},+sha,+adx", "x86-64-v3"),
        (f"{_V3},+avxvnni", "x86-64-v3-vnni"),
        (_V4, "x86-64-v4"),
        (f"{_V4},+avx512vnni", "x86-64-v4-vnni"),
        (f"{_V4},+avx512vnni,+avxvnni", "x86-64-v4-vnni"),
        (_V3.replace("+avx2", "-avx2"), None),
        (f"{_V3},+avx512f,+avx512cd", None),  # a Xeon Phi runs x86-64-v3, but packs its rows wider
        ("", None),
    ],
)
def test_known_cpus(features, expected):
    target = fitting_target(features, _X86)
    assert (target and target.name) == expected


def test_every_arm_has_the_baseline():
    assert fitting_target("", _ARM) == fitting_target("+neon,+sve", _ARM) == _ARM[0]


@given(st.sets(st.sampled_from(ALL), max_size=3))
def test_a_target_has_no_instruction_that_the_cpu_lacks_and_the_same_registers(lacking):
    features = ",".join(set(ALL) - lacking)
    if target := fitting_target(features, _X86):
        assert not lacking & set(target.features.split(","))
        assert registers_of("x86_64", target.features) == registers_of("x86_64", features)
    else:
        assert lacking - {"+avxvnni", "+avx512vnni"}

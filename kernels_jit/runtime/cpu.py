"""The CPU that code is compiled for, and the targets whose machine code a wheel can carry."""

import platform
from typing import NamedTuple

import numba
from numba.core.codegen import get_host_cpu_features

_given = get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
FEATURES = ",".join(feature for feature in _given.split(",") if feature.startswith("+"))

# LLVM's names for what the levels of the x86-64 psABI add to SSE2.
_V2 = "+cx16,+sahf,+popcnt,+sse3,+sse4.1,+sse4.2,+ssse3"
_V3 = f"{_V2},+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe,+xsave"
_V4 = f"{_V3},+avx512f,+avx512bw,+avx512cd,+avx512dq,+avx512vl"


class Target(NamedTuple):
    """`cpu` and `features` are values for NUMBA_CPU_NAME and NUMBA_CPU_FEATURES."""

    name: str
    cpu: str
    features: str


_X86 = [
    Target("x86-64-v3", "x86-64-v3", _V3),
    Target("x86-64-v3-vnni", "x86-64-v3", f"{_V3},+avxvnni"),
    Target("x86-64-v4", "x86-64-v4", _V4),
    Target("x86-64-v4-vnni", "x86-64-v4", f"{_V4},+avx512vnni"),
]
_ARM = [Target("armv8-a", "generic", "+neon,+fp-armv8")]
TARGETS = {"x86_64": _X86, "amd64": _X86, "aarch64": _ARM, "arm64": _ARM}.get(platform.machine().lower(), [])


def _shaping(features: set[str]) -> set[str]:
    """The features that shape the kernels' data, in simd/target.py. Code for other shapes would misread it."""
    return features & ({"+avx512f", "+avx512vnni"} if "+avx512f" in features else {"+avx", "+avxvnni"})


def fitting_target(features: str, targets: list[Target] = TARGETS) -> Target | None:
    """The target whose every instruction a CPU with these features has, and whose data has that CPU's shapes."""
    present = set(features.split(","))
    for target in targets:
        needed = set(target.features.split(","))
        # Every 64-bit Arm has its baseline, and LLVM lists no features on some systems.
        if (needed <= present or target in _ARM) and _shaping(needed) == _shaping(present):
            return target
    return None

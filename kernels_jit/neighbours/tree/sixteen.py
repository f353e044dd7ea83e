"""Vectors of sixteen float64 on every CPU: a split's sample, and the list of few."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from kernels_jit.simd.vector import OCTET, Vector


@intrinsic
def sixteen_zeros(_: Any) -> Any:
    vector = Vector(types.float64, 2 * OCTET)
    return vector(), lambda context, *_: context.get_value_type(vector)(None)

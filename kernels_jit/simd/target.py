"""Vector and tile shapes, all derived from the CPU that Numba compiles for."""

from typing import NamedTuple

import numpy as np
from llvmlite import binding
from numpy.typing import DTypeLike

from kernels_jit.runtime.cpu import FEATURES

# Six rows need the fewest loads for each multiply-add that still fit 16 or 32 registers.
TILE_ROWS = 6


class Registers(NamedTuple):
    """A CPU's vector registers."""

    number: int
    size: int

    @property
    def vector_bytes(self) -> int:
        """The widest vector that leaves room for a tile's sums, one operand and two temporaries."""
        return (self.number - 2) // (TILE_ROWS + 1) * self.size


def registers_of(triple: str, features: str) -> Registers:
    """The registers of an LLVM target."""
    enabled = set(features.split(","))
    if "+avx512f" in enabled:
        return Registers(32, 64)
    if "+avx" in enabled:
        return Registers(16, 32)
    return Registers(32 if triple.startswith(("aarch64", "arm64")) else 16, 16)


# `runtime/cpu.py` must know every feature that is read here.
_registers = registers_of(binding.get_process_triple(), FEATURES)
REGISTER_COUNT, REGISTER_BYTES = _registers
VECTOR_BYTES = _registers.vector_bytes
# Whether one instruction adds four products of bytes, or two of 16-bit integers, to each word of a register.
HAS_VNNI = {64: "+avx512vnni", 32: "+avxvnni"}.get(REGISTER_BYTES) in FEATURES.split(",")
# The panels that a single row is multiplied with at once: eight registers of sums hide a multiply-add's latency.
ROW_PANELS = 8 * _registers.size // VECTOR_BYTES

# The rows that are multiplied with one panel while it is in the first-level cache. Their results take up to 12 kB.
STRIP_ROWS = min(16, 12 * 1024 // (TILE_ROWS * VECTOR_BYTES)) * TILE_ROWS
# The operands that a task keeps in the second-level cache: half of the smallest in common use.
RESIDENT_BYTES = 128 * 1024
CACHE_LINE_BYTES = 64


def lanes_of(dtype: DTypeLike) -> int:
    """The numbers in one full-width vector."""
    return VECTOR_BYTES // np.dtype(dtype).itemsize


def padded_length(count: int) -> int:
    """The count, rounded up to a whole number of vectors of either precision."""
    lanes = lanes_of(np.float32)
    return -(-count // lanes) * lanes

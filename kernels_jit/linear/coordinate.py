"""What coordinate descent on a Gram matrix and on columns share: one coordinate's step, and vector loops."""

from kernels_jit.rows import Array
from kernels_jit.runtime import jit
from kernels_jit.simd.memory import load, store
from kernels_jit.simd.vector import OCTET, fma, lane_sum, octet_zero


@jit("inline")
def best_value(old: float, slope: float, curvature: float, l1: float, positive: bool) -> float:
    """The w that minimises slope × (w − old) + ½ curvature × (w − old)² + l1 × |w|."""
    pull = curvature * old - slope
    if pull <= l1 and (positive or pull >= -l1):
        return 0.0
    return old - (slope + (l1 if pull > 0 else -l1)) / curvature if curvature > 0 else old


@jit("inline")
def gain_of(old: float, new: float, slope: float, curvature: float, l1: float) -> float:
    """By how much that function falls from `old` to `new`."""
    return max(0.0, l1 * (abs(old) - abs(new)) - (new - old) * (slope + curvature / 2 * (new - old)))


@jit("block")
def dot(x: Array, z: Array) -> float:
    """x · z, where z is at least as long."""
    zero = sums = octet_zero()
    body = len(x) - len(x) % OCTET
    for k in range(0, body, OCTET):
        sums = fma(load(zero, x, k), load(zero, z, k), sums)
    total = lane_sum(sums)
    for k in range(body, len(x)):
        total += x[k] * z[k]
    return total


@jit("block")
def add_multiple(x: Array, factor: float, out: Array) -> None:
    """out += factor × x, where `out` is at least as long."""
    zero, body = octet_zero(), len(x) - len(x) % OCTET
    for k in range(0, body, OCTET):
        store(out, k, fma(load(zero, x, k), factor, load(zero, out, k)))
    for k in range(body, len(x)):
        out[k] += factor * x[k]

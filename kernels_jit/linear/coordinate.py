"""One coordinate's step, for descent on a Gram matrix and on columns."""

from kernels_jit.runtime import jit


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

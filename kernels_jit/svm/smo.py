"""Sequential minimal optimisation (SMO) with second-order selection of pairs, as in LIBSVM.

It maximises target·β − ½ βᵀKβ with low ≤ β ≤ high and Σβ fixed; in LIBSVM's terms β = yα. The gradient is that of
this maximised objective, target − Kβ, which is LIBSVM's −y∇f. Let m be its maximum over the variables that can move
up, and M its minimum over those that can move down. SMO stops when the KKT violation, m − M, is small enough.
"""

import math
from typing import Any, NamedTuple

from kernels_jit.rows import Array
from kernels_jit.runtime import jit
from kernels_jit.simd.lanes import Lanes
from kernels_jit.simd.memory import load, prefetch, store
from kernels_jit.simd.target import CACHE_LINE_BYTES
from kernels_jit.simd.vector import (
    absolute,
    fma,
    if_above,
    if_equal,
    lane_max,
    lane_min,
    lane_numbers,
    lanewise,
    maximum,
    panel_lanes,
    spread,
    wide_zero,
)

NO_ROW = -1
STEP_OVERHEAD = 200  # a step's fixed cost, in variables
_RELAXATION = 1.3  # it saves about a seventh of the steps, but a small problem would miss its exact optimum
_ROUNDING = 1e-14
_LEAST_CURVATURE = 1e-12  # LIBSVM's τ, relative to the diagonal: it stands in where K is not positive definite


class Subproblem(NamedTuple):
    """β and its bounds in float64; the rest in K's precision, padded to a whole number of wide vectors.

    A barrier is zero where a variable can move that way, and infinite where it cannot.
    """

    beta: Array
    low: Array
    high: Array
    gradient: Array
    diagonal: Array
    up_barrier: Array
    down_barrier: Array


@lanewise
def _rough_inverse(x: Lanes) -> Lanes:
    """1 / x within an eighth, by negating the exponent's bits: enough to rank pairs, and no division."""
    return x.from_bits(x.builder.sub(x.integers(2 * (x.info.maxexp - 1) << x.info.nmant), x.bits()))


@jit("inline")
def _set_barriers(sub: Subproblem, i: int) -> None:
    sub.up_barrier[i] = 0 if sub.beta[i] < sub.high[i] else math.inf
    sub.down_barrier[i] = 0 if sub.beta[i] > sub.low[i] else math.inf


@jit("block")
def prepare(sub: Subproblem) -> None:
    """Fill in the barriers and the padding."""
    for i in range(len(sub.beta)):
        _set_barriers(sub, i)
    for i in range(len(sub.beta), len(sub.gradient)):
        sub.gradient[i], sub.diagonal[i], sub.up_barrier[i], sub.down_barrier[i] = 0, 0, math.inf, math.inf


@jit("inline")
def _first_best(best: Any, places: Any) -> tuple[float, int]:
    """The greatest lane and its place. Ties go to the first place, so vector width does not matter."""
    value = lane_max(best)
    return value, int(lane_min(if_equal(best, value, places, math.inf)))


@jit("inline")
def _update_and_select(sub: Subproblem, row_i: Array, up: float, row_j: Array, down: float) -> tuple[float, int]:
    """gradient −= up × row_i − down × row_j. Returns m and its variable, the first of the next pair."""
    zero, lanes = wide_zero(sub.gradient), panel_lanes(sub.gradient)
    best, places, here = spread(zero, -math.inf), zero, lane_numbers(zero)
    for at in range(0, len(sub.gradient), lanes):
        gradient = fma(load(zero, row_i, at), -up, load(zero, sub.gradient, at))
        gradient = fma(load(zero, row_j, at), down, gradient)
        store(sub.gradient, at, gradient)
        gradient = gradient - load(zero, sub.up_barrier, at)
        places, best, here = if_above(gradient, best, here, places), maximum(best, gradient), here + lanes
    return _first_best(best, places)


@jit("inline")
def _select_second(sub: Subproblem, max_up: float, row: Array, own: float, least: float) -> tuple[float, int]:
    """The KKT violation, and the j with the greatest predicted gain, (m − gradient[j])² / curvature.

    The pair's first variable has this kernel row, and the diagonal entry `own`.
    """
    zero, lanes = wide_zero(sub.gradient), panel_lanes(sub.gradient)
    worst = best = places = zero
    here = lane_numbers(zero)
    for at in range(0, len(sub.gradient), lanes):
        violations = spread(zero, max_up) - load(zero, sub.gradient, at) - load(zero, sub.down_barrier, at)
        curvatures = maximum(fma(load(zero, row, at), -2, load(zero, sub.diagonal, at) + own), least)
        gains = violations * _rough_inverse(curvatures) * absolute(violations)
        places, best, here = if_above(gains, best, here, places), maximum(best, gains), here + lanes
        worst = maximum(worst, violations)
    gain, j = _first_best(best, places)
    return lane_max(worst) if gain > 0 else 0, j


@jit("inline")
def _fetch(row: Array) -> None:
    for at in range(0, len(row), CACHE_LINE_BYTES // row.itemsize):
        prefetch(row, at)


@jit("block")
def smo_steps(sub: Subproblem, K: Array, slots: Array, goal: float, most: int, is_large: bool) -> tuple[int, int]:
    """Step until the KKT violation is at most `goal`, `most` steps are made, or rounding allows no step.

    Variable i has its row in K[slots[i]]. Returns the steps made, and the variable whose row it needs to go
    on, or NO_ROW. A large problem has its rows prefetched, and its steps over-relaxed.
    """
    beta, low, high, gradient, diagonal, _, _ = sub
    tiny = 1e-30 if gradient.itemsize == 4 else 1e-150
    relaxation = _RELAXATION if is_large else 1.0
    max_up, i = _update_and_select(sub, diagonal, 0.0, diagonal, 0.0)
    for made in range(most):
        if max_up == -math.inf:
            return made, NO_ROW
        if slots[i] == NO_ROW:
            return made, i
        row, least = K[slots[i]], _LEAST_CURVATURE * abs(diagonal[i]) + tiny
        if is_large:
            _fetch(row)
        violation, j = _select_second(sub, max_up, row, diagonal[i], least)
        if not violation > goal:
            return made, NO_ROW
        if slots[j] == NO_ROW:
            return made, j
        if is_large:
            _fetch(K[slots[j]])
        room_up, room_down = high[i] - beta[i], beta[j] - low[j]
        newton_step = (max_up - gradient[j]) / max(diagonal[i] + diagonal[j] - 2 * row[j], least)
        step = min(relaxation * newton_step, room_up, room_down)
        # A variable a rounding away from its bound would count as free, and so set the intercept.
        rounded_up = step + _ROUNDING * (abs(beta[i]) + abs(beta[j]) + step)
        new_i = high[i] if rounded_up >= room_up else beta[i] + step
        new_j = low[j] if rounded_up >= room_down else beta[j] - step
        up, down = new_i - beta[i], beta[j] - new_j
        if not (up > 0 or down > 0):
            return made, NO_ROW
        beta[i], beta[j] = new_i, new_j
        _set_barriers(sub, i)
        _set_barriers(sub, j)
        max_up, i = _update_and_select(sub, row, up, K[slots[j]], down)
    return most, NO_ROW

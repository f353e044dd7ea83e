"""Second-order SMO on a block of variables whose kernel rows are at hand.

It maximises target·β − ½ βᵀKβ with low ≤ β ≤ high and Σβ fixed. The slope is target − Kβ. The optimality
gap is the greatest slope of a variable that can rise, less the least slope of one that can fall.
"""

import math
from typing import Any, NamedTuple

from kernels_jit.rows import Array
from kernels_jit.runtime import jit
from kernels_jit.simd.memory import load, store
from kernels_jit.simd.vector import (
    fma,
    if_above,
    if_equal,
    lane_max,
    lane_min,
    lane_numbers,
    maximum,
    panel_lanes,
    spread,
    wide_zero,
)

NO_ROW = -1
_LEAST_CURVATURE = 1e-12  # relative to the diagonal; it stands in where K is not positive definite


class Duals(NamedTuple):
    """Float64 arrays of one length, a whole number of wide vectors. Padding has low = β = high."""

    beta: Array
    slope: Array
    low: Array
    high: Array


@jit("inline")
def _first_best(best: Any, places: Any) -> tuple[float, int]:
    """The greatest lane and its place. Ties go to the first place, so vector width does not matter."""
    value = lane_max(best)
    return value, int(lane_min(if_equal(best, value, places, math.inf)))


@jit("inline")
def _shift_and_scan(duals: Duals, rising: Array, rise: float, falling: Array, fall: float) -> tuple[float, int]:
    """slope −= rise × rising − fall × falling; then the steepest variable that can rise."""
    zero, lanes = wide_zero(duals.slope), panel_lanes(duals.slope)
    best, places, here = spread(zero, -math.inf), zero, lane_numbers(zero)
    for at in range(0, len(duals.slope), lanes):
        slope = fma(load(zero, falling, at), fall, fma(load(zero, rising, at), -rise, load(zero, duals.slope, at)))
        store(duals.slope, at, slope)
        slope = if_above(load(zero, duals.high, at), load(zero, duals.beta, at), slope, -math.inf)
        places, best, here = if_above(slope, best, here, places), maximum(best, slope), here + lanes
    return _first_best(best, places)


@jit("inline")
def _best_partner(duals: Duals, top: float, row: Array, diagonal: Array, own: float, least: float) -> tuple[float, int]:
    """The gap, and the variable whose fall gains most against the rise of the one with this row."""
    zero, lanes = wide_zero(duals.slope), panel_lanes(duals.slope)
    widest = best = places = zero
    here = lane_numbers(zero)
    for at in range(0, len(duals.slope), lanes):
        gaps = maximum(spread(zero, top) - load(zero, duals.slope, at), 0)
        gaps = if_above(load(zero, duals.beta, at), load(zero, duals.low, at), gaps, 0)
        gains = gaps * gaps / maximum(fma(load(zero, row, at), -2, load(zero, diagonal, at) + own), least)
        places, best, here = if_above(gains, best, here, places), maximum(best, gains), here + lanes
        widest = maximum(widest, gaps)
    return lane_max(widest), _first_best(best, places)[1]


@jit("block")
def pair_steps(duals: Duals, K: Array, slots: Array, diagonal: Array, goal: float, most: int) -> tuple[int, int]:
    """Step until the gap is at most `goal`, `most` steps are made, or rounding allows no step.

    Variable i has its row in K[slots[i]]. Returns the steps made, and the variable whose row it needs to go
    on, or NO_ROW.
    """
    beta, slope, low, high = duals
    top, i = _shift_and_scan(duals, diagonal, 0.0, diagonal, 0.0)
    for made in range(most):
        if top == -math.inf:
            return made, NO_ROW
        if slots[i] == NO_ROW:
            return made, i
        row, least = K[slots[i]], _LEAST_CURVATURE * abs(diagonal[i]) + 1e-150
        gap, j = _best_partner(duals, top, row, diagonal, diagonal[i], least)
        if not gap > goal:
            return made, NO_ROW
        if slots[j] == NO_ROW:
            return made, j
        room_up, room_down = high[i] - beta[i], beta[j] - low[j]
        step = min((top - slope[j]) / max(diagonal[i] + diagonal[j] - 2 * row[j], least), room_up, room_down)
        # A bound is met exactly, or the variable would count as free.
        risen = high[i] if step == room_up else min(beta[i] + step, high[i])
        fallen = low[j] if step == room_down else max(beta[j] - step, low[j])
        rise, fall = risen - beta[i], beta[j] - fallen
        if not (rise > 0 or fall > 0):
            return made, NO_ROW
        beta[i], beta[j] = risen, fallen
        top, i = _shift_and_scan(duals, row, rise, K[slots[j]], fall)
    return most, NO_ROW

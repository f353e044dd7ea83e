"""Choosing a block of a large dual problem, and improving it.

Here the objective also has a term −kink × Σ|β|, which is regression's ε. A block holds each variable to
one side of zero, where that term is linear.
"""

import math
from typing import NamedTuple

import numpy as np

from kernels_jit.heap import replace_top
from kernels_jit.rows import Array
from kernels_jit.runtime import jit
from kernels_jit.simd.memory import load, store
from kernels_jit.simd.vector import (
    bits_not_above,
    if_above,
    lane_min,
    lane_sum,
    lowest_bit,
    minimum,
    panel_lanes,
    spread,
    wide_zero,
)
from kernels_jit.smo.steps import Duals, pair_steps


class Survey(NamedTuple):
    """Each variable's loss for a unit rise and a unit fall; infinite where a bound forbids the move.

    A pair violates optimality where the one's rise and the other's fall sum to less than zero.
    """

    rise: Array
    fall: Array


@jit("serial")
def take_survey(duals: Duals, kink: float, survey: Survey) -> tuple[float, float, int]:
    """Fill the survey. Returns the least of each loss, and how many variables are in a violating pair."""
    zero, offsets = wide_zero(duals.slope), range(0, len(duals.slope), panel_lanes(duals.slope))
    rises = falls = spread(zero, math.inf)
    for at in offsets:
        beta, slope = load(zero, duals.beta, at), load(zero, duals.slope, at)
        rise = if_above(load(zero, duals.high, at), beta, if_above(zero, beta, -kink, kink) - slope, math.inf)
        fall = if_above(beta, load(zero, duals.low, at), if_above(beta, zero, -kink, kink) + slope, math.inf)
        store(survey.rise, at, rise)
        store(survey.fall, at, fall)
        rises, falls = minimum(rises, rise), minimum(falls, fall)
    least_rise, least_fall, violators = lane_min(rises), lane_min(falls), zero
    for at in offsets:
        best = minimum(load(zero, survey.rise, at) + least_fall, load(zero, survey.fall, at) + least_rise)
        violators = violators + if_above(zero, best, 1, 0)
    return least_rise, least_fall, int(lane_sum(violators))


@jit("block")
def _take_least(losses: Array, survey: Survey, limit: float, keys: Array, items: Array) -> int:
    """Put the variables with the least losses under the limit into `items`, and strike them off the survey."""
    zero, taken = wide_zero(losses), 0
    keys[:], items[:] = limit, -1
    for at in range(0, len(losses), panel_lanes(losses)):
        passed = bits_not_above(load(zero, losses, at), keys[0])
        while passed:
            variable = at + lowest_bit(passed)
            passed &= passed - np.uint64(1)
            if losses[variable] < keys[0]:
                replace_top(keys, items, losses[variable], variable)
    for variable in items:
        if variable >= 0:
            survey.rise[variable] = survey.fall[variable] = math.inf
            items[taken] = variable
            taken += 1
    return taken


@jit("serial")
def choose_block(survey: Survey, least_rise: float, least_fall: float, last: Array, fresh: int, block: Array) -> int:
    """Fill `block` with up to `fresh` of the worst violators, and free variables of the `last` block.

    Keeping free variables stops two blocks from undoing each other. Returns the block's size; spoils the survey.
    """
    size, keys = 0, np.empty(fresh // 2)
    for variable in last:
        if size < len(block) - fresh and survey.rise[variable] < math.inf and survey.fall[variable] < math.inf:
            survey.rise[variable] = survey.fall[variable] = math.inf
            block[size] = variable
            size += 1
    size += _take_least(survey.rise, survey, -least_fall, keys, block[size : size + len(keys)])
    return size + _take_least(survey.fall, survey, -least_rise, keys, block[size : size + len(keys)])


@jit("serial")
def improve_block(
    duals: Duals, kink: float, level: float, block: Array, K: Array, goal: float, most: int, change: Array
) -> int:
    """Run SMO on the block, whose kernel matrix is K, with finite padding to a whole number of vectors.

    A variable at the kink takes the positive side if its slope is above `level`, the middle of the gap.
    It updates β, writes each variable's `change` and returns its steps. The slopes are left to the caller.
    """
    room = np.zeros((5, K.shape[1]))
    local, diagonal, slots = (
        Duals(room[0], room[1], room[2], room[3]),
        room[4],
        np.empty(len(block), np.int64),
    )
    for t, variable in enumerate(block):
        beta, slope = duals.beta[variable], duals.slope[variable]
        low, high = duals.low[variable], duals.high[variable]
        if kink and (beta if beta else slope - level) > 0:
            slope, low = slope - kink, 0.0
        elif kink:
            slope, high = slope + kink, 0.0
        local.beta[t], local.slope[t], local.low[t], local.high[t] = beta, slope, low, high
        diagonal[t], slots[t] = K[t, t], t
    steps, _ = pair_steps(local, K, slots, diagonal, goal, most)
    for t, variable in enumerate(block):
        change[t] = local.beta[t] - duals.beta[variable]
        duals.beta[variable] = local.beta[t]
    return steps

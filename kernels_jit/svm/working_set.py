"""Choosing a working set of a large dual problem, and running SMO on it. smo.py defines the terms.

Here the objective also has regression's term −ε Σ|β|, which `gradient` leaves out. Within a working set each
variable keeps to one side of zero, where that term is linear.
"""

import math
from typing import NamedTuple

import numpy as np

from kernels_jit.heap import replace_top
from kernels_jit.rows import Array
from kernels_jit.runtime import claimed, jit
from kernels_jit.simd.memory import load, store
from kernels_jit.simd.vector import (
    bits_not_above,
    if_above,
    if_equal,
    lane_min,
    lane_sum,
    lowest_bit,
    minimum,
    panel_lanes,
    spread,
    wide_zero,
)
from kernels_jit.svm.smo import Subproblem, prepare, smo_steps

_LARGE = 400  # variables, whose kernel matrix outgrows the second-level cache
_TASK_VARIABLES, _VARIABLE_COST = 1024, 100
_COUNTED = 4096


class DualVariables(NamedTuple):
    """Float64 arrays of one length. Kernels need a whole number of wide vectors, padded with low = β = high."""

    beta: Array
    gradient: Array
    low: Array
    high: Array


class MoveCosts(NamedTuple):
    """The objective's negated directional derivatives: what it loses as each variable moves up, or down.

    A cost is infinite where a bound forbids the move. A pair violates the KKT conditions if the one's `up` and the
    other's `down` sum to less than zero. A variable is free if its own two costs sum to zero.
    """

    up: Array
    down: Array


@jit("parallel")
def _fill_costs(queue: Array, worker: int, duals: DualVariables, epsilon: float, costs: MoveCosts, out: Array) -> None:
    """out[task] gets the least cost of each kind, and the number of free variables."""
    zero, lanes = wide_zero(duals.gradient), panel_lanes(duals.gradient)
    for task in claimed(queue):
        least_up = least_down = spread(zero, math.inf)
        free = zero
        for at in range(task * _TASK_VARIABLES, min((task + 1) * _TASK_VARIABLES, len(duals.gradient)), lanes):
            beta, gradient = load(zero, duals.beta, at), load(zero, duals.gradient, at)
            low, high = load(zero, duals.low, at), load(zero, duals.high, at)
            up = if_above(high, beta, if_above(zero, beta, -epsilon, epsilon) - gradient, math.inf)
            down = if_above(beta, low, if_above(beta, zero, -epsilon, epsilon) + gradient, math.inf)
            store(costs.up, at, up)
            store(costs.down, at, down)
            least_up, least_down = minimum(least_up, up), minimum(least_down, down)
            free = free + if_equal(up + down, 0, 1, 0)
        out[task, 0], out[task, 1], out[task, 2] = lane_min(least_up), lane_min(least_down), lane_sum(free)


@jit("quick")
def _summary(found: Array, up: Array, down: Array) -> tuple[float, float, int, int]:
    max_up, min_down, free = -math.inf, math.inf, 0.0
    for task in range(len(found)):
        max_up, min_down, free = max(max_up, -found[task, 0]), min(min_down, found[task, 1]), free + found[task, 2]
    zero = violators = wide_zero(up)
    counted = min(len(up), _COUNTED)
    for at in range(0, counted, panel_lanes(up)):
        slack = minimum(load(zero, up, at) + min_down, load(zero, down, at) - max_up)
        violators = violators + if_above(zero, slack, 1, 0)
    return max_up, min_down, int(lane_sum(violators) * len(up) / max(counted, 1)), int(free)


def check_kkt(duals: DualVariables, epsilon: float, costs: MoveCosts) -> tuple[float, float, int, int]:
    """Fill in the costs. Returns m and M, and the numbers of violating and of free variables.

    Large problems are shuffled, so the violators among their first variables stand for all.
    """
    found = np.empty((-(-len(costs.up) // _TASK_VARIABLES), 3))
    _fill_costs.run(len(found), len(costs.up) * _VARIABLE_COST, duals, epsilon, costs, found)
    return _summary(found, *costs)


class Quota(NamedTuple):
    """How many variables of each kind a working set may have."""

    worst: int  # violators in each direction
    free: int
    others: int  # violators at a bound, whichever come first


@jit("block")
def _mark_least(costs: Array, limit: float, keys: Array, items: Array, marks: Array) -> None:
    """Mark the variables with the least costs under the limit, as many as `items` holds."""
    zero = wide_zero(costs)
    keys[:], items[:] = limit, -1
    for at in range(0, len(costs), panel_lanes(costs)):
        passed = bits_not_above(load(zero, costs, at), keys[0])
        while passed:
            variable = at + lowest_bit(passed)
            passed &= passed - np.uint64(1)
            if costs[variable] < keys[0]:
                replace_top(keys, items, costs[variable], variable)
    for variable in items:
        if variable >= 0:
            marks[variable] = True


@jit("inline")
def _mark_lanes(lanes: np.uint64, at: int, quota: int, marks: Array) -> int:
    """Mark the variables of a vector whose bits are set, up to the quota. Returns what is left of that."""
    while lanes and quota:
        marks[at + lowest_bit(lanes)] = True
        lanes, quota = lanes & (lanes - np.uint64(1)), quota - 1
    return quota


@jit("serial")
def choose_working_set(
    costs: MoveCosts,
    max_up: float,
    min_down: float,
    quota: Quota,
    start: int,
    keys: Array,
    items: Array,
    marks: Array,
) -> None:
    """Mark the chosen variables, looking from the vector at `start` on. `keys` and `items` are a heap for the worst.

    The worst violators alone make a poor choice: they cluster in a few regions, far from variables to pair with.
    Free variables absorb the moves of others, and would be the next round's worst violators if left out.
    """
    _mark_least(costs.up, -min_down, keys, items, marks)
    _mark_least(costs.down, max_up, keys, items, marks)
    zero, lanes, length = wide_zero(costs.up), panel_lanes(costs.up), len(costs.up)
    middle, free, others = (max_up + min_down) / 2, quota.free, quota.others
    for offset in range(start, start + length, lanes):
        at = offset - length * (offset >= length)
        up, down = load(zero, costs.up, at), load(zero, costs.down, at)
        free = _mark_lanes(bits_not_above(up + down, 0), at, free, marks)
        if others:
            passed_over = if_above(up + down, 0, if_above(zero, minimum(up + middle, down - middle), 0, 1), 1)
            others = _mark_lanes(bits_not_above(passed_over, 0), at, others, marks)


@jit("serial")
def solve_subproblem(
    duals: DualVariables,
    epsilon: float,
    middle: float,
    places: Array,
    K: Array,
    sub: Subproblem,
    slots: Array,
    goal: float,
    most: int,
) -> int:
    """Run SMO on a copy of some variables in `sub`, and return its steps. K is their kernel matrix, padded.

    With an ε, a variable at zero takes the positive side if its gradient is above `middle`, which is (m + M) / 2.
    """
    for t, variable in enumerate(places):
        # Shifted by `middle`, the gradient is small where it matters, so float32 holds it well.
        beta, gradient = duals.beta[variable], duals.gradient[variable] - middle
        low, high = duals.low[variable], duals.high[variable]
        if epsilon and (beta if beta else gradient) > 0:
            gradient, low = gradient - epsilon, 0.0
        elif epsilon:
            gradient, high = gradient + epsilon, 0.0
        sub.beta[t], sub.gradient[t], sub.low[t], sub.high[t] = beta, gradient, low, high
        sub.diagonal[t] = K[t, t]
    prepare(sub)
    return smo_steps(sub, K, slots, goal, most, len(places) >= _LARGE)[0]

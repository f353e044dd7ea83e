"""Coordinate descent on the dual of Σ cost × loss(slack) + ½ Σ coefficient², where slack = margin − sign × score.

A row's multiplier is its loss's derivative at the optimum. The coefficients stay Σ multiplier × cost × sign × x.
"""

import math
from typing import NamedTuple

import numpy as np

from kernels_jit.linear.losses import SIGMOID, SQUARED, SQUARED_HINGE
from kernels_jit.rows import Array, Csr, Matrix, add_block, dot_block, prefetch_row
from kernels_jit.runtime import jit
from kernels_jit.simd.memory import prefetch

HINGE, EPSILON_INSENSITIVE = -1, -3  # beside the smooth losses' codes; the second is max(|slack| − ε, 0)
# A row's fields. They lie together, since rows are visited at random. Only the sigmoid has log odds.
SIGN, MARGIN, COST, SQUARE, MULTIPLIER, LOG_ODDS, FIELDS = range(7)
EPSILON = LOG_ODDS  # no loss has both
# A round's state: sweeps ever made, the place in this one, its progress and what is enough, Σ cost × multiplier × sign.
SWEEPS, PLACE, PROGRESS, ENOUGH, IMBALANCE, STATES = range(6)
_SHORT_STEP = 0.3  # of the log odds, over which the sigmoid is nearly straight
_OVER_RELAXATION = 1.25  # of the sigmoid's steps, which saves a fifth of the sweeps
_MOST_STEPS = 40
_ROWS_AHEAD = 2


class Proximal(NamedTuple):
    """What takes a proximal step after each sweep: the intercept, and the coefficients of some `columns`."""

    constant: float  # the square of the intercept's column
    columns: Array
    ridges: Array  # their own penalties
    offsets: Array  # their coefficients, less what the duals make of them


class SweepPlan(NamedTuple):
    last: int  # the number of the sweep that ends the round
    run: int  # rows that stay together in a shuffle
    visits: int  # in one call
    stale: float  # a sweep ends the round if it makes no more than this share of an earlier one's progress


@jit("inline")
def _sigmoid_step(slack: float, curvature: float, fields: Array) -> float:
    """Newton's method on t + curvature × (σ(t) − multiplier) = slack. From t = 0 it converges monotonically."""
    odds, best = fields[LOG_ODDS], fields[MULTIPLIER]
    for _ in range(_MOST_STEPS):
        step = (slack - odds - curvature * (best - fields[MULTIPLIER])) / (1 + curvature * best * (1 - best))
        is_short = abs(step) <= _SHORT_STEP
        odds = odds + step if is_short or odds * (odds + step) >= 0 else 0.0
        best = 1 / (1 + math.exp(-odds))
        if is_short:
            break
    fields[LOG_ODDS] = odds
    return best


@jit("inline")
def _best_multiplier(loss: int, slack: float, curvature: float, fields: Array) -> float:
    if loss == SIGMOID:
        return _sigmoid_step(slack, curvature / _OVER_RELAXATION, fields)
    multiplier = fields[MULTIPLIER]
    if loss in (SQUARED, SQUARED_HINGE):
        best = multiplier + (slack - multiplier) / (curvature + 1)
        return best if loss == SQUARED else max(best, 0.0)
    if loss == EPSILON_INSENSITIVE:
        best = multiplier * curvature + slack
        size = abs(best) - fields[EPSILON]
        return math.copysign(min(size / curvature, 1.0), best) if size > 0 else 0.0
    return min(max(multiplier + slack / curvature, 0.0), 1.0)


@jit("block")
def _sweep(
    loss: int, X: Matrix, centre: Array, order: Array, duals: Array, constant: float, w: Array, theta: Array, one: Array
) -> tuple[float, float]:
    last, progress, imbalance, intercept = len(order) - 1, 0.0, 0.0, theta[-1]
    for visit, row in enumerate(order):
        ahead = order[min(visit + _ROWS_AHEAD, last)]
        prefetch_row(X, ahead, order[min(visit + 2 * _ROWS_AHEAD, last)])
        prefetch(duals, ahead * FIELDS)
        prefetch(duals, ahead * FIELDS + FIELDS - 1)
        dot_block(X, row, 1, centre, w, one, 0)
        fields = duals[row]
        slack = fields[MARGIN] - fields[SIGN] * (one[0, 0] + intercept + imbalance * constant)
        best = _best_multiplier(loss, slack, fields[COST] * (fields[SQUARE] + constant), fields)
        change = best - fields[MULTIPLIER]
        if change != 0:
            fields[MULTIPLIER], one[0, 0] = best, change * fields[COST] * fields[SIGN]
            progress, imbalance = progress + fields[COST] * change * change, imbalance + one[0, 0]
            add_block(X, row, 1, centre, one, w)
    theta[-1] += imbalance * constant
    return progress, imbalance


@jit("block")
def _shuffle_runs(rows: Array, run: int, seed: int) -> None:
    """Fisher and Yates's shuffle of runs of so many, with a linear congruential generator."""
    state = np.uint64(seed)
    for last in range(len(rows) // run - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = np.int64((state >> np.uint64(32)) * np.uint64(last + 1) >> np.uint64(32))
        for k in range(run):
            rows[last * run + k], rows[other * run + k] = rows[other * run + k], rows[last * run + k]


@jit("serial")
def sweep_duals(
    loss: int,
    X: Matrix,
    centre: Array,
    order: Array,
    duals: Array,
    w: Array,
    theta: Array,
    proximal: Proximal,
    plan: SweepPlan,
    state: Array,
) -> bool:
    """Go on optimising the multipliers of the rows in `order`, one at a time, and say whether the round is over.

    `w` is θ in the layout of `weights_shape`. A sweep's progress is Σ cost × change².
    """
    one, visits = np.empty((1, 1)), 0
    while state[SWEEPS] < plan.last and visits < plan.visits:
        first = int(state[PLACE])
        if not first:
            _shuffle_runs(order, plan.run, int(state[SWEEPS]) + 1)
            state[PROGRESS] = 0
        batch = order[first : first + plan.visits]
        progress, imbalance = _sweep(loss, X, centre, batch, duals, proximal.constant, w, theta, one)
        state[PROGRESS], state[IMBALANCE] = state[PROGRESS] + progress, state[IMBALANCE] + imbalance
        state[PLACE], visits = first + len(batch), visits + len(batch)
        if state[PLACE] < len(order):
            break
        state[SWEEPS], state[PLACE] = state[SWEEPS] + 1, 0
        theta[-1] += proximal.constant * state[IMBALANCE]
        for k, j in enumerate(proximal.columns):
            residual = theta[j] - proximal.offsets[k] - theta[j] * proximal.ridges[k]
            theta[j], proximal.offsets[k] = theta[j] + residual, proximal.offsets[k] + residual
        if state[PROGRESS] <= state[ENOUGH]:
            return True
        state[ENOUGH] = max(state[ENOUGH], plan.stale * state[PROGRESS])
    return state[SWEEPS] >= plan.last


@jit("serial")
def serial_scores(X: Matrix, centre: Array, w: Array, intercept: float, out: Array) -> None:
    """For X so small that laying out θ for threads would take longer. `out` is one row."""
    dot_block(X, 0, out.shape[1], centre, w, out, 0)
    for i in range(out.shape[1]):
        out[0, i] += intercept


@jit("inline")
def _softplus(x: float) -> float:
    return max(x, 0.0) + math.log1p(math.exp(-abs(x)))


@jit("serial")
def check_duals(loss: int, duals: Array, scores: Array, movable: Array) -> tuple[int, float, float, float]:
    """List the rows whose multipliers are free or violate their KKT conditions. Returns their number, and three sums.

    They are those of cost × the loss; of cost × (loss + conjugate − multiplier × slack), which is the duality gap;
    and of cost × multiplier × (1 − multiplier).
    """
    count, value, gap, spread = 0, 0.0, 0.0, 0.0
    for i, score in enumerate(scores):
        cost, multiplier, slack = duals[i, COST], duals[i, MULTIPLIER], duals[i, MARGIN] - duals[i, SIGN] * score
        is_movable = cost > 0 and (loss in (SIGMOID, SQUARED) or multiplier > 0 or slack > 0)
        if loss == SIGMOID:
            own, conjugate = _softplus(slack), multiplier * duals[i, LOG_ODDS] - _softplus(duals[i, LOG_ODDS])
        elif loss == HINGE:
            own, conjugate, is_movable = max(slack, 0.0), 0.0, is_movable and (multiplier < 1 or slack < 0)
        elif loss == EPSILON_INSENSITIVE:
            own, conjugate = max(abs(slack) - duals[i, EPSILON], 0.0), abs(multiplier) * duals[i, EPSILON]
            is_at_rest = multiplier * slack >= conjugate if abs(multiplier) == 1 else multiplier == 0 and own == 0
            is_movable = cost > 0 and not is_at_rest
        else:
            own, conjugate = (slack * slack if loss == SQUARED or slack > 0 else 0.0) / 2, multiplier * multiplier / 2
        movable[count] = i
        count, value, gap = count + is_movable, value + cost * own, gap + cost * (own + conjugate - multiplier * slack)
        spread += cost * multiplier * (1 - multiplier)
    return count, value, gap, spread


@jit("serial")
def add_squares(X: Csr, of_rows: Array, of_columns: Array) -> None:
    """Add each row's sum of squares, and each column's."""
    for i in range(len(of_rows)):
        total = 0.0
        for entry in range(np.uint64(X.starts[i]), np.uint64(X.starts[i + 1])):
            square = np.float64(X.values[entry]) ** 2
            of_columns[np.uint64(X.columns[entry])] += square
            total += square
        of_rows[i] += total

"""Losses as functions of raw scores. They never see X.

`scores` has a row for each output and a column for each of a block's examples, a whole number of octets.
Padding has weight zero.
"""

import math
from typing import Any

from kernels_jit.rows import Array
from kernels_jit.runtime import jit
from kernels_jit.simd.elementary import exp, log
from kernels_jit.simd.memory import load, store
from kernels_jit.simd.vector import (
    OCTET,
    absolute,
    fma,
    if_above,
    if_equal,
    lane_sum,
    maximum,
    minimum,
    octet_zero,
    spread,
)

SIGMOID = 0  # one score; labels 0 and 1
SOFTMAX = 1  # a score for each class; labels are class numbers
SQUARED = 2  # ½ (score − label)²
# A label's sign is the row's class and its size the margin asked for. The slack is r = |label| − sign × score.
SQUARED_HINGE = 3  # ½ max(r, 0)²
SMOOTH_HINGE = 4  # the same up to r = 1, then r − ½
SQUARED_EXCESS = 5  # ½ max(|score − label| − 1, 0)²: the squared ε-insensitive loss, in units of ε
SOFTMAX_DIAGONAL = -2  # not a loss: in place of the softmax's gradient, it gives its Hessian's diagonal p (1 − p)


@jit("inline")
def _log1p(x: Any) -> Any:
    """ln(1 + x) for x ≥ 0, with the rounding of the sum put back: a confident row's loss is all in there."""
    total = x + 1
    return log(total) + (x - (total - 1)) / total


@jit("inline")
def _sigmoid(scores: Array, at: int, labels: Any, weights: Any, direction: Array) -> Any:
    zero = octet_zero()
    sign = fma(labels, -2, 1)
    against = load(zero, scores, at) * sign  # the log odds of the wrong class
    lesser_odds = exp(zero - absolute(against))
    greater = spread(zero, 1) / (lesser_odds + 1)
    lesser = lesser_odds * greater
    if len(direction):
        store(scores, at, greater * lesser * load(zero, direction, at) * weights)
        return zero
    store(scores, at, if_above(against, 0, greater, lesser) * sign * weights)
    return (maximum(against, 0) + _log1p(lesser_odds)) * weights


@jit("inline")
def _softmax(scores: Array, at: int, labels: Any, weights: Any, direction: Array) -> Any:
    zero, places = octet_zero(), range(at, scores.size, scores.shape[1])
    top, own = spread(zero, -math.inf), zero
    for k, place in enumerate(places):
        score = load(zero, scores, place)
        top, own = maximum(score, top), if_equal(labels, k, score, own)
    # The other classes' share is summed apart, since 1 − p would cancel on a confident row.
    own_odds = other_odds = zero
    for k, place in enumerate(places):
        odds = exp(load(zero, scores, place) - top)
        store(scores, place, odds)
        own_odds, other_odds = if_equal(labels, k, odds, own_odds), other_odds + if_equal(labels, k, 0, odds)
    share = spread(zero, 1) / (own_odds + other_odds)
    if len(direction):
        mean = zero
        for place in places:
            mean = fma(load(zero, scores, place) * share, load(zero, direction, place), mean)
        for place in places:
            store(scores, place, load(zero, scores, place) * share * (load(zero, direction, place) - mean) * weights)
        return zero
    for k, place in enumerate(places):
        store(scores, place, if_equal(labels, k, zero - other_odds, load(zero, scores, place)) * share * weights)
    return (top - own + _log1p(own_odds - 1 + other_odds)) * weights


@jit("inline")
def _diagonal_from_gradient(scores: Array, at: int, weights: Any) -> None:
    """The gradient's size is weight × p, or weight × (1 − p) for a row's own class."""
    zero = octet_zero()
    inverses = if_above(weights, 0, spread(zero, 1) / weights, 0)
    for place in range(at, scores.size, scores.shape[1]):
        size = absolute(load(zero, scores, place))
        store(scores, place, maximum(weights - size, 0) * inverses * size)


@jit("inline")
def _quadratic(loss: int, scores: Array, at: int, labels: Any, weights: Any, direction: Array) -> Any:
    """The losses whose derivative is the slack, kept within limits."""
    zero = octet_zero()
    least, most = -math.inf if loss == SQUARED else 0.0, 1.0 if loss == SMOOTH_HINGE else math.inf
    sign = if_above(labels, 0, 1, -1)
    slack = (labels - load(zero, scores, at)) * sign
    derivative = minimum(maximum(slack, least), most)
    if len(direction):
        store(scores, at, if_equal(derivative, slack, load(zero, direction, at), 0) * weights)
        return zero
    store(scores, at, (zero - derivative) * sign * weights)
    return fma(derivative, -0.5, slack) * derivative * weights


@jit("inline")
def _squared_excess(scores: Array, at: int, labels: Any, weights: Any, direction: Array) -> Any:
    zero = octet_zero()
    error = load(zero, scores, at) - labels
    excess = error - minimum(maximum(error, -1), 1)
    if len(direction):
        store(scores, at, if_equal(excess, 0, 0, load(zero, direction, at)) * weights)
        return zero
    store(scores, at, excess * weights)
    return excess * excess * 0.5 * weights


@jit("block")
def differentiate(loss: int, scores: Array, labels: Array, weights: Array, direction: Array) -> float:
    """Replace the scores by the weighted loss's gradient with respect to them, and return that loss.

    With a `direction` of the scores' shape, they become the Hessian times it instead.
    """
    zero = total = octet_zero()
    for at in range(0, scores.shape[1], OCTET):
        block_labels, block_weights = load(zero, labels, at), load(zero, weights, at)
        if loss == SIGMOID:
            total = total + _sigmoid(scores, at, block_labels, block_weights, direction)
        elif loss in (SOFTMAX, SOFTMAX_DIAGONAL):
            total = total + _softmax(scores, at, block_labels, block_weights, direction)
            if loss == SOFTMAX_DIAGONAL:
                _diagonal_from_gradient(scores, at, block_weights)
        elif loss == SQUARED_EXCESS:
            total = total + _squared_excess(scores, at, block_labels, block_weights, direction)
        else:
            total = total + _quadratic(loss, scores, at, block_labels, block_weights, direction)
    return lane_sum(total)


@jit("serial")
def differentiate_all(loss: int, scores: Array, labels: Array, weights: Array, direction: Array) -> float:
    """`differentiate`, for Python."""
    return differentiate(loss, scores, labels, weights, direction)

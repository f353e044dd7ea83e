"""The losses of linear models, as solvers see them. Raw scores have a row for each output."""

import math

import numpy as np
from scipy.special import softmax

from fastclf._typing import Array
from kernels_jit.linear import losses
from kernels_jit.simd.vector import OCTET

_SATURATED = 700  # log odds beyond which the lesser probability underflows


class Loss:
    """The compiled loss with this code, of one score and a float label. Subclasses have more scores, or shortcuts."""

    outputs = 1
    ignores_common_shift = False  # whether adding one number to all of a row's scores changes nothing
    most_false_stops = math.inf  # steps whose small gap an outlier may explain, before rounding is blamed

    def __init__(self, code: int) -> None:
        self.code = code

    def at_zero(self, labels: Array, weights: Array | None) -> float:
        """The weighted sum of these rows' losses where every score is zero."""
        room = _padded(0, labels, 1 if weights is None else weights)
        return losses.differentiate_all(self.code, room[:1], room[1], room[2], room[:0])

    def curvature(self, scores: Array, labels: Array, first: Array, second: Array) -> Array:
        """Each example's second derivative with respect to the scores first[p] and second[p]."""
        room = _padded(scores[0], labels, 1)
        losses.differentiate_all(self.code, room[:1], room[1], room[2], room[2:])  # the Hessian times ones
        return room[:1, : len(labels)]

    def odds_moved(self, scores: Array, moves: Array) -> Array:
        """The most that the moves change any of each example's log odds, among those that curve the loss on the way.

        It is zero for a loss without a tail that vanishes without end.
        """
        return np.zeros(scores.shape[1])

    def derivative_errors(self, scores: Array, moves: Array, labels: Array) -> Array:
        """A quadratic model's error in each example's derivative, where the moves reach a jump in the curvature."""
        return np.zeros(scores.shape[1])


def _padded(scores: Array | float, labels: Array, weights: Array | float) -> Array:
    """A row for each of the three, of whole octets."""
    count = len(labels)
    room = np.zeros((3, count + -count % OCTET))
    room[0, :count], room[1, :count], room[2, :count] = scores, labels, weights
    return room


class SquaredLoss(Loss):
    """Half the squared difference between the score and the label."""

    def __init__(self) -> None:
        super().__init__(losses.SQUARED)

    def at_zero(self, labels: Array, weights: Array | None) -> float:
        return float((labels**2 if weights is None else labels**2 * weights).sum()) / 2

    def curvature(self, scores: Array, labels: Array, first: Array, second: Array) -> Array:
        return np.ones_like(scores)


class SmoothHinge(Loss):
    """A loss whose derivative is the slack, kept above zero and, unless it is the squared hinge, under 1."""

    most_false_stops = 8  # one step takes a row past its margin, where a vanishing tail takes dozens

    def derivative_errors(self, scores: Array, moves: Array, labels: Array) -> Array:
        signs, most = np.sign(labels), math.inf if self.code == losses.SQUARED_HINGE else 1
        # Twice the move, since an outlier's own Newton step ends on its margin, within rounding.
        before, change = np.abs(labels) - signs * scores[0], -2 * signs * moves[0]
        derivatives, after = before.clip(0, most), before + change
        return signs * np.where(derivatives == before, after.clip(0, most) - after, after.clip(0, most) - derivatives)


class SquaredExcess(Loss):
    """Half the square of what an error has beyond 1."""

    most_false_stops = SmoothHinge.most_false_stops

    def __init__(self) -> None:
        super().__init__(losses.SQUARED_EXCESS)

    def derivative_errors(self, scores: Array, moves: Array, labels: Array) -> Array:
        before = labels - scores[0]
        after = before - 2 * moves[0]  # as for the hinge
        return np.where(np.abs(before) > 1, np.sign(before), after) - after.clip(-1, 1)


class LogLoss(Loss):
    """Cross-entropy: of a sigmoid for two classes, of a softmax for more. Labels are class numbers."""

    def __init__(self, classes: int) -> None:
        super().__init__(losses.SIGMOID if classes == 2 else losses.SOFTMAX)
        self.classes, self.outputs, self.ignores_common_shift = classes, 1 if classes == 2 else classes, classes > 2

    def at_zero(self, labels: Array, weights: Array | None) -> float:
        return float(len(labels) if weights is None else weights.sum()) * math.log(self.classes)

    def curvature(self, scores: Array, labels: Array, first: Array, second: Array) -> Array:
        if self.classes == 2:
            odds = np.exp(-np.abs(scores))
            return odds / (1 + odds) ** 2
        probabilities = softmax(scores, axis=0)
        # For a row's leading class, 1 − p would cancel.
        leads = probabilities > 0.75
        rests = np.where(leads, (probabilities * ~leads).sum(axis=0), 1 - probabilities)
        partners = -probabilities[second]
        partners[first == second] = rests[first[first == second]]
        return probabilities[first] * partners

    def odds_moved(self, scores: Array, moves: Array) -> Array:
        if self.classes == 2:
            scores, moves = (np.vstack([0 * each, each]) for each in (scores, moves))
        live = np.any([each > each.max(axis=0) - _SATURATED for each in (scores, scores + moves)], axis=0)
        return np.where(live, moves, -np.inf).max(axis=0) - np.where(live, moves, np.inf).min(axis=0)


# What `LinearSVC` offers besides the plain hinge. Labels are ±1, and each compiled loss is half of the named one.
MARGIN_LOSSES = {
    "squared_hinge": SmoothHinge(losses.SQUARED_HINGE),
}

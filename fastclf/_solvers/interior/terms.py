"""Losses and penalties as functions of a few linear pieces, with the dual variables that an interior point gives them.

Term i has the pieces t = offsets[:, i] + slopes[:, :, i] @ scores[:, i]. Its value is the greatest p·t − R(p) over
duals p ≥ 0, times its weight. At the optimum, t + slack − R′(p) is zero, or equal for all pieces where Σp = 1.
"""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert

from fastclf._typing import Array


class TermKind(Enum):
    MAXIMUM = auto()  # max t: Σp = 1 and R = 0
    SOFT_MAXIMUM = auto()  # log Σ exp t: Σp = 1 and R = Σ p log p
    SQUARED_RAMP = auto()  # ½ Σ max(t, 0)²: R = ½ p²
    SQUARE = auto()  # ½ t², which is smooth and needs no duals
    CONSTRAINT = auto()  # t ≤ 0: R = 0


class Terms(NamedTuple):
    kind: TermKind
    offsets: Array  # by [piece, term]
    slopes: Array  # by [piece, output, term]
    weights: Array

    @property
    def sums_to_one(self) -> bool:
        return self.kind in (TermKind.MAXIMUM, TermKind.SOFT_MAXIMUM)

    def pieces(self, scores: Array) -> Array:
        return self.offsets + (self.slopes * scores).sum(axis=1)

    def value(self, t: Array) -> float:
        if self.kind is TermKind.SOFT_MAXIMUM:
            return float(self.weights @ (t.max(axis=0) + _beyond_maximum(t)))
        if self.kind in (TermKind.SQUARE, TermKind.SQUARED_RAMP):
            return float(self.weights @ ((t if self.kind is TermKind.SQUARE else t.clip(0)) ** 2).sum(axis=0)) / 2
        return float(self.weights @ t.max(axis=0)) if self.kind is TermKind.MAXIMUM else 0.0

    def gradient(self, duals: Array) -> Array:
        """By the scores, according to these duals."""
        return self.weights * (self.slopes * duals[:, None]).sum(axis=0)

    def gap(self, t: Array, duals: Array) -> float:
        """The value less what these duals make of it, as a sum of parts that are not negative."""
        if self.kind is TermKind.SQUARED_RAMP:
            parts = (duals - np.maximum(t, 0)) ** 2 / 2 + duals * np.maximum(-t, 0)
        elif self.kind is TermKind.SOFT_MAXIMUM:
            logs, is_leader = t - t.max(axis=0) - _beyond_maximum(t), np.arange(len(t))[:, None] == t.argmax(axis=0)
            excess = np.where(is_leader, 0, duals - np.exp(logs))
            # The leading piece's part of the relative entropy would cancel, so its bound by χ² stands in.
            parts = np.where(is_leader, len(t) * excess.sum(axis=0) ** 2, duals * (np.log(duals) - logs) - excess)
        else:
            parts = duals * (self.sums_to_one * t.max(axis=0) - t)
        return float(self.weights @ parts.sum(axis=0))


def _beyond_maximum(t: Array) -> Array:
    """log Σ exp t − max t."""
    ranked = np.sort(t, axis=0)
    return np.log1p(np.exp(ranked[:-1] - ranked[-1]).sum(axis=0))


def _of_one_score(kind: TermKind, weights: Array, *pieces: tuple[Array | float, Array | float]) -> Terms:
    offsets, slopes = (np.array([part + 0 * weights for part in parts]) for parts in zip(*pieces, strict=True))
    return Terms(kind, offsets, slopes[:, None], weights)


def hinge(signs: Array, weights: Array) -> Terms:
    return _of_one_score(TermKind.MAXIMUM, weights, (0, 0), (1, -signs))


def squared_hinge(signs: Array, weights: Array) -> Terms:
    return _of_one_score(TermKind.SQUARED_RAMP, weights, (1, -signs))


def squared_error(targets: Array, weights: Array) -> Terms:
    return _of_one_score(TermKind.SQUARE, weights, (-targets, 1))


def epsilon_insensitive(targets: Array, epsilon: float, weights: Array) -> Terms:
    return _of_one_score(TermKind.MAXIMUM, weights, (0, 0), (targets - epsilon, -1), (-targets - epsilon, 1))


def squared_epsilon_insensitive(targets: Array, epsilon: float, weights: Array) -> Terms:
    return _of_one_score(TermKind.SQUARED_RAMP, weights, (targets - epsilon, -1), (-targets - epsilon, 1))


def cross_entropy(labels: Array, basis: Array, weights: Array) -> Terms:
    """Class k's score is basis[:, k] @ the outputs."""
    # A shift of all pieces alike changes no dual. From the label's, a confident row's loss keeps its digits.
    slopes = basis.T[:, :, None] - basis[:, labels]
    return Terms(TermKind.SOFT_MAXIMUM, np.zeros((len(slopes), len(labels))), slopes, weights)


def class_basis(classes: int, is_l1: bool) -> Array:
    """Under an L2 penalty the classes' coefficients sum to zero, so an orthonormal basis of one output less serves."""
    return np.array([[0.0, 1.0]]) if classes == 2 else np.eye(classes) if is_l1 else helmert(classes)


def absolute_values(count: int, l1: float) -> Terms:
    return _of_one_score(TermKind.MAXIMUM, np.full(count, l1), (0, 1), (0, -1))


def signs_kept(count: int) -> Terms:
    return _of_one_score(TermKind.CONSTRAINT, np.ones(count), (0, -1))


class Linearised:
    """The optimality conditions of some terms, linearised at their pieces, duals and slacks.

    With the duals and slacks eliminated, each term curves its scores by Σ root rootᵀ, with `roots` by
    [contrast, output, term].
    """

    def __init__(self, terms: Terms, t: Array, duals: Array, slacks: Array) -> None:
        self.terms, self.t, self.duals, self.slacks = terms, t, duals, slacks
        by_kind = {TermKind.SQUARED_RAMP: (duals, duals), TermKind.SOFT_MAXIMUM: (np.log(duals), 1)}
        slope, curvature = by_kind.get(terms.kind, (0, 0))  # R′(p), and p R″(p)
        self._residuals, self._scalings = t + slacks - slope, duals / (curvature + slacks)
        self._leaders = self._scalings.argmax(axis=0), np.arange(t.shape[1])
        self._slopes = np.stack([self._relative(each) for each in terms.slopes.swapaxes(0, 1)], axis=1)
        # The least move that makes the duals sum to one, where they must.
        self.to_simplex = terms.sums_to_one * (1 - duals.sum(axis=0)) * self._scalings / self._scalings.sum(axis=0)
        self.roots = np.sqrt(terms.weights) * self._contrasts()

    def _contrasts(self) -> Array:
        slopes, scalings = self.terms.slopes, self._scalings[:, None]
        if not self.terms.sums_to_one:
            return np.sqrt((scalings * slopes**2).sum(axis=0, keepdims=True))
        # The slopes' weighted variance, as that of each piece against the mean of the later ones.
        tails, sums = (np.cumsum(each[::-1], axis=0)[::-1] for each in (scalings, scalings * slopes))
        roots = np.sqrt(scalings[:-1] / tails[:-1] * tails[1:]) * (slopes[:-1] - sums[1:] / tails[1:])
        return np.sqrt((roots**2).sum(axis=0, keepdims=True)) if slopes.shape[1] == 1 else roots

    def _relative(self, values: Array) -> Array:
        """Where duals sum to one, only differences between pieces count. Those from the leading one do not cancel."""
        if not self.terms.sums_to_one:
            return values
        values = values - values[self._leaders]
        return values - (self._scalings * values).sum(axis=0) / self._scalings.sum(axis=0)

    def dual_step(self, moves: Array) -> Array:
        """How the duals follow the scores."""
        return self._scalings * (self._slopes * moves).sum(axis=1)

    def first_dual_step(self, changes: Array) -> Array:
        """How they move while the scores stay, for these changes in dual × slack."""
        return self._scalings * self._relative(self._residuals + changes / self.duals) + self.to_simplex

    def gradient(self, dual_step: Array) -> Array:
        return self.terms.gradient(self.duals + dual_step)

    def gap(self, dual_step: Array, moves: Array) -> float:
        """The terms' part of the duality gap after a step of the duals; infinite if they leave their domain."""
        duals = self.duals + dual_step
        return self.terms.gap(self.t, duals) if (duals > 0).all() else np.inf


class LinearisedSquare(Linearised):
    """Its duals and slacks have no pieces."""

    def __init__(self, terms: Terms, t: Array, duals: Array, slacks: Array) -> None:
        self.terms, self.t, self.duals, self.slacks, self.to_simplex = terms, t, duals, slacks, duals
        self.roots = np.sqrt(terms.weights)[None, None]

    def dual_step(self, moves: Array) -> Array:
        return self.duals

    def first_dual_step(self, changes: Array) -> Array:
        return self.duals

    def gradient(self, dual_step: Array) -> Array:
        return self.terms.weights * self.t

    def gap(self, dual_step: Array, moves: Array) -> float:
        return self.terms.value(moves)


def linearised(terms: Terms, scores: Array, duals: Array, slacks: Array) -> Linearised:
    form = LinearisedSquare if terms.kind is TermKind.SQUARE else Linearised
    return form(terms, terms.pieces(scores), duals, slacks)

"""The losses of linear models, as functions of raw scores with a row for each output."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import softmax

from kernels_jit.linear.losses import SIGMOID, SMOOTH_HINGE, SOFTMAX, SQUARED, SQUARED_HINGE

_SATURATED = 700  # log odds beyond which the lesser probability underflows


class Loss(Protocol):
    """What solvers know of a loss. `LogLoss` describes each member."""

    @property
    def code(self) -> int: ...

    @property
    def outputs(self) -> int: ...

    @property
    def ignores_common_shift(self) -> bool: ...

    def at_zero(self, labels: np.ndarray, weights: np.ndarray | None) -> float: ...

    def curvature(self, scores: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray: ...

    def odds_moved(self, scores: np.ndarray, moves: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class LogLoss:
    """Cross-entropy: of a sigmoid for two classes, of a softmax for more."""

    classes: int

    @property
    def code(self) -> int:
        """The kernels' name for this loss."""
        return SIGMOID if self.classes == 2 else SOFTMAX

    @property
    def outputs(self) -> int:
        return 1 if self.classes == 2 else self.classes

    @property
    def ignores_common_shift(self) -> bool:
        """Whether adding one number to all of a row's scores changes nothing."""
        return self.classes > 2

    def at_zero(self, labels: np.ndarray, weights: np.ndarray | None) -> float:
        """The weighted sum of these rows' losses where every score is zero."""
        return float(len(labels) if weights is None else weights.sum()) * math.log(self.classes)

    def curvature(self, scores: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Each example's second derivative with respect to the scores first[p] and second[p]."""
        if self.classes == 2:
            odds = np.exp(-np.abs(scores))
            return odds / (1 + odds) ** 2
        shares = softmax(scores, axis=0)
        # For a row's leading class, 1 − share would cancel.
        leads = shares > 0.75
        rests = np.where(leads, (shares * ~leads).sum(axis=0), 1 - shares)
        partners = -shares[second]
        partners[first == second] = rests[first[first == second]]
        return shares[first] * partners

    def odds_moved(self, scores: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """The most that the moves change any of each example's log odds, among those that still curve the loss."""
        if self.classes == 2:
            return np.where(np.abs(scores[0]) < _SATURATED, np.abs(moves[0]), 0)
        live = scores > scores.max(axis=0) - _SATURATED
        return np.where(live, moves, -np.inf).max(axis=0) - np.where(live, moves, np.inf).min(axis=0)


@dataclass(frozen=True)
class SquaredLoss:
    """Half the squared difference between one score and a float label."""

    code = SQUARED
    outputs = 1
    ignores_common_shift = False

    def at_zero(self, labels: np.ndarray, weights: np.ndarray | None) -> float:
        return float((labels**2 if weights is None else labels**2 * weights).sum()) / 2

    def curvature(self, scores: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.ones_like(scores)

    def odds_moved(self, scores: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """Zero: this loss has no tail that vanishes without end."""
        return np.zeros(scores.shape[1])


@dataclass(frozen=True)
class HingeLoss(SquaredLoss):
    """Half the squared shortfall of a margin; if `smooth`, a straight line once that passes 1.

    A label's sign is its row's class, and its size is the margin that is asked for.
    """

    smooth: bool = False

    @property
    def code(self) -> int:  # type: ignore[override]
        return SMOOTH_HINGE if self.smooth else SQUARED_HINGE

    def at_zero(self, labels: np.ndarray, weights: np.ndarray | None) -> float:
        sizes = np.abs(labels)
        slopes = np.minimum(sizes, 1) if self.smooth else sizes
        return float((slopes * (sizes - slopes / 2) * (1 if weights is None else weights)).sum())

    def is_curved(self, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """1 for the rows on the curved piece, else 0."""
        shortfalls = (labels - scores) * np.sign(labels)
        return ((shortfalls >= 0) & (shortfalls <= (1 if self.smooth else math.inf))).astype(np.float64)

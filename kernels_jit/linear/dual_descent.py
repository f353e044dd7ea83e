"""Coordinate descent on the dual of a linear support vector machine."""

from typing import NamedTuple

from kernels_jit.rows import Array, Matrix, add_rows, dot_rows
from kernels_jit.runtime import jit


class Duals(NamedTuple):
    """For each row: the label ±1, the dual α within [0, upper], ‖x − centre‖² and the loss's own curvature in α."""

    signs: Array
    alphas: Array
    uppers: Array
    squares: Array
    softness: Array


@jit("serial")
def sweep_duals(X: Matrix, centre: Array, order: Array, duals: Duals, level: float, theta: Array, one: Array) -> None:
    """Optimise the duals of the rows in `order`, one at a time. The coefficients in θ stay Σ α × sign × (x − centre).

    The intercept, θ's last entry, moves as the coefficient of a constant column whose square is `level`.
    `one` is room for a number.
    """
    for row in order:
        dot_rows(X, row, centre, theta, one)
        alpha, sign, softness = duals.alphas[row], duals.signs[row], duals.softness[row]
        pull = 1 - sign * (one[0] + theta[-1]) - softness * alpha
        best = min(max(alpha + pull / (duals.squares[row] + level + softness), 0.0), duals.uppers[row])
        if best != alpha:
            duals.alphas[row], one[0] = best, (best - alpha) * sign
            theta[-1] += one[0] * level
            add_rows(X, row, centre, one, theta)

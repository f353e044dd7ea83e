"""What the ways to solve a problem share."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

import numpy as np

from fastclf.solvers.least_squares._blocks import Array
from fastclf.solvers.least_squares._sums import Sums


class Solution(NamedTuple):
    theta: Array  # a column of coefficients for each target
    iterations: Array  # for each target; a direct method takes one
    method: str


class HeldOut(NamedTuple):
    """Each row's residual under the model of all other rows."""

    squares: Array  # their weighted sum of squares, targets × alphas
    residuals: Array | None  # rows × targets × alphas, if asked for

    @classmethod
    def joined(cls, parts: Iterable[tuple[Array, Array | None]]) -> Self:
        """From consecutive runs of rows."""
        total, runs = np.zeros(()), []
        for squares, residuals in parts:
            total = total + squares
            if residuals is not None:
                runs.append(residuals)
        return cls(total, np.concatenate(runs) if runs else None)


class Problem:
    """Rows and targets, which are solved for any penalty at less than the cost of a new problem."""

    sums: Sums
    width: int

    @property
    def targets(self) -> int:
        return len(self.sums.means) - self.width

    def solve(self, alphas: Array) -> Solution:
        """The coefficients under each target's own penalty."""
        raise NotImplementedError

    def intercepts(self, theta: Array) -> Array:
        return self.sums.means[self.width :] - self.sums.means[: self.width] @ theta


class Direct(Problem):
    """A problem that is solved by a factorisation."""

    method = "cholesky"  # until a solution needs the stable one

    def solve(self, alphas: Array) -> Solution:
        theta = for_each_alpha(self._solve_some, alphas, self.width)
        return Solution(theta, np.ones(len(alphas), np.int32), self.method)

    def _solve_some(self, alpha: float, targets: Array) -> Array:
        raise NotImplementedError

    def singular_values(self) -> Array:
        """Those of the centred, weighted X that are not mere rounding, from the largest down."""
        raise NotImplementedError

    def truncated(self, rank: int) -> Array:
        """The unpenalised coefficients along the leading `rank` singular vectors only."""
        raise NotImplementedError

    def leave_one_out(self, alphas: Array, keep_residuals: bool) -> HeldOut:
        """From residual / (1 − leverage), for every one of these positive penalties."""
        raise NotImplementedError


def for_each_alpha(solve: Callable[[float, Array], Array], alphas: Array, width: int) -> Array:
    """Solve the targets that share a penalty together."""
    theta = np.empty((width, len(alphas)))
    for alpha in np.unique(alphas):
        targets = np.flatnonzero(alphas == alpha)
        theta[:, targets] = solve(float(alpha), targets)
    return theta

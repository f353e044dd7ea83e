"""Coefficients that may not be negative, by Lawson and Hanson's active-set method on the reduced problem."""

import numpy as np
from scipy import linalg

from fastclf.solvers._stopping import Stopping
from fastclf.solvers.least_squares._blocks import Array
from fastclf.solvers.least_squares._problem import Problem, Solution, for_each_alpha
from fastclf.solvers.least_squares._tall import Tall

_ROUNDING = 64 * np.finfo(np.float64).eps
_STEPS_FOR_A_COLUMN = 10  # about one is usual; only rounding could make it cycle


class NonNegative(Problem):
    def __init__(self, problem: Tall, stopping: Stopping) -> None:
        self.sums, self.width, self._problem, self._stopping = problem.sums, problem.width, problem, stopping

    def solve(self, alphas: Array) -> Solution:
        iterations = np.zeros(len(alphas), np.int32)

        def solve_some(alpha: float, targets: Array) -> Array:
            matrix, Z = self._problem.reduction().penalised(alpha, targets)
            norms = np.linalg.norm(matrix, axis=0)
            norms[norms == 0] = 1
            theta = np.empty((self.width, len(targets)))
            for k, target in enumerate(targets):
                with self._stopping.part(target / len(alphas), 1 / len(alphas)):
                    theta[:, k], iterations[target] = _minimise(matrix / norms, Z[:, k], self._stopping)
            return theta / norms[:, None]

        return Solution(for_each_alpha(solve_some, alphas, self.width), iterations, "active_set")


class _FreeColumns:
    """The columns whose coefficients may move, with a QR factorisation that follows their coming and going."""

    def __init__(self, matrix: Array, z: Array) -> None:
        self._matrix, self._z = matrix, z
        self._Q, self._R = np.eye(len(z), order="F"), np.empty((len(z), 0), order="F")
        self.columns: list[int] = []

    def admit(self, column: int) -> bool:
        """Free the column, unless rounding alone made it seem of use."""
        place = len(self.columns)
        self._Q, self._R = linalg.qr_insert(self._Q, self._R, self._matrix[:, column], place, "col", check_finite=False)
        self.columns.append(column)
        pivot = self._R[place, place]
        if abs(pivot) > _ROUNDING and pivot * (self._Q[:, place] @ self._z) > 0:
            return True
        self.bind(place)
        return False

    def bind(self, place: int) -> None:
        self._Q, self._R = linalg.qr_delete(self._Q, self._R, place, which="col", check_finite=False)
        del self.columns[place]

    def optimum(self) -> Array:
        count = len(self.columns)
        if not count:
            return np.empty(0)
        return linalg.solve_triangular(self._R[:count], self._z @ self._Q[:, :count], check_finite=False)

    def residual(self) -> Array:
        """At the optimum. From Q, it does not cancel when the fit is close."""
        rest = self._Q[:, len(self.columns) :]
        return rest @ (self._z @ rest)


def _minimise(matrix: Array, z: Array, stopping: Stopping) -> tuple[Array, int]:
    """The θ ≥ 0 with the least ‖matrix θ − z‖, for columns of norm 1 or 0, and the steps taken."""
    theta, free, size = np.zeros(matrix.shape[1]), _FreeColumns(matrix, z), float(np.linalg.norm(z))
    most_steps = _STEPS_FOR_A_COLUMN * len(theta)
    for step in range(1, most_steps + 1):
        residual = free.residual()
        pulls, length = residual @ matrix, np.linalg.norm(residual)
        pulls[free.columns] = 0
        stopping.report(float(pulls.max()) / size if size else 0, step - 1)
        candidates = np.argsort(-pulls, kind="stable")[: np.count_nonzero(pulls > _ROUNDING * length)]
        if length <= _ROUNDING * size or not any(free.admit(column) for column in candidates):
            return theta, max(step - 1, 1)
        if stopping.exhausted(step - 1):
            return theta, step - 1
        _move(theta, free)
    stopping.fall_short("Rounding keeps the active set from settling; remove nearly collinear columns.")
    return theta, most_steps


def _move(theta: Array, free: _FreeColumns) -> None:
    """Go to the free columns' optimum, binding each coefficient that reaches zero on the way."""
    goal = free.optimum()
    while (goal < 0).any():
        now = theta[free.columns]
        shares = np.divide(now, now - goal, out=np.full(len(now), np.inf), where=goal < 0)
        first = int(shares.argmin())
        theta[free.columns] = np.maximum(now + shares[first] * (goal - now), 0)
        theta[free.columns[first]] = 0
        free.bind(first)
        goal = free.optimum()
    theta[free.columns] = goal

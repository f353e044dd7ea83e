"""The variables of a dual problem that shrinking has not set aside, and their KKT conditions."""

import math
from typing import Self

import numpy as np

from fastclf._solvers.smo.free_steps import step_free_variables
from fastclf._typing import Array
from kernels_jit.simd.target import padded_length
from kernels_jit.svm.smo import Subproblem
from kernels_jit.svm.working_set import DualVariables, MoveCosts, Quota, check_kkt, choose_working_set, solve_subproblem
from kernels_jit.tile.packing import aligned_empty, aligned_zeros

_START_MULTIPLE = 32  # whole vectors on every CPU


class ActiveSet:
    """Variables and their rows of X. `violation` checks the KKT conditions; the other methods use its last check."""

    def __init__(self, rows: Array, duals: DualVariables, epsilon: float) -> None:
        self.rows, self.epsilon = rows, epsilon
        room = aligned_zeros((6, padded_length(len(rows))))
        room[:4, : len(rows)] = duals
        self.padded, self._costs = DualVariables(*room[:4]), MoveCosts(*room[4:])
        self.duals = DualVariables(*room[:4, : len(rows)])
        self._max_up, self._min_down = -math.inf, math.inf  # m and M
        self.violators = self.free = self._rounds = 0

    def __len__(self) -> int:
        return len(self.rows)

    def subset(self, places: Array) -> Self:
        return type(self)(self.rows[places], DualVariables(*(values[places] for values in self.duals)), self.epsilon)

    def violation(self) -> float:
        """The KKT violation, m − M."""
        self._max_up, self._min_down, self.violators, self.free = check_kkt(self.padded, self.epsilon, self._costs)
        return self._max_up - self._min_down

    @property
    def _middle(self) -> float:
        return (self._max_up + self._min_down) / 2

    def slack(self) -> Array:
        """How far each variable is from being in a violating pair; negative if it is in one."""
        return np.minimum(self._costs.up + self._min_down, self._costs.down - self._max_up)[: len(self)]

    def choose(self, quota: Quota) -> Array:
        """The places of the next working set's variables."""
        self._rounds += 1
        # Steps of the golden ratio spread the starts evenly, however many rounds there are.
        start = int(self._rounds * 0.6180339887 % 1 * len(self)) // _START_MULTIPLE * _START_MULTIPLE
        marks = np.zeros(len(self._costs.up), bool)
        heap = np.empty(quota.worst), np.empty(quota.worst, np.int64)
        choose_working_set(self._costs, self._max_up, self._min_down, quota, start, *heap, marks)
        return np.flatnonzero(marks[: len(self)])

    def improve(self, places: Array, K: Array, goal: float, most: int) -> tuple[Array, int]:
        """Run SMO on a working set. Returns the change in its β and the steps. The caller updates the gradient."""
        sub = Subproblem(*np.empty((3, len(places))), *aligned_empty((4, K.shape[1]), K.dtype))
        steps = solve_subproblem(self.padded, self.epsilon, self._middle, places, K, sub, np.arange(len(K)), goal, most)
        if steps == most:
            step_free_variables(sub, K)
        before, self.duals.beta[places] = self.duals.beta[places], sub.beta
        return sub.beta - before, steps

    def intercept(self) -> float:
        """The free variables' mean gradient, or else the middle of the range that the others allow."""
        beta, gradient, low, high = self.duals
        free = (low < beta) & (beta < high) & ((beta != 0) | (not self.epsilon))
        if free.any():
            return float(np.mean(gradient[free] - self.epsilon * np.sign(beta[free])))
        return self._middle

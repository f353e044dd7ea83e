"""A linear model's least objective, by a primal barrier method that shares nothing with the library's solvers.

A corner of a loss or penalty is rounded by a logarithmic barrier of weight μ, which falls towards zero. Whatever
point comes out is scored by the plain objective, so the judge may miss a fault but cannot invent one.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg
from scipy.special import expit, softmax


def _ramp(r, weight, mu):
    """The derivatives of weight × max(r, 0), under a barrier. Neither tail cancels."""
    root = np.hypot(weight * r, 2 * mu)
    tail = 2 * mu / (2 * mu + root + np.abs(weight * r))
    slope = np.where(r > 0, 1 - tail, tail)
    return weight * slope, weight**2 * mu / root / (2 * mu + root)


def _half_square(r, weight, mu):
    """The same for weight × ½ max(r, 0)²."""
    root = np.sqrt(r * r + 4 * mu / weight)
    shortfall = np.where(r > 0, (r + root) / 2, 2 * mu / weight / (root + np.abs(r)))
    return weight * shortfall, weight * shortfall / root


@dataclass
class Problem:
    """Σ weight × loss + l1 × Σ|w| + ½ ridge × Σw². θ has a row for each output: w, then the intercept.

    y is ±1 for "sigmoid", "hinge" and "squared_hinge", and a class number for "softmax". Squares are halved.
    """

    loss: str
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    l1: float = 0.0
    ridge: float = 0.0
    has_intercept: bool = True
    positive: bool = False
    epsilon: float = 0.0

    def __post_init__(self):
        self.X, self.y, self.weights = (array[self.weights > 0] for array in (self.X, self.y, self.weights))

    def zero(self):
        return np.zeros((self.y.max() + 1 if self.loss == "softmax" else 1, self.X.shape[1] + 1))

    def scores(self, theta):
        return theta[:, :-1] @ self.X.T + theta[:, -1:]

    def value(self, theta, errors=0.0):
        """The objective, with these errors added to the scores."""
        z, y, w = self.scores(theta) + errors, self.y, theta[:, :-1]
        if self.loss == "softmax":
            z = np.sort(z - z[y, np.arange(len(y))], axis=0)
            losses = z[-1] + np.log1p(np.exp(z[:-1] - z[-1]).sum(axis=0))
        else:
            losses = {
                "sigmoid": lambda z: np.logaddexp(0, -y * z),
                "hinge": lambda z: np.maximum(1 - y * z, 0),
                "squared_hinge": lambda z: np.maximum(1 - y * z, 0) ** 2 / 2,
                "squared": lambda z: (y - z) ** 2 / 2,
                "tube": lambda z: np.maximum(np.abs(y - z) - self.epsilon, 0),
                "squared_tube": lambda z: np.maximum(np.abs(y - z) - self.epsilon, 0) ** 2 / 2,
            }[self.loss](z[0])
        infeasible = self.positive and (w < 0).any()
        return (
            np.inf if infeasible else self.weights @ losses + self.l1 * np.abs(w).sum() + self.ridge / 2 * (w**2).sum()
        )

    def by_scores(self, z, mu):
        """The loss's gradient by the scores, and a root of each row's Hessian, indexed by [term, output, row]."""
        y, weights = self.y, self.weights
        if self.loss == "softmax":
            shares, others = softmax(z, axis=0), 1 - np.eye(len(z))
            # Row k of `spread` is eₖ less the shares, without taking a share from 1.
            spread = np.eye(len(z))[:, :, None] * (others @ shares) - others[:, :, None] * shares
            return -weights * spread[y, :, np.arange(len(y))].T, np.sqrt(weights * shares)[:, None] * spread
        if self.loss == "sigmoid":
            slope, curvature = -y * weights * expit(-y * z), weights * expit(z) * expit(-z)
        elif self.loss == "squared":
            slope, curvature = weights * (z - y), weights[None]
        elif "tube" in self.loss:
            edge = _ramp if self.loss == "tube" else _half_square
            over, under = (edge(side * (z - y) - self.epsilon, weights, mu) for side in (1, -1))
            slope, curvature = over[0] - under[0], over[1] + under[1]
        else:
            slope, curvature = (_ramp if self.loss == "hinge" else _half_square)(1 - y * z, weights, mu)
            slope = -y * slope
        return slope, np.sqrt(curvature)[None]

    def by_coefficients(self, theta, mu):
        """The penalty's first and second derivatives."""
        w = theta[:, :-1]
        slope, curvature = self.ridge * w, self.ridge + 0 * w
        if self.positive:
            slope, curvature = slope + self.l1 - mu / w, curvature + mu / w**2
        elif self.l1:
            root = np.hypot(self.l1 * w, mu)
            slope, curvature = slope + self.l1**2 * w / (mu + root), curvature + self.l1**2 * mu / root / (mu + root)
        return np.pad(slope, [(0, 0), (0, 1)]), np.pad(curvature, [(0, 0), (0, 1)])


def _newton_step(problem, Z, theta, mu):
    """The step, and the gradient's product with it."""
    (slopes, roots), (pulls, diagonal) = problem.by_scores(theta @ Z.T, mu), problem.by_coefficients(theta, mu)
    gradient, step = (slopes @ Z + pulls).ravel(), np.zeros(theta.size)
    A = np.einsum("tki,ij->tikj", roots, Z).reshape(-1, theta.size)
    norms = np.sqrt(np.einsum("ij,ij->j", A, A) + diagonal.ravel())
    free = np.flatnonzero(norms > 1e-150)
    if problem.loss == "softmax":
        free = free[free != theta.size - 1]  # one intercept is as good as another
    A, diagonal = A[:, free] / norms[free], diagonal.ravel()[free] / norms[free] ** 2
    if len(free) > max(300, 1.5 * len(A)):  # by Woodbury's identity, with a little damping
        inverses, scaled = 1 / np.maximum(diagonal, 1e-10), gradient[free] / norms[free]
        duals = np.linalg.solve(np.eye(len(A)) + (A * inverses) @ A.T, A @ (inverses * scaled))
        step[free] = inverses * (duals @ A - scaled) / norms[free]
        return step.reshape(theta.shape), gradient @ step
    R, failed = linalg.lapack.dpotrf(A.T @ A + np.diag(diagonal))
    if failed or R.diagonal().min(initial=1) < 1e-5:
        R, order = linalg.qr(np.vstack([A, np.diag(np.sqrt(diagonal))]), mode="r", pivoting=True, check_finite=False)
        rank = np.count_nonzero(np.abs(R.diagonal()) > 1e-13)
        R, free = R[:rank, :rank], free[order[:rank]]
    if len(free):
        step[free] = -linalg.cho_solve((R, False), gradient[free] / norms[free], check_finite=False) / norms[free]
    return step.reshape(theta.shape), gradient @ step


def _step_length(problem, Z, theta, step, first_slope, mu):
    """Near where the slope along the step is zero, however far that is."""
    z, moves = theta @ Z.T, step @ Z.T
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(60):
        point = theta + length * step
        slope = np.vdot(problem.by_scores(z + length * moves, mu)[0], moves)
        slope += np.vdot(problem.by_coefficients(point, mu)[0], step)
        if problem.positive and (point[:, :-1] <= 0).any():
            slope = np.inf
        if abs(slope) <= -0.1 * first_slope:
            return length
        low, high = (length, high) if slope < 0 else (low, length)
        length = 3 * length if high == np.inf else (low + high) / 2 if low else high / 4
    return low


def _follow_barrier(problem):
    Z, theta = np.column_stack([problem.X, np.full(len(problem.X), problem.has_intercept)]), problem.zero()
    best, least = theta, problem.value(theta)
    corners = theta.size * bool(problem.l1 or problem.positive)
    corners += len(Z) * (problem.loss in ("hinge", "squared_hinge", "tube"))
    mu, idle = least / max(corners, 1), 0
    if problem.positive:
        theta = theta + np.append(1 / (np.abs(problem.X).max(axis=0) + 1) / theta.size, 0)
    for _ in range(300):
        step, slope = _newton_step(problem, Z, theta, mu)
        length = _step_length(problem, Z, theta, step, slope, mu) if slope < 0 else 0
        theta = theta + length * step
        value = problem.value(theta)
        if not np.isfinite(value) or least < 1e-100:
            break
        # A small Newton decrement proves nothing for the log loss while an outlier's score is still moving.
        moving = problem.loss in ("sigmoid", "softmax") and length > 2
        idle = idle + 1 if (-slope <= max(1e-9 * least, corners * mu / 100) and not moving) or not length else 0
        if value < least:
            best, least = theta, value
        if corners * mu > 1e-6 * least and idle:
            mu, idle = mu / 20, 0
        elif idle > 2:
            break
    return best


def _in_row_space(problem):
    """Under an L2 penalty, w is a combination of the rows. Sorting and pivoting keep small columns accurate."""
    order = np.argsort(-np.abs(problem.X).max(axis=0), kind="stable")
    basis = linalg.qr(problem.X[:, order].T, mode="economic", pivoting=True)[0][np.argsort(order)]
    short = _follow_barrier(replace(problem, X=problem.X @ basis))
    return np.column_stack([short[:, :-1] @ basis.T, short[:, -1]])


def _on_working_sets(problem, hint):
    """The columns of the hint, and then in turn those that the gradient calls for."""
    best, point = problem.zero(), hint
    for _ in range(3):
        slopes = problem.by_scores(problem.scores(point), 1e-300)[0] @ problem.X
        pulls = (-slopes if problem.positive else np.abs(slopes)).max(axis=0)
        sizes = np.abs(point[:, :-1]).max(axis=0) * np.abs(problem.X).max(axis=0)
        used = np.flatnonzero(sizes > 1e-5 * sizes.max())
        pulls[used] = -np.inf
        if point is not hint and pulls.max() <= problem.l1 * 1.001:
            break
        columns = np.union1d(used, np.argsort(-pulls)[:30])
        point = problem.zero()
        point[:, np.append(columns, -1)] = _follow_barrier(replace(problem, X=problem.X[:, columns]))
        best = min(best, point, key=problem.value)
    return best


def optimum(problem, hint):
    """θ. A `hint` only names the columns to try first, where there are too many for all."""
    centre = np.median(problem.X, axis=0) * problem.has_intercept
    level = np.median(problem.y) * problem.has_intercept if problem.loss in ("squared", "tube") else 0
    centred, (rows, width) = replace(problem, X=problem.X - centre, y=problem.y - level), problem.X.shape
    with np.errstate(all="ignore"):
        if width <= max(rows, 60):
            theta = _follow_barrier(centred)
        elif problem.l1 or problem.positive:
            theta = _on_working_sets(centred, np.column_stack([hint[:, :-1], hint @ np.append(centre, 1) - level]))
        else:
            theta = _in_row_space(centred)
    theta[:, -1] += level - theta[:, :-1] @ centre
    return theta

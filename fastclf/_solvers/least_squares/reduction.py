"""A least-squares problem of many rows, reduced to one of as many rows as its rank."""

from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from fastclf._solvers.factors.triangle import Triangle
from fastclf._typing import Array

_EXACT = 1e-12  # of a column's norm
_MODERATE = 1e4  # an entry of C whose square leaves I + CCᵀ half its digits


class Reduction(NamedTuple):
    """Minimise ‖R (θ[kept] + C θ[dropped]) − Z‖², where X[:, dropped] = X[:, kept] C and R is a regular triangle."""

    kept: Array
    dropped: Array
    R: Array
    C: Array
    Z: Array

    @classmethod
    def of_triangle(cls, R: Array, Z: Array, noise: Array) -> Self:
        """Find the rank, where each column is uncertain by its `noise`. No column's scale plays a part."""
        scaled = R / noise
        rank = np.count_nonzero(linalg.svdvals(scaled) > 1)
        Q, R, order = linalg.qr(scaled, pivoting=True)
        R, remainders = R[:rank] * noise[order], np.linalg.norm(R[rank:, rank:], axis=0) * noise[order[rank:]]
        C = _back_substitute(R[:, :rank], R[:, rank:])
        return cls(order[:rank], order[rank:], R[:, :rank], C, Q[:, :rank].T @ Z).cleaned(noise, remainders)

    def cleaned(self, noise: Array, remainders: Array) -> Self:
        """Without the entries of C that are only rounding: a tiny column's huge coefficient would magnify them.

        Where the kept columns leave no remainder, as where they are as many as the rows, X's rounding played no part.
        """
        if not self.C.size:
            return self
        shares = np.abs(self.C) * np.linalg.norm(self.R, axis=0)[:, None]
        least = np.minimum(noise[self.dropped], 4 * remainders + _EXACT * np.linalg.norm(self.R @ self.C, axis=0))
        # On nearly collinear columns rounding gives large entries, which cancel.
        faint = np.abs(self.C) <= least * np.linalg.norm(_back_substitute(self.R, np.eye(len(self.R))), axis=1)[:, None]
        faint &= np.linalg.norm(self.R @ (self.C * faint), axis=0) <= least
        return self._replace(C=np.where((shares > least) & ~faint, self.C, 0))

    @property
    def width(self) -> int:
        return len(self.kept) + len(self.dropped)

    def matrix(self) -> Array:
        """The rows that stand in for X."""
        matrix = np.empty((len(self.kept), self.width))
        matrix[:, self.kept], matrix[:, self.dropped] = self.R, self.R @ self.C
        return matrix

    def penalised(self, alpha: float, targets: Array) -> tuple[Array, Array]:
        """The matrix and targets of a plain least-squares problem that includes the penalty."""
        if not alpha:
            return self.matrix(), self.Z[:, targets]
        triangle = Triangle(self.width, len(targets))
        np.fill_diagonal(triangle.R, np.sqrt(alpha))
        triangle.add(self.matrix(), self.Z[:, targets])
        return triangle.R, triangle.Z

    def solve(self, alpha: float, targets: Array) -> Array:
        """A column of coefficients for each of these targets: of all solutions, the shortest."""
        if alpha and not 0 < np.abs(self.C).max(initial=0) <= _MODERATE:
            return self._shortest(_back_substitute(*self.penalised(alpha, targets)))
        R, Z = self._penalised_kept(alpha, targets) if alpha else (self.R, self.Z[:, targets])
        theta = np.zeros((self.width, len(targets)))
        theta[self.kept] = _back_substitute(R, Z)
        return self._shortest(theta)

    def _penalised_kept(self, alpha: float, targets: Array) -> tuple[Array, Array]:
        """As `penalised`, over the kept columns alone. There rounding sets a huge column's copy apart, as noise.

        The shortest θ that acts as u does on these has the square uᵀ(I + CCᵀ)⁻¹u.
        """
        identity, triangle = np.eye(len(self.R)), Triangle(len(self.R), len(targets))
        root = linalg.qr(np.vstack([self.C.T, identity]), mode="r")[0][: len(identity)]
        triangle.add(np.sqrt(alpha) * _back_substitute(root, identity).T, np.zeros((len(root), len(targets))))
        triangle.add(self.R, self.Z[:, targets])
        return triangle.R, triangle.Z

    def _shortest(self, theta: Array) -> Array:
        """θ less its part that changes no prediction."""
        linked = self.C.any(axis=0)
        theta[self.dropped[~linked]] = 0
        if linked.any():
            null = np.zeros((self.width, np.count_nonzero(linked)))
            null[self.kept], null[self.dropped[linked], np.arange(null.shape[1])] = -self.C[:, linked], 1
            Q, R = linalg.qr(null, mode="economic")
            # Twice, since most of θ may cancel the first time.
            for _ in range(2):
                theta = theta - null @ _back_substitute(R, Q.T @ theta)
        return theta


def _back_substitute(R: Array, right: Array) -> Array:
    return linalg.solve_triangular(R, right, check_finite=False) if right.size else np.zeros(right.shape)

"""Many small elastic nets on one Gram matrix, in one call: the targets of a fit, or the penalties of a path."""

import numpy as np

from kernels_jit.linear.duality import ROUNDING, duality_gap
from kernels_jit.linear.gram_descent import LEAST_DAMPING, SETTLED, settle_face, sign_sweeps, sparse_combination
from kernels_jit.rows import Array
from kernels_jit.runtime import jit


@jit("serial")
def descend_in_turn(
    gram: Array,
    products: Array,
    norms: Array,
    targets: Array,
    l1s: Array,
    ridges: Array,
    positive: bool,
    tol: float,
    resolution: float,
    theta: Array,
    curves: Array,
    rounds: Array,
    gaps: Array,
) -> int:
    """Solve the problems up to the first that is not easy, and return their number. Each has a row in the last four.

    `products` and `norms` are over the columns [X | targets]. A problem starts from the last one's solution if they
    share a target. It is easy if its `curves` of relative gaps reach `tol`, and rounding is under `resolution`.
    """
    width, size = len(gram), 0
    upper, members, w = np.empty((width, width)), np.empty(width, np.int64), np.empty(width)
    for k, l1 in enumerate(l1s):
        ridge = ridges[k]
        column, start = width + targets[k], k - 1 if k and targets[k] == targets[k - 1] else k
        for j in range(width):
            w[j] = theta[start, j]
        gradient = sparse_combination(gram, w)
        for j in range(width):
            gradient[j] += ridge * w[j] - products[j, column]
        size = size if k and ridge == ridges[k - 1] else 0  # the last face's factor holds its ridge
        for done in range(curves.shape[1]):
            at_zero = squares = norms[column] * norms[column]
            for j in range(width):
                squares += w[j] * (gradient[j] - ridge * w[j] - products[j, column])
            gap, value, _, terms = duality_gap(w, gradient, squares, norms, norms[column], l1, ridge, positive)
            curves[k, done], rounds[k], gaps[k] = gap / value, done, gap
            if not (value <= at_zero and ROUNDING * terms * terms < resolution * value):
                return k
            if done and gap <= tol * value:
                break
            sign_sweeps(gram, ridge, l1, positive, w, gradient, size)
            outcome, size = settle_face(gram, ridge, LEAST_DAMPING, l1, w, gradient, upper, members, size)
            if outcome != SETTLED:
                return k
        else:
            return k
        for j in range(width):
            theta[k, j] = w[j]
    return len(l1s)

"""The choice of methods for dual problems. docs/svm.md has the same table."""

import math
from typing import NamedTuple

import numpy as np

from fastclf._gram.interface import Gram
from fastclf._routes import Route
from fastclf._solvers.smo.cache_budget import CacheBudget
from fastclf._solvers.stopping import Stopping
from fastclf._typing import Array

SIDE_BY_SIDE = Route("SMO on whole problems, side by side")
STORED_MATRIX = Route("the same on a stored kernel matrix")
CONCURRENT = Route("decompositions on a thread each")
CACHED_ROWS = Route("cached kernel rows")
PRIMAL_FINISH = Route("interior-point finish")

_SMALL_ROWS, _SMALL_ELEMENTS = 2500, 1 << 17  # so that a problem's rows stay in its core's cache
_EPSILON_SHARE = 3  # with ε, a row is two variables, and most stay at a bound, where shrinking would drop them
_STORE_COST, _PACK_COST, _DECOMPOSITION_COST = 60, 20, 1e8  # of a value, an element and a problem, in multiply-adds
_CONCURRENT_ROWS = 20_000  # between its gradient updates, such a problem would leave all threads but one idle
_CACHED_VALUE_COST = 160  # a cheaper value is recomputed as fast as it is stored and read back
_CACHED_SHARE = 0.1  # a cache for fewer of the rows evicts a row before it is needed again
_FACTORED_ROWS = 4000


class DualPlan(NamedTuple):
    """The kernel matrix of a fit, the user's settings, and which problems get which method."""

    gram: Gram
    stopping: Stopping
    cache_bytes: float
    shrinking: bool
    side_by_side_rows: float  # each of these four is the size of the largest problem that takes the route
    stored_rows: float
    concurrent_rows: float
    primal_rows: float
    cached_share: float  # kernel rows are cached if the cache holds this share of them
    final: bool = True  # fits that only score get no history, and no float64 check where float32 reaches `tol`
    budget: CacheBudget | None = None  # where decompositions run side by side


def choose_plan(gram: Gram, stopping: Stopping, cache_bytes: float, shrinking: bool, has_epsilon: bool) -> DualPlan:
    """A problem that is not solved side by side goes to the decomposition method, which the other rows refine."""
    most = min(_SMALL_ROWS, math.sqrt(cache_bytes / 8)) / (_EPSILON_SHARE if has_epsilon else 1)
    side_by_side = 0.0
    if gram.tile:
        side_by_side = _most_rows(SIDE_BY_SIDE, min(most, _SMALL_ELEMENTS / gram.packed_width / (1 + has_epsilon)))
    stored = _most_rows(SIDE_BY_SIDE, most) if gram.entry_cost < math.inf else 0
    concurrent = _most_rows(CONCURRENT, _CONCURRENT_ROWS) if gram.is_thread_safe else 0
    primal = _most_rows(PRIMAL_FINISH, _FACTORED_ROWS if gram.linear_rows is None else math.inf)
    if CACHED_ROWS.taken(not gram.tile):  # only the tile can use a value without storing it
        cached_share = 0.0
    else:
        cached_share = _CACHED_SHARE if CACHED_ROWS.taken(gram.value_cost >= _CACHED_VALUE_COST) else math.inf
    return DualPlan(gram, stopping, cache_bytes, shrinking, side_by_side, stored, concurrent, primal, cached_share)


def stores_matrix(plan: DualPlan, sizes: Array, rows: int) -> bool:
    """Whether problems of these sizes, on so many rows in all, are best served by one whole kernel matrix."""
    sizes, gram = sizes[sizes <= plan.stored_rows].astype(float), plan.gram
    if not len(sizes) or 8 * rows**2 > plan.cache_bytes / 2:
        return False
    # About half of a problem's kernel rows are needed. The decomposition packs the rows again and again.
    packing, values = _PACK_COST * sizes * gram.packed_width, sizes**2 / 2
    decomposed = _DECOMPOSITION_COST + 6 * packing + values * gram.entry_cost
    apart = np.where(sizes <= plan.side_by_side_rows, packing + values * gram.packed_width * 2, decomposed).sum()
    return STORED_MATRIX.taken(rows * (rows * (gram.entry_cost + _STORE_COST) + _PACK_COST * gram.packed_width) < apart)


def _most_rows(route: Route, usual: float) -> float:
    """A route that is forced takes problems of every size, or of none."""
    return math.inf if route.taken(False) else usual if route.taken(True) else 0

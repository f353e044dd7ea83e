"""Sorting queries by the subtree that they fall in, so that consecutive ones find their leaves in the cache."""

import numpy as np

from kernels_jit.neighbors.tree.layout import COUNT, FIRST, INNER, KIND, TARGET, Tree
from kernels_jit.neighbors.tree.reduced_distances import reduced_distances
from kernels_jit.rows import Array
from kernels_jit.runtime import claimed, jit
from kernels_jit.simd.vector import bits_not_above, lane_min, lowest_bit

_SORTED_BYTES, _SORTED_QUERIES = 1 << 20, 1000  # a smaller tree stays in the cache; fewer queries share little
_SUBTREE_BYTES = 1 << 16  # the rows of a subtree this small stay in the cache, so its queries need no order
_TASK_QUERIES = 512
_COLUMN_COST = 300
_KEYS = 1 << 16  # NumPy sorts these by radix


@jit("block")
def _nearest_subtree(norm: float, children: Array, boxes: Array, query: Array) -> int:
    """Where a small subtree near the query starts in `tree.order`."""
    node = 0
    while True:
        bounds = reduced_distances(norm, True, boxes, node, query)
        child = children[np.uint64(node), np.uint64(lowest_bit(bits_not_above(bounds, lane_min(bounds))))]
        if child[KIND] != INNER or child[COUNT] * query.nbytes <= _SUBTREE_BYTES:
            return child[FIRST]
        node = child[TARGET]


@jit("parallel")
def _locate(queue: Array, worker: int, norm: float, tree: Tree, queries: Array, keys: Array) -> None:
    for task in claimed(queue):
        for q in range(task * _TASK_QUERIES, min((task + 1) * _TASK_QUERIES, len(keys))):
            keys[q] = _nearest_subtree(norm, tree.children, tree.boxes, queries[q]) * _KEYS // len(tree.order)


def query_order(norm: float, tree: Tree, queries: Array) -> Array:
    if tree.groups.nbytes < _SORTED_BYTES or len(queries) < _SORTED_QUERIES:
        return np.arange(len(queries))
    keys = np.empty(len(queries), np.uint16)
    _locate.run(-(-len(keys) // _TASK_QUERIES), queries.size * _COLUMN_COST, norm, tree, queries, keys)
    return np.argsort(keys, kind="stable")

"""Searching a k-d tree for a batch of queries: the plan, its tasks and their cost."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernels_jit.neighbors.distance import Metric, distance_cost
from kernels_jit.neighbors.heaps import NO_ROW, NeighborHeaps, empty_heaps, push_cost
from kernels_jit.neighbors.tree.layout import Tree
from kernels_jit.neighbors.tree.query_order import query_order
from kernels_jit.neighbors.tree.top_k import MAX_TOP_K
from kernels_jit.neighbors.tree.traversal import TreePlan, traverse
from kernels_jit.rows import Array
from kernels_jit.runtime import claimed, jit, usable_threads, with_fixed_types
from kernels_jit.runtime.queue import new_queue
from kernels_jit.runtime.threads import BATCH_COST, TINY_COST
from kernels_jit.simd.vector import OCTET

# The costs of visiting a child, of one column of one row, and of an insertion by `top_k.py`.
_VISIT_COST, _ELEMENT_COST, _INSERT_COST = 400, 2.5, 80
_NODE_ROWS = 20  # a node's boxes take as long to measure as so many rows
_TASK_QUERIES = 64
_TASK_COST = 6e9  # the most for one task, if nothing is pruned


class TreeWork(NamedTuple):
    """The nodes and leaves that a search visited, the rows that it scanned, its candidates, and the cost of all."""

    nodes: float
    leaves: float
    rows: float
    candidates: float
    cost: float


@jit("block")
def _search_task(
    task: int, metric: Metric, plan: TreePlan, tree: Tree, queries: Array, heaps: NeighborHeaps, row: Array, work: Array
) -> float:
    """Fill `work` with the fields of a `TreeWork`, and return the cost."""
    for q in plan.order[task * plan.task_size : (task + 1) * plan.task_size]:
        traverse(metric, plan, tree, queries[q], heaps, q, row, work)
    nodes, leaves, rows, candidates = work[0], work[1], work[2], work[3]
    measuring = (_NODE_ROWS * nodes + rows) * metric.width * _ELEMENT_COST
    work[4] = (nodes + leaves) * _VISIT_COST + measuring + candidates * plan.refine_cost
    return work[4]


@jit("parallel")
def _search(
    queue: Array,
    worker: int,
    metric: Metric,
    plan: TreePlan,
    tree: Tree,
    queries: Array,
    heaps: NeighborHeaps,
    rows: Array,
    work: Array,
) -> None:
    spent = 0.0
    for task in claimed(queue):
        spent += _search_task(task, metric, plan, tree, queries, heaps, rows[worker], work[task])
        if spent > BATCH_COST:
            break


def _plan(metric: Metric, tree: Tree, queries: Array, heaps: NeighborHeaps) -> TreePlan:
    power, width = metric.power, metric.width
    norm = 1.0 if power < 4 / 3 else 2.0 if power <= 4 else math.inf
    rounding = math.exp(min((width + 1024) * 2.0**-50 / min(power, 1), 700))
    distortion = width ** max(0, 1 / norm - 1 / power) * rounding
    exact = norm == power and not metric.cosine and not tree.has_tiny[0]
    top_k = heaps.capacity if exact and heaps.capacity <= MAX_TOP_K and not len(heaps.counts) else 0
    refine_cost = _INSERT_COST if top_k else push_cost(heaps.capacity) + (0 if exact else distance_cost(metric, width))
    worst = len(tree.order) * (refine_cost + width * _ELEMENT_COST)
    task_size = max(1, int(min(_TASK_QUERIES, len(queries) / (4 * usable_threads()), _TASK_COST / worst)))
    return TreePlan(norm, distortion, exact, top_k, float(refine_cost), task_size, query_order(norm, tree, queries))


def _query_cost(metric: Metric, k: int, refine_cost: float) -> float:
    """A typical query's."""
    return metric.width * 10 * _VISIT_COST + 3 * k * refine_cost


def small_batch_traversal(metric: Metric, tree: Tree, k: int) -> tuple[int, Callable[[Array, Array, Array], None]]:
    """The most queries for k rows that are best searched as one task, and a function that does so.

    It takes C-contiguous float64 queries, and fills matrices of distances and row numbers.
    """
    example, one_heap = np.zeros((1, metric.width)), empty_heaps(np.array([k]))
    example.flags.writeable = False
    plan = _plan(metric, tree, example, one_heap)
    worst = len(tree.order) * (plan.refine_cost + metric.width * _ELEMENT_COST)
    max_queries = max(1, int(min(TINY_COST / _query_cost(metric, k, plan.refine_cost), _TASK_COST / worst)))
    buffer = np.empty(example.shape)
    entry = with_fixed_types(_search.entry, new_queue(0, 1), (metric, plan, tree, example, one_heap, buffer, buffer))
    numbers, starts = np.arange(max_queries), np.arange(max_queries + 1) * k

    def search(queries: Array, distances: Array, indices: Array) -> None:
        radii, one_task = np.empty(len(queries)), TreePlan(*plan[:-2], max_queries, numbers[: len(queries)])
        for array, start in ((distances, math.inf), (indices, NO_ROW), (radii, math.inf)):
            array.fill(start)
        heaps = NeighborHeaps(distances.ravel(), indices.ravel(), starts, radii, one_heap.counts)
        row, work = np.empty(example.shape), np.zeros((1, OCTET))
        entry()(new_queue(0, 1), (metric, one_task, tree, queries, heaps, row, work))

    return max_queries, search


def search_tree(metric: Metric, tree: Tree, queries: Array, heaps: NeighborHeaps) -> TreeWork:
    """Fill and sort the heaps. Returns the mean work of a query."""
    plan = _plan(metric, tree, queries, heaps)
    # Both are padded, so that threads do not write to one cache line.
    rows = np.empty((usable_threads(), metric.width + OCTET))
    work = np.zeros((-(-len(queries) // plan.task_size), 2 * OCTET))
    cost = len(queries) * _query_cost(metric, heaps.capacity, plan.refine_cost)
    _search.run(len(work), cost, metric, plan, tree, queries, heaps, rows, work)
    return TreeWork(*(work[:, : len(TreeWork._fields)].sum(axis=0) / len(queries)).tolist())

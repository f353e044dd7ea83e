"""Building a tree a level at a time: top-down to partition the rows, then bottom-up for leaves and bounding boxes."""

import math
from typing import Any

import numpy as np

from kernels_jit.neighbors.tree.layout import (
    COUNT,
    EQUAL_ROWS,
    FIELDS,
    FIRST,
    INNER,
    KIND,
    LEAF,
    SPLIT_LEVELS,
    TARGET,
    TINY_VALUE,
    Tree,
)
from kernels_jit.neighbors.tree.root import follow_cuts
from kernels_jit.neighbors.tree.splits import CUT_FIELDS, split_node
from kernels_jit.rows import Array
from kernels_jit.runtime import claimed, jit, usable_threads
from kernels_jit.runtime.threads import BATCH_COST
from kernels_jit.simd.memory import load, prefetch
from kernels_jit.simd.vector import OCTET, absolute, if_above, lane_max, lane_min, maximum, minimum, octet_zero
from kernels_jit.tile.packing import aligned_empty

# The costs of one row at one level, of copying one element, and of one level's Python.
_ROW_COST, _ELEMENT_COST, _LEVEL_COST = 150, 40, 2e6
_LARGE_ROOT, _ROOT_SAMPLE = 1 << 14, 1 << 10


@jit("parallel")
def _split_level(
    queue: Array,
    worker: int,
    X: Array,
    order: Array,
    buffer: Array,
    nodes: Array,
    by_value: bool,
    children: Array,
    cuts: Array,
) -> None:
    spent = 0
    for node in claimed(queue):
        split_node(X, order, buffer, nodes[node, FIRST], nodes[node, COUNT], by_value, children[node], cuts[worker])
        spent += nodes[node, COUNT] * _ROW_COST
        if spent > BATCH_COST:
            break


@jit("inline")
def _copy_leaf(X: Array, rows: Array, groups: Array) -> None:
    for ahead in rows:
        prefetch(X, ahead * X.shape[1])
        prefetch(X, (ahead + 1) * X.shape[1] - 1)
    for slot in range(len(groups) * OCTET):
        row = np.uint64(rows[min(slot, len(rows) - 1)])
        for column in range(np.uint64(X.shape[1])):
            groups[slot // OCTET, column, slot % OCTET] = X[row, column]


@jit("inline")
def _least_magnitude(values: Any, least: Any) -> Any:
    """The running minimum of the magnitudes that are not zero."""
    return minimum(if_above(absolute(values), 0, absolute(values), 1), least)


@jit("block")
def _finish_child(X: Array, tree: Tree, node: int, lane: int) -> None:
    child, box, zero, width = tree.children[node, lane], tree.boxes[node], octet_zero(), X.shape[1]
    kind, first, count, target = child[KIND], child[FIRST], child[COUNT], child[TARGET]
    stop, least = target + (count + OCTET - 1) // OCTET, zero + 1
    if kind == LEAF:
        _copy_leaf(X, tree.order[first : first + count], tree.groups[target:stop])
    for column in range(width):
        low, high = zero + math.inf, zero - math.inf
        if kind == INNER:
            at = (target * width + column) * 2 * OCTET
            low, high = load(zero, tree.boxes, at), load(zero, tree.boxes, at + OCTET)
        elif kind == EQUAL_ROWS:
            low = high = zero + X[tree.order[first], column]
            least = _least_magnitude(low, least)
        elif kind == LEAF:
            for group in range(target, stop):
                values = load(zero, tree.groups, (group * width + column) * OCTET)
                low, high, least = minimum(values, low), maximum(values, high), _least_magnitude(values, least)
        box[column, lane], box[column, OCTET + lane] = lane_min(low), lane_max(high)
    if lane_min(least) < TINY_VALUE:
        tree.has_tiny[0] = True


@jit("parallel")
def _finish_level(queue: Array, worker: int, X: Array, tree: Tree, first: int) -> None:
    for task in claimed(queue):
        for lane in range(OCTET):
            _finish_child(X, tree, first + task, lane)


def _split_nodes(X: Array, order: Array, buffer: Array, nodes: Array, by_value: bool) -> tuple[Array, Array]:
    """The nodes' children, and the cuts of the last node that the first worker split."""
    children, cuts = np.zeros((len(nodes), OCTET, FIELDS), np.int64), np.empty((usable_threads(), OCTET, CUT_FIELDS))
    _split_level.run(len(nodes), nodes[:, COUNT].sum() * _ROW_COST, X, order, buffer, nodes, by_value, children, cuts)
    return children, cuts[0]


def _split_root(X: Array, order: Array, buffer: Array) -> Array:
    stride = len(order) // _ROOT_SAMPLE if len(order) >= _LARGE_ROOT else 1
    # Irregular steps, so that periodic data does not mislead it.
    sample = order if stride == 1 else order[np.arange(_ROOT_SAMPLE) * stride + np.arange(_ROOT_SAMPLE) ** 2 % stride]
    root = np.zeros((1, FIELDS), np.int64)
    root[0, COUNT] = len(sample)
    children, cuts = _split_nodes(X, sample, buffer, root, True)
    if stride > 1:
        order[:] = follow_cuts(X, order, cuts, children[0])
    return children


def _split_levels(X: Array, order: Array) -> list[Array]:
    """The children of each level's nodes, which are numbered level by level."""
    levels: list[Array] = []
    buffer, numbered = np.empty_like(order), 1
    children = _split_root(X, order, buffer)
    while True:
        levels.append(children)
        flat = children.reshape(-1, FIELDS)
        inner = np.flatnonzero(flat[:, KIND] == INNER)
        flat[inner, TARGET] = np.arange(numbered, numbered + len(inner))
        nodes, numbered = flat[inner], numbered + len(inner)
        if not len(nodes):
            return levels
        children = _split_nodes(X, order, buffer, nodes, len(levels) < SPLIT_LEVELS)[0]


def build_tree(X: Array, rows: Array) -> Tree:
    """The tree of a dense X[rows], where `rows` is sorted. It does not depend on the threads."""
    order, width = rows.astype(np.int64), X.shape[1]
    levels = _split_levels(X, order)
    children = np.concatenate(levels)
    sizes = (children[..., COUNT] + OCTET - 1) // OCTET * (children[..., KIND] == LEAF)
    children[..., TARGET] += (sizes.cumsum().reshape(sizes.shape) - sizes) * (sizes > 0)
    boxes = aligned_empty((len(children), width, 2 * OCTET), np.float64)
    groups = aligned_empty((int(sizes.sum()), width, OCTET), np.float64)
    tree, stop = Tree(children, boxes, groups, order, np.zeros(1, np.bool_)), len(children)
    for level in reversed(levels):
        first = stop - len(level)
        cost = (sizes[first:stop].sum() + 2 * len(level)) * OCTET * width * _ELEMENT_COST
        _finish_level.run(len(level), cost, X, tree, first)
        stop = first
    return tree


def build_cost(rows: int, width: int) -> float:
    return math.log(rows + OCTET, OCTET) * (_LEVEL_COST + rows * _ROW_COST) + rows * width * _ELEMENT_COST

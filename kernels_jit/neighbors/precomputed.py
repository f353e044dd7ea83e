"""Selecting the nearest rows from a matrix of precomputed distances."""

from kernels_jit.neighbors.heaps import NeighborHeaps, push, push_cost, sort_neighbors
from kernels_jit.rows import Array, Csr
from kernels_jit.runtime import claimed, jit

_ENTRY_COST = 30


@jit("block")
def _search_query(q: int, table: Csr, allowed: Array, heaps: NeighborHeaps) -> None:
    for entry in range(table.starts[q], table.starts[q + 1]):
        if table.values[entry] <= heaps.radii[q]:
            row = table.columns[entry] if len(table.columns) else entry - table.starts[q]
            if allowed[row]:
                push(heaps, q, table.values[entry], row)
    sort_neighbors(heaps, q)


@jit("parallel")
def _search(queue: Array, worker: int, table: Csr, allowed: Array, heaps: NeighborHeaps) -> None:
    for q in claimed(queue):
        _search_query(q, table, allowed, heaps)


def search_precomputed(table: Csr, allowed: Array, heaps: NeighborHeaps) -> None:
    """Fill the heaps with `allowed` rows, and sort them. A dense table has no `columns`."""
    cost = len(table.values) * _ENTRY_COST + len(heaps.indices) * push_cost(heaps.capacity)
    _search.run(len(heaps.radii), cost, table, allowed, heaps)

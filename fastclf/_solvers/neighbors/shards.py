"""Too few queries to give every thread a tile of them: each thread searches a shard of the rows instead."""

from collections.abc import Callable

import numpy as np

from fastclf._typing import Array
from kernels_jit.neighbors.heaps import NeighborHeaps, empty_heaps
from kernels_jit.runtime import map_jobs, usable_threads
from kernels_jit.simd.target import TILE_ROWS

_LEAST_BYTES = 32 << 20  # of packed rows in a shard: reading fewer does not repay a thread's start


def shard_count(heaps: NeighborHeaps, panels: Array) -> int:
    """One for a radius search, and where the queries alone would keep over half as many threads busy."""
    shards = min(usable_threads(), panels.nbytes // _LEAST_BYTES, len(panels))
    tiles = -(-len(heaps.radii) // TILE_ROWS)
    return shards if shards >= 2 * tiles and not len(heaps.counts) else 1


def fill_from_shards(fill: Callable[[int, NeighborHeaps], object], shards: int, heaps: NeighborHeaps) -> None:
    """`fill(shard, heaps)` fills and sorts empty heaps from one shard. All queries have the same k."""
    count, k = len(heaps.radii), heaps.capacity

    def search(shard: int) -> NeighborHeaps:
        own = empty_heaps(np.full(count, k))
        own.radii[:] = heaps.radii
        fill(shard, own)
        return own

    found = list(map_jobs(search, range(shards)))
    distances = np.hstack([own.distances.reshape(count, k) for own in found])
    indices = np.hstack([own.indices.reshape(count, k) for own in found])
    nearest = np.arange(count)[:, None], np.lexsort((indices, distances))[:, :k]
    heaps.distances[:], heaps.indices[:] = distances[nearest].ravel(), indices[nearest].ravel()
    np.minimum(heaps.radii, heaps.distances[k - 1 :: k], out=heaps.radii)

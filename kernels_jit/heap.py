"""A bounded binary max-heap of (key, item) pairs, which keeps the k least seen so far."""

import numpy as np

from kernels_jit.rows import Array
from kernels_jit.runtime import jit

_FEW_PAIRS = 64  # insertion sorts so many sooner than a heap does


@jit("inline")
def precedes(key: float, item: int, other_key: float, other_item: int) -> bool:
    # Without branches: which of two children is the greater cannot be predicted.
    return (key < other_key) | ((key == other_key) & (item < other_item))


@jit("block")
def replace_top(keys: Array, items: Array, key: float, item: int) -> None:
    """Replace the greatest pair by this one, and sift it down."""
    slot = 0
    while 2 * slot + 1 < len(keys):
        left, right = np.uint64(2 * slot + 1), np.uint64(min(2 * slot + 2, len(keys) - 1))
        child = left + np.uint64(precedes(keys[left], items[left], keys[right], items[right]))
        if not precedes(key, item, keys[child], items[child]):
            break
        keys[np.uint64(slot)], items[np.uint64(slot)] = keys[child], items[child]
        slot = int(np.int64(child))
    keys[slot], items[slot] = key, item


@jit("block")
def sort_heap(keys: Array, items: Array) -> None:
    """Heapsort, into ascending order."""
    for last in range(len(keys) - 1, 0, -1):
        key, item = keys[last], items[last]
        keys[last], items[last] = keys[0], items[0]
        replace_top(keys[:last], items[:last], key, item)


@jit("block")
def sort_pairs(keys: Array, items: Array) -> None:
    """From any order into ascending order."""
    is_few = len(keys) <= _FEW_PAIRS
    for last in range(1, len(keys)):
        slot, key, item = last, keys[last], items[last]
        # Each pair moves towards the front: past its greater neighbours, or else past its lesser parents in a heap.
        while slot:
            ahead = np.uint64(slot - 1 if is_few else (slot - 1) // 2)
            if precedes(key, item, keys[ahead], items[ahead]) != is_few:
                break
            keys[np.uint64(slot)], items[np.uint64(slot)] = keys[ahead], items[ahead]
            slot = int(np.int64(ahead))
        keys[slot], items[slot] = key, item
    if not is_few:
        sort_heap(keys, items)

"""The k least (key, item) pairs seen so far, as a binary heap with the greatest of them on top."""

from kernels_jit.rows import Array
from kernels_jit.runtime import jit


@jit("inline")
def precedes(key: float, item: int, other_key: float, other_item: int) -> bool:
    return key < other_key or (key == other_key and item < other_item)


@jit("block")
def replace_top(keys: Array, items: Array, key: float, item: int) -> None:
    """Drop the greatest pair and take this one in."""
    slot = 0
    while 2 * slot + 1 < len(keys):
        child, right = 2 * slot + 1, 2 * slot + 2
        if right < len(keys) and precedes(keys[child], items[child], keys[right], items[right]):
            child = right
        if not precedes(key, item, keys[child], items[child]):
            break
        keys[slot], items[slot] = keys[child], items[child]
        slot = child
    keys[slot], items[slot] = key, item


@jit("block")
def sort_heap(keys: Array, items: Array) -> None:
    """Put the pairs in rising order."""
    for last in range(len(keys) - 1, 0, -1):
        key, item = keys[last], items[last]
        keys[last], items[last] = keys[0], items[0]
        replace_top(keys[:last], items[:last], key, item)

"""The heap of the k least pairs."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kernels_jit.heap import precedes, replace_top, sort_heap, sort_pairs
from kernels_jit.runtime import jit


@jit("serial")
def _keep_least(offered, order, keys, items):
    for item in order:
        if precedes(offered[item], item, keys[0], items[0]):
            replace_top(keys, items, offered[item], item)
    sort_heap(keys, items)


@given(st.lists(st.sampled_from([0, 1, 2, np.inf]) | st.floats(0, 3), min_size=1, max_size=60), st.data())
def test_it_keeps_the_least_pairs_in_order_however_they_arrive(offered, data):
    k, order = data.draw(st.integers(1, len(offered))), data.draw(st.permutations(range(len(offered))))
    keys, items = np.full(k, np.inf), np.full(k, len(offered))
    _keep_least(np.array(offered, np.float64), np.array(order), keys, items)
    assert list(zip(keys, items, strict=True)) == sorted((key, item) for item, key in enumerate(offered))[:k]


@jit("serial")
def _sort(keys, items):
    sort_pairs(keys, items)


@given(st.integers(0, 200), st.integers(0, 99))
def test_pairs_are_sorted_from_any_order(count, seed):
    rng = np.random.default_rng(seed)
    keys, items = rng.integers(9, size=count).astype(np.float64), rng.permutation(count)
    expected = sorted(zip(keys, items, strict=True))
    _sort(keys, items)
    assert list(zip(keys, items, strict=True)) == expected

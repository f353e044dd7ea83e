"""How rows are split into slabs."""

from hypothesis import given
from hypothesis import strategies as st

from kernels_jit.linear.slabs import slab_rows


@given(st.integers(1, 10**10), st.integers(1, 10**6), st.integers(0, 10**7), st.sampled_from([1, 16, 72]))
def test_slabs_are_whole_blocks_and_their_sums_stay_small(rows, width, sum_elements, multiple):
    each = slab_rows(rows, width, 10 * width, sum_elements, multiple)
    slabs = -(-rows // each)
    assert each % multiple == 0
    assert 1 <= slabs <= 512
    assert slabs <= 8 or slabs * sum_elements <= max(2**20, rows * width / 50)


def test_tall_data_has_slabs_for_many_cores_and_small_data_one():
    assert 10**6 / slab_rows(10**6, 100, 1200, 101, 16) > 256
    assert slab_rows(1000, 10, 300, 11, 16) >= 1000

"""Copies of dense columns, against NumPy."""

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastclf._features import read_only
from kernels_jit.linear.column_copies import copy_columns


@given(st.integers(1, 100), st.integers(1, 40), st.sampled_from([np.float32, np.float64]))
@example(1001, 90, np.float64)  # enough for threads
def test_chosen_columns_are_centred_in_float64(rows, width, dtype):
    rng = np.random.default_rng(rows)
    X, centre = rng.normal(size=(rows, width)).astype(dtype), rng.normal(size=width)
    columns = rng.permutation(width)[: width // 2 + 1]
    out = np.full((len(columns), rows), np.nan)
    copy_columns(read_only(X), centre, columns, out)
    assert_array_equal(out, (X - centre)[:, columns].T)

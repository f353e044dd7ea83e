"""Weighted second moments against NumPy's."""

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from fastclf._features import read_only
from kernels_jit.linear.moments import weighted_moments, weighted_squares


@given(rows=st.integers(1, 220), width=st.integers(1, 110), count=st.integers(1, 3), seed=st.integers(0, 999))
@example(rows=20_001, width=13, count=3, seed=0)
@example(rows=72, width=200, count=1, seed=0)
def test_moments_and_their_diagonals(rows, width, count, seed):
    rng = np.random.default_rng(seed)
    X, centre = read_only(1e6 + rng.normal(size=(rows, width))), 1e6 + rng.normal(size=width)
    weights, Z = rng.normal(size=(count, rows)), np.column_stack([X - centre, np.ones(rows)])
    expected = np.array([(Z.T * row) @ Z for row in weights])

    moments = weighted_moments(X, centre, weights)

    np.testing.assert_allclose(moments, expected, rtol=0, atol=1e-13 * rows)
    np.testing.assert_array_equal(moments, moments.transpose(0, 2, 1))
    np.testing.assert_allclose(weighted_squares(X, centre, weights), weights @ Z**2, rtol=0, atol=1e-13 * rows)

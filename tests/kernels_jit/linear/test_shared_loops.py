"""The loops that stand in for NumPy's and SciPy's, so that all threads share them, against those."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import linalg, sparse

from fastclf._features import BadValue, check_values, compressed_arrays, read_only, rows_of
from kernels_jit.guards import largest_magnitude
from kernels_jit.linear.row_space import RowProducts, padded_rows
from kernels_jit.linear.slabs import add_slabs
from kernels_jit.linear.substitution import substitute
from kernels_jit.linear.transposition import transposed
from kernels_jit.linear.vectors import mix, row_dots

SEEDS = st.integers(0, 999)


@given(st.integers(1, 9), st.integers(1, 50_000), st.sampled_from([np.float32, np.float64]), SEEDS)
@example(8, 49_999, np.float32, 0)
def test_slabs_are_added_in_order(count, size, dtype, seed):
    sums = np.random.default_rng(seed).normal(size=(count, 2, size)).astype(dtype)
    np.testing.assert_array_equal(add_slabs(sums), sums.astype(np.float64).cumsum(axis=0)[-1], strict=True)


@given(st.integers(1, 5), st.integers(1, 1200), st.booleans(), SEEDS)
def test_rows_are_mixed_and_multiplied(outputs, octets, shared, seed):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(outputs, 8 * octets)), rng.normal(size=(1 if shared else outputs, 8 * octets))
    b = rng.normal(size=outputs)
    np.testing.assert_allclose(row_dots(x, y), (x * y).sum(axis=1), atol=1e-11)
    expected = 3 * x + b[:, None] * y
    np.testing.assert_allclose(mix(3, x, b, y, x), expected, atol=1e-14)


@given(st.integers(1, 300), st.integers(1, 5000), st.sampled_from([0, 0.002, 0.3]), st.booleans(), SEEDS)
def test_the_transpose_is_scipys(rows, width, density, by_length, seed):
    X = sparse.random_array((rows, width), density=density, format="csr", dtype=np.float32, rng=seed)
    columns, order = transposed(compressed_arrays(X), width, by_length)
    expected = X.tocsc()[:, order]
    for ours, theirs in zip(columns, (expected.data, expected.indices, expected.indptr), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    assert sorted(order) == list(range(width))
    assert (np.diff(np.diff(columns.starts) if by_length else order) >= 0).all()


@given(st.integers(1, 700), st.integers(1, 900), st.sampled_from([1, 2, 8, 11]), SEEDS)
def test_products_with_the_rows_gram_matrix(rows, width, outputs, seed):
    X, length = sparse.random_array((rows, width), density=0.3, format="csr", rng=seed), padded_rows(rows)
    vectors = np.random.default_rng(seed).normal(size=(outputs, length))
    products = RowProducts(transposed(compressed_arrays(X), width)[0], outputs, length)
    expected = np.pad(vectors[:, :rows] @ X @ X.T, ((0, 0), (0, length - rows)))
    for _ in range(2):  # its sums are reused
        np.testing.assert_allclose(products.times(vectors), expected, atol=1e-9)


@given(st.integers(1, 60), st.integers(1, 4), st.booleans(), SEEDS)
def test_substitution_reads_only_the_upper_triangles(size, count, shared, seed):
    rng = np.random.default_rng(seed)
    uppers = np.array([linalg.cholesky(A @ A.T + np.eye(size)) for A in rng.normal(size=(count, size, size))])
    uppers, vectors = uppers[: 1 if shared else count], rng.normal(size=(count, size))
    expected = [linalg.cho_solve((uppers[k % len(uppers)], False), vectors[k]) for k in range(count)]
    substitute(uppers + np.tril(np.full((size, size), np.nan), -1), vectors)
    np.testing.assert_allclose(vectors, expected, atol=1e-11)


@given(st.integers(1, 70_000), st.sampled_from([np.float32, np.float64]), st.sampled_from([-9, np.nan, -np.inf]), SEEDS)
def test_the_largest_magnitude_is_found_anywhere(size, dtype, value, seed):
    rng = np.random.default_rng(seed)
    values = rng.random(size).astype(dtype)
    values[rng.integers(size)] = value
    found = largest_magnitude(read_only(values))
    assert found == 9 if np.isfinite(value) else not np.isfinite(found)


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (np.inf, "infinity"), (-1e200, "above the limit")])
def test_a_bad_value_in_a_large_matrix_is_named(value, cause):
    X = np.zeros((3000, 100))
    X[1234, 5] = value
    with pytest.raises(BadValue, match=cause):
        check_values(X)


def test_many_rows_are_taken_as_numpy_takes_them():
    X = np.random.default_rng(0).normal(size=(4000, 101)).astype(np.float32)
    X[7, :3], index = (np.nan, -np.inf, 1e-44), np.arange(4000)[::-1]
    for chosen in (index, index - 5, index > 100, index.astype(np.int32)):
        np.testing.assert_array_equal(rows_of(X, chosen), X[chosen], strict=True)
    np.testing.assert_array_equal(rows_of(X, index, np.float64), X[index].astype(np.float64), strict=True)
    with pytest.raises(IndexError):
        rows_of(X, index + 1)

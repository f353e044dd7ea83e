"""Packed rows hold the chosen rows in the frame, with their squared norms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from fastclf._features import kernel_matrix
from kernels_jit.simd.target import CACHE_LINE_BYTES, lanes_of
from kernels_jit.tile.packing import Frame, aligned_empty, gather_rows, pack_panels

SHAPES = st.tuples(st.integers(1, 150), st.integers(1, 35))
FORMS = st.sampled_from([np.asarray, sparse.csr_array])
pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def drawn(shape, form):
    """X, some of its row numbers, a frame, and those rows in it. Small integers keep every sum exact."""
    rng, (count, width) = np.random.default_rng(shape), shape
    X = (rng.integers(-9, 10, (40, width)) * (rng.random((40, width)) < 0.4)).astype(np.float64)
    index, frame = rng.integers(40, size=count), Frame(3.0 * (rng.random(width) < 0.3), 0.5)
    return kernel_matrix(form(X)), index, frame, (X[index] - frame.centre) * frame.scale


@given(shape=SHAPES, form=FORMS)
def test_panels_interleave_rows_and_end_in_zeros(dtype, shape, form):
    X, index, frame, expected = drawn(shape, form)
    panels, lanes = pack_panels(X, index, frame, dtype), lanes_of(dtype)
    expected = np.pad(expected, ((0, -len(index) % lanes), (0, 0)))
    unpacked = panels.values.reshape(-1, shape[1], lanes).transpose(0, 2, 1).reshape(-1, shape[1])
    np.testing.assert_array_equal(unpacked, expected.astype(dtype), strict=True)
    np.testing.assert_array_equal(panels.norms, np.square(expected).sum(axis=1))


@given(shape=SHAPES, form=FORMS)
def test_dense_rows_follow_one_another(dtype, shape, form):
    X, index, frame, expected = drawn(shape, form)
    rows = gather_rows(X, index, frame, dtype)
    np.testing.assert_array_equal(rows.values, expected.ravel().astype(dtype), strict=True)
    np.testing.assert_array_equal(rows.norms, np.square(expected).sum(axis=1))


@given(shape=SHAPES, form=FORMS)
def test_compressed_rows_keep_an_even_number_of_entries(dtype, shape, form):
    X, index, frame, expected = drawn(shape, form)
    rows, nonzeros = gather_rows(X, index, frame, dtype, compress=True), np.count_nonzero(expected, axis=1)
    np.testing.assert_array_equal(lengths := rows.stops - rows.starts, nonzeros + nonzeros % 2)
    used = np.concatenate([np.arange(*span) for span in zip(rows.starts, rows.stops, strict=True)])
    unpacked = sparse.csr_array((rows.values[used], rows.columns[used], np.append(0, lengths.cumsum())), shape)
    np.testing.assert_array_equal(unpacked.toarray(), expected)
    np.testing.assert_array_equal(rows.norms, np.square(expected).sum(axis=1))


def test_aligned_arrays_start_on_a_cache_line(dtype):
    arrays = [aligned_empty((size, 3), dtype) for size in range(1, 40)]
    assert {array.ctypes.data % CACHE_LINE_BYTES for array in arrays} == {0}

"""fastclf.pairwise gives the reference's values for every function, storage and precision."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn.metrics import pairwise as theirs

from fastclf import pairwise
from fastclf.pairwise import linear_kernel, pairwise_distances, polynomial_kernel, rbf_kernel
from tests import reference


def kernel_case(function, name, fixed=None, **parameters):
    return partial(function, **parameters, **fixed or {}), partial(reference.kernel, name, **parameters)


def metric_case(metric, expected, **power):
    return partial(pairwise_distances, metric=metric, **power), expected


OF_DOTS = {
    "linear": kernel_case(linear_kernel, "linear"),
    "poly": kernel_case(polynomial_kernel, "poly", gamma=0.3, coef0=0.5, degree=3),
    "sigmoid": kernel_case(pairwise.sigmoid_kernel, "sigmoid", gamma=0.05, coef0=-0.5),
}
OF_DIFFERENCES = {
    "rbf": kernel_case(rbf_kernel, "rbf", gamma=0.1),
    "laplacian": kernel_case(pairwise.laplacian_kernel, "laplacian", gamma=0.1),
    "laplacian_l2": kernel_case(pairwise.laplacian_kernel, "laplacian_l2", {"norm": "l2"}, gamma=0.1),
    **{m: metric_case(m, partial(reference.distances, metric=m)) for m in ("euclidean", "sqeuclidean", "manhattan")},
    "chebyshev": metric_case("chebyshev", partial(reference.minkowski_distances, p=np.inf)),
    **{f"p={p}": metric_case("minkowski", partial(reference.minkowski_distances, p=p), p=p) for p in (0.5, 3)},
}
CASES = {**OF_DOTS, **OF_DIFFERENCES, "cosine": metric_case("cosine", reference.cosine_distances)}
TOLERANCES = {np.dtype(np.float64): 1e-12, np.dtype(np.float32): 1e-5}
DTYPES = [np.float64, np.float32]
# Columns and the share of non-zeros: dense rows, compressed rows, an inverted index, and one that is renumbered.
SHAPES = {"dense": (13, 1), "narrow": (60, 0.1), "wide": (2000, 0.04), "hashed": (4000, 0.003)}


def drawn(rows, width, density=1, dtype=np.float64, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(rows, width)) * (rng.random((rows, width)) < density)).astype(dtype)


def assert_matches(name, X, Y, forms=(np.asarray, np.asarray)):
    """Distances are right entry by entry. Dot products cancel, so they are held to the matrix's scale."""
    function, expected = CASES[name][0], CASES[name][1](X, Y)
    result, dtype = function(forms[0](X), forms[1](Y)), np.result_type(X, Y)
    assert type(result) is np.ndarray
    assert result.dtype == dtype
    scale = 0 if function.func is pairwise_distances and name != "cosine" else max(1, np.abs(expected).max())
    np.testing.assert_allclose(result, expected, rtol=TOLERANCES[dtype], atol=TOLERANCES[dtype] * scale)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_dense_sparse_and_mixed_operands(name, shape, dtype):
    X, Y = drawn(29, *SHAPES[shape], dtype), drawn(19, *SHAPES[shape], dtype, seed=1)
    X[3], Y[4], Y[5] = 0, 0, X[6]
    for forms in [(a, b) for a in (np.asarray, sparse.csr_array) for b in (np.asarray, sparse.csr_matrix)]:
        assert_matches(name, X, Y, forms)


@pytest.mark.parametrize("name", CASES)
def test_mixed_precisions_give_float64_accuracy(name):
    single, double = drawn(20, 7, dtype=np.float32), drawn(30, 7, seed=1)
    assert_matches(name, single, double)
    assert_matches(name, double, single)


@given(
    name=st.sampled_from(list(CASES)),
    shape=st.tuples(st.integers(1, 220), st.integers(1, 140), st.integers(1, 40)),
    density=st.sampled_from([0, 0.1, 1]),
    dtype=st.sampled_from(DTYPES),
    form=st.sampled_from([np.asarray, np.asfortranarray, sparse.csr_array, sparse.coo_array]),
)
@pytest.mark.parametrize("seed", range(4))
def test_any_shape(name, shape, density, dtype, form, seed):
    X, Y = (drawn(rows, shape[2], density, dtype, [seed, side]) for side, rows in enumerate(shape[:2]))
    assert_matches(name, X, Y, (form, form))


@pytest.mark.parametrize("name", OF_DIFFERENCES)
@given(rows=arrays(np.float64, (9, 3), elements=st.floats(-1e100, 1e100).filter(lambda v: not 0 < abs(v) < 1e-100)))
def test_any_values(name, rows):
    assert_matches(name, rows[:5], rows[3:])


@pytest.mark.parametrize("name", OF_DIFFERENCES)
@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 1e8), (np.float32, 1e3)])
@pytest.mark.parametrize("moved", [200, 100, 1])
def test_offsets_and_far_clusters_lose_no_digits(name, dtype, offset, moved):
    X = np.random.default_rng(0).random((200, 20))
    X[:moved] += offset
    assert_matches(name, X.astype(dtype), X[::2].astype(dtype))


@pytest.mark.parametrize("name", OF_DIFFERENCES)
def test_wide_sparse_rows_that_nearly_agree_lose_no_digits(name):
    X = drawn(20, *SHAPES["hashed"])
    X[:, 7] = 1e6
    assert_matches(name, X, X + 1e-4 * (X != 0), (sparse.csr_array, sparse.csr_array))


@pytest.mark.parametrize("name", ["euclidean", "manhattan", "p=3", "cosine"])
@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_float32_near_the_ends_of_its_range(name, scale):
    X = (drawn(20, 5) * scale).astype(np.float32)
    assert_matches(name, X, X[:7])


@pytest.mark.parametrize("p", [1e6, 1e300])
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_huge_power_nears_chebyshevs_distance(p, dtype):
    X = drawn(20, 5, dtype=dtype)
    expected = reference.minkowski_distances(X, X, np.inf)
    np.testing.assert_allclose(pairwise_distances(X, metric="minkowski", p=p), expected, rtol=1e-5)


@pytest.mark.parametrize("name", [*OF_DIFFERENCES, "cosine"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_row_meets_itself_exactly(name, dtype):
    function = CASES[name][0]
    np.testing.assert_array_equal(function(drawn(40, 9, dtype=dtype)).diagonal(), function.func != pairwise_distances)


def test_threads_do_not_change_a_bit():
    X, Y = drawn(700, 30), drawn(500, 30, seed=1)
    np.testing.assert_array_equal(rbf_kernel(X, Y, n_jobs=2), rbf_kernel(X, Y, n_jobs=1))


@pytest.mark.parametrize("name", pairwise.__all__)
def test_the_defaults_are_scikit_learns(name):
    X, Y = drawn(20, 6), drawn(10, 6, seed=1)
    np.testing.assert_allclose(getattr(pairwise, name)(X, Y), getattr(theirs, name)(X, Y), atol=1e-12)


@pytest.mark.parametrize(
    ("alias", "metric"),
    [
        ({"metric": "l2"}, "euclidean"),
        ({"metric": "l1"}, "manhattan"),
        ({"metric": "cityblock"}, "manhattan"),
        ({"metric": "minkowski"}, "euclidean"),
        ({"metric": "minkowski", "p": 1.0}, "manhattan"),
        ({"metric": "minkowski", "p": np.inf}, "chebyshev"),
    ],
)
def test_other_names_for_a_metric(alias, metric):
    X = drawn(9, 4)
    np.testing.assert_array_equal(pairwise_distances(X, **alias), pairwise_distances(X, metric=metric))


def test_the_published_square_is_the_dot_product_of_nine_terms():
    x, z = [1, 2, 3], [2, 3, 4]
    assert polynomial_kernel([x], [z], degree=2, gamma=1, coef0=0).item() == 400
    assert linear_kernel([np.outer(x, x).ravel()], [np.outer(z, z).ravel()]).item() == 400


def test_offsets_and_unusual_degrees():
    X = np.abs(drawn(20, 4, 0.5))
    dots = X @ X.T
    np.testing.assert_allclose(linear_kernel(X, offset=2), dots + 2, rtol=1e-12)
    for degree in (0, 1, 0.5, 2.5, 7):
        result = polynomial_kernel(X, degree=degree, gamma=1, coef0=0, offset=2)
        np.testing.assert_allclose(result, dots**degree + 2, rtol=1e-12)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csr_matrix])
def test_a_sparse_product_stays_sparse_on_request(form):
    X = drawn(20, 30, 0.1)
    result = linear_kernel(form(X), dense_output=False)
    assert type(result) is form
    np.testing.assert_allclose(result.toarray(), X @ X.T, atol=1e-12)


def test_precomputed_distances_come_back():
    table = np.abs(drawn(4, 6))
    np.testing.assert_array_equal(pairwise_distances(table, np.ones((6, 2)), "precomputed"), table)


ROWS = drawn(5, 3)
SINGLE_ROWS = ROWS.astype(np.float32)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: rbf_kernel(ROWS, ROWS[:, :2]), "3 features, but Y has 2"),
        (lambda: rbf_kernel(ROWS * np.nan), "X contains NaN"),
        (lambda: rbf_kernel(ROWS, sparse.csr_array(ROWS * np.inf)), "Y contains infinity"),
        (lambda: rbf_kernel(ROWS * 1e200), "above the limit"),
        (lambda: rbf_kernel(ROWS[:0]), "0 sample"),
        (lambda: rbf_kernel(ROWS[0]), "2D array"),
        (lambda: rbf_kernel(ROWS, gamma=-1), "gamma"),
        (lambda: rbf_kernel(sparse.csr_array(([1.0], [9], [0, 1]), (1, 3))), "malformed"),
        (lambda: polynomial_kernel(ROWS, degree=0.5, coef0=-9), "gamma and degree"),
        (lambda: polynomial_kernel(ROWS, degree=500, gamma=100), "gamma and degree"),
        (lambda: linear_kernel(SINGLE_ROWS * 1e30), "float32 cannot hold"),
        (lambda: linear_kernel(SINGLE_ROWS, offset=1e39), "float32 cannot hold"),
        (lambda: linear_kernel(sparse.csr_array(SINGLE_ROWS * 1e30), dense_output=False), "float32 cannot hold"),
        (lambda: linear_kernel(sparse.csr_array(ROWS), dense_output=False, offset=1), "dense_output"),
        (lambda: pairwise_distances(ROWS, metric="hamming"), "metric"),
        (lambda: pairwise_distances(ROWS, p=3), "minkowski"),
        (lambda: pairwise_distances(np.abs(ROWS), metric="precomputed"), "a column for each row"),
        (lambda: pairwise_distances(-np.eye(3), metric="precomputed"), "negative"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()

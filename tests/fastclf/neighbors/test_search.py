"""`kneighbors` gives what direct differences give, in order of (distance, row number)."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastclf import KNeighborsClassifier
from tests import reference

pytestmark = pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
FORCED = ["brute", "kd_tree"]


def fitted(X, metric, weights=None, **arguments):
    return KNeighborsClassifier(metric=metric, **arguments).fit(X, np.arange(len(X)) % 2, weights)


def assert_exact(X, queries, metric, k=5, algorithms=FORCED, **arguments):
    expected_distances, expected = reference.neighbours(X, queries, k, metric)
    for algorithm in algorithms:
        distances, found = fitted(X, metric, algorithm=algorithm, **arguments).kneighbors(queries, k)
        np.testing.assert_array_equal(found, expected)
        np.testing.assert_allclose(distances, expected_distances, rtol=1e-14)


@pytest.mark.parametrize("clusters", [1, 2])
@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 1e8), (np.float32, 1e3)])
def test_rows_far_from_the_origin(metric, dtype, offset, clusters):
    X = np.random.default_rng(0).random((200, 20)) + offset * (-1) ** (np.arange(200) % clusters)[:, None]
    assert_exact(X.astype(dtype), X.astype(dtype), metric)


@pytest.mark.parametrize("query_type", [np.float32, np.float64])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(rows=st.integers(2, 300), width=st.integers(1, 70), offset=st.sampled_from([0, 1e4]), seed=st.integers(0, 999))
def test_any_shape_and_mix_of_types(metric, dtype, query_type, rows, width, offset, seed):
    rng = np.random.default_rng(seed)
    X, queries = offset + rng.normal(size=(rows, width)), offset + rng.normal(size=(rng.integers(1, 30), width))
    assert_exact(X.astype(dtype), queries.astype(query_type), metric, rng.integers(1, rows + 1))


@given(
    powers=st.lists(st.integers(-130, 140), min_size=1, max_size=4),
    width=st.integers(1, 20),
    apart=st.sampled_from([0, 1e3, 1e6]),
    seed=st.integers(0, 999),
)
def test_clusters_of_wildly_different_sizes(metric, powers, width, apart, seed):
    rng = np.random.default_rng(seed)
    # The first cluster decides the screen's scale; the others overflow or underflow in it.
    counts = [200] + [12] * (len(powers) - 1)
    X = np.vstack(
        [
            (apart * rng.normal(size=width) + rng.normal(size=(count, width))) * 10.0**power
            for count, power in zip(counts, powers, strict=True)
        ]
    )
    assert_exact(X, X[-50:], metric)


@pytest.mark.parametrize("outlier", [1e19, 3e38, 1e39, -1e149])
def test_huge_outliers_among_rows_and_queries(metric, outlier):
    X = np.random.default_rng(0).normal(size=(150, 9))
    X[:8, 2] = outlier
    assert_exact(X, X[:30], metric, k=7)
    assert_exact(X, X[10:30], metric, k=145)


@pytest.mark.parametrize("doublings", [-1000, -700, -540, -470, -140, 130, 480])
@pytest.mark.parametrize("algorithm", FORCED)
def test_the_unit_of_length_changes_nothing(metric, algorithm, doublings):
    X = np.random.default_rng(0).normal(size=(150, 11))
    distances, found = fitted(np.ldexp(X, doublings), metric, algorithm=algorithm).kneighbors(np.ldexp(X, doublings))
    expected_distances, expected = reference.neighbours(X, X, 5, metric)
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_allclose(np.ldexp(distances, -doublings), expected_distances, rtol=1e-14)


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("algorithm", ["auto", "brute", "kd_tree", "ball_tree"])
@pytest.mark.parametrize("rows", [200, 900])
def test_ties_have_one_order(metric, rows, algorithm, n_jobs):
    X = np.random.default_rng(0).integers(3, size=(rows, 4))
    assert_exact(X, X, metric, algorithms=[algorithm], n_jobs=n_jobs)


def test_equal_rows_come_in_order(metric):
    assert_exact(np.full((300, 3), 0.1), np.array([[0.1, 0.1, 0.1], [5, 5, 5]]), metric)


@pytest.mark.parametrize("algorithm", FORCED)
def test_a_query_alone_in_a_batch_and_on_any_threads(metric, algorithm):
    rng = np.random.default_rng(0)
    X, queries = 1e3 + rng.random((2000, 20), np.float32), 1e3 + rng.random((7000, 20), np.float32)
    model = fitted(X, metric, algorithm=algorithm, n_jobs=2)
    batch = np.array(model.kneighbors(queries))
    np.testing.assert_array_equal(batch[1, ::50], reference.neighbours(X, queries[::50], 5, metric)[1])
    np.testing.assert_array_equal(fitted(X, metric, algorithm=algorithm, n_jobs=1).kneighbors(queries), batch)
    for row in (0, 3333, 6999):
        np.testing.assert_array_equal(model.kneighbors(queries[[row]]), batch[:, [row]])


def test_sorted_rows(metric):
    X = np.sort(np.random.default_rng(0).normal(size=(500, 7)), axis=0)
    assert_exact(X, X, metric)


@pytest.mark.parametrize("algorithm", FORCED)
def test_without_queries_no_row_is_its_own_neighbour(metric, algorithm):
    X = np.random.default_rng(0).integers(3, size=(80, 2))
    table = reference.distances(X, X, metric) + np.diag(np.full(len(X), np.inf))
    distances, found = fitted(X, metric, algorithm=algorithm).kneighbors()
    np.testing.assert_array_equal(found, np.argsort(table, axis=1, kind="stable")[:, :5])
    np.testing.assert_array_equal(distances, np.sort(table, axis=1)[:, :5])


@pytest.mark.parametrize("algorithm", FORCED)
def test_a_row_without_weight_is_no_neighbour(metric, algorithm):
    X, kept = np.random.default_rng(0).normal(size=(90, 3)), np.arange(90) % 3 > 0
    found = fitted(X, metric, kept, algorithm=algorithm).kneighbors(X, return_distance=False)
    np.testing.assert_array_equal(found, np.flatnonzero(kept)[reference.neighbours(X[kept], X, 5, metric)[1]])

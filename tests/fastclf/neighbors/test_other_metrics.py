"""The metrics beyond Minkowski's and the cosine, against SciPy's direct formulas."""

import math
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import DistanceMetric
from sklearn.metrics.pairwise import haversine_distances, nan_euclidean_distances

from fastclf import KNeighborsRegressor, NearestNeighbors
from fastclf.neighbors._metric import BOOLEAN


def assert_nearest(model, queries, table, k, exact=True):
    """With `exact`, also the order of equidistant rows, and the rows on a radius."""
    distances, indices = model.kneighbors(queries, k)
    order = np.argsort(table, axis=1, kind="stable")[:, :k]
    np.testing.assert_allclose(distances, np.take_along_axis(table, order, 1), rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(distances, np.take_along_axis(table, indices, 1), rtol=1e-9, atol=1e-12)
    if exact:
        np.testing.assert_array_equal(indices, order)
    within = model.radius_neighbors(queries, distances[:, -1], return_distance=False)
    for row, found, nearest, radius in zip(table, within, indices, distances[:, -1], strict=True):
        np.testing.assert_array_equal(found[:k], nearest)
        assert not exact or len(found) == np.count_nonzero(row <= radius * (1 + 1e-12))


@given(st.sampled_from(["hamming", "jaccard"]), st.integers(1, 150), st.integers(1, 200), st.integers(0, 99), st.data())
def test_bits(metric, rows, width, seed, data):
    rng = np.random.default_rng(seed)
    X, queries = (rng.random((count, width)) < rng.random() for count in (rows, 1 + seed % 9))
    form = data.draw(st.sampled_from([np.asarray, lambda X: X.astype(float), lambda X: sparse.csr_array(X * 1.0)]))
    model = NearestNeighbors(metric=metric).fit(form(X))
    assert_nearest(model, form(queries), cdist(queries, X, metric), data.draw(st.integers(1, rows)))


@pytest.mark.parametrize("largest", [(1, 3), (3, 3)], ids=["queries", "both"])
def test_hamming_on_codes(largest):
    X, queries = (np.random.default_rng(most).integers(most + 1, size=(70, 9)) for most in largest)
    assert_nearest(NearestNeighbors(metric="hamming").fit(X), queries, cdist(queries, X, "hamming"), 4)


def test_boolean_rows_are_not_widened():
    X = np.random.default_rng(0).random((40_000, 512)) < 0.5
    NearestNeighbors(metric="hamming").fit(X[:9]).kneighbors()
    tracemalloc.start()
    NearestNeighbors(metric="hamming").fit(X).kneighbors(X[:9])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes


def scaled_cases(width):
    """Factors that are powers of two, so that the reference has exact ties too."""
    squares = 4.0 ** (np.arange(width) % 3 - 1)
    return [
        ("sqeuclidean", {}),
        ("seuclidean", {"V": squares}),
        ("mahalanobis", {"VI": np.diag(squares)}),
        ("minkowski", {"p": 2, "w": squares * (np.arange(width) != 1)}),
        ("minkowski", {"p": 1, "w": squares}),
    ]


@given(st.integers(0, 4), st.integers(2, 200), st.integers(1, 12), st.sampled_from([0, 1e9]), st.integers(0, 99))
def test_a_lattice_keeps_its_ties_at_any_offset(case, rows, width, offset, seed):
    rng, (metric, parameters) = np.random.default_rng(seed), scaled_cases(width)[case]
    X, queries = (offset + rng.integers(3, size=(count, width)) for count in (rows, 9))
    model = NearestNeighbors(metric=metric, metric_params=parameters).fit(X)
    assert_nearest(model, queries, cdist(queries, X, metric, **parameters), 1 + seed % min(rows, 9))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, lambda X: X.astype(np.float32)])
@pytest.mark.parametrize(
    ("metric", "parameters"),
    [
        *scaled_cases(5),
        *((name, {}) for name in ("correlation", "canberra", "braycurtis", *BOOLEAN)),
        *(("minkowski", {"p": p, "w": np.arange(5.0)}) for p in (0.5, 3, np.inf)),
        ("mahalanobis", {"VI": np.eye(5) + 0.9}),
        ("mahalanobis", {"VI": np.ones((5, 5))}),
    ],
)
def test_each_name(metric, parameters, form):
    rng = np.random.default_rng(0)
    X, queries = (
        rng.integers(1, 999, (count, 5)) * (rng.random((count, 5)) < [1, 0.7, 0.7, 0.7, 0.7]) / 8 for count in (300, 70)
    )
    table = cdist(*(each != 0 if metric in BOOLEAN else each for each in (queries, X)), metric, **parameters)
    model = pickle.loads(pickle.dumps(NearestNeighbors(metric=metric, metric_params=parameters).fit(form(X))))
    assert_nearest(model, form(queries), table, 6, exact=False)


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_missing_parameters_come_from_the_training_rows(metric):
    X = np.random.default_rng(0).normal(size=(50, 3)) * [1, 30, 1e3]
    parameters = {"V": X.var(axis=0, ddof=1)} if metric == "seuclidean" else {"VI": np.linalg.inv(np.cov(X.T))}
    assert_nearest(NearestNeighbors(metric=metric).fit(X), X[:9] + 1, cdist(X[:9] + 1, X, metric, **parameters), 4)


@given(st.integers(1, 400), st.sampled_from([1e-9, 1e-3, 1.5, 90]), st.integers(0, 99))
def test_places(rows, spread, seed):
    """Also across the date line and the poles, and in degrees given by mistake."""
    rng = np.random.default_rng(seed)
    X, queries = ([seed % 2 * 1.5, 3.1] + spread * rng.uniform(-1, 1, (count, 2)) * [1, 2] for count in (rows, 9))
    model = NearestNeighbors(metric="haversine").fit(X)
    assert_nearest(model, queries, haversine_distances(queries, X), min(rows, 5), exact=False)


def test_many_rows_at_one_place():
    X = np.random.default_rng(0).random((7, 2))[np.arange(20_000) % 7]
    indices = NearestNeighbors(metric="haversine").fit(X).kneighbors(X, 3, return_distance=False)
    np.testing.assert_array_equal(indices, np.arange(20_000)[:, None] % 7 + [0, 7, 14])


@pytest.mark.parametrize(
    "arguments",
    [
        {"metric": lambda a, b, scale: scale * math.dist(a, b), "metric_params": {"scale": 1}},
        {"metric": "pyfunc", "metric_params": {"func": math.dist}},
        {"metric": DistanceMetric.get_metric("euclidean")},
    ],
)
def test_a_function(arguments):
    X = np.random.default_rng(0).normal(size=(40, 3))
    assert_nearest(NearestNeighbors(**arguments).fit(X), X[:9] + 1, cdist(X[:9] + 1, X), 4)


def test_missing_values_and_rows_without_weight():
    X = np.random.default_rng(0).normal(size=(40, 3))
    X[::3, 1] = np.nan
    model = KNeighborsRegressor(1, metric="nan_euclidean").fit(X, np.arange(40), np.arange(40) % 2)
    np.testing.assert_array_equal(model.predict(X), 1 + 2 * nan_euclidean_distances(X, X[1::2]).argmin(axis=1))


@pytest.mark.parametrize(
    ("metric", "parameters", "cause"),
    [
        ("haversine", None, "2 dimensions"),
        ("seuclidean", None, "constant"),
        ("mahalanobis", None, "no inverse"),
        ("mahalanobis", {"VI": np.eye(2)}, "3 by 3"),
        ("minkowski", {"w": [1, -1, 1]}, "not negative"),
        ("hamming", {"w": [1, 1, 1]}, "does not support"),
        ("manhatan", None, "not valid"),
    ],
)
def test_bad_arguments_are_named(metric, parameters, cause):
    with pytest.raises(ValueError, match=cause):
        NearestNeighbors(metric=metric, metric_params=parameters).fit(np.eye(9, 3) * [1, 1, 0])

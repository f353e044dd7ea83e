"""scikit-learn's checks, sparse input of every kind, pickles, and the memory that many queries take."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastclf import (
    KNeighborsClassifier,
    KNeighborsClassifierCV,
    KNeighborsRegressor,
    KNeighborsRegressorCV,
    NearestNeighbors,
)
from fastclf.neighbors import _search
from tests.fastclf.neighbors.brute_force import widened

RNG = np.random.default_rng(0)
X, Y = RNG.integers(3, size=(90, 6)).astype(float), RNG.integers(3, size=90)


def expected_failures(estimator):
    if is_classifier(estimator) or is_regressor(estimator):
        reason = "a weight scales one vote; a repeated row takes several"
        return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    return {}


@parametrize_with_checks(
    [
        KNeighborsRegressor(),
        NearestNeighbors(),
        NearestNeighbors(metric="precomputed"),
        KNeighborsClassifierCV([3, 5]),
        KNeighborsRegressorCV([3, 5]),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", [sparse.csr_array, widened])
def test_non_canonical_sparse_rows_give_the_dense_result_and_are_untouched(form):
    canonical = form(X)
    order = np.lexsort((-canonical.indices, np.arange(90).repeat(np.diff(canonical.indptr)))).repeat(2)
    arrays = canonical.data[order] / 2, canonical.indices[order].astype(np.int64), 2 * canonical.indptr.astype(np.int64)
    for array in arrays:
        array.flags.writeable = False
    unsorted = sparse.csr_array(arrays, canonical.shape)
    found = NearestNeighbors().fit(unsorted).kneighbors(unsorted)
    np.testing.assert_array_equal(found, NearestNeighbors().fit(X).kneighbors(X))
    np.testing.assert_array_equal(unsorted.indices, canonical.indices[order])


@pytest.mark.parametrize("form", [sparse.csr_array, widened])
@pytest.mark.parametrize(
    ("part", "bad", "cause"),
    [("indices", -1, "malformed"), ("indices", 2**31 - 1, "malformed"), ("data", np.nan, "NaN")],
)
def test_a_corrupt_sparse_matrix_is_named(form, part, bad, cause):
    corrupt = form(X)
    getattr(corrupt, part)[7] = bad
    with pytest.raises(ValueError, match=cause):
        NearestNeighbors().fit(corrupt)
    with pytest.raises(ValueError, match=cause):
        NearestNeighbors().fit(form(X)).kneighbors(corrupt)


@pytest.mark.parametrize("form", [np.asarray, widened])
@pytest.mark.parametrize("arguments", [{"metric": "cosine"}, {"p": 3}])
def test_a_pickle_predicts_the_same(form, arguments):
    model = KNeighborsRegressorCV(**arguments).fit(form(X), Y, np.arange(90) % 3)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(form(X)), model.predict(form(X)))


class FirstRelease:
    """It pickles as a fitted KNeighborsClassifier of version 0.1.0 did."""

    def __reduce__(self):
        arguments = {"n_neighbors": 3, "weights": "uniform", "algorithm": "auto", "leaf_size": 30, "p": 1}
        state = {
            **arguments,
            **{"metric": "minkowski", "metric_params": None, "n_jobs": None},
            **{"n_features_in_": 1, "classes_": np.array(["a", "b"]), "outputs_2d_": False, "n_samples_fit_": 4},
            **{"effective_metric_": "manhattan", "effective_metric_params_": {}},
            "_labels": np.array([0, 0, 1, 1], np.int32),
            "_fit_X": np.array([[0], [1], [2], [3]], np.float32),
            "_sample_weight": np.array([1.0, 0, 6, 1]),
        }
        return object.__new__, (KNeighborsClassifier,), state


def test_a_pickle_of_the_first_release_still_predicts():
    model = pickle.loads(pickle.dumps(FirstRelease()))
    assert model.predict_proba([[0]]).tolist() == [[0.125, 0.875]]
    assert model.predict([[0]]).tolist() == ["b"]
    assert model.kneighbors([[0]], return_distance=False).tolist() == [[0, 2, 3]]


@pytest.mark.parametrize("form", [np.asfortranarray, np.ndarray.tolist, pd.DataFrame, pl.DataFrame, widened])
def test_queries_in_many_batches(form, monkeypatch):
    def answers():
        for queries in (form(X), None):
            yield from (*model.kneighbors(queries), model.predict(queries), *model.predict_proba(queries))
            yield search.radius_neighbors_graph(queries, np.linspace(0, 3, 90), "distance").toarray()

    model, search = KNeighborsClassifier().fit(form(X), np.column_stack([Y, Y[::-1]])), NearestNeighbors().fit(form(X))
    whole = list(answers())
    monkeypatch.setattr(_search, "_BATCH_NEIGHBOURS", 400)
    for ours, expected in zip(answers(), whole, strict=True):
        np.testing.assert_array_equal(ours, expected, strict=True)


@pytest.mark.parametrize("method", ["kneighbors", "predict", "predict_proba"])
def test_a_million_queries_take_little_memory(method):
    # As float64, these queries alone would take 320 MB.
    queries = np.broadcast_to(np.arange(40, dtype=np.uint8), (10**6, 40))
    call = getattr(KNeighborsClassifier(4).fit(RNG.normal(size=(4, 40)), [0, 1, 2, 3]), method)
    call(queries[:9999])  # compiling takes memory too
    tracemalloc.start()
    try:
        result = call(queries)
        kept, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(result[0] if method == "kneighbors" else result) == 10**6
    assert peak - kept < 250e6

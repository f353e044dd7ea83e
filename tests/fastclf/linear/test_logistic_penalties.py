"""LogisticRegression under L1 and elastic-net penalties, and on sparse X."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastclf import LinearSVC, LogisticRegression
from tests.fastclf.linear.problems import drawn, theta_of

MODELS = pytest.mark.parametrize(
    "model", [LogisticRegression(tol=0), LogisticRegression(l1_ratio=1, tol=0), LinearSVC(tol=0)], ids=repr
)


@parametrize_with_checks([LogisticRegression(multi_class="ovr"), LogisticRegression(l1_ratio=0.5, tol=0)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def assert_stationary(model, X, y, weights, slack):
    errors = (y[:, None] == model.classes_) - model.predict_proba(X)
    errors = model.C * weights[:, None] * errors[:, -len(model.coef_) :]
    pull, zero = (X.T @ errors).T - (1 - model.l1_ratio) * model.coef_, model.coef_ == 0
    assert zero.any()
    assert not zero.all()
    assert np.abs(pull[zero]).max() <= model.l1_ratio + slack
    assert_allclose(pull[~zero], model.l1_ratio * np.sign(model.coef_[~zero]), atol=slack)
    assert_allclose(errors.sum(axis=0), 0, atol=slack)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("l1_ratio", [0.4, 1])
@pytest.mark.parametrize("shape", [(200, 12, 2), (200, 12, 3), (60, 400, 3)])
def test_the_optimality_conditions_hold(shape, l1_ratio, form):
    (X, y), weights = drawn(*shape), np.arange(shape[0]) % 3
    model = LogisticRegression(C=0.1, l1_ratio=l1_ratio, tol=1e-7, warm_start=True).fit(form(X + 1), y, weights)
    assert_stationary(model, X + 1, y, weights, 1e-4)
    assert model.set_params(tol=1e-4).fit(form(X + 1), y, weights).n_iter_[0] <= 1


def test_a_named_penalty_overrules_the_ratio_with_a_warning():
    X, y = drawn(50, 3, 2)
    with pytest.warns(UserWarning, match="overrules") as caught:
        model = LogisticRegression("l2", l1_ratio=0.5).fit(X, y)
    assert caught[0].filename == __file__
    assert_array_equal(theta_of(model), theta_of(LogisticRegression().fit(X, y)))


def test_an_l1_fit_on_millions_of_columns_needs_a_few_vectors():
    (X, y), width = drawn(200, 30, 2), 2_000_000
    narrow = sparse.csr_array(X.clip(0))
    wide = sparse.csr_array((narrow.data, narrow.indices * 60_000, narrow.indptr), (200, width))
    expected = LogisticRegression(l1_ratio=1, tol=1e-7).fit(narrow, y).coef_
    tracemalloc.start()
    try:
        model = LogisticRegression(l1_ratio=1, tol=1e-7).fit(wide, y)
        assert tracemalloc.get_traced_memory()[1] < 30 * 8 * width
    finally:
        tracemalloc.stop()
    assert_allclose(model.coef_[:, ::60_000][:, :30], expected, atol=1e-4)


def untidy(X):
    """CSR with 64-bit indices, and each entry split in two, in falling order and read-only."""
    tidy = sparse.csr_array(X[:, ::-1])
    messy = sparse.csr_array(X)
    messy.data, messy.indptr = tidy.data.repeat(2) / 2, 2 * tidy.indptr.astype(np.int64)
    messy.indices = (X.shape[1] - 1 - tidy.indices.repeat(2)).astype(np.int64)
    for array in (messy.data, messy.indices, messy.indptr):
        array.flags.writeable = False
    return messy


@MODELS
@pytest.mark.parametrize("form", [sparse.csc_matrix, sparse.coo_array, untidy])
def test_sparse_rows_give_the_dense_model(model, form):
    X, y = drawn(80, 5, 3)
    X = X.clip(0)
    expected = model.fit(X, y).decision_function(X)
    assert_allclose(model.decision_function(form(X)), expected, atol=1e-12)
    assert_allclose(model.fit(form(X), y).decision_function(X), expected, atol=1e-5)


@MODELS
def test_bad_sparse_rows_are_named(model):
    X, y = drawn(30, 4, 2)
    outside, spoilt = sparse.csr_array(X), sparse.csr_array(X)
    outside.indices[-1], spoilt.data[-1] = 1_000_000, np.nan
    for bad, cause in [(outside, "malformed"), (spoilt, "NaN")]:
        with pytest.raises(ValueError, match=cause):
            model.fit(bad, y)
        with pytest.raises(ValueError, match=cause):
            model.fit(X, y).predict(bad)


def test_sparse_columns_times_1e4_and_plus_1e4():
    X, y = drawn(100, 60, 2)
    X[:, 0] *= 1e4
    X[:, 1] += 1e4
    dense, compressed = (LogisticRegression().fit(form(X), y) for form in (np.asarray, sparse.csr_array))
    assert_allclose(compressed.predict_proba(X), dense.predict_proba(X), atol=1e-4)

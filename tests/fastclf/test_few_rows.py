"""Small predictions: the answers and errors of large ones, without validation, packing or threads."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import fastclf
from fastclf import _features
from kernels_jit.runtime.threads import ParallelKernel
from kernels_jit.tile import packing
from tests import reference
from tests.fastclf.svm import problems

RNG = np.random.default_rng(0)
X, QUERIES = np.rint(4 * RNG.normal(size=(2, 90, 11)))
Y = np.digitize(X[:, 0] + X[:, 1], [-3, 3])
NAMES = [f"c{k}" for k in range(11)]
MODELS = {
    "logistic": fastclf.LogisticRegression(),
    "ridge": fastclf.Ridge(),
    "ridge classes": fastclf.RidgeClassifier(fit_intercept=False),
    "svc": fastclf.SVC(),
    "svc chances": fastclf.SVC(probability=True),
    "svc linear": fastclf.SVC(kernel="linear", break_ties=True),
    "svr": fastclf.SVR(),
    "nystroem": fastclf.NystroemSVC(n_components=20),
    "knn": fastclf.KNeighborsClassifier(),
    "knn tree": fastclf.KNeighborsClassifier(algorithm="kd_tree", weights="distance"),
    "knn means": fastclf.KNeighborsRegressor(p=1),
}
every_model = pytest.mark.parametrize("name", MODELS)


@cache
def fitted(name, named=False):
    return clone(MODELS[name]).fit(pd.DataFrame(X, columns=NAMES) if named else X, Y)


def answers(model, rows):
    methods = [name for name in ("predict", "predict_proba", "decision_function") if hasattr(model, name)]
    return [getattr(model, name)(rows) for name in methods]


def assert_same(ours, expected):
    for found, wanted in zip(ours, expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-11, atol=1e-12, strict=True)


@cache
def in_a_batch(name):
    """Of so many rows that every model takes the general path, to which a subclass of ndarray also leads."""
    batch = np.tile(QUERIES, (40, 1)).view(np.memmap)
    return [answer[:3] for answer in answers(fitted(name), batch)]


@pytest.fixture
def forbid_slow_steps(monkeypatch):
    def forbid():
        for owner, step in ((_features, "validate_data"), (ParallelKernel, "run"), (packing, "_gather")):
            monkeypatch.setattr(owner, step, lambda *_, step=step, **__: pytest.fail(f"{step} was called"))

    return forbid


def unsorted_with_repeats(rows):
    columns = np.tile(np.arange(rows.shape[1], dtype=np.int32)[::-1], 2 * len(rows))
    starts = np.arange(len(rows) + 1, dtype=np.int32) * 2 * rows.shape[1]
    return sparse.csr_matrix((np.tile(rows[:, ::-1] / 2, 2).ravel(), columns, starts), rows.shape)


FORMS = {
    "array": np.array,
    "read-only": lambda rows: np.frombuffer(rows.tobytes()).reshape(rows.shape),
    "fortran": np.asfortranarray,
    "unaligned": lambda rows: np.frombuffer(b"\0" + rows.tobytes(), offset=1).reshape(rows.shape),
    "float32": lambda rows: rows.astype(np.float32),
    "integers": lambda rows: rows.astype(np.int16),
    "lists": lambda rows: rows.tolist(),
    "csr": sparse.csr_array,
    "untidy csr": unsorted_with_repeats,
    "pandas": lambda rows: pd.DataFrame(rows, columns=NAMES).astype({"c0": int}),
    "polars": lambda rows: pl.DataFrame(rows, NAMES),
}


@every_model
def test_a_few_rows_in_any_form_get_the_answers_of_a_batch_by_the_short_way(name, forbid_slow_steps):
    expected = in_a_batch(name)
    models = {named: pickle.loads(pickle.dumps(fitted(name, named))) for named in (False, True)}
    forbid_slow_steps()
    for form, convert in FORMS.items():
        for count in (1, 3):
            found = answers(models[form in ("pandas", "polars")], convert(QUERIES[:count]))
            assert_same(found, [answer[:count] for answer in expected])


@every_model
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity")])
def test_a_bad_value_in_any_column_is_named(name, value, cause):
    for column in (0, 7, 10):
        row = QUERIES[:1].copy()
        row[0, column] = value
        for given_row in (row, row.astype(np.float32), row.tolist(), sparse.csr_array(row)):
            with pytest.raises(ValueError, match=cause):
                fitted(name).predict(given_row)


@every_model
@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (QUERIES[:1, :10], "10 features"),
        (np.ones((1, 12)), "12 features"),
        (sparse.csr_array(np.ones((1, 12))), "12 features"),
        (QUERIES[0], "Expected 2D"),
        (QUERIES[:0], "0 sample"),
        ([[1.0] * 11, [1.0]], "inhomogeneous"),
        ([["a"] * 11], "could not convert"),
        (QUERIES[:1] + 1j, "Complex"),
    ],
)
def test_a_wrong_shape_or_type_is_named(name, rows, cause):
    with pytest.raises(ValueError, match=cause):
        fitted(name).predict(rows)


@every_model
@pytest.mark.parametrize(
    ("array", "place", "value"), [("indices", 3, 11), ("indices", 0, -1), ("indptr", 1, 99), ("indptr", 2, 99)]
)
def test_indices_outside_a_sparse_row_are_refused(name, array, place, value):
    rows = sparse.csr_array(np.ones((2, 11)))
    getattr(rows, array)[place] = value
    with pytest.raises(ValueError, match="malformed"):
        fitted(name).predict(rows)


@every_model
def test_names_are_still_compared(name):
    with pytest.raises(ValueError, match="feature names"):
        fitted(name, named=True).predict(pd.DataFrame(QUERIES[:1], columns=NAMES[::-1]))
    for rows in (QUERIES[:1], QUERIES[:1].tolist(), sparse.csr_array(QUERIES[:1])):
        with pytest.warns(UserWarning, match="does not have valid feature names"):
            fitted(name, named=True).predict(rows)


@every_model
def test_an_unfitted_model_says_so(name):
    with pytest.raises(NotFittedError):
        MODELS[name].predict(QUERIES[:1])


def test_changed_coefficients_count_at_once():
    model = clone(MODELS["logistic"]).fit(X, Y)
    model.predict(QUERIES[:1])
    model.coef_[1] = 0
    model.intercept_ = [0.0, 7.0, 0.0]
    assert model.decision_function(QUERIES[:1])[0, 1] == 7
    model.coef_ = model.coef_[:, :5].copy()
    with pytest.raises(ValueError, match="coef_ has 5 columns"):
        model.predict(QUERIES[:1])


def test_a_changed_number_of_neighbours_counts_at_once():
    model = clone(MODELS["knn"]).fit(X, Y)
    for k in (5, 1, 90):
        found = model.set_params(n_neighbors=k).kneighbors(QUERIES[:1])[1]
        np.testing.assert_array_equal(found, reference.neighbours(X, QUERIES[:1], k)[1])
    with pytest.raises(ValueError, match="n_neighbors = 91"):
        model.set_params(n_neighbors=91).predict(QUERIES[:1])


@pytest.mark.parametrize("name", ["svc", "knn"])
def test_a_huge_value_is_refused_as_in_a_batch(name):
    with pytest.raises(ValueError, match="above the limit"):
        fitted(name).predict(QUERIES[:1] * 1e200)


def test_scores_that_overflow_are_refused():
    single = clone(MODELS["logistic"]).fit(X.astype(np.float32), Y)
    with pytest.raises(ValueError, match="overflow"):
        single.predict(3e38 * np.sign(single.coef_[:1]))
    with pytest.raises(ValueError, match="overflow"):
        fastclf.SVR(kernel="poly").fit(X, Y).predict(QUERIES[:1] * 1e140)


@given(width=st.integers(1, 70), outputs=st.integers(2, 14), rows=st.integers(1, 40), seed=st.integers(0, 999))
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_linear_scores_have_the_bits_of_a_batch_and_the_value_of_the_formula(dtype, width, outputs, rows, seed):
    rng, model = np.random.default_rng(seed), fastclf.Ridge()
    model.coef_, model.intercept_ = rng.normal(size=(outputs, width)).astype(dtype), rng.normal(size=outputs)
    model.n_features_in_, queries = width, rng.normal(size=(rows, width))
    expected = queries @ model.coef_.astype(float).T + model.intercept_
    np.testing.assert_array_equal(model.predict(queries), model.predict(queries.view(np.memmap)))
    for form in (queries, sparse.csr_array(queries)):
        np.testing.assert_allclose(model.predict(form), expected, rtol=0, atol=1e-13)


@given(width=st.integers(1, 40), classes=st.integers(2, 5), rows=st.integers(10, 90), seed=st.integers(0, 999))
@pytest.mark.parametrize("kernel", ["rbf", "poly", "laplacian", "laplacian_l2", "sigmoid", "linear"])
def test_an_svms_decisions_are_those_of_the_formula_both_ways(kernel, width, classes, rows, seed):
    known, labels, _ = problems.drawn(rows, width, classes=classes, seed=seed)
    model = fastclf.SVC(kernel=kernel, gamma=0.7, coef0=0.3, decision_function_shape="ovo").fit(known, labels)
    queries = problems.drawn(2, width, seed=seed + 1)[0]
    expected = problems.pair_decisions(model, known, queries)
    expected = -expected[:, 0] if classes == 2 else expected
    np.testing.assert_allclose(model.decision_function(queries), expected, rtol=1e-10, atol=1e-10)
    model._packed.few = 0
    np.testing.assert_allclose(model.decision_function(queries), expected, rtol=1e-10, atol=1e-10)


def test_sparse_support_vectors_are_not_packed_past_their_limit():
    rows = sparse.random_array((600, 9000), density=0.02, format="csr", rng=0)
    assert fastclf.SVC().fit(rows, np.arange(600) % 2)._packed.few == 0


@pytest.mark.parametrize("name", ["LogisticRegression", "LinearSVC", "RidgeClassifier"])
def test_one_rows_label_is_that_of_a_batch_even_at_a_score_of_zero(name):
    rows = np.array([[-1.0], [0], [1]])
    model = getattr(fastclf, name)(fit_intercept=False).fit(rows[::2], ["no", "yes"])
    alone = [model.predict(row[None]) for row in rows]
    np.testing.assert_array_equal(np.concatenate(alone), model.predict(rows), strict=True)
    assert not np.shares_memory(alone[0], model.classes_)

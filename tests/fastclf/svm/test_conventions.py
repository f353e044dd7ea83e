"""The kernel machines' inputs, errors, pickles and scikit-learn's checks."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastclf import SVC, SVCCV, SVR
from tests.fastclf.svm.problems import ROUTES, drawn

X, Y = load_iris(return_X_y=True)
machines = pytest.mark.parametrize("machine", [SVC, SVR])


# The checks compare weighted with repeated rows to 1e-7, which the default tolerance does not promise.
@parametrize_with_checks([SVC(tol=1e-10), SVR(tol=1e-10), SVCCV(Cs=[1, 10], gammas=["scale"], cv=2, tol=1e-10)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def outputs(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def dot(A, B):
    return np.asarray(A, float) @ np.asarray(B, float).T


def untidy(X):
    """Read-only CSR with 64-bit indices in falling order, and every entry split in two."""
    X = sparse.csr_array(X)
    order = np.lexsort((-X.indices, np.arange(X.shape[0]).repeat(np.diff(X.indptr)))).repeat(2)
    X.data, X.indices, X.indptr = X.data[order] / 2, X.indices[order].astype(np.int64), 2 * X.indptr.astype(np.int64)
    for array in (X.data, X.indices, X.indptr):
        array.flags.writeable = False
    return X


@machines
@pytest.mark.parametrize("kernel", ["rbf", "linear", "laplacian"])
@pytest.mark.parametrize("shape", [(100, 24, 4), ROUTES["inverted"]])
def test_untidy_sparse_rows_give_the_dense_result_and_stay_as_they_are(machine, kernel, shape):
    X, y, _ = drawn(*shape)
    given = untidy(X)
    X, columns = given.toarray(), given.indices.copy()
    on_dense, on_sparse = (machine(kernel=kernel, tol=1e-10).fit(rows, y) for rows in (X, given))
    for model, queries in [(on_dense, given), (on_sparse, given), (on_sparse, X)]:
        np.testing.assert_allclose(outputs(model, queries), outputs(on_dense, X), atol=1e-7)
    np.testing.assert_array_equal(given.indices, columns, strict=True)


def test_more_cells_than_32_bits_count():
    X, y, _ = drawn(*ROUTES["inverted"])
    wide = sparse.csr_array((X.data, X.indices.astype(np.int64) << 22, X.indptr), (X.shape[0], 1 << 33))
    np.testing.assert_allclose(outputs(SVC(gamma=1).fit(wide, y), wide), outputs(SVC(gamma=1).fit(X, y), X), atol=1e-9)


@machines
@pytest.mark.parametrize(("part", "value"), [("indices", 4), ("indices", -1), ("indptr", 10**6), ("indptr", -5)])
def test_indices_outside_the_shape_are_refused(machine, part, value):
    broken = sparse.csr_array(X)
    getattr(broken, part)[7] = value
    with pytest.raises(ValueError, match="malformed"):
        machine().fit(broken, Y)
    with pytest.raises(ValueError, match="malformed"):
        machine().fit(X, Y).predict(broken)


@machines
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("bad", "cause"), [(X * np.nan, "NaN"), (X * np.inf, "infinity"), (X * 1e200, "limit"), (X[:0], "0 sample")]
)
def test_bad_rows_are_named(machine, form, bad, cause):
    with pytest.raises(ValueError, match=cause):
        machine().fit(form(bad), Y[: len(bad)])
    with pytest.raises(ValueError, match=cause):
        machine().fit(X, Y).predict(form(bad[:1]))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: SVC().fit(X, 0 * Y), "one class"),
        (lambda: SVC().fit(X, Y, Y == 1), "one class"),
        (lambda: SVC().fit(X, Y, 0 * Y), "weight"),
        (lambda: SVR().fit(X, Y, 0 * Y), "weight"),
        (lambda: SVC().fit(X, Y).predict(X[:1, :3]), "3 features"),
        (lambda: SVC(class_weight={7: 1}).fit(X, Y), "class_weight"),
        (lambda: SVC(C=0).fit(X, Y), "'C'"),
        (lambda: SVC(kernel="cubic").fit(X, Y), "'kernel'"),
        (lambda: SVR(epsilon=-1).fit(X, Y), "'epsilon'"),
        (lambda: SVR().fit(X, Y * np.nan), "NaN"),
        (lambda: SVR(C=1e-200).fit(X, Y, np.full(150, 1e-200)), "C times"),
        (lambda: SVC(kernel="precomputed").fit(X, Y), "square"),
        (lambda: SVC(kernel="precomputed").fit(sparse.csr_array(X @ X.T), Y), "sparse"),
        (lambda: SVC(kernel="precomputed").fit(X @ X.T, Y).predict(X), "4 features"),
        (lambda: SVC(kernel=lambda A, B: A).fit(X, Y), "returned shape"),
        (lambda: SVC(kernel=lambda A, B: dot(A, B) * np.nan).fit(X, Y), "kernel function contains NaN"),
    ],
)
def test_other_mistakes_are_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_a_callable_kernel_takes_examples_that_are_not_numbers():
    def shared_letters(A, B):
        return [[len(set(a) & set(b)) for b in B] for a in A]

    model = SVC(kernel=shared_letters).fit(["abc", "bcd", "cab", "xyz", "wxy", "zyx"], [0, 0, 0, 1, 1, 1])
    assert model.predict(["bad", "wyz"]).tolist() == [0, 1]


TABLES = [X, np.rint(X).astype(int), X.tolist(), pd.DataFrame(X, columns=list("abcd"))]


@machines
@pytest.mark.parametrize("fitted", TABLES, ids=["floats", "integers", "lists", "frame"])
def test_a_callable_kernel_may_be_asked_about_another_kind_of_table(machine, fitted):
    model = machine().fit(pd.DataFrame(X[:, :2], columns=list("xy")), Y).set_params(kernel=dot, tol=1e-9).fit(fitted, Y)
    assert not hasattr(model, "feature_names_in_")
    expected = machine(kernel="linear", tol=1e-9).fit(np.asarray(fitted), Y)
    for queries in TABLES:
        np.testing.assert_allclose(outputs(model, queries), outputs(expected, np.asarray(queries)), atol=1e-6)


@pytest.mark.parametrize("machine", [SVC, SVR, SVCCV])
@pytest.mark.parametrize(
    ("kernel", "given"), [("rbf", X), ("linear", X), ("rbf", sparse.csr_array(X)), ("precomputed", X @ X.T), (dot, X)]
)
def test_a_pickle_predicts_the_same_and_a_changed_argument_waits_for_the_next_fit(machine, kernel, given):
    model = machine(kernel=kernel).fit(given, Y)
    expected = outputs(model, given)
    copy = pickle.loads(pickle.dumps(model.set_params(degree=5, coef0=2.0, kernel="poly")))
    np.testing.assert_array_equal(outputs(copy, given), expected)


@machines
def test_the_model_does_not_follow_later_changes_to_x(machine):
    given = X.copy()
    model = machine().fit(given, Y)
    expected = outputs(model, X)
    given[:] = 0
    np.testing.assert_array_equal(outputs(model, X), expected)

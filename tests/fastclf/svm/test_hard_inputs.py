"""Degenerate and badly scaled problems give the optimum, or say what is wrong."""

import warnings
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_diabetes, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning

from fastclf import SVC, SVR
from tests import reference
from tests.fastclf.svm.problems import assert_optimal, dense, drawn

machines = pytest.mark.parametrize("machine", [SVC, SVR])
kernels = pytest.mark.parametrize("kernel", reference.KERNELS)


def assert_optimal_or_explained(model, X, y):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model.fit(X, y)
    assert np.isfinite(model.score(X, y))
    if caught:
        assert "Scale X" in str(caught[0].message)
    else:
        assert_optimal(model, X, y)


@machines
@kernels
@pytest.mark.parametrize("X", [[[0], [1]], [[0], [0]], np.zeros((40, 3)), np.full((2600, 3), 0.1)], ids=np.shape)
def test_tiny_and_constant_rows(machine, kernel, X):
    X, y = np.array(X, float), np.arange(len(X)) % 3 % 2
    assert_optimal(machine(kernel=kernel, gamma=1.0).fit(X, y), X, y)


@machines
def test_a_sparse_matrix_without_entries(machine):
    X, y = sparse.csr_array((30, 1 << 24)), np.arange(30) % 3 % 2
    np.testing.assert_allclose(machine().fit(X, y).predict(X), 0, atol=0.11)


@machines
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("rows", [50, 1400])
def test_duplicates_with_opposite_labels(machine, kernel, rows):
    X, y, _ = drawn(rows, 3)
    X, y = np.tile(X, (2, 1)), np.append(y, 1 - y)
    assert_optimal(machine(kernel=kernel, gamma=1.0, C=10).fit(X, y), X, y)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("rows", [100, 3000])
@pytest.mark.parametrize("C", [1e10, np.inf])
def test_a_hard_margin(kernel, rows, C):
    X, _, _ = drawn(rows, 3)
    y = X[:, 0] > 0
    X[y, 0] += 0.1
    assert_optimal(SVC(kernel=kernel, gamma=1.0, C=C).fit(X, y), X, y)


@machines
@pytest.mark.parametrize("kernel", ["linear", "sigmoid"])
def test_a_hard_margin_that_does_not_exist(machine, kernel):
    X, y, _ = drawn(60, 2)
    with pytest.warns(ConvergenceWarning, match="lower C"):
        model = machine(kernel=kernel, C=np.inf).fit(X, y)
    assert np.isfinite(model.predict(X)).all()


@pytest.mark.parametrize(("machine", "load"), [(SVC, load_wine), (SVR, partial(load_diabetes, scaled=False))])
def test_unscaled_columns_with_the_linear_kernel(machine, load):
    X, y = load(return_X_y=True)
    assert_optimal(machine(kernel="linear", gamma=1.0).fit(X, y), X, y)


@machines
def test_two_rows_with_one_huge_column(machine):
    X = np.array([[1.0, 99999], [2, 99999]])
    assert_optimal_or_explained(machine(kernel="poly", degree=2, gamma=0.5), X, np.arange(2))


def test_a_polynomial_with_huge_values():
    assert_optimal_or_explained(SVC(kernel="poly", degree=7, gamma=4178), *load_iris(return_X_y=True))


@machines
def test_a_polynomial_that_overflows_is_named(machine):
    X, y = load_iris(return_X_y=True)
    with pytest.raises(ValueError, match=r"gamma=4178 and degree=70"):
        machine(kernel="poly", degree=70, gamma=4178).fit(X, y)
    with pytest.raises(ValueError, match="overflow on these rows"):
        machine(kernel="poly").fit(X, y).predict(X * 1e140)


@machines
@pytest.mark.parametrize("rows", [100, 2600])
@pytest.mark.parametrize("gamma", [0.0, 1e-12, 1e12, 1e300])
def test_an_extreme_gamma(machine, rows, gamma):
    X, y, _ = drawn(rows, 3)
    assert_optimal(machine(gamma=gamma).fit(X, y), X, y)


@machines
@pytest.mark.parametrize("scale", [1e-100, 1e-20, 1e20, 1e100])
def test_the_default_gamma_undoes_any_scale(machine, scale):
    X, y, _ = drawn(100, 3)
    expected = machine(tol=1e-9).fit(X, y).predict(X)
    np.testing.assert_allclose(machine(tol=1e-9).fit(X * scale, y).predict(X * scale), expected, atol=1e-7)


@machines
@pytest.mark.parametrize("C", [1e-12, 1e-100])
@pytest.mark.parametrize("rows", [100, 2600])
def test_a_tiny_c(machine, C, rows):
    X, y, _ = drawn(rows, 3)
    assert_optimal(machine(gamma=1.0, C=C).fit(X, y), X, y)


@pytest.mark.parametrize(("scale", "offset", "C"), [(1, 1e9, 1), (1e9, 0, 1), (1e5, 0, 1e5), (1e-9, 0, 1)])
def test_targets_of_any_size(scale, offset, C):
    X, _, y = drawn(1500, 3)
    y = y * scale + offset
    assert_optimal(SVR(gamma=1.0, C=C).fit(X, y), X, y)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed", lambda A, B: A @ B.T])
@pytest.mark.parametrize("y", [[3.0], [3.0] * 9, [2.95, 3.05, 3.04]], ids=len)
def test_a_regression_without_support_vectors(kernel, y):
    X = np.eye(len(y))
    for given in [X] if kernel == "precomputed" else [X, sparse.csr_array(X)]:
        model = SVR(kernel=kernel).fit(given, y)
        assert model.dual_coef_.shape == (1, 0)
        np.testing.assert_allclose(model.predict(given), 3)
        if kernel == "linear":
            np.testing.assert_array_equal(dense(model.coef_), np.zeros((1, len(y))))


def test_a_class_for_every_row_is_refused():
    with pytest.raises(ValueError, match="47000 classes"):
        SVC().fit(np.arange(47_000.0)[:, None], np.arange(47_000))


def test_many_classes():
    X = np.arange(240.0)[:, None] // 2
    np.testing.assert_array_equal(SVC(gamma=1.0).fit(X, X[:, 0]).predict(X), X[:, 0])

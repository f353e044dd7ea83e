"""SVC and SVR reach the optimum, recomputed in float64, with every kernel on every route."""

import numpy as np
import pytest
from scipy import sparse

from fastclf import SVC, SVR
from tests import reference
from tests.fastclf.svm.problems import ROUTES, assert_optimal, drawn, kernel_values, pair_decisions

pytestmark = pytest.mark.parametrize("machine", [SVC, SVR])


def problem(machine, *shape, **keywords):
    X, labels, target = drawn(*shape, **keywords)
    return X, labels if machine is SVC else target


def assert_fits(model, X, y, weights=None):
    """The model is optimal, and its outputs are those of its attributes."""
    model.fit(X, y, weights)
    assert_optimal(model, X, y, 1.0 if weights is None else weights)
    queries = X[:50] * 1.25
    if isinstance(model, SVR):
        outputs = model.predict(queries)
        expected = (model.dual_coef_ @ kernel_values(model, X, queries).T)[0] + model.intercept_
    else:
        outputs = model.set_params(decision_function_shape="ovo").decision_function(queries)
        expected = pair_decisions(model, X, queries)
        expected = expected if len(model.classes_) > 2 else -expected[:, 0]
    np.testing.assert_allclose(outputs, expected, rtol=0, atol=1e-13 * abs(model.dual_coef_).sum() + 1e-12)


@pytest.mark.parametrize("kernel", reference.KERNELS)
@pytest.mark.parametrize("route", ROUTES)
def test_every_kernel_on_every_route(machine, kernel, route):
    gamma = 0.1 if kernel == "laplacian" else 0.5
    assert_fits(machine(kernel=kernel, gamma=gamma, coef0=0.25), *problem(machine, *ROUTES[route]))


@pytest.mark.parametrize("kernel", reference.KERNELS)
@pytest.mark.parametrize("shape", [(300, 24, 4), ROUTES["compressed"]])
def test_narrow_sparse_rows(machine, kernel, shape):
    X, y = problem(machine, *shape)
    assert_fits(machine(kernel=kernel, gamma=0.5, coef0=0.25), sparse.csr_array(X), y)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "laplacian"])
@pytest.mark.parametrize("route", ["side by side", "recomputed", "inverted"])
def test_float32_rows(machine, kernel, route):
    X, y = problem(machine, *ROUTES[route])
    model = machine(kernel=kernel, gamma=0.5)
    assert_fits(model, X.astype(np.float32), y)
    assert model.support_vectors_.dtype == np.float32


@pytest.mark.parametrize("cache_size", [200, 0.05])
def test_precomputed_and_callable_kernels(machine, cache_size):
    def kernel(A, B):
        return (1 + A @ B.T) ** 2

    X, y = problem(machine, 300, 6, classes=3)
    assert_fits(machine(kernel="precomputed", cache_size=cache_size), kernel(X, X), y)
    assert_fits(machine(kernel="precomputed", cache_size=cache_size), kernel(X, X).astype(np.float32), y)
    assert_fits(machine(kernel=kernel, cache_size=cache_size), X, y)
    assert_fits(machine(kernel=lambda A, B: A @ B.T, cache_size=cache_size), sparse.csr_array(X), y)


@pytest.mark.parametrize("route", ["side by side", "recomputed", "cached", "inverted"])
@pytest.mark.parametrize(
    "arguments",
    [{"tol": 1e-7}, {"C": 1e4, "gamma": 4}, {"shrinking": False}, {"cache_size": 0.4}, {"cache_size": 1e-3}],
    ids=str,
)
def test_demanding_arguments(machine, route, arguments):
    assert_fits(machine(**{"gamma": 0.5, **arguments}), *problem(machine, *ROUTES[route]))


def test_a_tight_tolerance_with_a_large_c(machine):
    assert_fits(machine(gamma=1, C=1e4, tol=1e-7), *problem(machine, *ROUTES["side by side"]))


@pytest.mark.parametrize("shape", [(400, 6, 6), (4200, 5, 5), ROUTES["inverted"]])
def test_weights_and_several_classes(machine, shape):
    X, y = problem(machine, *shape, classes=3)
    assert_fits(machine(gamma=0.5), X, y, np.random.default_rng(0).choice([0, 0.01, 1, 1, 1, 1, 1, 1, 3, 20], len(y)))


def test_over_a_hundred_million_kernel_values(machine):
    X, y = problem(machine, 12_000, 2)
    y = np.where(np.arange(len(y)) % 3 > 0, np.random.default_rng(0).permutation(y), y)
    model = machine(gamma=2.0).fit(X, y)
    assert len(model.support_) * len(y) > 1e8
    assert_optimal(model, X, y)


@pytest.mark.parametrize("rows", [200, 2600])
@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 1e8), (np.float32, 1e3)])
@pytest.mark.parametrize("every", [1, 2])
def test_offsets_and_far_clusters(machine, rows, dtype, offset, every):
    X, y = problem(machine, rows, 4)
    X[::every] += offset
    X = X.astype(dtype)
    assert_optimal(machine(gamma=1.0).fit(X, y), X, y)

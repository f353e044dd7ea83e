"""The fitted attributes and outputs have scikit-learn's layout and signs."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm

from fastclf import SVC, SVR
from tests import reference
from tests.fastclf.svm.problems import ROUTES, dense, drawn, pair_decisions

FORMS = [np.asarray, sparse.csr_matrix]


def assert_alike(ours, theirs, X, method):
    for name in ("support_", "n_support_", "shape_fit_", "fit_status_"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name), strict=True, err_msg=name)
    for name in ("support_vectors_", "dual_coef_", "intercept_", *["coef_"] * (ours.kernel == "linear")):
        assert sparse.issparse(getattr(ours, name)) == sparse.issparse(getattr(theirs, name)), name
        # scikit-learn keeps kernel values in float32.
        np.testing.assert_allclose(dense(getattr(ours, name)), dense(getattr(theirs, name)), atol=1e-3, err_msg=name)
    assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-4, strict=True)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", ["ovr", "ovo"])
def test_a_classifier(kernel, classes, form, shape):
    X, y, _ = drawn(120, 6, classes=classes)
    X, y, queries = form(X + 0.2), np.array(list("dbca"))[y], form(drawn(50, 6, seed=1)[0])
    arguments = {"kernel": kernel, "tol": 1e-8, "decision_function_shape": shape, "class_weight": {"b": 2}}
    ours, theirs = SVC(**arguments).fit(X, y), svm.SVC(**arguments).fit(X, y)
    assert_alike(ours, theirs, queries, "decision_function")
    np.testing.assert_array_equal(ours.class_weight_, theirs.class_weight_)
    np.testing.assert_array_equal(ours.predict(queries), theirs.predict(queries))


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("epsilon", [0, 0.2])
def test_a_regression(kernel, form, epsilon):
    X, _, y = drawn(120, 6)
    X, arguments = form(X + 0.2), {"kernel": kernel, "tol": 1e-8, "epsilon": epsilon, "gamma": "auto"}
    assert_alike(SVR(**arguments).fit(X, y + 5), svm.SVR(**arguments).fit(X, y + 5), X, "predict")


def test_a_precomputed_kernel():
    X, y, _ = drawn(120, 6, classes=3)
    K, arguments = reference.kernel("rbf", X, X), {"kernel": "precomputed", "tol": 1e-8}
    assert_alike(SVC(**arguments).fit(K, y), svm.SVC(**arguments).fit(K, y), K[:20], "decision_function")


@pytest.mark.parametrize("classes", [2, 4])
def test_the_linear_coefficients_of_wide_sparse_rows(classes):
    X, y, _ = drawn(*ROUTES["inverted"], classes=classes)
    model = SVC(kernel="linear", decision_function_shape="ovo").fit(X, y)
    scores = dense(X @ model.coef_.T) + model.intercept_
    np.testing.assert_allclose(scores.squeeze(), model.decision_function(X), atol=1e-12)


def test_only_a_linear_kernel_has_coefficients():
    with pytest.raises(AttributeError, match="linear kernel"):
        _ = SVC().fit(*drawn(30, 3)[:2]).coef_


def test_ties_go_to_the_first_class_or_the_best_score():
    rng = np.random.default_rng(0)
    X, y, queries = rng.normal(size=(100, 3)), rng.integers(5, size=100), rng.normal(size=(500, 3))
    model = SVC(gamma=1.0).fit(X, y)
    plain, broken = model.predict(queries), model.set_params(break_ties=True).predict(queries)
    np.testing.assert_array_equal(plain, reference.votes(pair_decisions(model, X, queries), 5).argmax(axis=1))
    np.testing.assert_array_equal(broken, model.decision_function(queries).argmax(axis=1))
    assert (plain != broken).any()
    with pytest.raises(ValueError, match="break_ties"):
        model.set_params(decision_function_shape="ovo").predict(queries)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "laplacian_l2"])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 0), (np.float64, 1e8), (np.float32, 1e3)])
def test_a_large_prediction_has_the_float64_votes_even_on_the_boundary(kernel, classes, dtype, offset):
    rng = np.random.default_rng(0)
    X, y = (rng.normal(size=(1500, 3)) + offset).astype(dtype), rng.integers(classes, size=1500)
    model = SVC(kernel=kernel, gamma=1.0, C=10, decision_function_shape="ovo").fit(X, y)

    def voted(queries):
        decisions = model.decision_function(queries)
        return reference.votes(decisions if classes > 2 else -decisions[:, None], classes).argmax(axis=1)

    near, far = rng.normal(size=(2, 400, 3)) + offset
    for _ in range(24):
        middle = (near + far) / 2
        same = (voted(middle) == voted(near))[:, None]
        near, far = np.where(same, middle, near), np.where(same, far, middle)
    outliers = [rng.normal(size=(100, 3)) * scale for scale in (1e19, 1e38, 1e100)]
    queries = np.concatenate([near, far, *outliers, rng.normal(size=(6000, 3)) + offset])
    assert model._packed.float32_margin(len(queries)) is not None
    np.testing.assert_array_equal(model.predict(queries), voted(queries))


def test_queries_are_answered_in_order_across_chunks():
    X, y, _ = drawn(40, 2, classes=3)
    model, queries = SVC().fit(X, y), np.tile(X, (2000, 1))
    one_chunk = model.decision_function(queries[:8000])
    np.testing.assert_array_equal(model.decision_function(queries), np.tile(one_chunk[:40], (2000, 1)))

"""Sample weights, class weights and the default gamma."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_iris

from fastclf import SVC, SVR
from tests.fastclf.svm.problems import assert_optimal, drawn

X, Y = load_iris(return_X_y=True)
COUNTS = np.random.default_rng(0).integers(4, size=150) * (1 + (Y == 1))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(150, 4), (150, 24, 4)])
def test_integer_weights_equal_repeated_rows(form, shape):
    X, _, target = drawn(*shape)
    repeated = np.arange(150).repeat(COUNTS)
    for model, y, method in [
        (SVC(class_weight="balanced", tol=1e-9), Y, "decision_function"),
        (SVR(tol=1e-9), target, "predict"),
    ]:
        weighted = getattr(model.fit(form(X), y, COUNTS), method)(X)
        np.testing.assert_allclose(weighted, getattr(model.fit(form(X[repeated]), y[repeated]), method)(X), atol=1e-6)


@pytest.mark.parametrize("machine", [SVC, SVR])
def test_rows_without_weight_keep_the_others_numbers(machine):
    model = machine().fit(X, Y, COUNTS)
    np.testing.assert_array_equal(X[model.support_], model.support_vectors_)
    assert COUNTS[model.support_].all()


@pytest.mark.parametrize("absent", [0, 1, 2])
@pytest.mark.parametrize("arguments", [{}, {"break_ties": True}, {"probability": True}, {"kernel": "linear"}], ids=str)
def test_a_class_without_weight_is_kept_and_never_predicted(absent, arguments):
    kept = absent != Y
    model = SVC(**arguments).fit(X, Y, kept)
    assert model.classes_.tolist() == [0, 1, 2]
    assert model.n_support_[absent] == 0
    assert absent not in model.predict(X)
    assert model.score(X[kept], Y[kept]) > 0.9


def test_class_weights_bound_every_pair():
    factors = np.array([0.01, 5, 0.3])
    model = SVC(gamma=0.2, class_weight=dict(enumerate(factors))).fit(X, Y, COUNTS)
    assert_optimal(model, X, Y, factors[Y] * COUNTS)


def test_class_weights_reach_the_probabilities():
    X, y, _ = drawn(300, 4, classes=3)
    factors = np.array([0.2, 5, 1])
    weighted = SVC(gamma=0.5, probability=True, class_weight=dict(enumerate(factors))).fit(X, y).predict_proba(X)
    model = SVC(gamma=0.5, probability=True)
    np.testing.assert_array_equal(weighted, model.fit(X, y, factors[y]).predict_proba(X))
    assert weighted[:, 1].mean() > model.fit(X, y).predict_proba(X)[:, 1].mean() + 0.1


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("shape", "offset"), [((100, 5), 0), ((100, 5), 1e8), ((100, 24, 4), 0)])
def test_scale_is_the_inverse_of_the_variance(form, shape, offset):
    X, y, _ = drawn(*shape)
    X += offset
    expected = SVC(gamma=1 / (X.shape[1] * X.var()), tol=1e-9).fit(X, y).decision_function(X)
    np.testing.assert_allclose(SVC(tol=1e-9).fit(form(X), y).decision_function(X), expected, atol=1e-7)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("value", [0, 0.1, 1e8 / 3])
def test_scale_is_one_for_a_constant_x(form, value):
    assert SVC().fit(form(np.full((150, 3), value)), Y)._gamma == 1


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("ignored", [0, 1e9])
def test_scale_ignores_rows_without_weight_however_many_and_far(form, ignored):
    kept = np.arange(150) % 5 == 0
    given = np.where(kept[:, None], X + 1e8, ignored)
    assert SVC().fit(form(given), Y, kept)._gamma == pytest.approx(1 / (4 * X[kept].var()), rel=1e-6)

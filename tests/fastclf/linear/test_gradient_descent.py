"""solver="gd" against the textbook's loop."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import PolynomialFeatures

from fastclf import LinearRegression, LogisticRegression, Ridge
from tests.fastclf.linear.problems import drawn, theta_of


def textbook(X, y, rate, penalty, tol, most):
    A, theta, losses = np.column_stack([X, np.ones(len(y))]), np.zeros(X.shape[1] + 1), []
    decay = np.append(np.full(X.shape[1], 1 - rate * penalty / len(y)), 1)
    while len(losses) < most:
        h = expit(A @ theta)
        losses.append(-np.log(np.where(y, h, 1 - h)).mean() + penalty / (2 * len(y)) * theta[:-1] @ theta[:-1])
        last, theta = theta, theta * decay - rate / len(y) * A.T @ (h - y)
        if np.abs(theta - last).sum() < tol:
            break
    return theta, losses


def descending(**arguments):
    return LogisticRegression(**{"solver": "gd", "learning_rate": 1, "max_iter": 20_000, **arguments})


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_every_update_is_the_textbooks(form):
    X, y = drawn(90, 3, 2)
    theta, losses = textbook(X + 1, y, 0.5, 4, 1e-4, 20_000)
    model = descending(C=1 / 4, learning_rate=0.5).fit(form(X + 1), y)
    assert_allclose(theta_of(model)[0], theta)
    assert_allclose(model.loss_curve_, losses)
    assert model.n_iter_.tolist() == [len(losses)]
    assert not hasattr(model.set_params(solver="lbfgs").fit(X, y), "loss_curve_")


@pytest.mark.parametrize("arguments", [{}, {"multi_class": "ovr"}, {"fit_intercept": False}], ids=str)
def test_it_ends_at_the_optimum(arguments):
    X, y = drawn(90, 3, 3)
    weights = np.arange(90) % 3
    model = descending(tol=1e-9, **arguments).fit(X, y, weights)
    assert_allclose(theta_of(model), theta_of(LogisticRegression(tol=0, **arguments).fit(X, y, weights)), atol=1e-6)
    assert len(model.loss_curve_) == model.n_iter_.max()
    assert np.diff(model.loss_curve_).max() < 1e-14


def test_an_l1_penalty_shrinks_each_update():
    X, y = drawn(90, 8, 2)
    model = descending(l1_ratio=1, C=0.2, tol=1e-10).fit(X, y)
    pull, zero = 0.2 * X.T @ (y - model.predict_proba(X)[:, 1]), model.coef_[0] == 0
    assert 0 < zero.sum() < 8
    assert np.abs(pull[zero]).max() <= 1
    assert_allclose(pull[~zero], np.sign(model.coef_[0, ~zero]), atol=1e-6)


def test_each_target_descends_on_its_own():
    X, _ = drawn(60, 3, 2)
    Y = X @ [[1, 100], [-2, 0], [3, 50]] + 4
    both = Ridge([1, 5], solver="gd", learning_rate=0.3, positive=True).fit(X, Y)
    alone = [Ridge(a, solver="gd", learning_rate=0.3, positive=True).fit(X, Y[:, k]) for k, a in enumerate([1, 5])]
    assert both.n_iter_.tolist() == [each.n_iter_[0] for each in alone]
    assert_allclose(both.loss_curve_[-1], sum(each.loss_curve_[-1] for each in alone))
    assert_allclose(both.coef_, Ridge([1, 5], positive=True).fit(X, Y).coef_, atol=1e-3)


@pytest.mark.parametrize("rate", [30, 1e4, 1e308])
@pytest.mark.parametrize(
    "model", [LogisticRegression(), LogisticRegression(C=np.inf, verbose=1), LinearRegression(), Ridge()], ids=repr
)
def test_too_large_a_rate_is_named(model, rate):
    with pytest.raises(ValueError, match=r"learning_rate=.* learning rate"):
        model.set_params(solver="gd", learning_rate=rate).fit(*drawn(200, 3, 2))


def test_a_bad_value_is_not_blamed_on_the_rate():
    X, y = drawn(50, 3, 2)
    X[7, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        descending().fit(X, y)


def test_a_pickle_without_a_learning_rate_still_fits():
    X, y = drawn(50, 3, 2)
    old = LogisticRegression().fit(X, y)
    del old.learning_rate, old._one_against_all
    model = pickle.loads(pickle.dumps(old))
    assert_allclose(model.predict_proba(X), model.fit(X, y).predict_proba(X))


def test_the_exam_scores(data_file):
    table = np.loadtxt(data_file("ex2data1.txt"), delimiter=",")
    X, y = table[:, :2], table[:, 2]
    mean, spread = X.mean(axis=0), X.std(axis=0)
    model = descending(C=np.inf, learning_rate=5, tol=1e-8).fit((X - mean) / spread, y)
    coef = model.coef_[0] / spread
    assert_allclose([model.intercept_[0] - coef @ mean, *coef], [-25.161, 0.206, 0.201], atol=1e-3)
    assert_allclose(model.loss_curve_[-1], 0.203, atol=1e-3)
    assert_allclose(model.predict_proba([([45, 85] - mean) / spread])[0, 1], 0.776, atol=1e-3)
    # On the raw scores this rate overshoots at first, and then creeps down.
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        raw = descending(C=np.inf, learning_rate=0.001, tol=0, max_iter=400).fit(X, y)
    assert raw.loss_curve_[1] > raw.loss_curve_[0] > raw.loss_curve_[-1]


def test_the_microchips(data_file):
    table = np.loadtxt(data_file("ex2data2.txt"), delimiter=",")
    X, y = PolynomialFeatures(6, include_bias=False).fit_transform(table[:, :2]), table[:, 2]
    assert (descending(tol=1e-6).fit(X, y).predict(X) == y).sum() == 98

"""LogisticRegression's predictions, weights, limits and arguments."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn import linear_model
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.multiclass import OneVsRestClassifier

from fastclf import LogisticRegression
from tests import reference
from tests.fastclf.linear.problems import drawn, excess, theta_of


def with_theta(coefficients, intercept):
    model = LogisticRegression().fit(*drawn(20, len(coefficients), 2))
    model.coef_, model.intercept_ = np.array([coefficients], float), np.array([intercept], float)
    return model


def test_the_positive_class_includes_the_boundary():
    grid = np.mgrid[-1:5:0.25, -1:5:0.25].reshape(2, -1).T
    np.testing.assert_array_equal(with_theta([1, 1], -3).predict(grid), grid.sum(axis=1) >= 3)


@pytest.mark.parametrize("classes", [2, 4])
def test_attributes_and_predictions_are_those_of_scikit_learn(classes):
    X, y = drawn(200, 5, classes)
    ours = LogisticRegression(C=0.3, tol=0).fit(X, y)
    theirs = linear_model.LogisticRegression(C=0.3, tol=1e-12, solver="newton-cholesky").fit(X, y)
    for name in ("coef_", "intercept_", "classes_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=0, atol=1e-6, strict=True)
    for name in ("decision_function", "predict", "predict_proba", "predict_log_proba"):
        np.testing.assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), rtol=0, atol=1e-6, strict=True)


def test_one_against_all_is_scikit_learns():
    X, y = drawn(200, 5, 4)
    ours = LogisticRegression(multi_class="ovr", tol=0).fit(X, y)
    theirs = OneVsRestClassifier(linear_model.LogisticRegression(tol=1e-12, solver="newton-cholesky")).fit(X, y)
    for name in ("decision_function", "predict", "predict_proba"):
        np.testing.assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), rtol=0, atol=1e-6, strict=True)
    np.testing.assert_allclose(np.exp(ours.predict_log_proba(X * 1e5)).sum(axis=1), 1)
    assert ours.set_params(warm_start=True, tol=1e-4).fit(X, y).n_iter_.tolist() == [0] * 4


def test_one_against_all_gives_every_model_the_class_weights():
    X, y = drawn(200, 4, 4)
    factors = np.array([5, 0, 0.1, 1])
    model = LogisticRegression(multi_class="ovr", class_weight=dict(enumerate(factors)), warm_start=True).fit(X, y)
    for k in (0, 2, 3):
        alone = LogisticRegression().fit(X, y == k, factors[y])
        np.testing.assert_array_equal(theta_of(model)[k], theta_of(alone)[0])
    assert 1 not in model.predict(X * 1e6)
    assert not model.predict_proba(X * 1e6)[:, 1].any()
    assert 1 in model.set_params(class_weight=None).fit(X, y).predict(X)


def test_sparse_coefficients_predict_and_resume_alike():
    X, y = drawn(100, 4, 3)
    model = LogisticRegression(warm_start=True, tol=0).fit(X, y)
    coef, expected = model.coef_, model.predict_proba(X)
    assert sparse.issparse(model.sparsify().coef_)
    np.testing.assert_array_equal(model.predict_proba(X), expected)
    np.testing.assert_array_equal(model.densify().coef_, coef)
    assert model.sparsify().set_params(tol=1e-4).fit(X, y).n_iter_[0] == 0


def test_log_probabilities_stay_finite_where_probabilities_underflow():
    model = with_theta([1], 0)
    assert model.predict_proba([[2000], [-2000]]).tolist() == [[0, 1], [1, 0]]
    assert model.predict_log_proba([[2000], [-2000]]).tolist() == [[-2000, 0], [0, -2000]]


def test_float32_stays_float32():
    X, y = drawn(100, 4, 3)
    model = LogisticRegression().fit(X := X.astype(np.float32), y)
    results = model.coef_, model.intercept_, model.decision_function(X), model.predict_proba(X)
    assert {result.dtype for result in results} == {np.dtype(np.float32)}
    np.testing.assert_allclose(results[3], softmax(X @ model.coef_.T + model.intercept_, axis=1), atol=1e-6)


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3, 1: 0.5}], ids=str)
@pytest.mark.parametrize("classes", [2, 3])
def test_an_integer_weight_equals_repeating_the_row(classes, class_weight):
    X, y = drawn(120, 4, classes)
    counts = np.random.default_rng(1).integers(4, size=len(y)) * (1 + y)
    weighted = LogisticRegression(class_weight=class_weight, tol=0).fit(X, y, counts)
    repeated = LogisticRegression(class_weight=class_weight, tol=0).fit(X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(theta_of(weighted), theta_of(repeated), rtol=0, atol=1e-6)


def test_class_weights_multiply_the_rows_weights():
    X, y = drawn(200, 4, 3)
    balanced = LogisticRegression(class_weight="balanced").fit(X, y)
    assert excess(balanced, X, y, (len(y) / 3 / np.bincount(y))[y]) < 1e-8
    named = LogisticRegression(class_weight={0: 5, 2: 0.1}).fit(X, y, np.full(len(y), 2))
    assert excess(named, X, y, np.array([10, 2, 0.2])[y]) < 1e-8


@pytest.mark.parametrize("arguments", [{}, {"fit_intercept": False}, {"C": np.inf}], ids=str)
@pytest.mark.parametrize(("classes", "absent"), [(3, 0), (3, 2), (4, 1)])
def test_a_class_without_weight_is_kept_and_never_predicted(classes, absent, arguments):
    X, y = drawn(200, 4, classes)
    kept = y != absent
    model = LogisticRegression(tol=0, warm_start=True, **arguments).fit(X, y, kept)
    without = LogisticRegression(tol=0, **arguments).fit(X[kept], y[kept])
    assert model.classes_.tolist() == list(range(classes))
    np.testing.assert_allclose(model.predict_proba(X), np.insert(without.predict_proba(X), absent, 0, 1), atol=1e-6)
    assert absent not in model.predict(X * 1e6)
    assert model.fit(X, y, kept).n_iter_[0] == 0
    assert excess(model.fit(X, y), X, y) < 1e-8


def test_a_warm_start_resumes(route):
    X, y = route[0] + 50, route[1]
    model = LogisticRegression(warm_start=True, tol=1e-6).fit(X, y)
    assert model.set_params(tol=1e-4).fit(X, y).n_iter_[0] == 0
    assert excess(model.set_params(C=0.01).fit(X, y), X, y) < 1e-8
    assert excess(model.fit(X * 1000, y), X * 1000, y) < 1e-8


def test_a_warm_start_of_another_shape_starts_afresh():
    model = LogisticRegression(warm_start=True)
    for shape in [(100, 4, 3), (100, 5, 3), (100, 5, 2)]:
        X, y = drawn(*shape)
        np.testing.assert_array_equal(theta_of(model.fit(X, y)), theta_of(LogisticRegression().fit(X, y)))


def test_max_iter_warns_and_leaves_a_usable_model(route):
    X, y = route
    with pytest.warns(ConvergenceWarning, match="max_iter=1") as caught:
        model = LogisticRegression(max_iter=1).fit(X, y)
    assert caught[0].filename == __file__
    assert model.n_iter_.tolist() == [1]
    assert reference.logistic_objective(theta_of(model), X, y) < 0.9 * len(y) * np.log(y.max() + 1)


def test_n_iter_is_enough_iterations(route):
    X, y = route
    free = LogisticRegression().fit(X, y)
    limited = LogisticRegression(max_iter=free.n_iter_[0]).fit(X, y)
    np.testing.assert_array_equal(theta_of(limited), theta_of(free))


def test_max_time_warns_and_a_warm_start_finishes(route):
    X, y = route
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = LogisticRegression(max_time=1e-9, warm_start=True).fit(X, y)
    assert excess(model.set_params(max_time=None).fit(X, y), X, y) < 1e-8


def test_only_verbose_shows_the_gap(capsys):
    LogisticRegression().fit(*load_iris(return_X_y=True))
    assert capsys.readouterr() == ("", "")
    LogisticRegression(verbose=1).fit(*load_iris(return_X_y=True))
    assert "gap" in capsys.readouterr().err


@pytest.mark.parametrize("shape", [(3000, 60, 2), (60_000, 20, 2), (40_000, 8, 3), (3000, 110, 10)])
def test_one_and_two_threads_give_the_same_bits(shape):
    X, y = drawn(*shape)
    one, two = (LogisticRegression(n_jobs=jobs).fit(X, y) for jobs in (1, 2))
    np.testing.assert_array_equal(theta_of(one), theta_of(two))
    np.testing.assert_array_equal(one.predict_proba(X), two.predict_proba(X))


@pytest.mark.parametrize(
    ("arguments", "same_as"),
    [
        ({"solver": "saga"}, {}),
        ({"penalty": "l2"}, {}),
        ({"penalty": None, "C": 0.1}, {"C": np.inf}),
        ({"penalty": "l1"}, {"l1_ratio": 1}),
        ({"penalty": "elasticnet", "l1_ratio": 0.3}, {"l1_ratio": 0.3}),
        ({"l1_ratio": 1, "C": np.inf}, {"C": np.inf}),
    ],
    ids=str,
)
def test_other_spellings_give_the_same_model(arguments, same_as):
    X, y = drawn(100, 3, 3)
    first, second = (theta_of(LogisticRegression(**each).fit(X, y)) for each in (arguments, same_as))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"penalty": "elasticnet", "l1_ratio": None}, "L1 ratio"),
        ({"solver": "gd", "learning_rate": 0}, "'learning_rate'"),
        ({"C": 0}, "'C'"),
        ({"tol": -1}, "'tol'"),
        ({"class_weight": {7: 1}}, r"class_weight names \[7\]"),
        ({"class_weight": {0: -1}}, "class_weight .* negative"),
        ({"class_weight": {0: 0, 1: 0}}, "one class"),
    ],
    ids=str,
)
def test_a_refused_argument_is_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        LogisticRegression(**arguments).fit(*drawn(50, 3, 3))


@pytest.mark.parametrize(("bad", "cause"), [(np.nan, "NaN"), (np.inf, "infinity")])
@pytest.mark.parametrize("row", [0, 1, -1])
def test_a_bad_value_is_named_on_every_route(route, bad, cause, row):
    X, y = route
    X[row, -1] = bad
    with pytest.raises(ValueError, match=cause):
        LogisticRegression().fit(X, y)


def test_a_column_whose_squares_overflow_is_refused_on_every_route(route):
    X, y = route
    X[:, -1] *= 1e200
    with pytest.raises(ValueError, match="Scale"):
        LogisticRegression().fit(X, y)


def test_a_class_for_each_row_is_refused():
    with pytest.raises(ValueError, match="47000 classes"):
        LogisticRegression().fit(np.zeros((47_000, 1)), np.arange(47_000))

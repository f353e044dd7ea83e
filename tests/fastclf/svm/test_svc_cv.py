"""SVCCV scores and chooses as a grid search over SVC does."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit, StratifiedKFold

from fastclf import SVC, SVCCV
from tests import reference
from tests.fastclf.svm.problems import ROUTES, drawn

CS, GAMMAS = [0.1, 1, 30], [0.05, 1.0]
X, Y, _ = drawn(180, 4, classes=3)


def assert_as_a_grid_search(X, y, cv=3, scoring=None, groups=None, Cs=CS, **arguments):
    ours = SVCCV(Cs=Cs, gammas=GAMMAS, cv=cv, scoring=scoring, tol=1e-9, **arguments).fit(X, y, groups=groups)
    grid = {"C": Cs, "gamma": list(ours.gammas_)}
    search = GridSearchCV(SVC(tol=1e-9, **arguments), grid, cv=cv, scoring=scoring, error_score="raise")
    search.fit(X, y, groups=groups)
    expected = [search.cv_results_[f"split{fold}_test_score"] for fold in range(search.n_splits_)]
    np.testing.assert_allclose(ours.scores_.reshape(len(expected), -1), expected, atol=1e-9)
    assert {"C": ours.C_, "gamma": ours.gamma_} == search.best_params_
    assert ours.best_score_ == pytest.approx(search.best_score_)
    np.testing.assert_array_equal(ours.decision_function(X), search.decision_function(X))


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"kernel": "linear"},
        {"kernel": "poly", "degree": 2, "coef0": 1},
        {"kernel": lambda A, B: A @ B.T},
        {"class_weight": {0: 4}, "break_ties": True},
        {"scoring": "f1_macro"},
        {"scoring": lambda model, X, y: -np.abs(model.predict(X) - y).mean()},
        # At a small C, balanced classes have every row at its bound, and a whole range of intercepts is optimal.
        {
            "cv": ShuffleSplit(3, test_size=0.3, train_size=0.4, random_state=0),
            "class_weight": "balanced",
            "Cs": [5, 30],
        },
        {"cv": GroupKFold(3), "groups": np.arange(180) % 7},
    ],
    ids=lambda arguments: "-".join(arguments),
)
def test_arguments(arguments):
    assert_as_a_grid_search(X, Y, **arguments)


def test_a_score_from_decisions_with_text_labels():
    assert_as_a_grid_search(X, np.where(Y > 0, "high", "low"), scoring="roc_auc")


def test_sparse_and_precomputed_input():
    assert_as_a_grid_search(sparse.csr_array(X), Y)
    assert_as_a_grid_search(*drawn(*ROUTES["inverted"])[:2])
    assert_as_a_grid_search(reference.kernel("rbf", X, X), Y, kernel="precomputed")


@pytest.mark.parametrize("route", ["recomputed", "cached"])
def test_large_problems(route):
    assert_as_a_grid_search(*drawn(*ROUTES[route])[:2])


def test_a_fold_that_lacks_a_class():
    assert_as_a_grid_search(X, Y, cv=[(np.flatnonzero(Y[:120] != absent), np.arange(120, 180)) for absent in range(3)])


@pytest.mark.parametrize("scoring", [None, "balanced_accuracy"])
def test_weights_count_in_the_fits_and_the_scores(scoring):
    weights, scorer = np.arange(180) % 4, get_scorer(scoring or "accuracy")
    ours = SVCCV(Cs=CS, gammas=GAMMAS, cv=3, scoring=scoring, tol=1e-9).fit(X, Y, weights)
    folds = list(StratifiedKFold(3).split(X, Y))
    for (fold, c, g), score in np.ndenumerate(ours.scores_):
        train, test = folds[fold]
        model = SVC(C=CS[c], gamma=GAMMAS[g], tol=1e-9).fit(X[train], Y[train], weights[train])
        assert score == pytest.approx(scorer(model, X[test], Y[test], sample_weight=weights[test]))


def test_the_grid_is_sorted_and_by_default_surrounds_scale():
    model = SVCCV(Cs=[10, 1, 10]).fit(X, Y)
    assert model.Cs_.tolist() == [1, 10]
    np.testing.assert_allclose(model.gammas_ * 4 * X.var(), [1 / 16, 1 / 4, 1, 4])
    assert model.scores_.shape == (5, 2, 4)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"Cs": []}, "Cs must"),
        ({"Cs": [1, -1]}, "Cs must"),
        ({"gammas": ["wide"]}, "gammas must"),
        ({"cv": 500}, "n_splits"),
        ({"scoring": "neg_log_loss", "probability": True}, "predict_proba"),
        ({"scoring": lambda model, X, y: np.nan}, "NaN"),
    ],
)
def test_mistakes_are_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        SVCCV(**arguments).fit(X, Y)

"""The ridge models that pick their own penalty."""

from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.model_selection import check_cv

from fastclf._estimator import fitting
from fastclf._registry import registered
from fastclf._scoring import Scorer
from fastclf._sources.folds import Splits, for_splitters
from fastclf._sources.source import Source, all_targets
from fastclf._sources.training import regressed
from fastclf._typing import Array
from fastclf.linear import _stored
from fastclf.linear._base import LinearRegressor
from fastclf.linear._ridge import Ridge, RidgeClassifier
from fastclf.linear._ridge_search import RidgeSearch
from fastclf.linear._signs import SignClassifier


class _IdentityRegressor(RegressorMixin, BaseEstimator):
    """What a scorer is given in place of a model, with the predictions in place of X."""

    def predict(self, predictions: Array) -> Array:
        return predictions


class _IdentityClassifier(ClassifierMixin, BaseEstimator):
    """The same for a classifier, with its scores in place of X. Its classes are numbers."""

    def __init__(self, classes: int, is_multilabel: bool) -> None:
        self.classes_, self._is_multilabel = np.arange(classes), is_multilabel

    def decision_function(self, scores: Array) -> Array:
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, scores: Array) -> Array:
        if self._is_multilabel or scores.shape[1] == 1:
            return (self.decision_function(scores) > 0).astype(np.intp)
        return scores.argmax(axis=1)


@registered(*_stored.MODEL, _stored.ridge_search, command="ridge")
class RidgeCV(RidgeSearch, LinearRegressor, linear_model.RidgeCV):
    """`Ridge` at the best of `alphas`: by exact leave-one-out errors, or with `cv` by the folds' mean R².

    A tie goes to the earlier alpha. `n_jobs` limits the threads, and `gcv_mode` changes nothing.

    Parameters
    ----------
    alphas : list
        The candidates. Leave-one-out needs positive ones.
    fit_intercept : bool
        Whether there is an intercept. It is never penalised.
    scoring : str or function or None
        A scorer or its name, in place of either score.
    cv : int, splitter, list of splits or None
        The folds. None is leave-one-out.
    store_cv_results : bool
        Whether to set `cv_results_`. Only without `cv`.
    alpha_per_target : bool
        Whether each target chooses its own alpha. Only without `cv`.

    Attributes
    ----------
    coef_ : array
        A vector, or a row for each target.
    intercept_ : float or array
        A number, or one for each target.
    alpha_ : float or array
        The chosen alpha.
    best_score_ : float or array
        Its score; by default minus the mean squared leave-one-out error.
    cv_results_ : array
        The squared errors, or with `scoring` the predictions, by [row, alpha] or [row, target, alpha].
    """

    _scores_r_squared = True

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score the penalties, then fit all rows at the best. Weights count in the fits and in the scores."""
        self._search(*regressed(self, X, y, sample_weight), groups, self.alpha_per_target)
        return self

    def _splits(self, rows: Source, flat: bool, groups: Any) -> Splits:
        y, weights = all_targets(rows)
        return Splits(check_cv(self.cv).split(for_splitters(rows), y[:, 0] if flat else y, groups), len(y), weights)

    def _fold_model(self, alpha: float) -> Ridge:
        return Ridge(alpha, fit_intercept=self.fit_intercept, n_jobs=self.n_jobs)

    def _as_given(self, targets: Array) -> Array:
        return targets

    def _score_predictions(self, scorer: Scorer, predictions: Array, targets: Array, weights: Array | None) -> float:
        return scorer(_IdentityRegressor(), predictions, targets, weights)


@registered(*_stored.MODEL, _stored.label_matrix, _stored.classes, _stored.ridge_search, command="ridge")
class RidgeClassifierCV(RidgeSearch, SignClassifier, linear_model.RidgeClassifierCV):
    """`RidgeClassifier` at the best of `alphas`: by leave-one-out squared errors, or with `cv` by the folds' accuracy.

    A number as `cv` gives stratified folds. The other arguments and attributes are those of `RidgeCV`.

    Parameters
    ----------
    class_weight : dict or "balanced" or None
        A factor on the weights of each class's rows, in the fits and in the scores.

    Attributes
    ----------
    classes_ : array
        The labels, sorted.
    """

    _scores_r_squared = False

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        class_weight: Any = None,
        store_cv_results: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.class_weight = class_weight
        self.store_cv_results = store_cv_results
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score the penalties, then fit all rows at the best. Weights count in the fits and in the scores."""
        self._search(self._signs(X, y, sample_weight), False, groups)
        return self

    def _by_numbers(self) -> _IdentityClassifier:
        return _IdentityClassifier(len(self.classes_), self._indicator is not None)

    def _splits(self, rows: Source, flat: bool, groups: Any) -> Splits:
        signs, weights = all_targets(rows)
        y, labels = self._as_given(signs), None if self._indicator else self._by_numbers().predict(signs)
        pairs = check_cv(self.cv, y, classifier=True).split(for_splitters(rows), y, groups)
        return Splits(pairs, len(y), weights, labels)

    def _fold_model(self, alpha: float) -> RidgeClassifier:
        model = RidgeClassifier(alpha, fit_intercept=self.fit_intercept, n_jobs=self.n_jobs)
        model.classes_, model._indicator = self.classes_, self._indicator and (np.dtype(np.intp), None)
        return model

    def _as_given(self, targets: Array) -> Array:
        numbers = self._by_numbers().predict(targets)
        return numbers if self._indicator else self.classes_[numbers]

    def _score_predictions(self, scorer: Scorer, predictions: Array, targets: Array, weights: Array | None) -> float:
        model = self._by_numbers()
        return scorer(model, predictions, model.predict(targets), weights)

"""Neighbour models that pick their own k."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer_names
from sklearn.model_selection import check_cv
from sklearn.utils import indexable

from fastclf._compat import StrOptions, safe_indexing
from fastclf._estimator import fitting
from fastclf._registry import registered
from fastclf._scoring import Scorer, Unscorable
from fastclf._sources.folds import Splits
from fastclf._typing import Array, Features
from fastclf.neighbors import _stored
from fastclf.neighbors._classifier import KNeighborsClassifier
from fastclf.neighbors._nearest import NeighborReducer
from fastclf.neighbors._regressor import KNeighborsRegressor
from fastclf.neighbors._supervised import NeighborModel


class _FoldModel(NeighborModel):
    """A fold's model as a scorer sees it. One search for the held-out rows answers for every smaller k."""

    _held_out: Features = None

    def hold_out(self, X: Features, k: int, leave_one_out: bool) -> None:
        self._neighbours = self.kneighbors(None if leave_one_out else X, k)
        self._held_out, self._leave_one_out = X, leave_one_out

    def _reduce_neighbors(self, X: Any, k: Any, reduce: NeighborReducer, outputs: int = 1) -> list[Array]:
        if self._held_out is not None:
            if X is self._held_out and k is None:
                return reduce(*(table[:, : self.n_neighbors].copy() for table in self._neighbours))
            if self._leave_one_out and X is not None:
                raise ValueError("With cv=None, a scorer can only predict the very X that it is given. Set cv.")
        return super()._reduce_neighbors(X, k, reduce, outputs)


class _FoldClassifier(_FoldModel, KNeighborsClassifier):
    pass


class _FoldRegressor(_FoldModel, KNeighborsRegressor):
    pass


class _NeighborsCV(NeighborModel):
    _fold_model: ClassVar[type[_FoldModel]]
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NeighborModel._parameter_constraints,
        "n_neighbors": ["array-like"],
        "cv": ["cv_object"],
        "scoring": [StrOptions(set(get_scorer_names())), callable, None],
    }

    def __init__(
        self,
        n_neighbors: Any = (1, 3, 5, 7, 9, 11, 15, 21, 31),
        *,
        cv: Any = None,
        scoring: Any = None,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            n_neighbors,
            weights=weights,
            algorithm=algorithm,
            leaf_size=leaf_size,
            p=p,
            metric=metric,
            metric_params=metric_params,
            n_jobs=n_jobs,
        )
        self.cv = cv
        self.scoring = scoring

    @property
    def _default_k(self) -> int:
        return self.n_neighbors_

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Remember all rows, and score every k. Weights count in the predictions and in the scores."""
        if not len(self.n_neighbors) or not all(isinstance(k, Integral) and int(k) > 0 for k in self.n_neighbors):
            raise ValueError(f"n_neighbors must be a list of positive integers, but is {self.n_neighbors!r}.")
        self.ks_ = np.array(self.n_neighbors, np.int64)
        super().fit(X, y, sample_weight)
        y, scorer = indexable(y)[0], Scorer(self.scoring)
        splits = self._splits(y, groups)
        scores = np.empty((len(splits.pairs), len(self.ks_)))
        for number, fold in enumerate(self._folds(y, splits)):
            with splits.scoring(number):
                scores[number] = self._scores(scorer, *fold)
        self.scores_ = scores[splits.scored(scores)]
        # Summed as GridSearchCV sums them, so that rounding breaks a tie the same way.
        means = self.scores_.T.copy().mean(axis=1)
        if np.isnan(means).all():
            raise ValueError("Every k has a score of NaN in some fold. Check scoring, and the size of each fold.")
        best = np.nanargmax(means)
        self.n_neighbors_, self.best_score_ = int(self.ks_[best]), float(means[best])
        return self

    def _splits(self, y: Any, groups: Any) -> Splits:
        X, weights = self._fit_X, self._sample_weight
        if self.cv is None:
            return Splits([(np.arange(X.shape[0]),) * 2], X.shape[0], weights)
        one_output = isinstance(self, KNeighborsClassifier) and not self.outputs_2d_
        pairs = check_cv(self.cv, y, classifier=is_classifier(self)).split(X, y, groups)
        return Splits(pairs, X.shape[0], weights, self._labels if one_output else None)

    def _folds(self, y: Any, splits: Splits) -> Iterator[tuple[_FoldModel, Features, Any, Array | None]]:
        """Each fold's model, and its held-out rows, targets and weights."""
        X, weights = self._fit_X, self._sample_weight
        model = self._fold_model(**{name: getattr(self, name) for name in self._fold_model._get_param_names()})
        if self.cv is None:
            model.__dict__.update(vars(self))
            yield model, X, y, weights
            return
        for train, test in splits.pairs:
            known = X[:, train] if self.effective_metric_ == "precomputed" else X
            model.set_params(n_neighbors=1)
            model.fit(known[train], safe_indexing(y, train), None if weights is None else weights[train])
            if isinstance(self, KNeighborsClassifier):
                # So that a class which the fold lacks still has a column of probabilities.
                model.__dict__.update(classes_=self.classes_, _labels=self._labels.take(train, axis=-1))
            yield model, known[test], safe_indexing(y, test), None if weights is None else weights[test]

    def _scores(self, scorer: Scorer, model: _FoldModel, X: Features, y: Any, weights: Array | None) -> Array:
        """One fold's score for each k; NaN where it has fewer rows than k."""
        candidates = len(model._packed) - (self.cv is None)
        possible, scores = self.ks_ <= candidates, np.full(len(self.ks_), np.nan)
        if not possible.any():
            raise Unscorable(
                f"every n_neighbors is above the {candidates} rows that it can have as neighbours "
                f"(n_samples={self.n_samples_fit_})"
            )
        model.hold_out(X, int(self.ks_[possible].max()), self.cv is None)
        for column in np.flatnonzero(possible):
            model.n_neighbors = int(self.ks_[column])
            scores[column] = scorer.held_out(model, X, y, weights)
        return scores


@registered(_stored.training_rows, _stored.class_labels, _stored.search, command="knn")
class KNeighborsClassifierCV(_NeighborsCV, KNeighborsClassifier):
    """`KNeighborsClassifier` at the k that scores best; by default, in leave-one-out accuracy.

    A tie goes to the earlier k. The other arguments and attributes are those of `KNeighborsClassifier`.

    Parameters
    ----------
    n_neighbors : list
        The candidates. One above a fold's rows scores NaN.
    cv : int, splitter, list of splits or None
        The folds. None is leave-one-out, with all its predictions scored together as one fold.
    scoring : str or function or None
        A scorer or its name. None is accuracy.

    Attributes
    ----------
    n_neighbors_ : int
        The chosen k.
    best_score_ : float
        Its mean score.
    ks_ : array
        The candidates.
    scores_ : array
        The held-out scores, by [fold, k].
    """

    _fold_model = _FoldClassifier


@registered(_stored.training_rows, _stored.targets, _stored.search, command="knn")
class KNeighborsRegressorCV(_NeighborsCV, KNeighborsRegressor):
    """`KNeighborsRegressor` at the k that scores best; by default, in leave-one-out R².

    A tie goes to the earlier k. The other arguments and attributes are those of `KNeighborsRegressor`.

    Parameters
    ----------
    n_neighbors : list
        The candidates. One above a fold's rows scores NaN.
    cv : int, splitter, list of splits or None
        The folds. None is leave-one-out, with all its predictions scored together as one fold.
    scoring : str or function or None
        A scorer or its name. None is R².

    Attributes
    ----------
    n_neighbors_ : int
        The chosen k.
    best_score_ : float
        Its mean score.
    ks_ : array
        The candidates.
    scores_ : array
        The held-out scores, by [fold, k].
    """

    _fold_model = _FoldRegressor

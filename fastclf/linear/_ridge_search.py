"""The search for a ridge penalty, by exact leave-one-out errors or over folds."""

from numbers import Real
from typing import Any, ClassVar

import numpy as np

from fastclf._compat import Interval, StrOptions
from fastclf._jobs import serial_blas
from fastclf._scoring import SCORER_NAMES, Scorer
from fastclf._solvers.least_squares.choice import direct_problem
from fastclf._solvers.least_squares.folds import Folds, r_squared
from fastclf._solvers.least_squares.problem import LeastSquares
from fastclf._solvers.stopping import Stopping
from fastclf._sources.folds import Splits
from fastclf._sources.source import Source, all_targets, in_memory
from fastclf._sources.training import float_type
from fastclf._typing import Array
from fastclf.linear._least_squares import MOST_ITERATIONS, LeastSquaresModel, solving
from fastclf.linear._ridge import Ridge, checked_alphas

_LARGEST_SPECTRUM = 30_000  # the order of the matrix that leave-one-out decomposes


class RidgeSearch(LeastSquaresModel):
    """A subclass says what a scorer is to see of the targets and of a fold's model."""

    _scores_r_squared: ClassVar[bool]  # by default, which then follows from a fold's moments
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **LeastSquaresModel._parameter_constraints,
        "alphas": ["array-like", Interval(Real, 0, None, closed="neither")],
        "scoring": [StrOptions(SCORER_NAMES), callable, None],
        "gcv_mode": [StrOptions({"auto", "svd", "eigen"}), None],
        "store_cv_results": ["boolean"],
        "alpha_per_target": ["boolean"],
    }

    def _splits(self, rows: Source, flat: bool, groups: Any) -> Splits:
        raise NotImplementedError

    def _fold_model(self, alpha: float) -> Any:
        """An estimator that lacks only its coefficients."""
        raise NotImplementedError

    def _as_given(self, targets: Array) -> Array:
        """Targets, which are a vector if y was one, as a scorer takes them."""
        raise NotImplementedError

    def _score_predictions(self, scorer: Scorer, predictions: Array, targets: Array, weights: Array | None) -> float:
        raise NotImplementedError

    def _search(self, rows: Source, flat: bool, groups: Any, per_target: bool = False) -> None:
        alphas = checked_alphas("alphas", self.alphas)
        for name, is_set in (("store_cv_results", self.store_cv_results), ("alpha_per_target", per_target)):
            if is_set and self.cv is not None:
                raise ValueError(f"cv!=None and {name}=True are incompatible")
        self._forget("cv_results_", "_fold_scores")
        stopping = Stopping(type(self).__name__, Ridge().tol, MOST_ITERATIONS, owner=self)
        with stopping, serial_blas(), solving():
            if self.cv is None:
                problem, scores = self._leave_one_out(rows, alphas, flat, per_target)
            else:
                splits = self._splits(rows, flat, groups)
                problem, scores = self._k_fold(rows, alphas, flat, splits, stopping)
                scores = scores[splits.scored(scores)]
            # For plots, by [target, fold, alpha]. Leave-one-out counts as one fold.
            self._fold_scores = scores[:, None] if self.cv is None else scores[None]
            scores = self._fold_scores.mean(axis=1)
            if np.isnan(scores).all(axis=1).any():
                raise ValueError("Every alpha has a score of NaN. Check scoring.")
            best, top = alphas[np.nanargmax(scores, axis=1)], np.nanmax(scores, axis=1)
            self.alpha_: Any = best if len(best) > 1 else float(best[0])
            self.best_score_: Any = top if len(best) > 1 else float(top[0])
            stopping.record()
            problem.columns.watch(stopping)
            theta = problem.solve(np.broadcast_to(best, problem.targets)).theta
            self._set_model(problem, theta, float_type(rows), flat)

    def _leave_one_out(self, rows: Source, alphas: Array, flat: bool, per_target: bool) -> tuple[LeastSquares, Array]:
        """The problem of all rows, and a row of scores for each alpha to be chosen."""
        counted = sum(rows.map_labels(lambda y, weights: len(y) if weights is None else np.count_nonzero(weights)))
        if not alphas.all():
            raise ValueError("Leave-one-out needs positive alphas. To try 0, pass cv.")
        if counted < 2:
            raise ValueError("Leave-one-out needs two rows with weight, but there is only 1 sample.")
        if min(rows.shape) > _LARGEST_SPECTRUM:
            raise ValueError(f"Leave-one-out would decompose a square matrix of {min(rows.shape)} rows. Pass cv=5.")
        problem = direct_problem(rows, self.fit_intercept, penalised=True)
        squares, residuals = problem.leave_one_out(alphas, self.store_cv_results or self.scoring is not None)
        scores = -(squares if per_target else squares.mean(axis=0, keepdims=True)) / rows.shape[0]
        if residuals is None:
            return problem, scores
        y, weights = all_targets(rows)
        if self.scoring is None:
            results = residuals**2 if weights is None else residuals**2 * weights[:, None, None]
        else:
            scorer, results = Scorer(self.scoring), y[:, :, None] - residuals
            parts: list[Any] = list(range(y.shape[1])) if flat or per_target else [slice(None)]
            scores = np.empty((len(parts), len(alphas)))
            for p, a in np.ndindex(scores.shape):
                scores[p, a] = self._score_predictions(scorer, results[:, parts[p], a], y[:, parts[p]], weights)
        if self.store_cv_results:
            self.cv_results_ = (results[:, 0] if flat else results).astype(float_type(rows), copy=False)
        return problem, scores

    def _k_fold(
        self, rows: Source, alphas: Array, flat: bool, splits: Splits, stopping: Stopping
    ) -> tuple[LeastSquares, Array]:
        folds, scorer = Folds(rows, splits.pairs, self.fit_intercept, stopping), Scorer(self.scoring)
        scores = np.empty((len(splits.pairs), len(alphas)))
        from_moments = self._scores_r_squared and self.scoring is None and folds.held_out
        for fold, (_, test) in enumerate(splits.pairs):
            problem = folds.problem(fold, alphas.min())
            if not from_moments:
                X, y, weights = in_memory(folds.testing(fold), f"Scoring a fold of {type(self).__name__}")
                y = self._as_given(y[:, 0] if flat else y)
            for a, alpha in enumerate(alphas):
                theta = problem.solve(np.full(problem.targets, alpha)).theta
                if from_moments:
                    score = r_squared(folds.held_out[fold], theta, problem.predictions(theta, 0))
                    scores[fold, a] = score if len(test) > 1 else np.nan
                else:
                    model = self._fold_model(alpha)
                    model.n_features_in_ = X.shape[1]
                    model._set_model(problem, theta, float_type(rows), flat)
                    with splits.scoring(fold):
                        scores[fold, a] = scorer.held_out(model, X, y, weights)
        return folds.problem(None, alphas.min()), scores
